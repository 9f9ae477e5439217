//! `replay`, `merge`, baselines, bundles and expected buffers, as a user meets them.

mod baselines;
mod batches;
mod bundles;
mod expected;
mod formats;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::common::{Finished, ptxray_in};

const KERNELS: &str = include_str!("../../replay/kernels.ptx");
const ENDLESS: &str = include_str!("../../replay/endless.ptx");
const RACY_LAUNCH: &str = "buffers.out = { type = 'u32', len = 1 }
[[launch]]\nkernel = 'racy'\ngrid = 1\nblock = 2\nargs = ['out']\n";
const TWICE_LAUNCH: &str = "buffers.x = { type = 'f32', len = 4, fill = 'iota' }
[[launch]]\nkernel = 'twice'\ngrid = 1\nblock = 4\nargs = ['x']\n";
const ENDLESS_LAUNCH: &str = "buffers.x = { type = 'u8', len = 0x1000_0000 }
[[launch]]\ngrid = 1\nblock = 1\nargs = ['x']\n";

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn ptxray(&self, words: &str) -> Finished {
        ptxray_in(self.0.path(), &Vec::from_iter(words.split(' ')))
    }

    /// The exit status, and `module kernel status result` for each row.
    fn replay(&self, words: &str) -> (i32, Vec<String>) {
        let finished = self.ptxray(&format!("replay --format json {words}"));
        (finished.code.unwrap(), runs(&finished.json()).iter().map(brief).collect())
    }
}

fn runs(report: &Value) -> &[Value] {
    report["runs"].as_array().unwrap()
}

fn brief(run: &Value) -> String {
    ["module", "kernel", "status", "result"].map(|key| run[key].as_str().unwrap_or("-")).join(" ")
}

/// Checks the exit status and the rows.
#[track_caller]
fn expect(got: (i32, Vec<String>), code: i32, rows: &[&str]) {
    assert_eq!((got.0, Vec::from_iter(got.1.iter().map(String::as_str))), (code, rows.to_vec()));
}

/// The findings of a row, as `run` reports them.
fn findings_as_in_run(run: &Value) -> Value {
    let mut findings = run["findings"].clone();
    for finding in findings.as_array_mut().unwrap() {
        for added in ["fingerprint", "known", "locations", "report"] {
            finding.as_object_mut().unwrap().remove(added);
        }
    }
    findings
}
