//! The commands that choose a thread and a frame, and show the code there.

use nom::bytes::complete::take_while1;
use nom::character::complete::{char, space0, u32 as unsigned};
use nom::combinator::{all_consuming, opt};
use nom::multi::{many0, separated_list1};
use nom::sequence::delimited;
use nom::{IResult, Parser};

use super::Call;
use crate::debug::{Line, Session, ThreadState};
use crate::error::{Error, Result};
use crate::geometry::{BlockId, Dim3, ThreadId};
use crate::program::Pc;

/// How many lines are listed on each side.
const CONTEXT: u32 = 4;

/// Says who is in focus, when, and at which line and instruction.
pub fn position(call: &mut Call) -> Result<()> {
    let session = &*call.session;
    let mut line = format!("step {}", session.step_number());
    line.extend(session.cycle().map(|cycle| format!(", cycle {cycle}")));
    if session.run().grid().is_some() {
        let focus = session.focus();
        line += &format!(", {}", session.describe_thread(focus));
        let state =
            Some(session.thread_state(focus)).filter(|&state| state != ThreadState::Running);
        line.extend(state.map(|state| format!(" ({})", state.describe())));
    }
    let Some(frame) = session.call_stack().into_iter().nth(session.selected_frame()) else {
        return call.list(vec![line], "");
    };
    let mut lines = vec![format!("{line}, in {} at {}", frame.function, frame.location)];
    lines.extend(session.line().into_iter().flat_map(|line| source_lines(session, line, 0)));
    lines.push(ptx_line(session, frame.pc, ' '));
    call.list(lines, "")
}

fn source_lines(session: &Session, middle: Line, context: u32) -> Vec<String> {
    let Some(source) = session.source(middle.file) else { return Vec::new() };
    let wanted = middle.number.saturating_sub(context)..=middle.number.saturating_add(context);
    let here = session.line().filter(|_| context > 0);
    let lines = (1..).zip(source.text.lines()).filter(|(number, _)| wanted.contains(number));
    let show = |(number, text)| {
        let mark = if here == Some(Line { number, ..middle }) { '>' } else { ' ' };
        format!("{mark}{number:>8} | {text}")
    };
    lines.map(show).collect()
}

fn ptx_line(session: &Session, pc: Pc, mark: char) -> String {
    let code = session.code();
    format!("{mark}{:>8} | {}", format!("ptx:{}", code.ptx_line(pc)), code.instruction(pc))
}

/// Words such as `block`, each with a number or coordinates.
fn coordinates(input: &str) -> IResult<&str, Vec<(&str, Vec<u32>)>> {
    let numbers = separated_list1(char(','), delimited(space0, unsigned, space0));
    let numbers =
        opt(delimited(opt(char('(')), numbers, opt(char(')')))).map(Option::unwrap_or_default);
    let word = delimited(space0, take_while1(char::is_alphabetic), space0);
    all_consuming(many0((word, numbers))).parse(input)
}

/// One number counts through the whole extent.
fn index_in(extent: Dim3, what: &str, numbers: &[u32]) -> Result<u32> {
    if let [index] = numbers {
        return Ok(*index);
    }
    let position = Dim3(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(0)));
    (extent.index(position).filter(|_| numbers.len() <= 3)).ok_or_else(|| {
        Error::new(format!("there is no {what} {position} in an extent of {extent}"))
    })
}

pub fn cuda(call: &mut Call) -> Result<()> {
    let unreadable = || {
        Error::new(format!("cannot read `{}`", call.arguments)).with_help(
            "write such as `cuda thread (3,0,0)`, `cuda block 1 thread 3` or `cuda warp 1 lane 0`",
        )
    };
    let (_, parts) = coordinates(call.arguments).map_err(|_| unreadable())?;
    let (launch, mut focus) = (call.session.launch(), call.session.focus());
    for (word, numbers) in parts {
        match (word, &numbers[..]) {
            ("kernel" | "block" | "thread" | "warp" | "lane", []) => {}
            ("block", _) => focus.block = BlockId(index_in(launch.grid, word, &numbers)?),
            ("thread", _) => focus.index = index_in(launch.block, word, &numbers)?,
            ("warp", &[warp]) if warp < launch.warps_per_block() => {
                let lane = focus.lane().min(launch.lanes_of(warp).last());
                focus = ThreadId::new(focus.block, warp, lane);
            }
            ("lane", &[lane @ 0..32]) => {
                focus = ThreadId::new(focus.block, focus.warp(), lane as usize)
            }
            ("warp" | "lane", &[number]) => {
                return Err(Error::new(format!("there is no {word} {number}")));
            }
            _ => return Err(unreadable()),
        }
    }
    call.session.set_focus(focus)?;
    position(call)
}

pub fn backtrace(call: &mut Call) -> Result<()> {
    let frames = call.session.call_stack().into_iter().enumerate();
    let lines = frames.map(|(at, frame)| format!("#{at} {} at {}", frame.function, frame.location));
    call.list(lines.collect(), "the focused thread is not running")
}

pub fn frame(call: &mut Call) -> Result<()> {
    if let Some(frame) = call.number()? {
        call.session.select_frame(frame)?;
    }
    position(call)
}

pub fn climb(call: &mut Call, frames: isize) -> Result<()> {
    let frame = call.session.selected_frame().checked_add_signed(frames);
    call.session.select_frame(frame.ok_or_else(|| Error::new("this is the innermost frame"))?)?;
    position(call)
}

pub fn list(call: &mut Call) -> Result<()> {
    let (session, code) = (&*call.session, call.session.code());
    let here = session.line().or_else(|| code.pcs().find_map(|pc| code.line(pc)));
    let here = here.ok_or_else(|| {
        Error::new("the PTX has no line numbers")
            .with_help("build with `-lineinfo`, or use `disassemble`")
    })?;
    if session.source(here.file).is_none() {
        return Err(Error::new(session.why_no_source(here.file)));
    }
    let middle = Line { number: call.number()?.unwrap_or(here.number), ..here };
    call.list(source_lines(session, middle, CONTEXT), "the file is not that long")
}

pub fn disassemble(call: &mut Call) -> Result<()> {
    let (session, code) = (&*call.session, call.session.code());
    let here = session.call_stack().get(session.selected_frame()).map(|frame| frame.pc);
    let middle = here.unwrap_or(Pc(0));
    let near = (middle.0.saturating_sub(CONTEXT)..=middle.0 + CONTEXT).map(Pc);
    let near =
        near.filter(|&pc| code.kernel.function_of(middle).contains(pc) && code.is_written(pc));
    let lines = near.map(|pc| ptx_line(session, pc, if here == Some(pc) { '>' } else { ' ' }));
    call.list(lines.collect(), "the function is empty")
}
