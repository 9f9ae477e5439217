//! Takes down the shared and global accesses, barriers and printfs of chosen threads.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::Serialize;
use smallvec::SmallVec;

use super::outputs::identity;
use super::{Sides, Thread};
use crate::check::finding::{Element, Scalar, Site};
use crate::error::Result;
use crate::files::base_name;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::{LaneMask, Row};
use crate::launch::Setup;
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{
    Access, Actor, Arrival, Interests, Region, Rendezvous, RendezvousKind, Resident,
};
use crate::machine::{AllocationId, Launch, Memory, Observer};
use crate::program::{AccessKind, Fence, Pc, Place, VariableId, names};
use crate::ptx::{Space, Type};
use crate::runner::Options;

/// How long a run may go on after the last recorded block has ended.
const STEPS_PER_LOOK: u64 = 1 << 16;
/// How its tables are named. Their loads would crowd out the user's own.
const MATH_LIBRARY: &str = "__cudart_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Load,
    Store,
    Atomic,
    Barrier,
    WarpBarrier,
    Fence,
    Printf,
}

/// One thing that a thread did. A vector access is one for each element.
#[derive(Clone, Debug)]
pub struct Event {
    pub action: Action,
    pub source: Arc<Source>,
    pub target: Option<Target>,
    /// How many barriers the thread had passed.
    pub phase: u32,
    /// How many warp instructions the run had executed before its instruction.
    pub step: u64,
}

/// An instruction, in the calls that led to it.
#[derive(Debug)]
pub struct Source {
    pub place: Place,
    /// Without its folders. It is the module's where there is no `.loc`.
    pub file: String,
    pub line: u32,
    /// Stands for the file and line, in both builds.
    pub line_id: usize,
}

/// The memory that an access reached.
#[derive(Clone, Debug)]
pub struct Target {
    pub variable: Arc<Variable>,
    pub offset: u32,
    /// What was read, or else written.
    pub value: Scalar,
    /// The bytes of the whole instruction.
    pub width: u8,
    /// Whether it is neither volatile nor atomic, so that the compiler may drop it.
    pub is_weak: bool,
    identity: u64,
}

#[derive(Debug)]
pub struct Variable {
    /// The same in both builds.
    pub id: usize,
    pub name: String,
    pub space: Space,
    size: u32,
    element: Option<Type>,
}

pub struct Record {
    pub thread: Thread,
    pub events: Vec<Event>,
    /// Whether the thread did more than there was room for.
    pub is_cut: bool,
    room: usize,
}

impl Event {
    /// A variable's id and an offset.
    pub fn location(&self) -> Option<(usize, u32)> {
        self.target.as_ref().map(|target| (target.variable.id, target.offset))
    }

    /// In the bytes that both have.
    pub fn has_other_value_than(&self, other: &Self) -> bool {
        self.target.as_ref().zip(other.target.as_ref()).is_some_and(|(one, other)| {
            match one.value.ty.bits().min(other.value.ty.bits()) {
                64 => one.value.bits != other.value.bits && one.identity != other.identity,
                bits => (one.value.bits ^ other.value.bits) << (64 - bits) != 0,
            }
        })
    }
}

impl Target {
    pub fn element(&self) -> Element {
        let Variable { name, size, element, .. } = &*self.variable;
        Element {
            variable: name.clone(),
            offset: self.offset.into(),
            element_size: element.unwrap_or(self.value.ty).bytes(),
            variable_size: *size,
        }
    }
}

/// Numbers what both builds name.
#[derive(Default)]
struct Catalogue {
    lines: IndexSet<(String, u32)>,
    variables: IndexSet<(Space, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Home {
    Allocation(AllocationId),
    Shared(VariableId),
}

struct Recorder<'a> {
    catalogue: &'a mut Catalogue,
    records: IndexMap<(usize, ThreadId), Record, FxBuildHasher>,
    /// The recorded blocks that have not ended, each with its launch.
    awaited: FxHashSet<(usize, BlockId)>,
    launch: usize,
    /// For the launch in progress, as is the next.
    sources: FxHashMap<SmallVec<[Pc; 4]>, Arc<Source>>,
    variables: FxHashMap<Home, Arc<Variable>>,
}

/// In the order of `threads`, which come with how many events to keep.
pub fn both(
    setups: Sides<&Setup>,
    options: &Options,
    threads: &[(Thread, usize)],
) -> Result<Sides<Vec<Record>>> {
    let mut catalogue = Catalogue::default();
    let record = |setup| {
        let mut recorder = Recorder::new(&mut catalogue, threads);
        let mut run = options.start(setup);
        while !recorder.awaited.is_empty() && run.advance(STEPS_PER_LOOK, &mut recorder)?.is_none()
        {
        }
        Ok(recorder.records.into_values().collect())
    };
    setups.map(record).transpose()
}

impl<'a> Recorder<'a> {
    fn new(catalogue: &'a mut Catalogue, threads: &[(Thread, usize)]) -> Self {
        let empty = |&(thread, room): &(Thread, usize)| {
            let record = Record { thread, events: Vec::new(), is_cut: false, room };
            ((thread.launch, thread.id), record)
        };
        Self {
            catalogue,
            records: threads.iter().map(empty).collect(),
            awaited: threads.iter().map(|(thread, _)| (thread.launch, thread.id.block)).collect(),
            launch: 0,
            sources: FxHashMap::default(),
            variables: FxHashMap::default(),
        }
    }

