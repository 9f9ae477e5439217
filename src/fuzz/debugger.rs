//! The targets that drive the debugger, which has no command that writes a file or starts a program.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::runs::{Case, Header};
use super::seeds;
use crate::arch::Arch;
use crate::debug::Session;
use crate::error::Result;
use crate::launch::{Overrides, Setup};
use crate::report::{Sources, text};
use crate::runner::Job;

/// What a script's first line may name. Any other script gets the first.
const SCENES: [&str; 9] = [
    "tests/debug/variables.ptx",
    "tests/cases/async_bulk_copy",
    "tests/cases/async_cp_three_stage",
    "tests/cases/async_cuda_barrier_hang",
    "tests/cases/async_mbarrier_ring",
    "tests/cases/cluster_multicast_store_reduce",
    "ptx-samples/forum_reduction_without_volatile/nvcc13-G.ptx",
    "ptx-samples/forum_result_read_then_reset",
    "ptx-samples/forum_scratch_in_global/nvcc13-G.ptx",
];
const MOST_COMMANDS: usize = 40;
/// Then a command is interrupted, as by a user who has waited long enough.
const MOST_LOOKS: u32 = 30;
const TOUR_STOPS: usize = 6;

/// A scene, and the number of an architecture.
type Choice = (&'static str, Option<u32>);

thread_local! {
    static SETUPS: RefCell<HashMap<Choice, Result<Setup>>> = RefCell::default();
}

/// A script whose first line names a scene and is a [`Header`].
pub fn commands(input: &[u8]) -> Result<()> {
    let script = String::from_utf8_lossy(input);
    let (Header { options, arch }, first) = (Header::of(&script), script.lines().next());
    let is_named = |scene: &&str| first.is_some_and(|line| line.contains(scene));
    let scene = SCENES.into_iter().find(is_named).unwrap_or(SCENES[0]);
    let setup = SETUPS.with_borrow_mut(|known| {
        known.entry((scene, arch.map(|arch| arch.0))).or_insert_with(|| load(scene, arch)).clone()
    });
    let mut session = Session::new(setup?, &options, Sources::default())?;
    for line in script.lines().take(MOST_COMMANDS) {
        session.complete(line);
        execute(&mut session, line);
    }
    Ok(())
}

fn load(scene: &str, arch: Option<Arch>) -> Result<Setup> {
    let job = Job::load(&[seeds::path(scene)], None, &Overrides::default(), arch)?;
    Setup::for_debugging(&job.program, &job.plan, arch)
}

/// A [`Case`], whose variables are looked at in several places.
pub fn dwarf(input: &[u8]) -> Result<()> {
    let Case { header, program, plan } = Case::read(input)?;
    let setup = Setup::for_debugging(&program, &plan, header.arch)?;
    let mut session = Session::new(setup, &header.options, Sources::default())?;
    let mut seen = HashSet::new();
    for _ in 0..TOUR_STOPS {
        for command in ["step 5", "info locals", "info args", "backtrace"] {
            execute(&mut session, command);
        }
        for line in session.complete("p ").into_iter().filter(|line| !line.contains(['%', '$'])) {
            let name = &line["p ".len()..];
            if seen.insert(name.to_owned()) {
                for form in ["whatis _", "p *_", "p/x _", "p &_ + 1", "p _[1] + 1", "p _.x"] {
                    execute(&mut session, &form.replace('_', name));
                }
            }
        }
        for command in ["up", "info locals"] {
            execute(&mut session, command);
        }
    }
    Ok(())
}

/// A command that fails leaves the session fit for the next.
fn execute(session: &mut Session, line: &str) {
    let mut looks = 0..MOST_LOOKS;
    match session.execute(line, &mut |_| looks.next().is_some()) {
        Ok(answer) => assert!(!answer.text.contains('\x1b'), "an answer can drive the terminal"),
        Err(error) => drop(text::error(&error)),
    }
}
