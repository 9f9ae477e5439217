//! Which launches start, which are checked, and what is kept of them.

use super::*;
use crate::check::suppress::Suppressions;
use crate::cuda::inspectors::{Bundler, Keeper, Wanted};
use crate::launch::Setup;
use crate::runner;

/// Five launches of `fill` and of `scale` in turn, each of which overruns.
fn overrunning(options: Options) -> Rig {
    let mut rig = Rig::with(options);
    let (short, long) = (rig.zeros(1), rig.zeros(2));
    for _ in 0..5 {
        rig.launch(DEFAULT, "fill", 2, &[short, 1]);
        rig.launch(DEFAULT, "scale", 2, &[long, short]);
    }
    rig
}

#[test]
fn a_selection_decides_what_is_checked() {
    let counts = |selection| {
        let rig = overrunning(Options { selection, ..Options::default() });
        let record = rig.session.record();
        let checked = record.kernels.values().map(KernelTally::checked).filter(|&count| count > 0);
        assert!(checked.eq(record.findings.iter().map(|finding| finding.count)));
        Vec::from_iter(record.findings.iter().map(|finding| (finding.launch, finding.count)))
    };
    let named =
        |filter: &str| Selection { kernels: vec![filter.parse().unwrap()], ..Default::default() };
    assert_eq!(counts(Selection::default()), [(0, 5), (1, 5)]);
    for filter in ["scale", "kne=scale", "kns=cal", "regex=^s.{1,3}e$", "kns=l,kernel_substring=s"]
    {
        assert_eq!(counts(named(filter)), [(1, 5)], "{filter}");
    }
    assert_eq!(counts(Selection { skip: 1, count: Some(2), ..named("scale") }), [(3, 2)]);
    assert_eq!(
        counts(Selection { excluded: named("scale").kernels, ..Default::default() }),
        [(0, 5)]
    );
    assert_eq!(counts(Selection { per_kernel: Some(1), ..Default::default() }), [(0, 1), (1, 1)]);
    assert_eq!(counts(Selection { time: Some(Default::default()), ..Default::default() }), []);
}

#[test]
fn the_report_says_what_went_unchecked() {
    let selection = Selection { skip: 7, ..Selection::default() };
    let rig = overrunning(Options { selection, max_launches: Some(8), ..Options::default() });
    assert!(rig.session.has_stopped());
    insta::assert_snapshot!(rig.report());
}

#[test]
fn a_refused_launch_is_a_note() {
    let mut rig = Rig::new();
    let one = shape(Dim3::ONE, Dim3::ONE);
    let refused = [
        (shape(Dim3::ONE, Dim3::line(2048)), Failure::InvalidShape),
        (Configuration { dynamic_shared: 49 << 10, ..one }, Failure::InvalidShape),
        (Configuration { cluster: Some(Dim3::line(2)), ..one }, Failure::InvalidCluster),
        (
            Configuration { grid: Dim3::line(1 << 20), cooperative: true, ..one },
            Failure::CooperativeTooLarge,
        ),
    ];
    for (shape, failure) in refused {
        assert_eq!(rig.launch_as(DEFAULT, "give_up", shape, &[]), Err(failure));
    }
    let record = rig.session.record();
    assert!(
        record.findings.iter().map(|f| f.kind).eq([Kind::RefusedCall; 4]) && !record.is_faulty()
    );
}

#[test]
fn a_trap_sticks_from_the_next_wait_until_a_reset() {
    let mut rig = Rig::new();
    let (factor, _) = rig.gpu.variable(rig.module, "factor").unwrap();
    rig.set(DEFAULT, factor, 9, 1).unwrap();
    rig.launch(DEFAULT, "give_up", 1, &[]);
    assert_eq!(rig.gpu.sticky_failure(), None);
    assert_eq!(
        (rig.synchronise(), rig.gpu.sticky_failure()),
        (Err(Failure::Trap), Some(Failure::Trap))
    );
    rig.gpu.reset();
    let (factor, _) = rig.gpu.variable(rig.module, "factor").unwrap();
    assert_eq!((rig.download(factor, 1), rig.kinds()), (vec![1], vec![Kind::Assertion]));
}

