//! The debugger's engine.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::short_cuts::{EachInstruction, fingerprint};
use crate::check::Checkers;
use crate::debug::{Direction, Location, Progress, Session, Stop, Stride, command_names};
use crate::launch::{Overrides, Setup};
use crate::machine::Both;
use crate::report::Sources;
use crate::runner::{Job, Options, flatten};
use crate::schedule::{Run, Schedule};
use crate::tests::repository::root;

const SCHEDULES: [Schedule; 3] = [Schedule::Fast, Schedule::Timed, Schedule::Random];
const VARIABLES: &str = "tests/debug/variables.ptx";
const RESET: &str = "ptx-samples/forum_result_read_then_reset/nvcc13-O3.ptx";
const LAUNCHES: &str = "tests/debug/launches.ptx";
/// Long enough to have several checkpoints.
const RAYS: &str = "ptx-samples/forum_scratch_in_global/nvcc13-G.ptx";

fn options(schedule: Schedule) -> Options {
    Options { schedule, seed: 3, ..Options::default() }
}

fn open_with(module: &str, flags: &Overrides, schedule: Schedule) -> Session {
    let job = Job::load(&[root().join(module)], None, flags, None).unwrap();
    let setup = Setup::for_debugging(&job.program, &job.plan, None).unwrap();
    Session::new(setup, &options(schedule), Sources::default()).unwrap()
}

fn open(module: &str, schedule: Schedule) -> Session {
    open_with(module, &Overrides::default(), schedule)
}

fn answer(session: &mut Session, line: &str) -> String {
    match session.execute(line, &mut |_| true) {
        Ok(answer) => answer.text,
        Err(error) => format!(
            "error: {error}\n{}",
            error.help().iter().map(|h| format!("help: {h}\n")).collect::<String>()
        ),
    }
}

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    })
}

/// Follows the session's overrides with a plain run that never goes back.
fn run_straight(session: &Session, schedule: Schedule, to: u64) -> (Run, Checkers) {
    let (mut run, mut checkers) =
        (options(schedule).start(session.setup()), Checkers::new(Default::default()));
    let mut advance = |run: &mut Run, to: u64| {
        let observer = &mut Both(&mut checkers, &mut EachInstruction);
        run.advance(to - run.stats().warp_instructions, observer).unwrap();
    };
    for change in session.overrides().iter().filter(|change| change.step <= to) {
        advance(&mut run, change.step);
        run.hold(&change.holds);
    }
    advance(&mut run, to);
    (run, checkers)
}

#[test]
fn any_route_to_a_step_gives_the_state_of_running_straight_there() {
    let plain = "stepi,next 3,step,finish,barrier,cycle 5,reverse-stepi,reverse-next 2,reverse-step,\
        reverse-barrier,reverse-finish,reverse-cycle,continue,reverse-continue,scope lane,scope warp,\
        scope block,scope all,freeze,freeze 1,thaw,flip 1,finding 1 first,cuda thread 33,cuda block 1,\
        break 28,watch workspace[1],watch slot[1],delete,goto end,goto -40,goto +700";
    let plain = prop::sample::select(plain.split(',').collect::<Vec<_>>()).prop_map(String::from);
    let jump =
        (0..17u32, any::<u32>()).prop_map(|(bits, step)| format!("goto {}", step % (2 << bits)));
    let route = prop::collection::vec(prop_oneof![4 => plain, 1 => jump], 4..14);
    let many_blocks = Overrides {
        grid: "32".parse().ok(),
        buffers: vec![
            "tilts=f32[2048]=random".parse().unwrap(),
            "totals=f32[2048]".parse().unwrap(),
        ],
        ..Overrides::default()
    };
    let case = (any::<bool>(), prop::sample::select(&SCHEDULES[..]), route);
    let check = |(is_long, schedule, route): (bool, Schedule, Vec<String>)| {
        let mut session =
            if is_long { open_with(RAYS, &many_blocks, schedule) } else { open(RESET, schedule) };
        for line in &route {
            answer(&mut session, line);
            let (straight, _) = run_straight(&session, schedule, session.step_number());
            prop_assert_eq!(fingerprint(session.run()), fingerprint(&straight), "after {}", line);
        }
        let findings = run_straight(&session, schedule, session.horizon().0).1.findings();
        let known = session.findings().iter().map(|known| &known.finding);
        prop_assert!(known.eq(flatten(&findings).into_iter().map(|(finding, _)| finding)));
        Ok(())
    };
    runner(16).run(&case, check).unwrap();
}