    /// `None` in a block that is not recorded.
    fn source(&mut self, by: &Actor) -> Option<Arc<Source>> {
        self.awaited.get(&(self.launch, by.block.id))?;
        let describe = || {
            let site = Site::of(by);
            let (path, line) = site.line();
            let file = base_name(path).to_owned();
            let line_id = self.catalogue.lines.insert_full((file.clone(), line)).0;
            Arc::new(Source { place: site.place, file, line, line_id })
        };
        let calls = std::iter::once(by.pc).chain(by.stack.calls()).collect();
        Some(self.sources.entry(calls).or_insert_with(describe).clone())
    }

    /// With the offset inside it.
    fn variable(
        &mut self,
        by: &Actor,
        region: Region,
        offset: u32,
    ) -> Option<(Arc<Variable>, u32)> {
        let (home, symbol, space, start, size, element) = match region {
            Region::Allocation(id) => {
                let (size, about) = (by.memory[id].size, &by.memory[id].description);
                (Home::Allocation(id), &about.name, Space::Global, 0, size, about.element)
            }
            Region::Shared(_) => {
                let id = by.launch.shared_variable_at(offset)?;
                let variable = by.launch.kernel.variable(id);
                let size = variable.size.unwrap_or(by.launch.dynamic_shared);
                (Home::Shared(id), &variable.name, Space::Shared, variable.offset, size, None)
            }
            Region::Local => return None,
        };
        if symbol.starts_with(MATH_LIBRARY) {
            return None;
        }
        let describe = || {
            let id = self.catalogue.variables.insert_full((space, names::demangle(symbol))).0;
            Arc::new(Variable { id, name: names::plain_name(symbol), space, size, element })
        };
        let variable = self.variables.entry(home).or_insert_with(describe);
        Some((variable.clone(), offset.wrapping_sub(start)))
    }

    fn add(&mut self, by: &Actor, lane: usize, mut event: Event) {
        let Some(record) = self.records.get_mut(&(self.launch, by.thread(lane))) else { return };
        let at = record.events.partition_point(|earlier| earlier.step <= event.step);
        event.phase = record.events[..at].last().map_or(0, |last| {
            last.phase + u32::from(matches!(last.action, Action::Barrier | Action::WarpBarrier))
        });
        record.events.insert(at, event);
        record.is_cut |= record.events.len() > record.room;
        record.events.truncate(record.room);
    }

    fn add_access(&mut self, by: &Actor, access: &Access, declared: Option<Type>, is_weak: bool) {
        let Some(source) = self.source(by) else { return };
        let (action, data) = match access.kind {
            AccessKind::Read => (Action::Load, access.loaded),
            AccessKind::Write => (Action::Store, access.stored),
            _ => (Action::Atomic, access.loaded),
        };
        let fits = |ty: &Type| (1..=access.size.min(8)).contains(&ty.bytes());
        let ty = declared.into_iter().chain([Type::B64, Type::B32]).find(fits).unwrap_or(Type::B8);
        let (size, width) = (ty.bytes(), access.size as u8);
        for lane in by.lanes.iter() {
            for start in (0..access.size).step_by(size as usize) {
                let place = self.variable(by, access.region, access.offsets[lane] + start);
                let Some((variable, offset)) = place else { continue };
                let bits = bits_at(data, lane, start, size);
                // Compilers move floats as integers.
                let ty = variable.element.filter(|known| known.bytes() == size).unwrap_or(ty);
                let (value, identity) =
                    (Scalar { ty, bits }, identity(&by.launch.kernel, by.memory, bits));
                let target = Some(Target { variable, offset, value, width, is_weak, identity });
                let source = source.clone();
                self.add(by, lane, Event { action, source, target, phase: 0, step: by.step });
            }
        }
    }

    fn mark(&mut self, by: &Actor, lanes: LaneMask, action: Action) {
        let Some(source) = self.source(by) else { return };
        let event = Event { action, source, target: None, phase: 0, step: by.step };
        lanes.iter().for_each(|lane| self.add(by, lane, event.clone()));
    }
}

/// `size` bytes of one lane's data, from byte `start`.
fn bits_at(rows: &[Row], lane: usize, start: u32, size: u32) -> u64 {
    let word = |index: u32| rows.get(index as usize).map_or(0, |row| u64::from(row[lane]));
    let bits = (word(start / 4) | word(start / 4 + 1) << 32) >> (start % 4 * 8);
    bits & u64::MAX >> (64 - 8 * size)
}

impl Observer for Recorder<'_> {
    fn interests(&self) -> Interests {
        Interests { accesses: true, deliveries: true, ..Interests::default() }
    }

    fn launch_started(&mut self, index: usize, _: &Arc<Launch>, _: &Memory) {
        self.launch = index;
        self.sources.clear();
        self.variables.clear();
    }

    fn block_ended(&mut self, block: Resident) {
        self.awaited.remove(&(self.launch, block.id));
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        let declared = by.launch.kernel.info(by.pc).data_type;
        self.add_access(by, access, declared, access.semantics.is_weak());
    }

    /// A copy stands where it was issued, since when it lands is the schedule's choice. A product's
    /// operands belong to no one thread.
    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        let at_issue = &Actor { step: delivery.issued, ..*by };
        for access in delivery.accesses().filter(|_| delivery.write.is_some()) {
            self.add_access(at_issue, access, Some(Type::B32), false);
        }
    }

    fn fence(&mut self, by: &Actor, _: Fence) {
        self.mark(by, by.lanes, Action::Fence);
    }

    fn barrier_arrived(&mut self, by: &Actor, _: &Arrival) {
        self.mark(by, by.lanes, Action::Barrier);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        if rendezvous.kind == RendezvousKind::WarpBarrier {
            self.mark(by, rendezvous.present, Action::WarpBarrier);
        }
    }

    fn printed(&mut self, by: &Actor, _: &str) {
        self.mark(by, by.lanes, Action::Printf);
    }
}