#[test]
fn suppressions_cover_calls_too() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("known.toml");
    let misbehave = |options| {
        let mut rig = overrunning(options);
        let freed = rig.zeros(1);
        assert_eq!([rig.free(freed), rig.free(freed)], [Ok(()), Err(Failure::InvalidValue)]);
        std::mem::take(&mut *rig.session.record())
    };
    let found = misbehave(Options::default()).findings;
    assert_eq!(crate::check::suppress::append(&path, found.iter()), Ok(3));
    let suppressions = Suppressions::read(&[path]).unwrap().into();
    let checks = Some(crate::check::Options { suppressions, ..Default::default() });
    let record = misbehave(Options {
        run: runner::Options { checks, ..Default::default() },
        ..Default::default()
    });
    assert_eq!((record.findings.len(), record.suppressed.len()), (0, 3));
}

#[test]
fn a_captured_launch_replays_with_its_pointers_and_its_bugs() {
    let folder = tempfile::tempdir().unwrap();
    let bundler = Bundler::new(folder.path().into(), Vec::new(), runner::Options::default());
    let mut rig = Rig::with(Options { inspector: Some(Arc::new(bundler)), ..Options::default() });
    let (link, cells) = (rig.share(MemoryKind::Managed), rig.allocate(3));
    rig.set(DEFAULT, cells, 5, 2).unwrap();
    for cell in [1, 2, 1] {
        let target = cells + 4 * cell;
        rig.poke(link, &[target as u32, (target >> 32) as u32]);
        rig.launch(DEFAULT, "follow", 1, &[link]);
        rig.synchronise().unwrap();
    }
    rig.free(cells).unwrap();
    rig.launch(DEFAULT, "follow", 1, &[link]);

    let replays = [1, 2, 3, 4].map(|number| {
        let bundle = folder.path().join(format!("00000{number}-follow.ptxray"));
        let job = runner::Job::load(&[bundle], None, &Default::default(), None).unwrap();
        let setup = Setup::new(&job.program, &job.plan, None).unwrap();
        let outcome = runner::run(&setup, &Default::default());
        (setup, outcome)
    });
    let (setup, third) = &replays[2];
    let cells = setup.buffer("buffer2").unwrap().read(&third.memory);
    assert_eq!(Vec::from_iter(cells.elements()), [5, 7, 1]);
    let kinds = replays.map(|(_, outcome)| outcome.findings.first().map(|finding| finding.kind));
    assert_eq!(kinds, [None, Some(Kind::UninitializedRead), None, Some(Kind::UseAfterFree)]);
}

#[test]
fn the_first_faulty_launch_is_kept_as_it_began() {
    let keeper = Arc::new(Keeper::new(Wanted::FirstFaulty));
    let mut rig = Rig::with(Options { inspector: Some(keeper.clone()), ..Options::default() });
    let (other, values) = (rig.zeros(1), rig.zeros(2));
    rig.launch(DEFAULT, "fill", 1, &[other, 1]);
    rig.launch(DEFAULT, "fill", 2, &[values, 1]);
    rig.launch(DEFAULT, "fill", 3, &[values, 2]);
    let snapshot = keeper.take().pop().unwrap();
    assert!(rig.session.has_stopped() && snapshot.index == 2);
    let setup = snapshot.for_debugging().unwrap();
    let memory = &setup.device.memory;
    assert_eq!(memory[memory.find(values).unwrap()].to_vec(), [1, 0, 0, 0, 1, 0, 0, 0]);
    let name = |address| &*memory[memory.find(address).unwrap()].description.name;
    assert_eq!([name(values), name(other)], ["arg0", "arg0_0"]);
    assert_eq!(runner::run(&setup, &Default::default()).findings[0].kind, Kind::OutOfBounds);
}

#[test]
fn a_grid_barrier_asks_for_a_cooperative_launch() {
    for (kernel, cooperative, is_advised) in
        [("meet", false, true), ("meet", true, false), ("give_up", false, false)]
    {
        let mut rig = Rig::new();
        let shape = Configuration { cooperative, ..shape(Dim3::ONE, Dim3::ONE) };
        rig.launch_as(DEFAULT, kernel, shape, &[]).unwrap();
        assert_eq!(rig.report().contains("`cudaLaunchCooperativeKernel`"), is_advised);
    }
}

#[test]
fn a_destroyed_texture_is_called_so() {
    use crate::machine::texture::{Descriptor, Sampler};
    let mut rig = Rig::new();
    let out = rig.zeros(1);
    let handle = rig.gpu.create_descriptor(Descriptor::Sampler(Sampler::default())).unwrap();
    rig.gpu.remove_descriptor(handle).unwrap();
    rig.launch(DEFAULT, "fetch", 1, &[out, handle]);
    assert!(rig.report().contains("is used after it was destroyed"), "{}", rig.report());
}
