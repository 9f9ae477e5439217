//! Explains a launch that stopped short: who waits where, and where the others went.
//!
//! The machine decides that nothing can move, with no time-out (see `machine::spin`). This names
//! the likeliest reason.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::paths::parting;
use super::{Group, Judge, Role, Rule, standoff};
use crate::check::finding::{Element, Finding};
use crate::geometry::BlockId;
use crate::machine::asynchronous::Mbarrier;
use crate::machine::event::{Activity, Region, Unfinished};
use crate::machine::{Memory, Status};
use crate::program::Action;
use crate::program::asynchronous::Asynchronous;
use crate::ptx::{Space, Type};

/// One whose bytes or arrivals are miscounted is more likely the cause than one that nobody came to.
fn likeliest_mbarrier(unfinished: &[Unfinished]) -> Option<(&Unfinished, Mbarrier)> {
    let waiting = unfinished.iter().filter_map(|lanes| match lanes.activity {
        Activity::AtMbarrier { state, .. } => Some((lanes, state)),
        _ => None,
    });
    waiting.min_by_key(|(lanes, state)| {
        (state.bytes == 0, state.pending == state.expected, lanes.block.id)
    })
}

impl Judge {
    pub(super) fn stalled(
        &self,
        status: Status,
        unfinished: &[Unfinished],
        memory: &Memory,
    ) -> Option<Finding> {
        // Threads that wait for one that trapped are no bug of their own.
        if unfinished.is_empty() || status == Status::Trapped {
            return None;
        }
        let mut groups = self.groups(unfinished, memory);
        let mbarrier = likeliest_mbarrier(unfinished).filter(|_| status != Status::Limit);
        let rule = match mbarrier {
            Some((lanes, state)) => {
                let spot = Group::new(Role::Spins, lanes.block.id, &lanes.at);
                let site = spot.site(&self.launch);
                let awaited = self.polled(lanes, memory).map(|(_, element)| element);
                groups.sort_by_cached_key(|group| {
                    (
                        group.site(&self.launch).line() != site.line(),
                        group.party.mbarrier != awaited,
                    )
                });
                let stale = self.parities.get(lanes.block.seat).and_then(|own| own.stale.clone());
                groups.splice(1..1, stale);
                Rule::StuckMbarrier(state)
            }
            None if status == Status::Limit => Rule::Limit,
            None => self.reason(&groups, unfinished),
        };
        match rule {
            Rule::MissingLanes => {
                groups.sort_by_key(|g| !matches!(g.party.role, Role::Syncs { .. }))
            }
            Rule::ShortOfCount => groups.extend(self.departures(groups[0].block, unfinished)),
            _ => {}
        }
        let finding = standoff::finding(&self.launch, self.index, rule, &groups);
        let first = &groups[0];
        let is_first =
            |lanes: &&Unfinished| lanes.block.id == first.block && lanes.at.pc == first.spot.0;
        let first = mbarrier.map(|(lanes, _)| lanes).or_else(|| unfinished.iter().find(is_first));
        let polled = first.and_then(|lanes| self.polled(lanes, memory));
        let (space, element) = polled.unzip();
        Some(Finding { space, element, ..finding })
    }

    fn role(&self, lanes: &Unfinished) -> Role {
        match lanes.activity {
            Activity::Running => Role::Runs,
            Activity::Spinning { .. } | Activity::AtMbarrier { .. } => Role::Spins,
            Activity::Gated => match self.launch.kernel.inner_action(lanes.at.pc) {
                Action::Asynchronous(wait) if matches!(**wait, Asynchronous::ClusterWait) => {
                    Role::WaitsForCluster
                }
                _ => Role::WaitsForWarpgroup,
            },
            Activity::AtBarrier { barrier, arrived, expected } => {
                match &self.launch.kernel.code[lanes.at.pc.index()].action {
                    Action::Barrier(instruction) if instruction.thread_count.is_none() => {
                        Role::AtBarrier { barrier, count: None }
                    }
                    _ => Role::Awaits { barrier, arrived, expected },
                }
            }
            Activity::AtRendezvous { named } => Role::Syncs { mask: named },
            Activity::Diverged => Role::Held,
        }
    }

