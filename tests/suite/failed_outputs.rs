//! A full disk or a closed pipe, at every output.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use crate::common::{Finished, command, finish, root, saved};

const PRINTING: [&str; 17] = [
    "--help",
    "--version",
    "run racy --print values",
    "run racy --format json",
    "run racy --profile",
    "run talkative",
    "run talkative --printf-order",
    "explain racy",
    "diff racy",
    "debug racy --script commands.txt",
    "replay racy",
    "replay racy --format sarif",
    "merge shard.json",
    "inspect racy",
    "init racy --output -",
    "samples",
    "completions bash",
];

/// Each writes the file `out`.
const WRITING: [&str; 10] = [
    "run racy --write-suppressions out",
    "run racy --bundle out",
    "replay racy --json out",
    "replay racy --junit out",
    "replay racy --sarif out",
    "replay racy --write-baseline out",
    "merge shard.json --json out",
    "init racy --force --output out",
    "exec --report out -- true",
    "exec --log-file out -- true",
];

struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for (link, sample) in
            [("racy", "max_reduce_hoisted"), ("talkative", "forum_result_read_then_reset")]
        {
            desk.link(link, root().join("ptx-samples").join(sample).to_str().unwrap());
        }
        fs::write(desk.0.path().join("commands.txt"), "continue").unwrap();
        finish(&mut desk.command("replay racy --json shard.json"));
        desk
    }

    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.0.path().join(name)).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        command(self.0.path(), &line.split(' ').collect::<Vec<_>>())
    }

    /// No file can grow, as on a full disk.
    fn run_without_room(&self, line: &str) -> Finished {
        let script = format!("trap '' XFSZ; ulimit -f 0; exec \"$0\" {line}");
        let mut shell = Command::new("sh");
        finish(shell.args(["-c", &script, env!("CARGO_BIN_EXE_ptxray")]).current_dir(&self.0))
    }
}

fn full() -> File {
    File::options().write(true).open("/dev/full").unwrap()
}

#[test]
fn a_full_standard_output_is_told_once() {
    let desk = Desk::new();
    for line in PRINTING {
        let Finished { code, stderr, .. } = finish(desk.command(line).stdout(full()));
        let told = stderr.matches("cannot write to standard output").count();
        assert_eq!((code, told), (Some(2), 1), "{line}: {stderr}");
    }
    let run = finish(desk.command("run racy --profile").stdout(full()));
    assert!(run.stderr.contains("data-race"), "the report is lost: {}", run.stderr);
}

#[test]
fn a_report_that_is_lost_shows_in_the_status() {
    let desk = Desk::new();
    for line in ["run racy", "run racy --no-check", "replay racy", "exec -- true", "man pages"] {
        assert_eq!(finish(desk.command(line).stderr(full())).code, Some(2), "{line}");
    }
}

#[test]
fn a_closed_pipe_leaves_the_status_as_it_was() {
    let desk = Desk::new();
    // A run that prints as it goes stops there, which another test shows.
    let lines = PRINTING.into_iter().filter(|&line| line != "run talkative");
    for line in lines.chain(["exec --report /dev/fd/1 -- true"]) {
        let (_, pipe) = io::pipe().unwrap();
        let closed = finish(desk.command(line).stdout(pipe.try_clone().unwrap()).stderr(pipe));
        assert_eq!(closed.code, finish(&mut desk.command(line)).code, "{line}");
    }
}

#[test]
fn a_device_is_written_to_and_not_replaced() {
    let desk = Desk::new();
    desk.link("out", "/dev/full");
    for line in WRITING {
        let Finished { code, stderr, .. } = finish(&mut desk.command(line));
        assert!(code == Some(2) && stderr.contains("cannot write `out`"), "{line}: {stderr}");
    }
    let piped = finish(&mut desk.command("replay racy --junit /dev/fd/2"));
    assert!(piped.stderr.contains("<testsuite"), "{}", piped.stderr);
    let piped = finish(&mut desk.command("run racy --write-suppressions /dev/stdout"));
    assert!(piped.stdout.starts_with("format = 1\n\n[[suppress]]"), "{}", piped.stdout);
}

#[test]
fn a_file_that_grows_keeps_its_permissions_and_the_link_to_it() {
    let desk = Desk::new();
    let file = desk.0.path().join("known.toml");
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    desk.link("link.toml", "known.toml");
    finish(&mut desk.command("run racy --write-suppressions link.toml"));
    assert!(fs::read_to_string(&file).unwrap().contains("data-race"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_link_with_a_buffers_name_leads_no_output_out_of_the_folder() {
    let desk = Desk::new();
    desk.link("values.npy", "commands.txt");
    finish(&mut desk.command("run racy --save ."));
    assert_eq!(fs::read_to_string(desk.0.path().join("commands.txt")).unwrap(), "continue");
    assert_eq!(saved(&desk.0.path().join("values.npy")).0, "<f4");
}

#[test]
fn a_programs_json_stays_one_object_when_another_output_fails() {
    let line = "run --format json --write-suppressions /dev/full -- true";
    let run = finish(&mut Desk::new().command(line));
    assert_eq!((run.code, run.json()["status"].as_str()), (Some(2), Some("completed")));
}

#[test]
fn a_bundle_that_is_lost_fails_the_batch() {
    let Finished { code, stderr, .. } =
        finish(&mut Desk::new().command("replay racy --bundles commands.txt"));
    assert!(code == Some(2) && stderr.contains("error: cannot write `commands.txt/"), "{stderr}");
}

#[test]
fn a_full_disk_leaves_the_old_file_and_no_other() {
    const OLD: &str = "format = 1\n";
    let desk = Desk::new();
    let kept = ["out", "values.npy", "ptxray.1"].map(|name| desk.0.path().join(name));
    kept.iter().for_each(|file| fs::write(file, OLD).unwrap());
    let count = || fs::read_dir(&desk.0).unwrap().count();
    let before = count();
    let others = ["run racy --save .", "man .", "samples --output ."];
    for line in WRITING.into_iter().chain(others) {
        let Finished { code, stderr, .. } = desk.run_without_room(line);
        assert!(code == Some(2) && stderr.contains("File too large"), "{line}: {stderr}");
        assert!(kept.iter().all(|file| fs::read_to_string(file).unwrap() == OLD), "{line}");
        assert_eq!(count(), before, "{line}");
    }
}
