//! What the binary offers far from the repository: samples, completions, man pages and tips.

use std::fs;

use tempfile::TempDir;

use crate::common::{Finished, command, finish, folders_in, ptxray, root, subcommands};

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, line: &str) -> Finished {
        let words = shlex::split(line).unwrap();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        finish(command(self.0.path(), &words).env("XDG_CACHE_HOME", self.0.path().join("a cache")))
    }
}

#[test]
fn every_folder_is_listed_with_its_story() {
    let (listing, folders) = (ptxray(&["samples"]).stdout, folders_in("ptx-samples"));
    assert_eq!(listing.lines().count(), folders.len());
    for (line, folder) in listing.lines().zip(folders) {
        let expected = fs::read_to_string(folder.join("expect.toml")).unwrap();
        let expected: toml::Table = toml::from_str(&expected).unwrap();
        let (name, about) = line.split_once(' ').unwrap();
        assert!(folder.ends_with(name), "{line}");
        assert_eq!(Some(about.trim()), expected["about"].as_str());
    }
}

#[test]
fn a_sample_quotes_its_source_even_after_its_copy_was_edited() {
    let home = Home::new();
    let first = home.run("run sample:max_reduce_hoisted");
    assert!(first.stderr.contains("fmaxf(best[lane], best[lane + step])"), "{}", first.stderr);
    fs::write(home.0.path().join("a cache/ptxray/samples/max_reduce_hoisted/kernel.cu"), "")
        .unwrap();
    assert_eq!(home.run("run sample:max_reduce_hoisted").transcript(), first.transcript());
}

#[test]
fn the_commands_in_a_samples_report_work_in_another_home() {
    let report = Home::new().run("explain sample:max_reduce_hoisted --format json").json();
    let line = report["runs"][0]["command"].as_str().unwrap().strip_prefix("ptxray ").unwrap();
    assert!(line.contains("sample:max_reduce_hoisted/nvcc13-O3.ptx"), "{line}");
    assert_eq!(Home::new().run(line).code, Some(1));
}

#[test]
fn a_copy_replaces_nothing() {
    let (home, source) = (Home::new(), "max_reduce_hoisted/kernel.cu");
    assert_eq!(home.run("samples max_reduce_hoisted").code, Some(0));
    let copy = home.0.path().join(source);
    assert_eq!(
        fs::read(&copy).unwrap(),
        fs::read(root().join("ptx-samples").join(source)).unwrap()
    );

    fs::write(&copy, "mine").unwrap();
    let again = home.run("samples --output .");
    assert_eq!((again.code, &*fs::read_to_string(&copy).unwrap()), (Some(2), "mine"));
    assert_eq!(fs::read_dir(home.0.path()).unwrap().count(), 1, "{}", again.stderr);
}

#[test]
fn a_mistake_gets_a_tip() {
    for (line, tip) in [
        ("run sample:max_reduce", "did you mean `max_reduce_hoisted`?"),
        ("samples ../x", "the samples are: "),
        ("run sample:max_reduce_hoisted/../x", "has no file `../x`"),
        ("kernel.cu", "ptxray explain FILE"),
        ("explian", "'explain'"),
        ("run k.cu -lineinfo", "is built with"),
        ("run k.cu --blocks 4", "'--grid N'"),
        ("run k.cu --blok 4", "'--block'"),
        ("run k.cu --source-dir scr", "there is no such folder"),
        ("run sample:max_reduce_hoisted --arg 0.5f", "without C's suffix"),
        ("exec --tool racecheck ./app", "all checks run at once"),
        ("debug --block 32 -- ./app", "cannot be used with"),
        ("debug -G -- ./app", "cannot be used with"),
    ] {
        let Finished { code, stderr, .. } = Home::new().run(line);
        assert!(code == Some(2) && stderr.contains(tip), "{line}: {stderr}");
        assert!(!stderr.contains("as a value"), "{line}: {stderr}");
    }
}

#[test]
fn nvccs_spelling_is_taken_unless_it_is_a_programs() {
    let run = Home::new().run("run sample:max_reduce_hoisted -arch=sm_86");
    assert!(run.stderr.contains("(sm_86, "), "{}", run.stderr);
    if cfg!(target_os = "linux") {
        assert_eq!(Home::new().run("exec echo -std=c++17").stdout, "-std=c++17\n");
    }
}

#[test]
fn a_compute_capability_and_a_size_with_a_unit_are_taken() {
    // With the kernel's own 192 bytes, that is more than this generation has.
    let run = Home::new().run("run sample:max_reduce_hoisted --arch 8.6 --shared 100k");
    assert!(run.stderr.contains("on sm_86: it needs 102592 bytes"), "{}", run.stderr);
}

#[test]
fn each_subcommand_has_a_man_page_and_completions() {
    let home = Home::new();
    assert_eq!(home.run("man man1").code, Some(0));
    let page =
        |name: &str| fs::read_to_string(home.0.path().join(format!("man1/{name}.1"))).unwrap();
    let scripts = ["bash", "zsh", "fish"].map(|shell| ptxray(&["completions", shell]).stdout);
    for name in subcommands() {
        assert!(page("ptxray").contains(&format!("ptxray\\-{name}(1)")), "{name}");
        assert!(page(&format!("ptxray-{name}")).contains(".SH EXAMPLES"), "{name}");
        assert!(scripts.iter().all(|script| script.contains(&name)), "{name}");
    }
    assert!(scripts.iter().all(|script| script.contains("write-suppressions")));
}
