//! Runs the built `ptxray` as a user would.

use std::fs;
use std::path::Path;
use std::process::Command;

pub use crate::repository::{folders_in, matching, root};

pub struct Finished {
    /// `None` where a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}\n{}", self.stdout, self.stderr))
    }

    /// All that the user sees, for a snapshot.
    pub fn transcript(&self) -> String {
        let Self { code, stdout, stderr } = self;
        format!("exit {}\n--- stdout\n{stdout}--- stderr\n{stderr}", code.unwrap_or(-1))
    }
}

pub fn command(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxray"));
    command.args(args).current_dir(folder).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().expect("ptxray starts");
    let text = |bytes| String::from_utf8(bytes).expect("ptxray writes UTF-8");
    Finished {
        code: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// In the repository's root.
pub fn ptxray(args: &[&str]) -> Finished {
    ptxray_in(root(), args)
}

pub fn ptxray_in(folder: &Path, args: &[&str]) -> Finished {
    finish(&mut command(folder, args))
}

/// A buffer that `--save` wrote: its type as NumPy names it, such as `<f4`, and its bytes.
pub fn saved(path: &Path) -> (String, Vec<u8>) {
    let file = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let mut rest = &file[..];
    let header = npyz::NpyHeader::from_reader(&mut rest).expect("a .npy file");
    (header.dtype().descr().replace('\'', ""), rest.to_vec())
}

/// As `--help` lists them.
pub fn subcommands() -> Vec<String> {
    let help = ptxray(&["--help"]).stdout;
    let lines = help.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    let names: Vec<String> = names.filter(|&name| name != "help").map(str::to_owned).collect();
    assert!(!names.is_empty(), "{help}");
    names
}
