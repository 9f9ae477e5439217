//! From an instruction to its PTX line and to the source lines that led to it.

use rustc_hash::FxHashMap;

use super::{Function, Kernel, Pc, names};
use crate::error::Error;
use crate::ptx::ast::{Location, Module, Position};
use crate::ptx::{Home, Span};

/// One `.loc`.
#[derive(Clone, Copy, Debug)]
pub struct SourceLocation {
    pub position: Position,
    pub function_name: Option<(Span, u32)>,
    /// The location that it was inlined at.
    pub caller: Option<u32>,
}

/// Gathers the `.loc`s of a function.
pub struct Locations {
    pub all: Vec<SourceLocation>,
    /// The latest at each position, among the first `indexed`. Only inlined code needs it.
    by_position: FxHashMap<Position, u32>,
    indexed: usize,
}

impl Locations {
    pub fn with_capacity(count: usize) -> Self {
        Self { all: Vec::with_capacity(count), by_position: FxHashMap::default(), indexed: 0 }
    }

    pub fn latest(&self) -> Option<u32> {
        self.all.len().checked_sub(1).map(|latest| latest as u32)
    }

    #[inline]
    pub fn add(&mut self, &Location { position, function_name, inlined_at }: &Location) {
        let caller = inlined_at.map(|position| self.caller_at(position));
        self.all.push(SourceLocation { position, function_name, caller });
    }

