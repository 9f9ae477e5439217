//! Allocations, copies, and memory that the host shares.

use super::*;

#[test]
fn bad_calls_fail_and_are_explained() {
    let mut rig = Rig::new();
    let (kept, freed) = (rig.zeros(16), rig.zeros(16));
    rig.zeros(4);
    rig.free(freed).unwrap();
    let results = [
        rig.copy(DEFAULT, kept + 8, HOST, 16, Mode::Blocking),
        rig.set(DEFAULT, kept - 4, 0, 1),
        rig.copy(DEFAULT, HOST, freed, 1, Mode::Blocking),
        rig.free(freed),
        rig.free(kept + 4),
        rig.set(DEFAULT, HOST, 0, 1),
        rig.copy(DEFAULT, kept, 64, 1, Mode::Blocking),
        rig.copy(DEFAULT, 64, kept, 1, Mode::Blocking),
    ];
    assert_eq!(results, [Err(Failure::InvalidValue); 8]);
    rig.launch(DEFAULT, "fill", 1, &[freed, 1]);
    rig.gpu.finish();
    insta::assert_snapshot!(report(&rig.session));
}

#[test]
fn a_wild_size_between_buffers_of_the_host_is_refused_before_it_is_read() {
    let mut rig = Rig::new();
    let copied = rig.copy(DEFAULT, HOST + PAGE, HOST, 1 << 24, Mode::Blocking);
    assert_eq!(copied, Err(Failure::InvalidValue));
    assert!(rig.host.0.lock().unwrap().bytes_read < PAGE as usize);
}

#[test]
fn a_strided_copy_moves_only_its_rows() {
    let mut rig = Rig::new();
    let image = rig.zeros(16);
    rig.poke(HOST, &[1, 2, 3, 4]);
    let to = Strided { address: image + 4, pitch: 12, slice_pitch: 32 };
    let from = Strided { address: HOST, pitch: 4, slice_pitch: 8 };
    let extent = Extent { row_bytes: 4, rows: 2, slices: 2 };
    let transfer = Transfer { to, from, extent, to_device: true, from_device: false };
    drop(rig.gpu.copy(DEFAULT, transfer, Mode::Blocking).unwrap());
    assert_eq!(rig.download(image, 16), [0, 1, 0, 0, 2, 0, 0, 0, 0, 3, 0, 0, 4, 0, 0, 0]);
    let too_deep = Transfer { extent: Extent { slices: 3, ..extent }, ..transfer };
    assert_eq!(rig.gpu.copy(DEFAULT, too_deep, Mode::Blocking).err(), Some(Failure::InvalidValue));
    assert_eq!(rig.kinds(), [Kind::OutOfBounds]);
}

#[test]
fn a_copy_within_the_device_keeps_what_is_uninitialised() {
    let mut rig = Rig::new();
    let (partial, copy, out) = (rig.allocate(40), rig.zeros(41), rig.zeros(40));
    rig.set(DEFAULT, partial, 1, 33).unwrap();
    rig.copy(DEFAULT, copy + 4, partial, 40, Mode::Blocking).unwrap();
    rig.launch(DEFAULT, "scale", 34, &[out, copy]);
    assert_eq!(rig.kinds(), []);
    rig.launch(DEFAULT, "scale", 35, &[out, copy]);
    assert_eq!(rig.kinds(), [Kind::UninitializedRead]);
}

#[test]
fn host_and_kernels_take_turns_on_shared_memory() {
    for kind in [MemoryKind::Managed, MemoryKind::Pinned, MemoryKind::Registered] {
        let mut rig = Rig::new();
        let values = rig.share(kind);
        for round in [3, 4] {
            rig.poke(values, &[round, 9]);
            rig.launch(DEFAULT, "scale", 2, &[values + 8, values]);
            rig.synchronise().unwrap();
            assert_eq!(rig.peek(values, 5), [round, 9, round, 9, 0]);
        }
        assert_eq!(rig.gpu.pointer(values + 5).map(|p| (p.kind, p.base)), Some((kind, values)));
        assert_eq!(rig.gpu.adopt(kind, values + 8, 8), Err(Failure::AlreadyRegistered));
        assert_eq!(rig.kinds(), []);
    }
}

