//! Findings, in the words of the reports.

use std::fmt;

use crate::check::finding;
use crate::report::wording;

/// One bug: the first time that it happened at its places. Its wording may change between releases.
#[derive(Clone, Debug)]
pub struct Finding {
    kind: Kind,
    severity: Severity,
    message: String,
    variable: Option<String>,
    sites: Vec<Site>,
}

/// One thread at one instruction.
#[derive(Clone, Debug)]
pub struct Site {
    label: String,
    file: String,
    line: u32,
    block: [u32; 3],
    thread: [u32; 3],
}

/// What sort of bug a finding is. `Display` spells it as reports do, such as `data-race`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// Two threads reach the same memory, one writes, and nothing orders them.
    DataRace,
    /// The threads of a block do not all meet at the same barrier.
    BarrierDivergence,
    /// Every thread that is left waits for ever.
    Deadlock,
    /// The lanes that run a warp-wide instruction are not those that it names.
    WarpSync,
    /// An access lies outside its buffer or variable.
    OutOfBounds,
    /// An address is not a multiple of the size of its access.
    Misaligned,
    /// A value that was never written is used.
    UninitializedRead,
    /// Memory is used, or freed, after it was freed.
    UseAfterFree,
    /// An `assert` fails, or a thread traps.
    Assertion,
    /// A buffer does not end as the launch file's `[expect]` says.
    WrongResult,
    /// Memory is never freed.
    Leak,
    /// One of CUDA's functions refuses its arguments.
    RefusedCall,
    /// No bug, but where the threads were when the step limit ended the run.
    Limit,
}

/// Ordered from mild to grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing, and the run is still clean.
    Note,
    /// Likely to be a bug.
    Warning,
    /// A bug.
    Error,
}

impl Finding {
    pub(super) fn new(finding: &finding::Finding) -> Self {
        let words = wording::explain(finding);
        let mut labels = words.labels.into_iter();
        let site = |site: &finding::Site| {
            let (label, (file, line)) = (labels.next().unwrap_or_default(), site.line());
            Site { label, file: file.into(), line, block: site.block.0, thread: site.thread.0 }
        };
        Self {
            kind: Kind::of(finding.kind),
            severity: match finding.severity {
                finding::Severity::Note => Severity::Note,
                finding::Severity::Warning => Severity::Warning,
                finding::Severity::Error => Severity::Error,
            },
            message: words.headline,
            variable: finding.variable().map(String::from),
            sites: finding.sites.iter().map(site).collect(),
        }
    }

    /// What sort of bug it is.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// How grave it is.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What happened, in one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The buffer or variable that it is about.
    pub fn variable(&self) -> Option<&str> {
        self.variable.as_deref()
    }

    /// Where it happened, such as the two accesses of a race.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }
}

impl Site {
    /// What the thread did, such as `thread 3 writes 16.0`.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The source file, as the module records it. Where it has no line numbers, the module itself.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of that file, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The thread's `blockIdx`.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// The thread's `threadIdx`.
    pub fn thread(&self) -> [u32; 3] {
        self.thread
    }
}

// The checkers' own type has other crates' traits, which must not become a part of the API.
impl Kind {
    fn of(kind: finding::Kind) -> Self {
        match kind {
            finding::Kind::DataRace => Self::DataRace,
            finding::Kind::BarrierDivergence => Self::BarrierDivergence,
            finding::Kind::Deadlock => Self::Deadlock,
            finding::Kind::WarpSync => Self::WarpSync,
            finding::Kind::OutOfBounds => Self::OutOfBounds,
            finding::Kind::Misaligned => Self::Misaligned,
            finding::Kind::UninitializedRead => Self::UninitializedRead,
            finding::Kind::UseAfterFree => Self::UseAfterFree,
            finding::Kind::Assertion => Self::Assertion,
            finding::Kind::WrongResult => Self::WrongResult,
            finding::Kind::Leak => Self::Leak,
            finding::Kind::RefusedCall => Self::RefusedCall,
            finding::Kind::Limit => Self::Limit,
        }
    }

    pub(super) fn inner(self) -> finding::Kind {
        match self {
            Self::DataRace => finding::Kind::DataRace,
            Self::BarrierDivergence => finding::Kind::BarrierDivergence,
            Self::Deadlock => finding::Kind::Deadlock,
            Self::WarpSync => finding::Kind::WarpSync,
            Self::OutOfBounds => finding::Kind::OutOfBounds,
            Self::Misaligned => finding::Kind::Misaligned,
            Self::UninitializedRead => finding::Kind::UninitializedRead,
            Self::UseAfterFree => finding::Kind::UseAfterFree,
            Self::Assertion => finding::Kind::Assertion,
            Self::WrongResult => finding::Kind::WrongResult,
            Self::Leak => finding::Kind::Leak,
            Self::RefusedCall => finding::Kind::RefusedCall,
            Self::Limit => finding::Kind::Limit,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.inner().name())
    }
}