    /// One for each role, source line and mbarrier, with the threads of the first block that has any there.
    fn groups(&self, unfinished: &[Unfinished], memory: &Memory) -> Vec<Group> {
        let mut by_block: Vec<&Unfinished> = unfinished.iter().collect();
        by_block.sort_by_key(|lanes| lanes.block.id);
        let mut lines = FxHashMap::default();
        let mut groups = IndexMap::<_, (Group, BlockId)>::new();
        for lanes in by_block {
            let (role, block) = (self.role(lanes), lanes.block.id);
            let mut new = Group::new(role, block, &lanes.at);
            let mbarrier = match lanes.activity {
                Activity::AtMbarrier { at, .. } => Some(at.offset),
                _ => None,
            };
            new.party.mbarrier = mbarrier.and_then(|_| Some(self.polled(lanes, memory)?.1));
            let line = lines.entry(new.spot.clone()).or_insert_with(|| {
                let site = new.site(&self.launch);
                let (file, line) = site.line();
                (file.to_owned(), line)
            });
            let (group, latest) =
                groups.entry((role, line.clone(), mbarrier)).or_insert((new, block));
            if group.block == block {
                group.party.threads.add(lanes.at.warp, lanes.at.lanes);
            }
            group.party.other_blocks += u32::from(std::mem::replace(latest, block) != block);
        }
        groups.sort_keys();
        groups.into_values().map(|(group, _)| group).collect()
    }

    fn reason(&self, groups: &[Group], unfinished: &[Unfinished]) -> Rule {
        let needs_block =
            |group: &Group| matches!(group.party.role, Role::AtBarrier { .. } | Role::Held);
        match groups[0].party.role {
            Role::Spins => self.reason_for_spin(unfinished),
            Role::Awaits { .. } => Rule::ShortOfCount,
            _ if groups.iter().all(needs_block) => Rule::DifferentNumbers,
            _ => Rule::Stuck,
        }
    }

    fn reason_for_spin(&self, unfinished: &[Unfinished]) -> Rule {
        let warps = unfinished.chunk_by(|a, b| a.block == b.block && a.at.warp == b.at.warp);
        let mut in_one_warp = warps.flat_map(|strands| {
            let spinning = strands.iter().filter(|lanes| self.role(lanes) == Role::Spins);
            spinning.flat_map(move |spinner| strands.iter().map(move |other| (spinner, other)))
        });
        let within_warp = in_one_warp.find_map(|(spinner, other)| match other.activity {
            Activity::Diverged if self.launch.arch.is_lockstep() => Some(Rule::LockstepSpin),
            Activity::AtRendezvous { named } if named.overlaps(spinner.at.lanes) => {
                self.hold_their_lock(other, spinner).then_some(Rule::MissingLanes)
            }
            _ => None,
        });
        match self.launch.block_count() - self.started_blocks {
            0 => within_warp.unwrap_or(Rule::EndlessSpin),
            unstarted => Rule::SpinWithBlocksUnstarted(unstarted),
        }
    }

    /// Whether the waiting lanes got past the atomic that the others spin on. Lanes that wait while
    /// one of them polls for the warp are not the cause.
    fn hold_their_lock(&self, waiting: &Unfinished, spinner: &Unfinished) -> bool {
        let kernel = &self.launch.kernel;
        let [spin, wait] = [spinner, waiting].map(|lanes| (lanes.at.pc, lanes.at.stack.clone()));
        matches!(kernel.code[spin.0.index()].action, Action::Atomic(_) | Action::Branch { .. })
            && parting(&spin, &wait).is_some_and(|(spin, wait)| kernel.dominates(spin, wait))
    }

    fn departures(&self, block: BlockId, unfinished: &[Unfinished]) -> impl Iterator<Item = Group> {
        let resident = unfinished.iter().find(|lanes| lanes.block.id == block);
        let gone = resident.into_iter().flat_map(|lanes| &self.rolls[lanes.block.seat].departures);
        gone.map(move |gone| Group::in_kernel(Role::Exited, block, gone.last_work, gone.threads))
    }

    fn polled(&self, lanes: &Unfinished, memory: &Memory) -> Option<(Space, Element)> {
        let (region, offset) = match lanes.activity {
            Activity::Spinning { polls } => polls?,
            Activity::AtMbarrier { at, .. } => (at.region, at.offset),
            _ => return None,
        };
        let space = match region {
            Region::Allocation(id) => memory[id].space(),
            _ => Space::Shared,
        };
        let unit = self.launch.kernel.info(lanes.at.pc).data_type.unwrap_or(Type::U32).bytes();
        Some((space, Element::at(&self.launch, memory, region, offset, unit)?))
    }
}