#[test]
fn pinned_memory_is_brought_in_once_a_kernel_can_find_it() {
    let mut rig = Rig::new();
    let (staging, counter) = (rig.share_much(MemoryKind::Pinned), rig.share(MemoryKind::Pinned));
    let link = rig.allocate(2);
    rig.poke(counter, &[41]);
    rig.poke(staging, &[counter as u32, (counter >> 32) as u32]);
    rig.copy(DEFAULT, link, staging, 2, Mode::Async).unwrap();
    rig.launch(DEFAULT, "follow", 1, &[link]);
    assert_eq!(rig.host.0.lock().unwrap().bytes_read, 8 + PAGE as usize);
    assert_eq!((rig.peek(counter, 1), rig.kinds()), (vec![42], vec![]));
}

#[test]
fn memory_runs_out_and_comes_back() {
    let mut rig = Rig::new();
    let (free, total) = rig.gpu.memory_info();
    assert_eq!(rig.gpu.allocate(total + 1), Err(Failure::OutOfMemory));
    let address = rig.allocate(256);
    assert_eq!(rig.gpu.memory_info().0, free - 1024);
    rig.free(address).unwrap();
    assert_eq!((rig.gpu.memory_info().0, rig.gpu.pointer(address)), (free, None));
}

#[test]
fn a_pointer_that_was_moved_out_of_its_buffer_still_reaches_it() {
    for kind in [MemoryKind::Managed, MemoryKind::Pinned] {
        // To the neighbour's inside, to no buffer, and far away.
        for distance in [HOST_BYTES as u64 / 2 - PAGE - 64, 200_000, 1 << 33] {
            let mut rig = Rig::new();
            let (_, values) = (rig.share(kind), rig.share_much(kind));
            rig.poke(values, &[7]);
            rig.launch(
                DEFAULT,
                "move_at",
                1,
                &[values + 4 - distance, values - distance, distance],
            );
            assert_eq!(rig.synchronise(), Ok(()));
            assert_eq!((rig.peek(values, 2), rig.kinds()), (vec![7, 7], vec![]));
        }
    }
}

#[test]
fn a_race_is_found_through_a_pointer_that_was_moved_into_a_neighbour() {
    let mut rig = Rig::new();
    let [neighbour, _] = [(); 2].map(|()| rig.share(MemoryKind::Managed));
    rig.launch(DEFAULT, "move_at", 64, &[neighbour + 8, neighbour + 8, PAGE]);
    assert!(rig.report().contains("[data-race]"), "{}", rig.report());
}

#[test]
fn a_little_shared_memory_is_reached_by_any_address() {
    let mut rig = Rig::new();
    let values = rig.share(MemoryKind::Pinned);
    rig.poke(values, &[7]);
    rig.launch(DEFAULT, "move_at", 1, &[values / 2 + 4, values / 2, values / 2]);
    assert_eq!((rig.peek(values, 2), rig.kinds()), (vec![7, 7], vec![]));
}

#[test]
fn touching_shared_memory_that_was_not_brought_in_is_an_error() {
    for (is_write, is_checked) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut options = Options::default();
        options.run.checks.take_if(|_| !is_checked);
        let mut rig = Rig::with(options);
        let half = rig.share_much(MemoryKind::Pinned) / 2;
        let other = rig.zeros(1) - half;
        let [to, from] = if is_write { [half, other] } else { [other, half] };
        rig.launch(DEFAULT, "move_at", 1, &[to, from, half]);
        assert_eq!((rig.synchronise(), rig.kinds()), (Err(Failure::CannotRun), vec![]));
        assert!(rig.report().contains("`move_at` reached `buffer1`"), "{}", rig.report());
    }
}

#[test]
fn a_limit_of_our_own_is_not_blamed_on_the_gpu() {
    let mut rig = Rig::new();
    assert_eq!(rig.gpu.allocate(4 << 30), Err(Failure::OutOfMemory));
    assert!(rig.report().contains("the limit is ptxray's own"), "{}", rig.report());
}
