//! Two builds lined up, and the debugger's screen for them.

mod screen;

use crate::diff::{Action, Sides, Thread, align_thread};
use crate::geometry::{BlockId, ThreadId};
use crate::launch::Setup;
use crate::runner::Job;
use crate::tests::repository::root;

/// By the source: thread 0 first copies `in[0..4]` to `stage`, before any barrier, though under this
/// schedule the later copies land only after one.
#[test]
fn a_copy_counts_as_loads_and_stores_where_it_is_issued() {
    let case = [root().join("tests/cases/async_cp_three_stage")];
    let job = Job::load(&case, None, &Default::default(), None).unwrap();
    let setup = &Setup::new(&job.program, &job.plan, None).unwrap();
    let thread = Thread::new(setup, 0, ThreadId::new(BlockId(0), 0, 0));
    let sides = Sides { optimised: setup, debug: setup };
    let steps = align_thread(sides, &Default::default(), thread).unwrap().steps.debug;
    let before_barrier = steps.iter().map(|step| &step.event).take_while(|e| e.target.is_some());
    let seen: Vec<_> = before_barrier
        .filter_map(|event| Some((event.action, event.target.as_ref()?)))
        .map(|(action, target)| (action, target.variable.name.as_str(), target.offset / 4))
        .collect();
    let copy = |first: u32| {
        let words = move |action, name| (first..first + 4).map(move |word| (action, name, word));
        words(Action::Load, "in").chain(words(Action::Store, "stage"))
    };
    assert_eq!(seen, Vec::from_iter(copy(0).chain(copy(512))));
}
