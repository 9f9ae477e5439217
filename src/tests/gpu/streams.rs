//! What orders work, after the runtime API's "Stream synchronization behavior" and "API
//! synchronization behavior".

use proptest::prelude::*;

use super::*;
use crate::check::finding::Detail;
use crate::check::host::Misuse;

/// Whether a reader in the second stream races with a writer in the first.
fn races(kinds: [StreamKind; 2], between: impl FnOnce(&mut Rig, [StreamId; 2])) -> bool {
    let mut rig = Rig::new();
    let (values, out) = (rig.zeros(128), rig.zeros(128));
    let streams = kinds.map(|kind| rig.gpu.create_stream(kind));
    rig.launch(streams[0], "fill", 128, &[values, 1]);
    between(&mut rig, streams);
    rig.launch(streams[1], "scale", 128, &[out, values]);
    assert!(rig.kinds().iter().all(|&kind| kind == Kind::DataRace));
    !rig.kinds().is_empty()
}

#[test]
fn only_the_default_stream_and_blocking_ones_wait_for_each_other() {
    use StreamKind::*;
    for first in [Legacy, Blocking, NonBlocking, PerThread] {
        for second in [Legacy, Blocking, NonBlocking, PerThread] {
            let pair = [first, second];
            let is_ordered = pair.contains(&Legacy) && !pair.contains(&NonBlocking);
            assert_eq!(races(pair, |_, _| ()), !is_ordered, "{pair:?}");
        }
    }
}

#[test]
fn what_the_host_waits_for_is_ordered() {
    let free = [StreamKind::NonBlocking; 2];
    assert!(!races(free, |rig, [first, second]| rig.link(first, second)));
    assert!(races(free, |rig, [first, second]| rig.link(second, first)));
    assert!(!races(free, |rig, [first, _]| rig
        .wait(&rig.gpu.stream_work(first).unwrap())
        .unwrap()));
    assert!(races(free, |rig, [_, second]| rig
        .wait(&rig.gpu.stream_work(second).unwrap())
        .unwrap()));
    assert!(races(free, |rig, [first, _]| rig.gpu.destroy_stream(first).unwrap()));
    assert!(!races(free, |rig, _| {
        let other = rig.allocate(1);
        rig.free(other).unwrap();
    }));
}

#[test]
fn copies_block_as_their_memory_decides() {
    let copying = |kind, in_first: bool, to: fn(&mut Rig) -> u64, mode| {
        races([kind, StreamKind::NonBlocking], |rig, [first, _]| {
            let (to, from) = (to(rig), rig.allocate(1));
            rig.copy(if in_first { first } else { DEFAULT }, to, from, 1, mode).unwrap();
        })
    };
    assert!(!copying(StreamKind::Blocking, false, |_| HOST, Mode::Blocking));
    assert!(copying(StreamKind::NonBlocking, false, |_| HOST, Mode::Blocking));
    assert!(copying(StreamKind::Blocking, false, |rig| rig.allocate(1), Mode::Blocking));
    assert!(!copying(StreamKind::NonBlocking, true, |_| HOST, Mode::Async));
    assert!(copying(
        StreamKind::NonBlocking,
        true,
        |rig| rig.share(MemoryKind::Pinned),
        Mode::Async
    ));
}

#[test]
fn a_race_names_both_threads_whichever_ran_first() {
    let mut rig = Rig::new();
    let (values, out, [first, second]) =
        (rig.zeros(256), rig.zeros(256), [(); 2].map(|()| rig.stream()));
    for _ in 0..3 {
        rig.launch(first, "scale", 128, &[out, values]);
        rig.launch(second, "fill", 128, &[values + 4 * 100, 1]);
        rig.synchronise().unwrap();
    }
    insta::assert_snapshot!(rig.report());
}

