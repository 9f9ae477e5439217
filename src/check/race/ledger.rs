//! Counts races by their pair of sites, and keeps the first of each pair as its witness.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::{Cause, Distance, Race, Scene};
use super::conflict::{Cell, Excuse, bytes_of};
use super::polling::is_checked_by;
use super::site::{AccessSite, SiteId, Sites};
use crate::check::finding::{Detail, Element, Finding, Kind, Scalar, Severity, Site};
use crate::geometry::ThreadId;
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::machine::event::{Access, Actor, Region};
use crate::program::names;
use crate::ptx::{Space, Type};

/// Pairs of instructions grow as the square of the code. Later ones share a tally for each excuse.
const MOST_TALLIES: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub sites: [SiteId; 2],
    pub excuse: Option<Excuse>,
    pub distance: Distance,
    pub space: Space,
}

#[derive(Clone, Debug)]
struct Tally {
    pair: Pair,
    witness: Witness,
    count: u64,
    /// A wide access counts once, however many of its cells race.
    counted: (u64, LaneMask),
}

#[derive(Clone, Debug)]
pub struct Witness {
    threads: [ThreadId; 2],
    values: [Option<Scalar>; 2],
    element: Option<Element>,
    step: u64,
    cause: Cause,
    habit: Option<Cause>,
    /// Lockstep orders two lanes only if their accesses lie on one path through the code.
    is_in_lockstep: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    tallies: Vec<Tally>,
    known: FxHashMap<([SiteId; 2], Space), Known>,
    /// By earlier site, what was last looked up in `known`.
    recent: Vec<Option<(SiteId, Space, Known)>>,
    /// The stores that have raced with a write of another value.
    overwritten: FxHashSet<SiteId>,
}

/// For each excuse of two sites' races, and for none, the tally of the threads furthest apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known([Option<(u32, Distance)>; 4]);

impl Known {
    fn place(excuse: Option<Excuse>) -> usize {
        excuse.map_or(0, |excuse| 1 + excuse as usize)
    }

