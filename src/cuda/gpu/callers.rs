//! From the return addresses of an API call to the line of the program that made it.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use addr2line::Context;
use gimli::{Dwarf, EndianSlice, LittleEndian};
use indexmap::IndexMap;
use object::{Object, ObjectSection, ObjectSegment};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::check::host::{HostCall, Role};
use crate::program::{Frame, names};

/// A call of one function from one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct CallId(usize);

/// A file, and an offset in it.
type Spot = (PathBuf, u64);
type ReturnAddresses = SmallVec<[u64; 12]>;

pub(super) struct Callers {
    process: Option<u32>,
    /// The spots are taken at once, since a library may be gone by the time that they are needed.
    calls: IndexMap<(&'static str, ReturnAddresses), Vec<Spot>, FxBuildHasher>,
    present: CallId,
    /// The process's code, and where each stretch starts in its file.
    mappings: Vec<(Range<u64>, Spot)>,
    /// The functions at each spot, from the innermost that was inlined there.
    steps: FxHashMap<Spot, Vec<Step>>,
}

#[derive(Clone)]
struct Step {
    /// Mangled.
    function: Option<String>,
    line: Option<(String, u32)>,
}

impl Callers {
    pub fn new(process: Option<u32>) -> Self {
        let (calls, present, mappings, steps) = Default::default();
        let mut callers = Self { process, calls, present, mappings, steps };
        callers.enter("a call", &[]);
        callers
    }

    pub fn present(&self) -> CallId {
        self.present
    }

    pub fn enter(&mut self, name: &'static str, callers: &[u64]) {
        let key = (name, SmallVec::from_slice(callers));
        self.present = CallId(self.calls.get_index_of(&key).unwrap_or_else(|| {
            if callers.iter().any(|&address| self.spot(address).is_none()) {
                self.mappings = self.process.and_then(mappings).unwrap_or_default();
            }
            let spots = callers.iter().filter_map(|&address| self.spot(address)).collect();
            self.calls.insert_full(key, spots).0
        }));
    }

    /// That of the call instruction, which ends where the return address is.
    fn spot(&self, address: u64) -> Option<Spot> {
        let (range, (path, offset)) =
            self.mappings.iter().find(|(range, _)| range.contains(&address))?;
        Some((path.clone(), (offset + (address - range.start)).saturating_sub(1)))
    }

    pub fn describe(&mut self, CallId(index): CallId, role: Role) -> HostCall {
        let ((name, _), spots) = self.calls.get_index(index).expect("no call is forgotten");
        let mut steps = spots.iter().filter(|(path, _)| !is_cuda(path)).flat_map(|spot| {
            self.steps
                .entry(spot.clone())
                .or_insert_with(|| steps_at(spot).unwrap_or_default())
                .clone()
        });
        // nvcc launches a kernel from a stub, and calls that from a function with the kernel's name.
        let mut stub: Option<String> = None;
        let own = steps.find(|step| {
            let function = step.function.as_deref().unwrap_or_default();
            if function.contains("__device_stub_") {
                stub.get_or_insert_with(|| function.to_owned());
                return false;
            }
            !step.is_toolkit()
                && !stub.take().is_some_and(|stub| stub.contains(&names::bare_name(function)))
        });
        let function =
            own.as_ref().and_then(|step| step.function.as_deref()).map(names::plain_name);
        let frame = own.and_then(|step| step.line);
        let frame =
            frame.map(|(file, line)| Frame { function: function.clone(), file, line, column: 0 });
        HostCall { name: name.trim_start_matches('_'), role, function, frame }
    }
}

impl Step {
    fn is_toolkit(&self) -> bool {
        const PREFIXES: [&str; 5] = ["cuda", "__cuda", "thrust::", "cub::", "std::"];
        match (&self.line, &self.function) {
            (Some((file, _)), _) => Frame::is_library_path(file),
            (None, function) => function
                .as_deref()
                .map(names::qualified_name)
                .is_some_and(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix))),
        }
    }
}

fn is_cuda(library: &Path) -> bool {
    library.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libcuda"))
}

/// Each line of the list is `START-END MODE OFFSET DEVICE INODE PATH`.
fn mappings(process: u32) -> Option<Vec<(Range<u64>, Spot)>> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let list = fs::read_to_string(format!("/proc/{process}/maps")).ok()?;
    let code = list.lines().filter_map(|line| {
        let [range, mode, offset, _, _, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (start, end) = range.split_once('-').filter(|_| mode.contains('x'))?;
        Some((hex(start)?..hex(end)?, (path.trim_start().into(), hex(offset)?)))
    });
    Some(code.collect())
}

/// From DWARF where the file has it, else from its symbols.
fn steps_at((path, offset): &Spot) -> Option<Vec<Step>> {
    let bytes = fs::read(path).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let address = file.segments().find_map(|segment| {
        let (start, size) = segment.file_range();
        offset
            .checked_sub(start)
            .filter(|&inside| inside < size)
            .map(|inside| segment.address() + inside)
    })?;
    let steps = debug_steps(&file, address).filter(|steps| !steps.is_empty());
    Some(steps.unwrap_or_else(|| {
        let function = file.symbol_map().before(address).map(|symbol| symbol.name().to_owned());
        vec![Step { function, line: None }]
    }))
}

fn debug_steps(file: &object::File, address: u64) -> Option<Vec<Step>> {
    let section = |id: gimli::SectionId| {
        let bytes = file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
        bytes.map(|bytes| EndianSlice::new(bytes, LittleEndian))
    };
    let context = Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
    let mut frames = context.find_frames(address).skip_all_loads().ok()?;
    let steps = std::iter::from_fn(|| frames.next().ok()?).map(|frame| Step {
        function: frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned())),
        line: frame.location.and_then(|place| Some((place.file?.to_owned(), place.line?))),
    });
    Some(steps.collect())
}
