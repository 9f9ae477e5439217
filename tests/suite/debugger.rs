//! Debugger scripts. Each `tests/debug/NAME.script` names its input in its first line.

use std::fs;

use crate::common::{ptxray, ptxray_in, root};
use crate::snippet;

#[test]
fn scripts_print_their_answers() {
    for entry in fs::read_dir(root().join("tests/debug")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(".script") else { continue };
        let path = format!("tests/debug/{file}");
        let script = fs::read_to_string(root().join(&path)).unwrap();
        let input = script.lines().next().unwrap().split_whitespace().skip(1);
        let args: Vec<_> = ["debug", "--script", &path].into_iter().chain(input).collect();
        insta::assert_snapshot!(name, ptxray(&args).transcript());
    }
}

#[test]
fn a_script_that_comes_to_what_cannot_run_exits_as_run_does() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ptx"), snippet::kernel("frobnicate.b32 %r1;")).unwrap();
    let status = |script: &str| {
        fs::write(folder.path().join("script"), script).unwrap();
        let line = "debug k.ptx --script script --block 32 --arg u32[32]";
        ptxray_in(folder.path(), &line.split(' ').collect::<Vec<_>>()).code
    };
    assert_eq!([status("stepi\n"), status("continue\n")], [Some(0), Some(2)]);
}