#[test]
fn blocks_on_several_host_threads_leave_one_footprint() {
    for jobs in [1, 4] {
        let run = crate::runner::Options { jobs: jobs.try_into().ok(), ..Default::default() };
        let mut rig = Rig::with(Options { run, ..Options::default() });
        let (values, [first, second]) = (rig.zeros(8200), [(); 2].map(|()| rig.stream()));
        rig.launch(first, "fill", 8192, &[values, 1]);
        rig.set(second, values + 4 * 8192, 2, 8).unwrap();
        assert_eq!(rig.kinds(), []);
        rig.set(second, values + 4 * 8191, 2, 8).unwrap();
        let race = rig.session.record().findings[0].clone();
        assert_eq!((race.sites[0].block.0, race.sites[0].thread.0), ([127, 0, 0], [63, 0, 0]));
        assert!(
            matches!(race.detail, Detail::Misuse(Misuse::Unordered(pair)) if pair.bytes == (32764..32768))
        );
    }
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let mut rig = Rig::new();
    let (total, [first, second]) = (rig.zeros(1), [(); 2].map(|()| rig.stream()));
    rig.launch(first, "count", 64, &[total]);
    rig.launch(second, "count", 64, &[total]);
    assert_eq!((rig.download(total, 1), rig.kinds()), (vec![128], vec![]));
    rig.set(DEFAULT, total, 0, 1).unwrap();
    rig.launch(first, "count", 64, &[total]);
    insta::assert_snapshot!(rig.report());
}

#[test]
fn a_read_that_a_compare_and_swap_checks_is_no_race() {
    let mut rig = Rig::new();
    let total = rig.zeros(1);
    for _ in 0..2 {
        let stream = rig.stream();
        rig.launch(stream, "count_by_swapping", 1, &[total]);
    }
    assert_eq!((rig.download(total, 1), rig.kinds()), (vec![2], vec![]));
}

#[test]
fn writes_of_the_same_values_are_a_note() {
    let mut rig = Rig::new();
    let (values, [first, second]) = (rig.zeros(64), [(); 2].map(|()| rig.stream()));
    rig.set(first, values, 5, 64).unwrap();
    rig.launch(second, "fill", 64, &[values, 5]);
    assert_eq!(rig.session.record().findings.len(), 1);
    assert_eq!(rig.kinds(), []);
    rig.launch(second, "fill", 64, &[values, 6]);
    assert_eq!(rig.kinds(), [Kind::DataRace]);
}

#[test]
fn constant_memory_races_with_its_update() {
    let mut rig = Rig::new();
    let (values, out, [first, second]) =
        (rig.zeros(1), rig.zeros(1), [(); 2].map(|()| rig.stream()));
    let (factor, _) = rig.gpu.variable(rig.module, "factor").unwrap();
    rig.launch(first, "scale", 1, &[out, values]);
    rig.copy(second, factor, HOST, 1, Mode::Async).unwrap();
    assert_eq!(rig.kinds(), [Kind::DataRace]);
    assert_eq!(rig.session.record().findings[0].variable(), Some("factor"));
}

#[test]
fn pooled_memory_lives_between_two_points_of_a_stream() {
    for (links_before, links_after) in [(true, true), (false, true), (true, false)] {
        let mut rig = Rig::new();
        let [owner, user] = [(); 2].map(|()| rig.stream());
        let values = rig.gpu.allocate_in(owner, 256).unwrap();
        links_before.then(|| rig.link(owner, user));
        rig.launch(user, "fill", 64, &[values, 1]);
        links_after.then(|| rig.link(user, owner));
        rig.gpu.free_in(owner, values).unwrap();
        let expected =
            Vec::from_iter((!(links_before && links_after)).then_some(Kind::UseAfterFree));
        assert_eq!(rig.kinds(), expected);
    }
}

#[test]
fn a_plain_free_of_pooled_memory_waits_for_nothing() {
    for (is_used, waits) in [(true, false), (true, true), (false, false)] {
        let mut rig = Rig::new();
        let stream = rig.stream();
        let values = rig.gpu.allocate_in(stream, 256).unwrap();
        is_used.then(|| rig.launch(stream, "fill", 64, &[values, 1]));
        waits.then(|| rig.synchronise().unwrap());
        rig.free(values).unwrap();
        assert_eq!(rig.kinds(), Vec::from_iter((is_used && !waits).then_some(Kind::UseAfterFree)));
    }
    assert!(races([StreamKind::NonBlocking; 2], |rig, [first, _]| {
        let other = rig.gpu.allocate_in(first, 4).unwrap();
        rig.free(other).unwrap();
    }));
}

