//! The public API. Every item is used here, so these tests may grow but must keep compiling.

use std::fmt::Debug;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fs, iter};

use ptxray::{
    Argument, Element, Error, Extent, Finding, Kind, Launch, Options, Plan, Program, Report,
    Schedule, Severity, Site, Stats, Status,
};

use crate::common::{ptxray, root};

const KERNELS: &str = include_str!("../api/kernels.ptx");
const HEAD: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

fn try_run(plan: &Plan, options: Options) -> Result<Report, Error> {
    Program::parse("kernels.ptx", KERNELS)?.run(plan, &options)
}

fn run(plan: &Plan) -> Report {
    try_run(plan, Options::default()).unwrap()
}

fn alone(kernel: &str, threads: u32) -> Plan {
    Plan::default().launch(Launch::new(kernel, 1, threads))
}

fn scale(out: &str, input: impl Into<Argument>, factor: f32) -> Launch {
    Launch::new("scale", 1, 2).shared_bytes(8).arg(out).arg(input).arg(factor)
}

/// Two threads store `threadIdx.x & mask` in one word.
fn stamping(mask: usize) -> Plan {
    Plan::new().buffer("out", &[0u32]).launch(Launch::new("stamp", 1, 2).arg("out").arg(mask))
}

fn kinds(report: &Report) -> Vec<Kind> {
    report.findings().iter().map(Finding::kind).collect()
}

#[test]
fn launches_run_in_order_on_buffers_and_globals() -> Result<(), Error> {
    let plan = (Plan::new().buffer("x", &[9.0f32, 1.0, 2.0]).global("bias", &[0.5f32]))
        .uninitialized::<f32>("y", 2)
        .launch(scale("y", Argument::offset("x", 4), 2.0))
        .launch(scale("y", "y", 10.0));
    let report = run(&plan);
    report.assert_clean();
    assert_eq!((report.is_clean(), report.status()), (true, Status::Completed));
    assert_eq!(report.buffer::<f32>("y")?, [25.5, 45.5]);
    assert_eq!(report.buffer::<u32>("bias")?, [0.5f32.to_bits()]);
    let error = report.buffer::<i32>("y").unwrap_err();
    assert_eq!(error.to_string(), "`y` holds `f32`, not `i32`");
    assert!(format!("{:?}", report.buffer::<f32>("bais").unwrap_err()).contains("`bias`"));
    Ok(())
}

#[test]
fn buffers_of_every_type_come_back_whole() {
    fn survives<T: Element + PartialEq + Debug>(values: &[T]) {
        let report = run(&alone("greet", 1).buffer("x", values));
        assert_eq!(report.buffer::<T>("x").unwrap(), values);
    }
    survives(&[i8::MIN, 1]);
    survives(&[i16::MIN, 1]);
    survives(&[i32::MIN, 1]);
    survives(&[i64::MIN, 1]);
    survives(&[u8::MAX, 1]);
    survives(&[u16::MAX, 1]);
    survives(&[u32::MAX, 1]);
    survives(&[u64::MAX, 1]);
    survives(&[f32::MIN_POSITIVE, 0.1]);
    survives(&[f64::MIN_POSITIVE, 0.1]);
    survives::<u8>(&[]);
}

#[test]
fn structs_clusters_and_grids_of_three_dimensions_reach_the_kernel() {
    let job = Argument::fields([Argument::from(-3i16), "total".into()]);
    let launch = Launch::new("count", [2, 3, 5], Extent::from([7, 2])).cluster(2).arg(job);
    let report = run(&Plan::new().buffer("total", &[0i32]).launch(launch));
    assert_eq!(report.buffer::<i32>("total").unwrap(), [-3 * 2 * 30 * 14]);
}

#[test]
fn a_product_is_fused_on_request() {
    let (x, factor, bias) = (1.1f32, 2.3, -2.53);
    let plan = Plan::new().buffer("x", &[x; 2]).global("bias", &[bias]);
    let plan = plan.launch(scale("x", "x", factor));
    let results = [false, true].map(|fused| run(&plan.clone().fmad(fused)).buffer::<f32>("x"));
    assert_eq!(results.map(|x| x.unwrap()[0]), [x * factor + bias, x.mul_add(factor, bias)]);
}

