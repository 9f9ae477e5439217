//! The places that access memory, numbered so that a stamp can name one.

use rustc_hash::FxHashMap;

use super::marks::Class;
use super::polling::{self, Usage};
use crate::geometry::BlockId;
use crate::machine::event::{Access, Actor};
use crate::machine::{CallStack, Launch};
use crate::program::{AccessKind, Order, Pc, Scope, Semantics};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteId(pub u32);

/// The threads of one launch that a scope takes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reach {
    Block,
    Cluster,
    Grid,
}

impl Reach {
    pub const ALL: [Self; 3] = [Self::Block, Self::Cluster, Self::Grid];

    pub fn of(scope: Scope, launch: &Launch) -> Self {
        match scope {
            Scope::Cluster if launch.cluster.volume() > 1 => Self::Cluster,
            Scope::Cta | Scope::Cluster => Self::Block,
            Scope::Gpu | Scope::Sys => Self::Grid,
        }
    }

    #[inline]
    pub fn up_to(self, widest: Self) -> impl Iterator<Item = Self> {
        (self as usize..widest as usize + 1).map(|at| Self::ALL[at])
    }

    /// Those that differ in this launch.
    pub fn below_grid(launch: &Launch) -> impl Iterator<Item = Self> + use<> {
        Self::Block.up_to(Self::of(Scope::Cluster, launch))
    }

    /// A number that two blocks have in common when this reach spans both.
    #[inline]
    pub fn domain(self, block: BlockId, launch: &Launch) -> u32 {
        match self {
            Self::Block => block.0,
            Self::Cluster => launch.cluster_of(block),
            Self::Grid => 0,
        }
    }
}

/// How an instruction accesses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Manner {
    pub kind: AccessKind,
    pub semantics: Semantics,
    pub size: u32,
}

#[derive(Clone, Debug)]
pub struct AccessSite {
    pub pc: Pc,
    pub stack: CallStack,
    pub manner: Manner,
    /// The size of one element of a vector, which is what is atomic.
    pub unit: u32,
    /// `None` for a weak access.
    pub reach: Option<Reach>,
    /// What becomes of the value that a strong access reads.
    pub usage: Usage,
    /// Whether it is polled or part of a fence pattern, which makes `volatile` synchronisation.
    pub is_flag: bool,
    /// Whether it is weak, or volatile in a kernel that can have no flag.
    pub is_plain: bool,
    pub class: Class,
}

impl AccessSite {
    fn new(by: &Actor, stack: &CallStack, manner: Manner, volatile_is_plain: bool) -> Self {
        let kernel = &by.launch.kernel;
        let Manner { kind, semantics, size } = manner;
        let reach = (!semantics.is_weak()).then(|| Reach::of(semantics.scope, by.launch));
        let usage = match kind {
            AccessKind::Read | AccessKind::Atomic if reach.is_some() => {
                polling::usage(kernel, by.pc, by.stack)
            }
            _ => Usage::Dropped,
        };
        let unit = kernel.info(by.pc).data_type.map_or(size, |ty| ty.bytes().min(size));
        let is_flag = usage == Usage::Polled || semantics.acquires() || semantics.releases();
        let is_plain = reach.is_none() || volatile_is_plain && semantics.order == Order::Volatile;
        let (pc, stack, class) = (by.pc, stack.clone(), Class::of(kind, reach, unit));
        Self { pc, stack, manner, unit, reach, usage, is_flag, is_plain, class }
    }

    #[inline]
    pub fn is_weak(&self) -> bool {
        self.reach.is_none()
    }

    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.manner.semantics.order == Order::Volatile
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.manner.kind != AccessKind::Read
    }

    #[inline]
    pub fn is_store(&self) -> bool {
        self.manner.kind == AccessKind::Write
    }

    #[inline]
    pub fn is_update(&self) -> bool {
        self.writes() && !self.is_store()
    }

    /// Whether it is a strong access that returns what it read.
    #[inline]
    pub fn listens(&self) -> bool {
        !self.is_weak() && matches!(self.manner.kind, AccessKind::Read | AccessKind::Atomic)
    }

    /// Whether the thread can tell which writes came before it. An atomic whose result is dropped
    /// comes last in one run and first in the next.
    #[inline]
    pub fn observes(&self) -> bool {
        self.listens() && self.usage != Usage::Dropped
    }

    /// How far apart threads at the two sites may be and still be morally strong (ISA 8.7).
    #[inline]
    pub fn mutual_reach(&self, other: &Self) -> Option<Reach> {
        self.reach.min(other.reach).filter(|_| self.unit == other.unit)
    }

    /// Whether a morally strong pair still counts as a race, because `volatile` carries data.
    #[inline]
    pub fn is_volatile_data_with(&self, other: &Self) -> bool {
        (self.is_volatile() || other.is_volatile()) && !self.is_flag && !other.is_flag
    }
}

#[derive(Clone, Debug)]
pub struct Sites {
    all: Vec<AccessSite>,
    /// Each instruction's latest site, which spares nearly every access a hash.
    latest: Vec<Option<SiteId>>,
    numbers: FxHashMap<(Pc, CallStack, Manner), SiteId>,
    capacity: usize,
    volatile_is_plain: bool,
}

impl Sites {
    pub fn new(instructions: usize, capacity: usize, volatile_is_plain: bool) -> Self {
        let latest = vec![None; instructions];
        Self { all: Vec::new(), latest, numbers: FxHashMap::default(), capacity, volatile_is_plain }
    }

    /// `None` when the numbers have run out.
    #[inline(always)]
    pub fn intern(&mut self, by: &Actor, access: &Access) -> Option<SiteId> {
        let manner = Manner { kind: access.kind, semantics: access.semantics, size: access.size };
        match self.latest[by.pc.index()] {
            Some(id) if self[id].manner == manner && self[id].stack == *by.stack => Some(id),
            _ => self.look_up(by, manner),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, by: &Actor, manner: Manner) -> Option<SiteId> {
        let mut key = (by.pc, by.stack.clone(), manner);
        // Recursion makes stacks without end. Their callers are then left out of reports, so that
        // there is still a number for every instruction.
        if self.all.len() >= self.capacity / 2 && !self.numbers.contains_key(&key) {
            key.1 = CallStack::default();
        }
        let id = match self.numbers.get(&key) {
            Some(&id) => id,
            None if self.all.len() == self.capacity => return None,
            None => {
                let id = SiteId(self.all.len() as u32);
                let site = AccessSite::new(by, &key.1, manner, self.volatile_is_plain);
                self.numbers.insert((by.pc, site.stack.clone(), manner), id);
                self.all.push(site);
                id
            }
        };
        self.latest[by.pc.index()] = Some(id);
        Some(id)
    }

    pub fn mark_as_flag(&mut self, id: SiteId) {
        self.all[id.0 as usize].is_flag = true;
    }
}

impl std::ops::Index<SiteId> for Sites {
    type Output = AccessSite;

    #[inline]
    fn index(&self, id: SiteId) -> &AccessSite {
        &self.all[id.0 as usize]
    }
}