#[test]
fn events_keep_time() {
    let mut rig = Rig::new();
    let (values, [start, end]) = (rig.zeros(64), [(); 2].map(|()| rig.gpu.create_event()));
    rig.gpu.record(start, DEFAULT).unwrap();
    assert_eq!(rig.gpu.elapsed_ms(start, end), Err(Failure::InvalidHandle));
    rig.launch(DEFAULT, "fill", 64, &[values, 1]);
    rig.gpu.record(end, DEFAULT).unwrap();
    let elapsed = rig.gpu.elapsed_ms(start, end).unwrap();
    assert!(elapsed > 0.0 && rig.gpu.elapsed_ms(end, start) == Ok(-elapsed));
}

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Stream 0 is the default one, 1 and 2 are blocking, and 3 is not.
    Write {
        stream: usize,
        word: u64,
    },
    Read {
        stream: usize,
        word: u64,
    },
    Link(usize, usize),
    Wait(usize),
}

/// The rule as a graph with an edge for each promise, and its transitive closure.
fn has_race(steps: &[Step]) -> bool {
    let waits_for =
        |one: usize, other: usize| one == other || one.min(other) == 0 && one.max(other) < 3;
    // The steps before each node, and the stream that it is in.
    let (mut nodes, mut host): (Vec<(u64, usize)>, u64) = Default::default();
    let mut before = Vec::new();
    for (at, &step) in steps.iter().enumerate() {
        let horizon = |nodes: &[(u64, usize)], stream| {
            nodes
                .iter()
                .filter(|node| waits_for(node.1, stream))
                .fold(host, |all, node| all | node.0)
        };
        let (Step::Write { stream, .. }
        | Step::Read { stream, .. }
        | Step::Link(stream, _)
        | Step::Wait(stream)) = step;
        let seen = horizon(&nodes, stream);
        before.push(seen);
        match step {
            Step::Wait(_) => host = seen,
            Step::Link(_, later) => nodes.extend([(seen, stream), (seen, later)]),
            _ => nodes.push((seen | 1 << at, stream)),
        }
    }
    let conflict = |one: Step, other: Step| match (one, other) {
        (
            Step::Write { word, .. },
            Step::Write { word: same, .. } | Step::Read { word: same, .. },
        )
        | (Step::Read { word, .. }, Step::Write { word: same, .. }) => word == same,
        _ => false,
    };
    (0..steps.len()).any(|late| {
        (0..late).any(|early| before[late] >> early & 1 == 0 && conflict(steps[early], steps[late]))
    })
}

fn step() -> impl Strategy<Value = Step> {
    (0..6, 0..4usize, 0..4usize).prop_map(|(kind, stream, other)| match kind {
        0 => Step::Write { stream, word: other as u64 % 2 },
        1 | 2 => Step::Read { stream, word: other as u64 % 2 },
        3 | 4 => Step::Link(stream, other),
        _ => Step::Wait(stream),
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(11),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn clocks_agree_with_the_graph_of_promises(steps in prop::collection::vec(step(), 0..24)) {
        use StreamKind::*;
        let mut rig = Rig::new();
        let (words, sinks) = (rig.zeros(2), rig.zeros(4));
        let streams = [Legacy, Blocking, Blocking, NonBlocking].map(|kind| rig.gpu.create_stream(kind));
        for (value, &step) in (1..).zip(&steps) {
            match step {
                Step::Write { stream, word } => rig.set(streams[stream], words + 4 * word, value, 1).unwrap(),
                Step::Read { stream, word } => {
                    rig.launch(streams[stream], "scale", 1, &[sinks + 4 * stream as u64, words + 4 * word]);
                }
                Step::Link(earlier, later) => rig.link(streams[earlier], streams[later]),
                Step::Wait(stream) => rig.wait(&rig.gpu.stream_work(streams[stream]).unwrap()).unwrap(),
            }
        }
        prop_assert_eq!(!rig.kinds().is_empty(), has_race(&steps));
    }
}