#[test]
fn a_finding_says_what_and_where() {
    let report = run(&stamping(1));
    let [race] = report.findings() else { panic!("{report}") };
    assert_eq!((race.kind(), race.severity()), (Kind::DataRace, Severity::Error));
    assert!(race.message().contains("data race on `out`") && race.variable() == Some("out"));
    let store = KERNELS.lines().position(|line| line.contains("st.global.u32")).unwrap() as u32;
    let mut sites: Vec<&Site> = race.sites().iter().collect();
    sites.sort_by_key(|site| site.thread());
    for (site, x) in iter::zip(<[_; 2]>::try_from(sites).unwrap(), 0..) {
        assert_eq!((site.file(), site.line()), ("kernels.ptx", store + 1));
        assert_eq!((site.block(), site.thread()), ([0; 3], [x, 0, 0]));
        assert_eq!(site.label(), format!("thread {x} writes {x}"));
    }
    let panic = catch_unwind(AssertUnwindSafe(|| report.assert_clean())).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().ends_with(&report.to_string()));
}

#[test]
fn the_reports_are_those_of_the_command_line() -> Result<(), Error> {
    let folder = root().join("ptx-samples/forum_result_read_then_reset");
    let (module, file) = (folder.join("nvcc13-O3.ptx"), folder.join("launch.toml"));
    let (program, plan) = (Program::read(&module)?, Plan::read(&file)?);
    for (schedule, name) in [
        (Schedule::Fast, "fast"),
        (Schedule::Timed, "timed"),
        (Schedule::Random, "random"),
        (Schedule::Emulation, "emulation"),
    ] {
        let options = Options::new().schedule(schedule).seed(7).arch("sm_75").jobs(2);
        let report = program.run(&plan, &options)?;
        let [module, file] = [&module, &file].map(|path| path.to_str().unwrap());
        let words = ["run", module, file, "--schedule", name, "--seed=7", "--arch=sm_75"];
        assert_eq!(report.to_string(), ptxray(&words).stderr);
        let json = ptxray(&[&words[..], &["--format=json"]].concat()).json();
        assert_eq!(serde_json::from_str::<serde_json::Value>(&report.to_json()).unwrap(), json);
        assert_eq!(report.stats().cycles, json["stats"]["cycles"].as_u64());
    }
    let moved = Program::parse("moved.ptx", fs::read(&module).unwrap())?;
    let quotes = |options| moved.run(&plan, &options).unwrap().to_string().contains("log(slot[0])");
    assert_eq!([quotes(Options::new()), quotes(Options::new().source_dir(folder))], [false, true]);
    Ok(())
}

#[test]
fn checks_can_be_narrowed_or_made_strict() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "format = 1\n[[suppress]]\nkind = 'data-race'\nkernel = 'stamp'").unwrap();
    for (mask, options, is_clean) in [
        (1, Options::new().checks(false), true),
        (1, Options::new().skip_check(Kind::DataRace), true),
        (1, Options::new().skip_check(Kind::Misaligned), false),
        (1, Options::new().suppressions(&file), true),
        (0, Options::new(), true),
        (0, Options::new().strict(true), false),
    ] {
        let report = try_run(&stamping(mask), options.clone()).unwrap();
        assert_eq!(report.is_clean(), is_clean, "{options:?}\n{report}");
    }
}

#[test]
fn a_run_that_does_not_complete_is_not_clean() {
    for (kernel, options, status) in [
        ("spin", Options::new(), Status::Deadlock),
        ("give_up", Options::new().checks(false), Status::Trapped),
        ("greet", Options::new().max_steps(1), Status::Limit),
    ] {
        let report = try_run(&alone(kernel, 1), options).unwrap();
        assert_eq!((report.status(), report.is_clean()), (status, false));
    }
}

#[test]
fn printf_and_instructions_are_counted() {
    assert_eq!(run(&alone("greet", 2)).printf(), "hi\nhi\n");
    let Stats { warp_instructions, thread_instructions, cycles, .. } = run(&stamping(0)).stats();
    assert_eq!((warp_instructions, thread_instructions, cycles), (6, 12, None));
}

#[test]
fn a_launch_file_can_be_added_to() {
    let plan = Plan::parse("buffers.x = { type = 'f32', len = 2 }\nexpect.y = { values = [0, 0] }");
    let plan = plan.unwrap().uninitialized::<f32>("y", 2).launch(scale("y", "x", 1.0));
    assert!(kinds(&run(&plan)).contains(&Kind::UninitializedRead));
    assert_eq!(kinds(&run(&plan.buffer("x", &[0.0f32, 1.0]))), [Kind::WrongResult]);
}

