//! Flags, launch files, outputs and exit statuses, through the binary.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use serde_json::json;
use tempfile::TempDir;

use crate::common::{Finished, command, finish, ptxray, ptxray_in, root, saved};

const SCALE: &str = r#"module = "kernels.ptx"
[buffers]
x = { type = "f32", len = 4, fill = "iota" }
[globals]
bias = { type = "f32", fill = 0.5 }
[[launch]]
kernel = "scale"
block = 32
args = ["x", 2, 4]
"#;

/// A folder with `kernels.ptx`, and `plan` as `scale.toml`.
fn workspace(plan: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(root().join("tests/command_line/kernels.ptx"), folder.path().join("kernels.ptx"))
        .unwrap();
    fs::write(folder.path().join("scale.toml"), plan).unwrap();
    folder
}

fn run_in(folder: &TempDir, line: &str) -> Finished {
    ptxray_in(folder.path(), &line.split(' ').collect::<Vec<_>>())
}

fn run(line: &str) -> Finished {
    run_in(&workspace(SCALE), line)
}

#[test]
fn flags_alone_describe_a_launch() {
    let run = run(
        "run kernels.ptx --kernel scale --block 32 --arg f32[4]=iota --arg -1.5 --arg 3 --print arg0",
    );
    assert_eq!((run.code, &*run.stdout), (Some(0), "arg0 = 0 -1.5 -3 3\n"));
    assert_eq!(run.stderr, "result: no findings; the run completed (sm_80, fast schedule)\n");
}

#[test]
fn flags_override_a_launch_file() {
    assert_eq!(run("run scale.toml --print x").stdout, "x = 0.5 2.5 4.5 6.5\n");
    assert_eq!(run("run scale.toml --block 2 --print x").stdout, "x = 0.5 2.5 2 3\n");
    let replaced = run(
        "run scale.toml --buffer x=f32[]=1,1,1,inf --global bias=f32[1]=1 --print x --format json",
    );
    assert_eq!(replaced.json()["buffers"], json!({ "x": [3.0, 3.0, 3.0, "inf"] }));
}

#[test]
fn saved_buffers_can_be_the_next_input() {
    let folder = workspace(SCALE);
    assert_eq!(run_in(&folder, "run scale.toml --save out/first").code, Some(0));
    let bias = saved(&folder.path().join("out/first/bias.npy"));
    assert_eq!(bias, ("<f4".into(), 0.5f32.to_le_bytes().into()));
    let second = run_in(&folder, "run scale.toml --buffer x=out/first/x.npy --print x");
    assert_eq!(second.stdout, "x = 1.5 5.5 9.5 13.5\n");
}

#[test]
fn launch_files_are_read_as_windows_saves_them() {
    let folder = workspace("");
    let text = format!("\u{feff}{}", SCALE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        fs::write(folder.path().join("scale.toml"), bytes).unwrap();
        assert_eq!(run_in(&folder, "run scale.toml --print x").stdout, "x = 0.5 2.5 4.5 6.5\n");
    }
}

#[test]
fn mistakes_in_a_launch_file_are_quoted_with_advice() {
    let mistakes = [
        ("len = 4", "length = 4"),
        ("\"f32\", len", "\"float\", len"),
        ("\"iota\"", "\"itoa\""),
        ("[[launch]]", "[launch]"),
        ("\"scale\"", "\"scael\""),
        ("kernel = \"scale\"", ""),
        ("block = 32", "block = [32, 0]"),
        ("block = 32", "block = 2048"),
        ("2, 4]", "2]"),
        ("[\"x\", 2, 4]", "[\"y\", 2, 4]"),
        ("[\"x\", 2, 4]", "[4, 2, \"x\"]"),
        ("2, 4]", "2, 4.5]"),
        ("2, 4]", "\"f64:2\", 4]"),
        ("kernel = ", "kernel =\u{2009}"),
        ("\"scale\"", "\u{201c}scale\u{201d}"),
        (SCALE, "module = 'kernels.ptx'"),
        ("bias =", "bais ="),
        ("fill = 0.5", "values = [1, 2]"),
        ("x = {", "\"../x\" = {"),
        ("len = 4", "len = 9000000000000000000"),
        ("\"scale\"", "\"\\u001b[2J\""),
    ];
    let report = |(right, wrong)| {
        let run = run_in(&workspace(&SCALE.replace(right, wrong)), "run scale.toml");
        assert_eq!((run.code, &*run.stdout), (Some(2), ""), "{wrong}");
        run.stderr
    };
    insta::assert_snapshot!(mistakes.map(report).join("\n"));
}

