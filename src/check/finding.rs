//! What is wrong with a kernel, as plain data that text, JSON and the debugger all render.

use std::fmt;

use clap::ValueEnum;
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::faults::{Assertion, BadFree, Misaccess};
use super::host::{HostCall, Misuse};
use super::race::{Hazard, Lapse, Race};
use super::sync::Standoff;
use super::undefined::UndefinedValue;
use crate::geometry::{Dim3, ThreadId};
use crate::machine::asynchronous::Breach;
use crate::machine::event::Actor;
use crate::machine::{CallStack, Launch};
use crate::program::{Pc, Place};
use crate::ptx::{Space, Type};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    DataRace,
    BarrierDivergence,
    Deadlock,
    WarpSync,
    OutOfBounds,
    Misaligned,
    UninitializedRead,
    UseAfterFree,
    Assertion,
    WrongResult,
    Leak,
    RefusedCall,
    /// No bug: a note of where the threads were when `--max-steps` ended the run.
    #[value(skip)]
    Limit,
}

/// Ordered from mild to grave. A note does not change the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// One bug: the first time that it happened at these source places, and how often it did.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub severity: Severity,
    pub space: Option<Space>,
    /// As the PTX spells it. Empty where no kernel has a part in it.
    pub kernel: String,
    /// Which launch of the run, from 0.
    pub launch: usize,
    pub element: Option<Element>,
    /// What each one is depends on `detail`.
    pub sites: Vec<Site>,
    /// The host's part, where a whole program runs.
    pub calls: Vec<HostCall>,
    pub count: u64,
    pub detail: Detail,
    /// Findings that mending this one is likely to remove.
    pub consequences: Vec<Finding>,
    /// Whether it rests on a launch that was guessed, in whole or in part.
    pub inferred: bool,
    /// Whether it also counts what happened at other places, for which the report has no room.
    pub stands_for_more: bool,
}

/// What a finding's checker knows beyond the places. `report::wording` puts it into words.
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    Misaccess(Misaccess),
    BadFree(BadFree),
    Assertion(Assertion),
    Trap,
    /// A trap in a kernel that synchronises its grid, and was not launched so that it may.
    UncooperativeTrap,
    Standoff(Standoff),
    Undefined(UndefinedValue),
    Race(Race),
    Hazard(Hazard),
    Lapse(Lapse),
    Breach(Breach),
    /// The site is the first access that the race checker had no room to record.
    RacesUnchecked,
    /// It has no site.
    Mismatch(Mismatch),
    Misuse(Misuse),
}

/// The first element of a buffer that is not as the launch file expects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mismatch {
    pub found: Scalar,
    pub expected: Scalar,
    /// How many elements are wrong.
    pub wrong: u64,
    pub rtol: f64,
    pub atol: f64,
}

/// A place in a variable or buffer, such as `best[17]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Element {
    /// Demangled, and without its function or namespace.
    pub variable: String,
    /// In bytes from the variable's start; it may lie outside.
    pub offset: i64,
    /// The buffer's element size where the launch gave one, else that of the instruction's type.
    pub element_size: u32,
    pub variable_size: u32,
}

/// One thread at one instruction.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub place: Place,
    pub block: Dim3,
    pub thread: Dim3,
    /// What it read or wrote.
    pub value: Option<Scalar>,
    /// The same thread and instruction as the debugger names them.
    pub id: ThreadId,
    pub pc: Pc,
    /// When it happened, where the checker knows.
    pub step: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Type,
    pub bits: u64,
}

impl Scalar {
    /// `None` unless it is one float.
    pub fn as_float(self) -> Option<f64> {
        match self.ty {
            Type::F16 => Some(f16::from_bits(self.bits as u16).into()),
            Type::Bf16 => Some(bf16::from_bits(self.bits as u16).into()),
            Type::F32 | Type::Tf32 => Some(f32::from_bits(self.bits as u32).into()),
            Type::F64 => Some(f64::from_bits(self.bits)),
            _ => None,
        }
    }
}

/// Floats read back to the same bits. Untyped and packed values are hexadecimal unless small.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ty, bits } = *self;
        let unused = 64 - ty.bits().min(64);
        let unsigned = bits << unused >> unused;
        match ty {
            Type::F16 => write!(f, "{:?}", f16::from_bits(bits as u16).to_f32()),
            Type::Bf16 => write!(f, "{:?}", bf16::from_bits(bits as u16).to_f32()),
            Type::F32 | Type::Tf32 => write!(f, "{:?}", f32::from_bits(bits as u32)),
            Type::F64 => write!(f, "{:?}", f64::from_bits(bits)),
            Type::S8 | Type::S16 | Type::S32 | Type::S64 => {
                write!(f, "{}", (bits << unused) as i64 >> unused)
            }
            Type::U8 | Type::U16 | Type::U32 | Type::U64 => write!(f, "{unsigned}"),
            _ if unsigned < 0x1_0000 && !ty.is_float() => write!(f, "{unsigned}"),
            _ => write!(f, "{unsigned:#x}"),
        }
    }
}

impl Kind {
    /// As reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::DataRace => "data-race",
            Self::BarrierDivergence => "barrier-divergence",
            Self::Deadlock => "deadlock",
            Self::WarpSync => "warp-sync",
            Self::OutOfBounds => "out-of-bounds",
            Self::Misaligned => "misaligned",
            Self::UninitializedRead => "uninitialized-read",
            Self::UseAfterFree => "use-after-free",
            Self::Assertion => "assertion",
            Self::WrongResult => "wrong-result",
            Self::Leak => "leak",
            Self::RefusedCall => "refused-call",
            Self::Limit => "limit",
        }
    }
}

impl Finding {
    /// Seen once, with no variable. `index` says which launch of the run it is.
    pub fn error(
        kind: Kind,
        launch: &Launch,
        index: usize,
        sites: Vec<Site>,
        detail: Detail,
    ) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            space: None,
            kernel: launch.kernel.signature.name.clone(),
            launch: index,
            element: None,
            sites,
            calls: Vec::new(),
            count: 1,
            detail,
            consequences: Vec::new(),
            inferred: false,
            stands_for_more: false,
        }
    }

    pub fn variable(&self) -> Option<&str> {
        self.element.as_ref().map(|element| &*element.variable)
    }

    /// The [`Site::line`]s, sorted and without repeats.
    pub fn lines(&self) -> Vec<(&str, u32)> {
        let mut lines: Vec<_> = self.sites.iter().map(Site::line).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }
}

impl Site {
    /// The actor's first lane, now.
    pub fn of(by: &Actor) -> Self {
        let id = by.thread(by.lanes.first());
        Self { step: Some(by.step), ..Self::new(by.launch, id, by.pc, by.stack) }
    }

    /// The innermost file and line that the user wrote, or else a header's, or else the PTX's.
    pub fn line(&self) -> (&str, u32) {
        let Place { frames, module, ptx_line, .. } = &self.place;
        let own = frames.iter().find(|frame| !frame.is_library()).or(frames.first());
        own.map_or((module, *ptx_line), |frame| (&frame.file, frame.line))
    }

    pub fn new(launch: &Launch, id: ThreadId, pc: Pc, stack: &CallStack) -> Self {
        Self {
            place: launch.kernel.place(pc, stack.calls()),
            block: launch.grid.position(id.block.0),
            thread: launch.block.position(id.index),
            value: None,
            id,
            pc,
            step: None,
        }
    }
}
