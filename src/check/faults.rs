//! What the machine itself refuses: bad addresses, bad frees, failed assertions, traps and
//! undefined asynchronous instructions.
//!
//! **The rule.** An access stays inside the buffer or variable that its address came from, and is
//! aligned to its size (ISA 6.4.1). The machine decides that; this names the variable and counts.
//!
//! **What it cannot see.** An overflow from one member of an object into the next: of a struct, of
//! dynamic shared memory, or of a function's local arrays, which the compiler makes into one.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::finding::{Detail, Element, Finding, Kind, Site};
use super::ledger::Ledger;
use crate::machine::asynchronous::{Breach, Mbarrier};
use crate::machine::event::{Actor, BadAccess, Fault, Object, Within};
use crate::machine::memory::Freed;
use crate::machine::{AllocationId, Launch, Memory, Observer, Purpose};
use crate::program::{Action, Builtin, Instruction, Pc, VariableId, in_block, rank_of};
use crate::ptx::{Space, Type};

/// The first site is the access. A second is the `free` that came before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Misaccess {
    pub flaw: Flaw,
    pub access: BadAccess,
    /// `None` for a null or wild pointer.
    pub holder: Option<Holder>,
    /// Where the access would land on a GPU that lays out variables as they are declared.
    pub neighbour: Option<Element>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Outside,
    /// As in [`Fault::OutsideSurface`].
    OutsideSurface {
        at: [i64; 4],
        extent: [i64; 4],
    },
    /// `mapa` or a multicast names a block that the cluster lacks.
    OutsideCluster {
        rank: u32,
        blocks: u64,
    },
    Misaligned,
    Freed,
    ReadOnly,
}

/// What kind of thing [`Finding::element`] is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Buffer,
    Variable,
    DynamicShared,
    /// All of one function's local arrays.
    Frame,
    Heap,
    Parameters,
}

/// The first site is the `free`. A second is the one that came before it.
#[derive(Clone, Debug, PartialEq)]
pub struct BadFree {
    pub address: u64,
    pub is_repeated: bool,
}

/// What `assert` was given.
#[derive(Clone, Debug, PartialEq)]
pub struct Assertion {
    pub expression: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    launch: usize,
    /// The launches that can call `free`, by their ids, to say where they did.
    freeing: Arc<FxHashMap<u64, Arc<Launch>>>,
    ledger: Ledger<(Discriminant<Fault>, Subject)>,
}

/// What tells apart two faults of one kind on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Subject {
    Object(Object),
    /// For the heap too, where each thread has allocations of its own.
    Space(Space),
    Free {
        is_repeated: bool,
    },
    /// The compiler may give several assertions one call.
    Line(u32),
    Breach(Discriminant<Breach>),
    Trap,
}

impl Faults {
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.ledger.findings()
    }
}

impl Observer for Faults {
    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, _: &Memory) {
        self.launch = index;
        self.ledger.start_launch();
        let frees = |instruction: &Instruction| match &instruction.action {
            Action::Builtin(call) => call.function == Builtin::Free,
            _ => false,
        };
        if launch.kernel.code.iter().any(frees) {
            Arc::make_mut(&mut self.freeing).insert(launch.id, launch.clone());
        }
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        let scene = Scene { by, launch: self.launch, freeing: &self.freeing };
        let mut record = |subject, describe: &dyn Fn() -> Finding| {
            let (topic, spot) = ((discriminant(fault), subject), (by.pc, by.stack.clone()));
            self.ledger.record(topic, [spot], by.lanes.count(), describe);
        };
        let mut misaccess =
            |flaw, access| record(scene.subject(access), &|| scene.misaccess(flaw, access));
        match *fault {
            Fault::OutOfBounds(access) => {
                record(scene.subject(access), &|| scene.out_of_bounds(access));
            }
            Fault::OutsideSurface { access, at, extent } => {
                misaccess(Flaw::OutsideSurface { at, extent }, access)
            }
            Fault::Misaligned(access) => misaccess(Flaw::Misaligned, access),
            Fault::UseAfterFree(access) => misaccess(Flaw::Freed, access),
            Fault::ReadOnly(access) => misaccess(Flaw::ReadOnly, access),
            Fault::BadFree { address, freed } => {
                let subject = Subject::Free { is_repeated: freed.is_some() };
                record(subject, &|| scene.bad_free(address, freed));
            }
            Fault::Assertion { ref expression, ref file, line, .. } => {
                record(Subject::Line(line), &|| {
                    let (expression, file) = (expression.clone(), file.clone());
                    let detail = Detail::Assertion(Assertion { expression, file, line });
                    scene.finding(Kind::Assertion, detail, None)
                });
            }
            Fault::Breach(breach) => {
                record(Subject::Breach(discriminant(&breach)), &|| scene.breach(breach));
            }
            Fault::Trap => {
                record(Subject::Trap, &|| {
                    let detail = match by.launch.lacks_cooperation() {
                        true => Detail::UncooperativeTrap,
                        false => Detail::Trap,
                    };
                    scene.finding(Kind::Assertion, detail, None)
                });
            }
            // The others have checkers of their own.
            _ => {}
        }
    }
}

struct Scene<'a> {
    by: &'a Actor<'a>,
    launch: usize,
    freeing: &'a FxHashMap<u64, Arc<Launch>>,
}