#[test]
fn a_pointers_step_needs_a_repetition() {
    let plan = SCALE.replace("\"iota\"", "0, pointers = [{ to = 'x', step = 4 }]");
    let run = run_in(&workspace(&plan), "run scale.toml");
    assert!(run.stderr.contains("`step` goes with `every`"), "{}", run.stderr);
}

#[test]
fn an_error_in_json_mode_is_json_too() {
    let run = run_in(&workspace("[[launch]]\nblok = 1"), "run scale.toml --format json");
    let report = run.json();
    assert_eq!((run.code, &report["status"]), (Some(2), &json!("error")));
    assert_eq!(report["error"]["line"], 2);
    assert_eq!(report["error"]["advice"], json!(["did you mean `block`?"]));
}

#[test]
fn printf_reaches_a_pipe_unchanged_and_json_only_inside() {
    let line = "run kernels.ptx --kernel greet --block 1 --arg 2 --arg 0";
    assert_eq!(run(line).stdout, "\x1b[2Jhi\n".repeat(2));
    let report = run(&format!("{line} --format json")).json();
    assert_eq!(report["printf"][1]["text"], "\x1b[2Jhi\n");
}

#[test]
fn a_run_that_cannot_finish_keeps_what_it_printed() {
    let unsupported = run("run kernels.ptx --kernel greet --block 1 --arg 1 --arg 1");
    assert_eq!((unsupported.code, &*unsupported.stdout), (Some(2), "\x1b[2Jhi\n"));
    assert!(unsupported.stderr.contains("kernels.ptx:55"), "{}", unsupported.stderr);

    let endless = run(
        "run kernels.ptx --kernel greet --block 1 --arg 0 --arg 0 --max-steps 100 --format json",
    );
    assert_eq!((endless.code, &endless.json()["status"]), (Some(2), &json!("limit")));
}

#[test]
fn a_closed_pipe_ends_the_run() {
    let folder = workspace("");
    let endless = "run kernels.ptx --kernel greet --block 1 --arg 0 --arg 0";
    let mut command = command(folder.path(), &endless.split(' ').collect::<Vec<_>>());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 7]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stderr.starts_with(b"error: standard output was closed\n"));
}

#[test]
fn colour_follows_the_environment() {
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut command = command(root(), &["run", "ptx-samples/max_reduce_hoisted"]);
        finish(command.envs(variables.iter().copied())).stderr.contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn without_source_the_ptx_is_quoted() {
    let without_lines = run("run scale.toml --buffer x=f32[3]=0");
    assert!(
        without_lines.stderr.contains("ld.global.f32 %f0, [%rd1];"),
        "{}",
        without_lines.stderr
    );
    assert!(without_lines.stderr.contains("-lineinfo"));

    let (folder, sample) = (workspace(""), root().join("ptx-samples/max_reduce_hoisted"));
    fs::copy(sample.join("nvcc13-G.ptx"), folder.path().join("moved.ptx")).unwrap();
    let mut args = vec!["run", "moved.ptx", "--block", "32", "--arg", "f32[32]=iota"];
    let moved = ptxray_in(folder.path(), &args).stderr;
    assert!(moved.contains("kernel.cu:15") && moved.contains("--source-dir"), "{moved}");
    args.extend(["--source-dir", sample.to_str().unwrap()]);
    assert!(ptxray_in(folder.path(), &args).stderr.contains("best[lane + step]"));
}

#[test]
fn no_check_finds_nothing() {
    let run = ptxray(&["run", "ptx-samples/max_reduce_hoisted", "--no-check", "--format", "json"]);
    assert_eq!((run.code, &run.json()["findings"]), (Some(0), &json!([])));
}

#[test]
fn inspect_lists_kernels_and_what_cannot_run() {
    insta::assert_snapshot!(run("inspect kernels.ptx").transcript());
    let report = run("inspect kernels.ptx --format json").json();
    assert_eq!(report["kernels"][0]["signature"], "scale(float*, float, unsigned int)");
    assert_eq!(report["kernels"][1]["unsupported"][0]["line"], 55);

    let sample = ptxray(&["inspect", "ptx-samples/max_reduce_hoisted", "--format", "json"]);
    assert_eq!(
        (sample.code, &sample.json()["kernels"][0]["shared_bytes"]),
        (Some(0), &json!(48 * 4))
    );
}