    /// The latest at that position, which may itself be inlined.
    fn caller_at(&mut self, position: Position) -> u32 {
        let fresh = self.all[self.indexed..].iter().map(|location| location.position);
        self.by_position.extend(fresh.zip(self.indexed as u32..));
        self.indexed = self.all.len();
        self.by_position.get(&position).copied().unwrap_or_else(|| {
            self.all.push(SourceLocation { position, function_name: None, caller: None });
            self.indexed as u32
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: String,
    pub home: Home,
    pub ptx_line: u32,
    pub ptx_text: String,
    /// From the innermost inlined or called function out to the kernel. Empty with no `.loc`.
    pub frames: Vec<Frame>,
    /// Where the kernel begins, which `frames` lack if the compiler inlined and left no trace.
    pub entry: Option<Frame>,
}

impl Place {
    /// All that it says of which function is in which file.
    pub fn claims(&self) -> Vec<Frame> {
        self.frames.iter().chain(&self.entry).cloned().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: Option<String>,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Folders, and beginnings of file names, that belong to toolkits, compilers and libraries.
#[rustfmt::skip]
const LIBRARY_PATHS: &[&str] = &[
    "/usr/local/cuda", "/opt/cuda", "/bin/../include/",
    "/usr/include/", "/usr/lib/", "/lib/clang/", "/include/c++/", "/site-packages/",
    "/dist-packages/", "/nvidia gpu computing toolkit/", "/include/crt/", "/include/cccl/",
    "/include/cuda/std/", "/include/cooperative_groups", "/include/cub/", "/include/thrust/",
    "/include/cutlass/", "/include/cute/", "-linux/include/", "/__clang_cuda_", "/include/sm_",
    "/include/device_atomic_", "/include/device_functions.", "/include/cuda_fp", "/include/cuda_bf16",
    SUPPLIED,
];

impl Frame {
    /// The first of these in each function of each file.
    pub fn outline<'a>(frames: impl Iterator<Item = &'a Self>) -> Vec<Self> {
        let mut seen = rustc_hash::FxHashSet::default();
        frames.filter(|&frame| seen.insert((&frame.file, &frame.function))).cloned().collect()
    }

    /// Whether the line is in a header that the user did not write, going by its path.
    pub fn is_library(&self) -> bool {
        Self::is_library_path(&self.file)
    }

    pub fn is_library_path(path: &str) -> bool {
        let path = path.to_ascii_lowercase().replace('\\', "/");
        LIBRARY_PATHS.iter().any(|part| path.contains(part))
    }

    /// Whether ptxray wrote it, so that no file holds it.
    pub fn is_supplied(&self) -> bool {
        self.file.ends_with(SUPPLIED)
    }
}

/// The file that a repaired source names for what was added to it.
const SUPPLIED: &str = "<ptxray>";

/// How far to look for a line for an instruction that the compiler gave none.
const SEARCH_DISTANCE: u32 = 200;

impl Kernel {
    pub fn module_of(&self, pc: Pc) -> &Module {
        &self.linked.modules[self.function_of(pc).module]
    }

    pub fn ptx_line(&self, pc: Pc) -> u32 {
        self.module_of(pc).source.line_of(self.info(pc).span)
    }

    /// An error that quotes the instruction.
    pub fn error_at(&self, pc: Pc, message: impl Into<String>) -> Error {
        self.module_of(pc).source.error(self.info(pc).span, message)
    }

    /// `calls` are the calls in progress, innermost first.
    pub fn place(&self, pc: Pc, calls: impl Iterator<Item = Pc>) -> Place {
        let source = &self.module_of(pc).source;
        let ptx_line = self.ptx_line(pc);
        Place {
            module: source.name.clone(),
            home: source.home.clone(),
            ptx_line,
            ptx_text: source.line(ptx_line).unwrap_or_default().to_owned(),
            frames: std::iter::once(pc).chain(calls).flat_map(|pc| self.frames(pc)).collect(),
            entry: self.entry_frame(),
        }
    }

    fn entry_frame(&self) -> Option<Frame> {
        let own = &self.functions[0];
        let Position { file, line, column } = own.locations.first()?.position;
        let file = self.linked.modules[own.module].files.get(&file)?.clone();
        Some(Frame { function: Some(own.name.clone()), file, line, column })
    }

    /// The source positions of one instruction, innermost inlined function first.
    pub fn positions(&self, pc: Pc) -> impl Iterator<Item = Position> {
        self.locations(pc).map(|location| location.position)
    }

    /// Whether the optimiser made one instruction for several lines, and so gave it none.
    pub fn is_merged(&self, pc: Pc) -> bool {
        let locations = &self.function_of(pc).locations;
        self.info(pc).location.is_some_and(|at| locations[at as usize].position.line == 0)
    }

    fn frames(&self, pc: Pc) -> impl Iterator<Item = Frame> {
        let (module, function) = (self.module_of(pc), self.function_of(pc));
        self.locations(pc).filter_map(move |location| {
            let Position { file, line, column } = location.position;
            let name = match location.caller {
                Some(_) => location.function_name.and_then(|name| debug_string(module, name)),
                None => Some(function.name.as_str()),
            };
            let file = module.files.get(&file)?.clone();
            Some(Frame { function: name.map(names::plain_name), file, line, column })
        })
    }

    fn locations(&self, pc: Pc) -> impl Iterator<Item = &SourceLocation> {
        let function = self.function_of(pc);
        let at = |index: u32| &function.locations[index as usize];
        std::iter::successors(self.best_location(function, pc).map(at), move |l| l.caller.map(at))
            .filter(|location| location.position.line != 0)
    }

    /// An instruction that the optimiser merged or moved has line 0. It borrows the line of the
    /// first instruction that uses its result, or else that of the nearest one before it.
    fn best_location(&self, function: &Function, pc: Pc) -> Option<u32> {
        let real = |at: u32| {
            let location = self.info(Pc(at)).location;
            location.filter(|&index| function.locations[index as usize].position.line != 0)
        };
        let info = self.info(pc);
        info.location?;
        let users = (pc.0 + 1..function.end.0.min(pc.0 + SEARCH_DISTANCE))
            .filter(|&at| self.info(Pc(at)).reads.iter().any(|slot| info.writes.contains(slot)));
        let earlier = (function.start.0.max(pc.0.saturating_sub(SEARCH_DISTANCE))..pc.0).rev();
        std::iter::once(pc.0).chain(users).chain(earlier).find_map(real)
    }
}

fn debug_string(module: &Module, (label, offset): (Span, u32)) -> Option<&str> {
    let label = module.text(label);
    module.sections.iter().find_map(|section| {
        let inside = section.labels.iter().find(|(name, _)| module.text(*name) == label);
        let start = inside.map(|&(_, at)| at).or((section.name == label).then_some(0))?;
        let bytes = section.bytes.get(start as usize + offset as usize..)?;
        std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_str().ok()
    })
}