#[test]
fn steps_back_retrace_steps_forward() {
    for schedule in SCHEDULES {
        for stride in [Stride::Instruction, Stride::Into, Stride::Over] {
            let mut session = open(VARIABLES, schedule);
            let mut stops = Vec::new();
            while session.step(stride, Direction::Forward, &mut |_| true) == Ok(Stop::Arrived) {
                stops.push(session.step_number());
            }
            assert!(stops.len() > 10);
            for &stop in stops.iter().rev() {
                session.step(stride, Direction::Backward, &mut |_| true).unwrap();
                assert_eq!(session.step_number(), stop, "{stride:?} under {schedule:?}");
            }
        }
    }
}

#[test]
fn overrides_hold_threads_back_under_every_schedule() {
    for schedule in SCHEDULES {
        let session = &mut open(VARIABLES, schedule);
        session.stops_at_findings = false;
        let mut run =
            |lines: &str| lines.split(';').map(|line| answer(session, line)).last().unwrap();
        let stalled = run("freeze 1;continue;info barriers");
        assert!(
            stalled.contains("32 of 64") && stalled.contains("missing: warp 1, lanes 0-31: frozen"),
            "{stalled}"
        );
        // 1.5 * 2 + 2 * 58 + 7 + 1 + 9
        assert_eq!(run("thaw;continue;print out[5]"), "136.0\n");
        assert_eq!(
            run("start;cuda thread 3;scope lane;next 2;lanes $lane == 3 || %r1 == 0"),
            "lanes 0-31: true\n"
        );
        assert_eq!(run("print t"), "3\n");
        assert_eq!(run("continue;print out[5]"), "136.0\n");
    }
}

#[test]
fn a_flip_swaps_the_accesses_under_every_schedule() {
    for schedule in SCHEDULES {
        let mut session = open(RAYS, schedule);
        session.survey(&mut |_| true);
        let flip = session.flip(0, &mut |_| true).unwrap();
        let ((first, delayed), (second, advanced)) = (flip.delayed, flip.advanced);
        assert!(first.at.step <= second.at.step && advanced.at.step < delayed.unwrap().at.step);
        assert_eq!((session.step_number(), session.pc()), (advanced.at.step, Some(second.pc)));
    }
}

#[test]
fn an_interrupted_run_can_go_on() {
    let mut session = open(VARIABLES, Schedule::Timed);
    assert_eq!(session.resume(Direction::Forward, &mut |_| false), Stop::Interrupted);
    assert!(!session.survey(&mut |_| false));
    answer(&mut session, "goto end");
    assert_eq!(answer(&mut session, "print out[5]"), "136.0\n");
}

#[test]
fn an_interruption_loses_no_breakpoint() {
    // A run can be interrupted at each multiple of this: here just after the hit, or just before.
    const SPACING: u64 = 1 << 15;
    let warp =
        Overrides { grid: "1".parse().ok(), block: "32".parse().ok(), ..Overrides::default() };
    for step in [SPACING - 1, SPACING] {
        let mut session = open_with("tests/tui/endless.ptx", &warp, Schedule::Fast);
        session.seek(step - 100, &mut |_| true);
        let code = session.code();
        let written = code.pcs().filter(|&pc| code.is_written(pc));
        let places: Vec<_> = written.map(|pc| Location::of_instruction(code, pc)).collect();
        for place in places {
            session.add_breakpoint(&place, Some(&format!("$step == {step}"))).unwrap();
        }

        let is_early = &mut |at: Progress| at.step < SPACING;
        if session.resume(Direction::Forward, is_early) == Stop::Interrupted {
            session.resume(Direction::Forward, &mut |at| at.step < 3 * SPACING);
        }
        assert!(matches!(session.stop(), Stop::Breakpoint(_)), "{:?}", session.stop());
        assert_eq!(session.step_number(), step);
    }
}

#[test]
fn a_thread_of_an_earlier_launch_is_named_by_the_shape_of_that_launch() {
    let mut session = open(LAUNCHES, Schedule::Fast);
    answer(&mut session, "goto end");
    let cell = answer(&mut session, "info memory out[13]");
    assert!(cell.contains("written by thread (1,1,0) of block 1 in launch 1 at"), "{cell}");
    let printed = answer(&mut session, "info printf");
    assert!(printed.ends_with("thread (3,1,0) of block 1 in launch 1: hi\n"), "{printed}");
    assert!(answer(&mut session, "info cuda kernels").starts_with("  1: mark"));
}

