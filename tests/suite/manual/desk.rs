//! A reader who types a page's commands, in a home of their own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use portable_pty::CommandBuilder;
use regex_lite::Regex;
use tempfile::TempDir;

use super::pages::{Page, Step};
use crate::common::{command, finish, root};
use crate::tui::pty::Terminal;

type Pattern = LazyLock<Regex>;

static NEEDS_OTHER_TOOL: Pattern = Pattern::new(|| {
    Regex::new(r"(^|\| |\()(cuobjdump|git|jq|man|parallel|pip|sbatch) |^- run:").unwrap()
});
static NEEDS_NVCC: Pattern = Pattern::new(|| Regex::new(r"^nvcc |\.cu\b|\./app\b").unwrap());
/// How the recipes for several machines spell a shard's number.
static SHARD: Pattern =
    Pattern::new(|| Regex::new(r"\{\}|\$SLURM_ARRAY_TASK_ID|\$\{\{ [a-z.]+ \}\}").unwrap());

const COPIES: [(&str, &str); 3] = [
    ("ptx-samples/max_reduce_hoisted/fixed-nvcc13-O3.ptx", "release.ptx"),
    ("ptx-samples/max_reduce_hoisted/fixed-nvcc13-G.ptx", "debug.ptx"),
    ("tests/manual/kernel.ptx", "build/kernel.ptx"),
];

pub struct Desk {
    home: TempDir,
    nvcc: Option<PathBuf>,
    pub ran: usize,
    pub only_parsed: Vec<String>,
    pub problems: Vec<String>,
}

impl Desk {
    pub fn following(page: &Page) -> Self {
        let mut desk = Self::new();
        for block in &page.blocks {
            let mut is_blocked = false;
            for step in block {
                let Step { line, .. } = step;
                is_blocked |= NEEDS_OTHER_TOOL.is_match(line)
                    || desk.nvcc.is_none() && NEEDS_NVCC.is_match(line);
                // What cargo would install is the binary under test, so its block goes on.
                let result = if is_blocked || line.starts_with("cargo ") {
                    desk.only_parsed.push(format!("{}: {line}", page.name));
                    parse(line)
                } else {
                    desk.ran += 1;
                    desk.run(step)
                };
                desk.problems
                    .extend(result.err().map(|why| format!("{}: `{line}` {why}", page.name)));
            }
        }
        desk
    }

    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        for file in fs::read_dir(root().join("tests/manual")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), home.path().join(file.file_name())).unwrap();
        }
        fs::create_dir(home.path().join("build")).unwrap();
        for (from, to) in COPIES {
            fs::copy(root().join(from), home.path().join(to)).unwrap();
        }
        let nvcc = env::var_os("NVCC").map(PathBuf::from);
        Self { home, nvcc, ran: 0, only_parsed: Vec::new(), problems: Vec::new() }
    }

    fn run(&self, step: &Step) -> Result<(), String> {
        let Step { line, status, output } = step;
        if line.contains("./app") && !self.home.path().join("app").exists() {
            let line = "nvcc -cudart shared -arch=compute_80 app.cu -o app".to_owned();
            self.run(&Step { line, status: 0, output: None })?;
        }
        if line.starts_with("ptxray debug") && !line.contains("--script") {
            return self.open_and_quit(line);
        }
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", &format!("exec 2>&1; {line}")]);
        let run = finish(shell.current_dir(self.home.path()).env_clear().envs(self.environment()));
        match run.code.unwrap_or(-1) {
            code if code != *status => {
                Err(format!("exited with {code}, not {status}:\n{}", run.stdout))
            }
            _ if output.as_ref().is_some_and(|shown| *shown != run.stdout) => {
                Err(format!("printed something else:\n{}", run.stdout))
            }
            _ => Ok(()),
        }
    }

    /// Whether it exits with 0 or 1 depends on how far it has looked ahead by then.
    fn open_and_quit(&self, line: &str) -> Result<(), String> {
        let mut shell = CommandBuilder::new("bash");
        shell.args(["-c", line]);
        shell.cwd(self.home.path());
        shell.env_clear();
        self.environment().into_iter().for_each(|(name, value)| shell.env(name, value));
        match Terminal::start(shell, (120, 40)).wait_to_open().press("q").finish().exit_code() {
            0 | 1 => Ok(()),
            code => Err(format!("exited with {code}")),
        }
    }

    fn environment(&self) -> [(&str, OsString); 2] {
        let programs = [Some(Path::new(env!("CARGO_BIN_EXE_ptxray"))), self.nvcc.as_deref()];
        let folders =
            programs.into_iter().filter_map(|program| Some(program?.parent()?.to_owned()));
        let usual = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(folders.chain(env::split_paths(&usual))).unwrap();
        [("HOME", self.home.path().into()), ("PATH", path)]
    }
}

/// Gives each use of ptxray in the line to the real binary, in an empty folder. It may miss its
/// files there, but must not be refused as bad usage.
fn parse(line: &str) -> Result<(), String> {
    let words = shlex::split(&SHARD.replace_all(line, "1")).ok_or("has an open quote")?;
    words.iter().filter(|word| word.starts_with("ptxray ")).try_for_each(|quoted| parse(quoted))?;
    let Some(start) = words.iter().position(|word| word == "ptxray") else { return Ok(()) };
    let args = words[start + 1..].iter().map(String::as_str);
    let args: Vec<_> = args.take_while(|word| !["|", "||", ">", ":::"].contains(word)).collect();
    let empty = tempfile::tempdir().unwrap();
    let run = finish(command(empty.path(), &args).env("XDG_CACHE_HOME", empty.path()));
    match run.code {
        Some(0..=2) if !run.stderr.contains("try '--help'") => Ok(()),
        _ => Err(format!("does not parse:\n{}", run.stderr)),
    }
}
