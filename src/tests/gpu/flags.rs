//! Which atomics, volatile accesses and fences hand data over, and which only look as if they did.

use super::*;

#[test]
fn a_shared_counter_orders_reductions_only_if_each_has_its_own_slot() {
    for (slots, races) in [([0, 1], false), ([1, 0], false), ([1, 1], true)] {
        let mut rig = Rig::new();
        let (count, scratch) = (rig.zeros(1), rig.zeros(2));
        for slot in slots {
            let stream = rig.stream();
            rig.launch(stream, "reduce", 1, &[count, scratch, slot]);
        }
        assert_eq!(rig.kinds().contains(&Kind::DataRace), races, "{slots:?}");
    }
}

#[test]
fn a_volatile_load_that_does_not_end_its_loop_races() {
    let mut rig = Rig::new();
    let (data, streams) = (rig.zeros(1), [(); 2].map(|()| rig.stream()));
    for stream in streams {
        rig.launch(stream, "bump", 1, &[data]);
    }
    assert!(rig.kinds().contains(&Kind::DataRace));
}

#[test]
fn every_way_to_poll_takes_over() {
    for taker in ["take_volatile", "take_relayed", "take_by_adding"] {
        for names in [["give", taker], [taker, "give"]] {
            let mut rig = Rig::new();
            let (flag, data) = (rig.zeros(1), rig.zeros(1));
            for name in names {
                let stream = rig.stream();
                rig.launch(stream, name, 1, &[flag, data]);
            }
            assert_eq!((rig.download(data, 1), rig.kinds()), (vec![8], vec![]), "{names:?}");
        }
    }
}

#[test]
fn a_flag_in_managed_memory_is_for_the_host_only_after_a_system_fence() {
    use MemoryKind::{Managed, Pinned};
    for (kernel, kind, races) in
        [("reduce", Managed, true), ("reduce", Pinned, false), ("give", Managed, false)]
    {
        // The kernel's own store, and that of the kernel before it.
        for word in [0, 1] {
            let mut rig = Rig::new();
            let (flag, data, out) = (rig.share(kind), rig.zeros(2), rig.zeros(1));
            let [first, second] = [(); 2].map(|()| rig.stream());
            rig.launch(first, "fill", 1, &[data + 4, 1]);
            let args = [flag, data, 0];
            rig.launch(first, kernel, 1, &args[..if kernel == "give" { 2 } else { 3 }]);
            rig.launch(second, "scale", 1, &[out, data + 4 * word]);
            assert_eq!(rig.kinds().contains(&Kind::DataRace), races, "{kernel} {kind:?} {word}");
        }
    }
}