#[test]
fn modules_are_linked_from_memory_and_from_files() -> Result<(), Error> {
    let caller = format!("{HEAD}.extern .func set();\n.visible .entry k() {{ call set; ret; }}");
    let callee = format!(
        "{HEAD}.visible .global .u32 value;\n.visible .func set() {{ st.global.u32 [value], 42; ret; }}"
    );
    let (folder, modules) = (tempfile::tempdir().unwrap(), [("a.ptx", caller), ("b.ptx", callee)]);
    let paths = modules.each_ref().map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    });
    for program in [Program::parse_all(modules)?, Program::read_all(paths)?] {
        let report = program.run(&alone("k", 1).global("value", &[0u32]), &Options::new())?;
        assert_eq!(report.buffer::<u32>("value")?, [42]);
    }
    Ok(())
}

#[test]
fn bad_input_is_an_error_that_names_its_cause() {
    let running = |plan: Plan| try_run(&plan, Options::new()).unwrap_err();
    let launching = |launch| running(Plan::new().buffer("x", &[0u32]).launch(launch));
    let in_kernel = |body: &str| {
        let program = Program::parse("k.ptx", format!("{HEAD}.entry k() {{ {body} }}"));
        program.and_then(|program| program.run(&alone("k", 1), &Options::new())).unwrap_err()
    };
    let nothing = Program::parse_all::<&str, &str>([]);
    for (error, cause) in [
        (Program::read("absent.ptx").unwrap_err(), "absent.ptx"),
        (nothing.and_then(|none| none.run(&alone("k", 1), &Options::new())).unwrap_err(), "kernel"),
        (in_kernel("frobnicate;"), "k.ptx:4:"),
        (in_kernel(&format!("{}{}", "{".repeat(100_000), "}".repeat(100_000))), "k.ptx:4:"),
        (in_kernel(&format!("mov.u32 %r, {}1;", "(".repeat(100_000))), "k.ptx:4:"),
        (Plan::parse("blok = 1").unwrap_err(), "launch.toml:1:1: unknown key `blok`"),
        (running(Plan::new()), "no launch"),
        (running(Plan::parse("[[launch]]\nkernel = 'greet'\nblock = 1").unwrap()), "no `grid`"),
        (running(alone("greet", 1).uninitialized::<u64>("x", usize::MAX)), "bytes"),
        (running(alone("\x1b[2J", 1)), "␛[2J"),
        (running(alone("stamp", 1)), "takes 2 arguments, not 0"),
        (running(alone("greet", 0)), "block"),
        (launching(Launch::new("stamp", 1, 1).arg("x").arg(0.5)), "0.5 is a float"),
        (launching(Launch::new("greet", 1 << 20, 32).cooperative(true)), "cooperative"),
        (try_run(&alone("greet", 1), Options::new().arch("volta")).unwrap_err(), "`volta`"),
    ] {
        let error: Box<dyn std::error::Error + Send + Sync> = error.into();
        assert!(error.to_string().contains(cause), "{error} lacks {cause}");
    }
}

#[test]
fn kinds_are_spelled_as_in_reports() {
    use Kind::*;
    #[rustfmt::skip]
    let kinds = [
        DataRace, BarrierDivergence, Deadlock, WarpSync, OutOfBounds, Misaligned, UninitializedRead,
        UseAfterFree, Assertion, WrongResult, Leak, RefusedCall, Limit,
    ];
    let names = "data-race barrier-divergence deadlock warp-sync out-of-bounds misaligned \
                 uninitialized-read use-after-free assertion wrong-result leak refused-call limit";
    assert_eq!(kinds.map(|kind| kind.to_string()).join(" "), names);
    assert!([Severity::Note, Severity::Warning, Severity::Error].is_sorted());
}

/// The traits that users may count on.
const _: () = {
    const fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
    const fn plain<T: Copy + Debug + Eq + Hash + Send + Sync>() {}
    shared::<(Program, Plan, Launch, Extent, Argument, Options, Report, Finding, Site, Error)>();
    plain::<(Schedule, Kind, Severity, Status, Stats)>();
};
