//! Kernels that wait for the host, or for work that is issued after them.

use std::time::Duration;

use super::*;
use crate::schedule::Schedule;

#[test]
fn a_kernel_waits_for_the_host_and_holds_its_stream_back() {
    for schedule in [Schedule::Fast, Schedule::Timed, Schedule::Random, Schedule::Emulation] {
        let run = crate::runner::Options { schedule, ..Default::default() };
        let mut rig = Rig::with(Options { run, ..Options::default() });
        let (flag, data, out) = (rig.share(MemoryKind::Pinned), rig.zeros(1), rig.zeros(1));
        let (stream, event) = (rig.stream(), rig.gpu.create_event());
        rig.launch(stream, "take", 1, &[flag, data]);
        rig.launch(stream, "scale", 1, &[out, data]);
        rig.gpu.record(event, stream).unwrap();
        let work = rig.gpu.event_work(event).unwrap();
        assert_eq!(rig.gpu.query(&work), Ok(false));
        assert_eq!(rig.gpu.elapsed_ms(event, event), Err(Failure::NotReady));
        rig.poke(flag, &[1]);
        assert_eq!(rig.gpu.query(&work), Ok(true));
        assert_eq!((rig.download(out, 1), rig.kinds()), (vec![1], vec![]));
    }
}

#[test]
fn a_flag_orders_two_streams_whichever_is_first() {
    for names in [["give", "take"], ["take", "give"]] {
        let mut rig = Rig::new();
        let (flag, data, out) = (rig.zeros(1), rig.zeros(1), rig.zeros(1));
        for name in names {
            let stream = rig.stream();
            rig.launch(stream, name, 1, &[flag, data]);
            if name == "take" {
                rig.launch(stream, "scale", 1, &[out, data]);
            }
        }
        assert_eq!((rig.download(out, 1), rig.kinds()), (vec![8], vec![]));
    }
}

#[test]
fn a_copy_can_raise_the_flag() {
    let mut rig = Rig::new();
    let (flag, data, [waiter, giver]) =
        (rig.zeros(1), rig.zeros(1), [(); 2].map(|()| rig.stream()));
    rig.launch(waiter, "take", 1, &[flag, data]);
    rig.set(giver, data, 4, 1).unwrap();
    rig.set(giver, flag, 1, 1).unwrap();
    assert_eq!((rig.download(data, 1), rig.kinds()), (vec![5], vec![]));
}

#[test]
fn the_host_sees_a_flag_after_its_data() {
    let mut rig = Rig::new();
    let (flag, stream) = (rig.share(MemoryKind::Pinned), rig.stream());
    rig.launch(stream, "give", 1, &[flag, flag + 64]);
    assert_eq!(rig.host.0.lock().unwrap().writes, [(flag + 64, 1), (flag, 1)]);
    let out = rig.allocate(1);
    rig.launch(DEFAULT, "scale", 1, &[out, flag + 64]);
    assert_eq!((rig.download(out, 1), rig.kinds()), (vec![7], vec![]));
}

#[test]
fn a_wait_that_nothing_ends_is_a_deadlock() {
    let mut rig = Rig::with(Options { patience: Duration::ZERO, ..Options::default() });
    let (flag, data) = (rig.zeros(1), rig.zeros(1));
    rig.launch(DEFAULT, "take", 1, &[flag, data]);
    rig.launch(DEFAULT, "give", 1, &[flag, data]);
    assert_eq!(rig.gpu.sticky_failure(), None);
    assert_eq!(rig.synchronise(), Err(Failure::Deadlock));
    insta::assert_snapshot!(rig.report());
}

#[test]
fn so_is_one_that_outlasts_the_program() {
    for patience in [Options::default().patience, Duration::ZERO] {
        let mut rig = Rig::with(Options { patience, ..Options::default() });
        let (flag, data) = (rig.zeros(1), rig.zeros(1));
        rig.launch(DEFAULT, "take", 1, &[flag, data]);
        rig.gpu.finish();
        assert_eq!(rig.session.record().findings[0].kind, Kind::Deadlock);
    }
}