impl Scene<'_> {
    fn subject(&self, access: BadAccess) -> Subject {
        let object = access.within.map(|within| within.object);
        let lasting = object.filter(|&object| self.holder(object) != Holder::Heap);
        lasting.map_or(Subject::Space(access.space), Subject::Object)
    }

    fn finding(&self, kind: Kind, detail: Detail, freed: Option<AllocationId>) -> Finding {
        let sites = [Some(Site::of(self.by)), freed.and_then(|id| self.site_of_free(id))];
        Finding::error(
            kind,
            self.by.launch,
            self.launch,
            sites.into_iter().flatten().collect(),
            detail,
        )
    }

    fn site_of_free(&self, id: AllocationId) -> Option<Site> {
        match self.by.memory[id].freed.as_ref()? {
            Freed::ByThread { launch, thread, pc, stack } => {
                Some(Site::new(self.freeing.get(launch)?, *thread, *pc, stack))
            }
            Freed::ByHost => None,
        }
    }

    fn bad_free(&self, address: u64, freed: Option<AllocationId>) -> Finding {
        let detail = Detail::BadFree(BadFree { address, is_repeated: freed.is_some() });
        Finding { space: Some(Space::Global), ..self.finding(Kind::UseAfterFree, detail, freed) }
    }

    fn breach(&self, breach: Breach) -> Finding {
        let kind = match breach {
            Breach::Uninitialised(_) => Kind::UninitializedRead,
            Breach::Invalidated(_) => Kind::UseAfterFree,
            Breach::SourceTooLong { .. } => Kind::OutOfBounds,
            Breach::WaitWithoutArrival | Breach::SecondArrival | Breach::ExcessArrival { .. } => {
                Kind::BarrierDivergence
            }
        };
        let (Actor { launch, memory, .. }, at) = (self.by, breach.mbarrier());
        Finding {
            space: at.map(|at| at.space()),
            element: at
                .and_then(|at| Element::at(launch, memory, at.region, at.offset, Mbarrier::BYTES)),
            ..self.finding(kind, Detail::Breach(breach), None)
        }
    }

    fn out_of_bounds(&self, access: BadAccess) -> Finding {
        match self.absent_block(access) {
            Some(flaw) => self.misaccess(flaw, BadAccess { within: None, ..access }),
            None => self.misaccess(Flaw::Outside, access),
        }
    }

    /// Where the address is sound but for its rank. A wild index can look so, but only by chance.
    fn absent_block(&self, access: BadAccess) -> Option<Flaw> {
        let (launch, address) = (self.by.launch, access.address as u32);
        let blocks = launch.cluster.volume();
        let rank = rank_of(address).filter(|&rank| u64::from(rank) >= blocks)?;
        let is_mapa = |at| launch.kernel.mnemonic(Pc(at)).starts_with("mapa");
        let is_mapped = access.space == Space::Shared
            && in_block(address, None) < launch.shared_end()
            && (blocks > 1 || (0..launch.kernel.code.len() as u32).any(is_mapa));
        is_mapped.then_some(Flaw::OutsideCluster { rank, blocks })
    }

    fn misaccess(&self, flaw: Flaw, access: BadAccess) -> Finding {
        let kind = match flaw {
            Flaw::Outside
            | Flaw::OutsideSurface { .. }
            | Flaw::OutsideCluster { .. }
            | Flaw::ReadOnly => Kind::OutOfBounds,
            Flaw::Misaligned => Kind::Misaligned,
            Flaw::Freed => Kind::UseAfterFree,
        };
        let unit =
            self.by.launch.kernel.info(self.by.pc).data_type.map_or(access.size, Type::bytes);
        let (allocation, neighbour) = match access.within {
            Some(Within { object: Object::Allocation(id), .. }) => (Some(id), None),
            Some(Within { object: Object::Variable(id), offset, .. }) => {
                (None, self.neighbour(id, offset, unit))
            }
            None => (None, None),
        };
        let holder = access.within.map(|within| self.holder(within.object));
        let detail = Detail::Misaccess(Misaccess { flaw, access, holder, neighbour });
        Finding {
            space: Some(access.space),
            element: access
                .within
                .map(|within| Element::of(self.by.launch, self.by.memory, within, unit)),
            ..self.finding(kind, detail, allocation)
        }
    }

    fn holder(&self, object: Object) -> Holder {
        match object {
            Object::Allocation(id) => match self.by.memory[id].description.purpose {
                Purpose::Buffer => Holder::Buffer,
                Purpose::Variable | Purpose::Constant => Holder::Variable,
                Purpose::Parameters => Holder::Parameters,
                Purpose::Heap => Holder::Heap,
            },
            Object::Variable(id) => match self.by.launch.kernel.variable(id) {
                variable if variable.size.is_none() => Holder::DynamicShared,
                variable if variable.name.starts_with("__local_depot") => Holder::Frame,
                _ => Holder::Variable,
            },
        }
    }

    /// The other shared variable that lies `offset` bytes from the start of `id`.
    fn neighbour(&self, id: VariableId, offset: i64, unit: u32) -> Option<Element> {
        let launch = self.by.launch;
        let own = Some(launch.kernel.variable(id)).filter(|own| own.space == Space::Shared)?;
        let address = u32::try_from(offset.checked_add(own.offset.into())?).ok()?;
        let other = launch.shared_variable_at(address)?;
        let (start, object_size) =
            (launch.kernel.variable(other).offset, launch.variable_size(other));
        let offset =
            address.checked_sub(start).filter(|&at| at < object_size && start != own.offset)?;
        Some(Element::of(
            self.by.launch,
            self.by.memory,
            Within { object: Object::Variable(other), object_size, offset: offset.into() },
            unit,
        ))
    }
}
