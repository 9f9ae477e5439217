//! Debugger scripts. Each `tests/debug/NAME.script` names its input in its first line.

use std::fs;

use crate::common::{ptxray, root};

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