    /// Where to count a race that would tell the user nothing new.
    #[inline]
    pub fn tally(&self, excuse: Option<Excuse>, distance: Distance) -> Option<u32> {
        self.0[Self::place(excuse)].filter(|&(_, furthest)| distance <= furthest).map(|(at, _)| at)
    }
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    #[inline]
    pub fn known(&mut self, sites: [SiteId; 2], space: Space) -> Known {
        match self.recent.get(sites[0].0 as usize) {
            Some(&Some((later, own, known))) if (later, own) == (sites[1], space) => known,
            _ => self.look_up(sites, space),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, sites: [SiteId; 2], space: Space) -> Known {
        let (known, at) =
            (self.known.get(&(sites, space)).copied().unwrap_or_default(), sites[0].0 as usize);
        self.recent.resize(self.recent.len().max(at + 1), None);
        self.recent[at] = Some((sites[1], space, known));
        known
    }

    /// Whether memory may no longer hold what a write of this site that is still remembered wrote.
    pub fn is_overwritten(&self, site: SiteId) -> bool {
        self.overwritten.contains(&site)
    }

    /// Whether the site's races with itself have a witness that no other could better.
    pub fn has_furthest_witness(&self, site: SiteId, space: Space) -> bool {
        let known = self.known.get(&([site; 2], space));
        known.is_some_and(|known| known.tally(None, Distance::Blocks).is_some())
    }

    /// Finds the tally for a race, and opens one if the race is of a new kind.
    pub fn tally(
        &mut self,
        pair: Pair,
        later_writes: bool,
        witness: impl FnOnce() -> Witness,
    ) -> u32 {
        let known = self.known(pair.sites, pair.space);
        let graver = known.tally(None, pair.distance);
        graver.or(known.tally(pair.excuse, pair.distance)).unwrap_or_else(|| {
            let mut spare = MOST_TALLIES..self.tallies.len();
            let shared = spare.find(|&at| self.tallies[at].pair.excuse == pair.excuse);
            let at = shared.unwrap_or(self.tallies.len()) as u32;
            self.tallies.extend(shared.is_none().then(|| Tally {
                pair,
                witness: witness(),
                count: 0,
                counted: (0, LaneMask::NONE),
            }));
            let known = self.known.entry((pair.sites, pair.space)).or_default();
            known.0[Known::place(pair.excuse)] = Some((at, pair.distance));
            self.recent[pair.sites[0].0 as usize] = None;
            if later_writes && pair.excuse != Some(Excuse::SameValue) {
                self.overwritten.insert(pair.sites[0]);
            }
            at
        })
    }

    #[inline]
    pub fn count(&mut self, tally: u32, step: u64, lanes: LaneMask) {
        let tally = &mut self.tallies[tally as usize];
        let counted = if tally.counted.0 == step { tally.counted.1 } else { LaneMask::NONE };
        tally.count += u64::from((lanes - counted).count());
        tally.counted = (step, counted | lanes);
    }

    /// A finding for each pair of sites, to be [`merged`] by source line.
    pub fn findings(
        &self,
        launch: &Launch,
        index: usize,
        sites: &Sites,
        strict: bool,
    ) -> Vec<Finding> {
        let habits = self.habits();
        let is_race = |Tally { pair, witness, .. }: &&Tally| {
            // Whether a volatile access is a flag may come to light only after it has raced.
            let [earlier, later] = pair.sites.map(|id| &sites[id]);
            let is_strong = earlier.mutual_reach(later).is_some_and(|reach| {
                let [one, other] = witness.threads;
                reach.domain(one.block, launch) == reach.domain(other.block, launch)
            });
            !is_strong || earlier.is_volatile_data_with(later)
        };
        let finding = |(at, tally): (usize, &Tally)| {
            let Tally { pair, witness, .. } = tally;
            let accesses = pair.sites.map(|id| &sites[id]);
            let habit = pair.sites.iter().find_map(|site| match habits.get(site)? {
                Cause::SameTarget if pair.sites[0] != pair.sites[1] => None,
                &habit => Some(habit),
            });
            let is_checked =
                |read: usize| is_checked_by(&launch.kernel, accesses[read], accesses[1 - read]);
            let is_atomic_enough =
                !matches!(witness.cause, Cause::AccessScopeTooNarrow | Cause::MixedSizes);
            let cause = match habit {
                _ if is_atomic_enough && (is_checked(0) || is_checked(1)) => Cause::CheckedByAtomic,
                Some(habit) if witness.cause.is_vague() => habit,
                _ => witness.cause,
            };
            let race = Race {
                cause,
                distance: pair.distance,
                accesses: accesses.map(|site| (site.manner.kind, site.manner.semantics)),
                same_value: pair.excuse == Some(Excuse::SameValue),
                in_lockstep: witness.is_in_lockstep,
            };
            let site = |at: usize| Site {
                value: witness.values[at],
                step: (at == 1).then_some(witness.step),
                ..Site::new(launch, witness.threads[at], accesses[at].pc, &accesses[at].stack)
            };
            Finding {
                severity: severity(&race, strict),
                space: Some(pair.space),
                element: witness.element.clone(),
                count: tally.count,
                stands_for_more: at >= MOST_TALLIES,
                ..Finding::error(
                    Kind::DataRace,
                    launch,
                    index,
                    vec![site(0), site(1)],
                    Detail::Race(race),
                )
            }
        };
        self.tallies.iter().enumerate().filter(|(_, tally)| is_race(tally)).map(finding).collect()
    }

    /// How threads use each store that races with itself. That explains its other races too.
    fn habits(&self) -> FxHashMap<SiteId, Cause> {
        let mut habits = FxHashMap::default();
        for Tally { pair, witness, .. } in &self.tallies {
            let Some(habit) = witness.habit else { continue };
            let [store, later] = pair.sites;
            if store == later {
                habits.entry(store).or_insert(habit);
            }
            if habit == Cause::SharedScratch && habits.get(&store) == Some(&Cause::SameTarget) {
                habits.insert(store, habit);
            }
        }
        habits
    }
}

fn severity(race: &Race, strict: bool) -> Severity {
    if race.in_lockstep || (race.same_value || race.cause == Cause::CheckedByAtomic) && !strict {
        Severity::Note
    } else if race.cause == Cause::NoAcquire {
        Severity::Warning
    } else {
        Severity::Error
    }
}

impl Witness {
    #[cold]
    pub fn new(scene: &Scene, by: &Actor, access: &Access) -> Self {
        let (conflict, layout, kernel) = (scene.conflict, scene.context.layout, &by.launch.kernel);
        let earlier = &scene.context.sites[layout.site(conflict.earlier)];
        let later = &scene.context.sites[scene.later];
        let type_of =
            |site: &AccessSite| kernel.info(site.pc).data_type.filter(|ty| ty.bytes() <= 8);
        let earlier_value = type_of(earlier).zip(conflict.earlier_value);
        let start = conflict.cell.offset - conflict.cell.offset % later.unit;
        let rows = if later.writes() { access.stored } else { access.loaded };
        let within = start - access.offsets[conflict.lane];
        let later_value = type_of(later)
            .filter(|_| !rows.is_empty())
            .map(|ty| Scalar { ty, bits: bytes_of(rows, conflict.lane, within, later.unit) });
        Self {
            threads: [layout.thread(conflict.earlier), scene.thread],
            values: [
                earlier_value.and_then(|(ty, bits)| widen(ty, bits, conflict.cell, access)),
                later_value,
            ],
            element: element(by, access.region, conflict.cell.offset, later.unit.max(earlier.unit)),
            step: by.step,
            cause: scene.cause(),
            habit: scene.habit(),
            is_in_lockstep: conflict.excuse == Some(Excuse::Lockstep)
                && (earlier.stack != later.stack
                    || kernel.reaches(earlier.pc, later.pc)
                    || kernel.reaches(later.pc, earlier.pc)),
        }
    }
}

/// The value of type `ty` that `cell` was part of when it held `bits`, if that can still be told.
fn widen(ty: Type, bits: u64, cell: Cell, access: &Access) -> Option<Scalar> {
    if ty.bytes() <= cell.size {
        return Some(Scalar { ty, bits: bits & u64::MAX >> (64 - ty.bits()) });
    }
    let start = cell.offset - cell.offset % ty.bytes();
    (access.contents.read(cell.offset, cell.size) == bits)
        .then(|| Scalar { ty, bits: access.contents.read(start, ty.bytes()) })
}

fn element(by: &Actor, region: Region, offset: u32, unit: u32) -> Option<Element> {
    let (variable, offset, element_size, variable_size) = match region {
        Region::Allocation(id) => {
            let allocation = &by.memory[id];
            let element_size = allocation.description.element.map_or(unit, Type::bytes);
            (allocation.description.name.clone(), offset, element_size, allocation.size)
        }
        Region::Shared(_) => {
            let id = by.launch.shared_variable_at(offset)?;
            let variable = by.launch.kernel.variable(id);
            (variable.name.clone(), offset - variable.offset, unit, by.launch.variable_size(id))
        }
        Region::Local => return None,
    };
    let variable = names::plain_name(&variable);
    Some(Element { variable, offset: offset.into(), element_size, variable_size })
}

/// One finding for each pair of source lines. Its witness is the gravest race, and of those the one
/// whose threads are furthest apart, since what mends that one mends the others.
pub fn merged(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let rank = |finding: &Finding| match &finding.detail {
        Detail::Race(race) => (finding.severity, Some((!race.same_value, race.distance))),
        _ => (finding.severity, None),
    };
    let mut merged = IndexMap::<_, Finding>::new();
    for finding in findings {
        let lines =
            Vec::from_iter(finding.lines().iter().map(|&(file, line)| (file.to_owned(), line)));
        let key = (finding.kernel.clone(), finding.space, lines);
        let Some(kept) = merged.get_mut(&key) else {
            merged.insert(key, finding);
            continue;
        };
        let stands_for_more = kept.stands_for_more || finding.stands_for_more;
        kept.stands_for_more = stands_for_more;
        let count = match finding.severity.cmp(&kept.severity) {
            std::cmp::Ordering::Less => continue,
            std::cmp::Ordering::Equal => kept.count + finding.count,
            std::cmp::Ordering::Greater => finding.count,
        };
        if rank(&finding) > rank(kept) {
            *kept = finding;
        }
        (kept.count, kept.stands_for_more) = (count, stands_for_more);
    }
    merged.into_values().collect()
}
