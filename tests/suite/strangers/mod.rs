//! What strangers bring: files as they save them, sizes past every limit, and hostile text.

mod limits;
mod saved;
mod sources;
#[cfg(unix)]
mod text;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::common::{self, Finished};

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// A folder of files, in which ptxray runs.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words of `line` are the arguments.
    fn run(&self, line: &str) -> Finished {
        self.run_words(&Vec::from_iter(line.split(' ')))
    }

    fn run_words(&self, words: &[&str]) -> Finished {
        common::ptxray_in(self.0.path(), words)
    }
}

/// A module whose kernel `k` takes no parameters.
fn module(declarations: &str, body: &str) -> String {
    let registers = ".reg .b32 %r<4>; .reg .b64 %d<4>; .reg .pred %p;";
    format!("{HEADER}{declarations}\n.visible .entry k()\n{{\n{registers}\n{body}\nret;\n}}\n")
}

/// A C string, as the values of an initialiser.
fn c_string(text: &str) -> String {
    Vec::from_iter(text.bytes().chain([0]).map(|byte| byte.to_string())).join(",")
}

/// What [`PRINT`] needs to print `format`, with zeros for its arguments.
fn printing(format: &str) -> String {
    format!(
        ".extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);\n\
         .global .b8 text[] = {{{}}};\n.global .align 8 .b8 zeros[4096];",
        c_string(format)
    )
}

const PRINT: &str = "cvta.global.u64 %d1, text; cvta.global.u64 %d2, zeros;
{ .param .b64 f; .param .b64 a; .param .b32 r;
st.param.b64 [f], %d1; st.param.b64 [a], %d2; call (r), vprintf, (f, a); }";

/// A report with its wrapped lines joined.
fn flowed(report: &str) -> String {
    Vec::from_iter(report.split_whitespace()).join(" ")
}

#[track_caller]
fn assert_refused(end: &Finished, cause: &str) {
    let is_named = flowed(&end.stderr).contains(cause);
    assert!(end.code == Some(2) && is_named, "expected `{cause}`:\n{}", end.transcript());
}
