//! Every command: its names, its arguments, its help and what it does.

use super::{Call, data, focus, info, motion, points};
use crate::debug::Direction::{Backward, Forward};
use crate::debug::{Stride, WatchKind};
use crate::error::Result;

pub struct Command {
    /// The full name comes first.
    pub names: &'static [&'static str],
    pub arguments: &'static str,
    pub help: &'static str,
    pub takes: Takes,
    pub run: fn(&mut Call) -> Result<()>,
}

/// What to offer when an argument is completed.
#[derive(Clone, Copy)]
pub enum Takes {
    Expression,
    Location,
    Command,
    Words(&'static [&'static str]),
    Other,
}

impl Command {
    const fn new(
        names: &'static [&'static str],
        arguments: &'static str,
        help: &'static str,
        run: fn(&mut Call) -> Result<()>,
    ) -> Self {
        Self { names, arguments, help, takes: Takes::Other, run }
    }

    const fn taking(self, takes: Takes) -> Self {
        Self { takes, ..self }
    }

    pub fn usage(&self) -> String {
        format!("{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn needs_argument(&self) -> bool {
        let last = self.arguments.split(' ').rfind(|word| !word.contains(['[', ']']));
        last.is_some_and(|word| !word.is_empty())
    }
}

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    Command::new(&["continue", "c"], "", "Run to a breakpoint, a watchpoint, a finding or the end",
        |call| motion::resume(call, Forward)),
    Command::new(&["reverse-continue", "rc"], "", "The same, backwards",
        |call| motion::resume(call, Backward)),
    Command::new(&["step", "s"], "[N]", "Go to the thread's next source line, into calls",
        |call| motion::step(call, Stride::Into, Forward)),
    Command::new(&["reverse-step", "rs"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::Into, Backward)),
    Command::new(&["next", "n"], "[N]", "Go to the thread's next source line, over calls",
        |call| motion::step(call, Stride::Over, Forward)),
    Command::new(&["reverse-next", "rn"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::Over, Backward)),
    Command::new(&["stepi", "si"], "[N]", "Go to the thread's next instruction",
        |call| motion::step(call, Stride::Instruction, Forward)),
    Command::new(&["reverse-stepi", "rsi"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::Instruction, Backward)),
    Command::new(&["nexti", "ni"], "[N]", "Go to the thread's next instruction, over calls",
        |call| motion::step(call, Stride::InstructionOver, Forward)),
    Command::new(&["reverse-nexti", "rni"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::InstructionOver, Backward)),
    Command::new(&["finish", "fin"], "", "Run until the function returns",
        |call| motion::step(call, Stride::Out, Forward)),
    Command::new(&["reverse-finish"], "", "Go back to where the function was called",
        |call| motion::step(call, Stride::Out, Backward)),
    Command::new(&["cycle"], "[N]", "Go to the block's next instruction in a later cycle",
        |call| motion::step(call, Stride::Cycle, Forward)),
    Command::new(&["reverse-cycle"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::Cycle, Backward)),
    Command::new(&["barrier"], "[N]", "Run until a barrier of the block opens",
        |call| motion::step(call, Stride::Barrier, Forward)),
    Command::new(&["reverse-barrier"], "[N]", "The same, backwards",
        |call| motion::step(call, Stride::Barrier, Backward)),
    Command::new(&["goto"], "STEP|+N|-N|start|end|cycle N", "Go to a step of the run, or a cycle of the warp",
        motion::goto).taking(Takes::Words(&["start", "end", "cycle"])),
    Command::new(&["run", "r"], "", "Start again with no overrides, and continue", motion::run),
    Command::new(&["start", "restart"], "", "Start again with no overrides", motion::start),
    Command::new(&["scope"], "[lane|warp|block|all]", "Choose who runs during a step",
        motion::scope).taking(Takes::Words(&["lane", "warp", "block", "all"])),
    Command::new(&["freeze"], "[WARP]", "Hold a warp of the block back while others run", motion::freeze),
    Command::new(&["thaw"], "[WARP]", "Let a frozen warp go, or all of them", motion::thaw),
    Command::new(&["who"], "EXPRESSION", "Go back to the store that wrote this value",
        motion::who).taking(Takes::Expression),
    Command::new(&["finding", "race"], "[N [first|second|PLACE]]", "Go to a finding, or to one access of a race",
        motion::finding).taking(Takes::Words(&["first", "second"])),
    Command::new(&["flip"], "[N]", "Replay a race in the other order, and say what changes", motion::flip),
    Command::new(&["break", "b", "br"], "[LOCATION] [if CONDITION]", "Stop at a line, ptx:LINE, a function or a label",
        |call| points::add(call, false)).taking(Takes::Location),
    Command::new(&["tbreak"], "[LOCATION] [if CONDITION]", "The same, once",
        |call| points::add(call, true)).taking(Takes::Location),
    Command::new(&["watch"], "EXPRESSION [if CONDITION]", "Stop at each store to this memory",
        |call| points::watch(call, WatchKind::Write)).taking(Takes::Expression),
    Command::new(&["rwatch"], "EXPRESSION [if CONDITION]", "Stop at each load from it",
        |call| points::watch(call, WatchKind::Read)).taking(Takes::Expression),
    Command::new(&["awatch"], "EXPRESSION [if CONDITION]", "Stop at each access to it",
        |call| points::watch(call, WatchKind::Access)).taking(Takes::Expression),
    Command::new(&["condition"], "N [CONDITION]", "Change or remove a breakpoint's condition",
        points::condition).taking(Takes::Expression),
    Command::new(&["delete", "d"], "[N...]", "Delete these breakpoints, or all", points::delete),
    Command::new(&["disable"], "[N...]", "Turn them off", |call| points::enable(call, false)),
    Command::new(&["enable"], "[N...]", "Turn them on", |call| points::enable(call, true)),
    Command::new(&["catch"], "on|off", "Choose whether continuing stops at findings",
        points::catch).taking(Takes::Words(&["on", "off"])),
    Command::new(&["cuda"], "[block B] [thread T] [warp W] [lane L]", "Show or move the focus",
        focus::cuda).taking(Takes::Words(&["block", "thread", "warp", "lane"])),
    Command::new(&["backtrace", "bt", "where"], "", "Show the thread's calls", focus::backtrace),
    Command::new(&["frame", "f"], "[N]", "Show where the thread stands, or select a frame", focus::frame),
    Command::new(&["up"], "", "Select the caller's frame", |call| focus::climb(call, 1)),
    Command::new(&["down"], "", "Select the callee's frame", |call| focus::climb(call, -1)),
    Command::new(&["list", "l"], "[LINE]", "Show the source around the thread, or a line", focus::list),
    Command::new(&["disassemble"], "", "Show the PTX around the thread", focus::disassemble),
    Command::new(&["print", "p"], "[/FORMAT] EXPRESSION", "Show a value; formats are x, d, u, t, f and c",
        data::print).taking(Takes::Expression),
    Command::new(&["x"], "[/NFU] ADDRESS", "Show N values in format F, of size U (b, h, w or g)",
        data::examine).taking(Takes::Expression),
    Command::new(&["lanes"], "[/FORMAT] EXPRESSION", "Show a value in each lane of the warp",
        data::lanes).taking(Takes::Expression),
    Command::new(&["whatis"], "EXPRESSION", "Show a value's type", data::whatis).taking(Takes::Expression),
    Command::new(&["info registers", "info r"], "[NAME...]", "Show the thread's registers; * marks a change",
        data::registers).taking(Takes::Expression),
    Command::new(&["info locals"], "", "Show the variables in scope", |call| data::variables(call, false)),
    Command::new(&["info args"], "", "Show the function's parameters", |call| data::variables(call, true)),
    Command::new(&["info memory"], "[EXPRESSION]", "List the memory, or who last wrote and read this",
        data::memory).taking(Takes::Expression),
    Command::new(&["info breakpoints", "info b", "info break", "info watchpoints"], "",
        "List breakpoints and watchpoints", points::list),
    Command::new(&["info findings", "info races"], "", "List the findings of the whole run", info::findings),
    Command::new(&["info barriers", "info cuda barriers"], "", "Show who waits, and who is missing", info::barriers),
    Command::new(&["info copies"], "", "Show the copies and wgmmas in flight", info::copies),
    Command::new(&["info mbarriers"], "", "Show each mbarrier's phase, what it lacks and who waits", info::mbarriers),
    Command::new(&["info printf"], "", "Show what has been printed so far", info::printf),
    Command::new(&["info timeline"], "", "Show when each warp of the block runs and waits", info::timeline),
    Command::new(&["info cuda kernels"], "", "List the launches", info::kernels),
    Command::new(&["info cuda blocks"], "", "List the blocks", info::blocks),
    Command::new(&["info cuda warps"], "", "Show where each warp of the block stands", info::warps),
    Command::new(&["info cuda threads", "info threads"], "", "The same for its threads",
        |call| info::threads(call, false)),
    Command::new(&["info cuda lanes"], "", "The same for the warp's lanes", |call| info::threads(call, true)),
    Command::new(&["help", "h"], "[COMMAND]", "Explain a command, or all", super::help).taking(Takes::Command),
    Command::new(&["quit", "q", "exit"], "", "Leave the debugger", super::quit),
];