#[test]
fn a_wrong_result_is_a_finding_at_the_end_of_the_run() {
    let mut session = open(LAUNCHES, Schedule::Timed);
    for line in ["continue", "finding 1"] {
        answer(&mut session, "start");
        let text = answer(&mut session, line);
        assert!(
            text.starts_with("finding 1: `out[13]` is 13, and the launch file expects 99"),
            "{text}"
        );
        assert_eq!(session.step_number(), session.horizon().0);
    }
    assert_eq!(session.wrong_element(0), Some(session.span_of("out[13]").unwrap()));
}

#[test]
fn expressions_follow_c() {
    let session = &mut open(VARIABLES, Schedule::Fast);
    #[rustfmt::skip]
    let cases = [
        ("1 + 2 * 3 - 4", "3"), ("10 - 3 - 2", "5"), ("-7 / 2", "-3"), ("-7 % 2", "-1"),
        ("1 << 4 | 1", "17"), ("-1 < 0u", "false"), ("0u - 1", "4294967295"), ("7 / 2.0", "3.5"),
        ("0.1f == 0.1", "false"), ("(unsigned char)257", "1"), ("(int)-2.9", "-2"),
        ("0 && 1 / 0", "false"), ("~0x0f & 0xff", "240"), ("*(int*)&taps[1]", "1073741824"),
        ("&taps[1] - taps", "1"), ("blockDim.x * gridDim.x", "128"), ("010 + 0", "8"),
    ];
    for (expression, value) in cases {
        assert_eq!(
            answer(session, &format!("print {expression}")).trim_end(),
            value,
            "{expression}"
        );
    }
}

#[test]
fn mistakes_get_advice() {
    let session = &mut open(VARIABLES, Schedule::Fast);
    let lines = "contnue;reverse;info;info cuda wraps;continue 3;print;p 1 +;p (1;p 1 2;p tap;p %r999;\
        p taps[2];p taps = 1;p 1/0;p/q 1;p *1;p *(int*)8;p threadIdx.w;break 999;break scael;\
        break other.cu:3;break 29 if;watch 1;who out[0];delete 7;cuda thread 64;cuda block (0,1);\
        cuda grid 1;frame 3;freeze 2;flip 9;goto x;scope grid;break 29 if nothing;continue";
    let answers = lines.split(';').map(|line| format!("> {line}\n{}", answer(session, line)));
    insta::assert_snapshot!(answers.collect::<String>());
}

#[test]
fn no_line_panics() {
    let words = "0 1 -1 33 4294967295 18446744073709551615 t point tile out %r1 * & [ ] ( ) . @ + / << if \
        /x /99999g block thread warp first cycle : é \u{1b} (float*) 1e999";
    let words =
        prop::collection::vec(prop::sample::select(words.split(' ').collect::<Vec<_>>()), 0..4);
    let name = prop::sample::select(command_names().collect::<Vec<_>>());
    let lines = prop::collection::vec((name, words), 60);
    let check = |lines: Vec<(&str, Vec<&str>)>| {
        let session = &mut open(VARIABLES, Schedule::Timed);
        for (name, words) in lines {
            let line = format!("{name} {}", words.join(" "));
            session.complete(&line);
            let text = session.execute(&line, &mut |_| true).unwrap_or_default().text;
            prop_assert!(!text.contains('\u{1b}'), "after {:?}", line);
        }
        Ok(())
    };
    runner(40).run(&lines, check).unwrap();
}

#[test]
fn lines_are_completed() {
    let session = open(VARIABLES, Schedule::Fast);
    assert_eq!(session.complete("reverse-c"), ["reverse-continue", "reverse-cycle"]);
    assert_eq!(session.complete("info cuda w"), ["info cuda warps"]);
    assert_eq!(session.complete("b sc"), ["b scale"]);
    assert_eq!(session.complete("p 1-ta"), ["p 1-taps"]);
}

#[test]
fn the_manual_has_every_command() {
    let manual = fs::read_to_string(root().join("docs/debugger-commands.md")).unwrap();
    for name in command_names() {
        assert!(manual.contains(&format!("`{name}")), "{name}");
    }
}
