//! Memory that every thread uses as its own work space. A run in which each thread reads back only
//! what it wrote there gives what the author meant, and others can be held against it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lines::LineTags;
use super::{Config, Survey, members, race_of};
use crate::check::finding::Finding;
use crate::check::race::Cause;
use crate::geometry::{BlockId, ThreadId};
use crate::machine::Observer;
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{Access, Actor, Interests, Region};
use crate::schedule::Schedule;

/// Every thread's stores are remembered, so a longer run is not studied.
const MOST_STEPS: u64 = 1_000_000;

pub struct Scratch {
    pub variable: Option<String>,
    /// The trial in which no thread disturbed another.
    pub undisturbed: usize,
    pub looping: Option<Looping>,
}

/// Two warps that should run a line equally often, and in one run do not.
#[derive(Clone, Debug)]
pub struct Looping {
    pub config: Config,
    pub line: u32,
    /// Each warp's number and count.
    pub warps: [(u32, u64); 2],
    pub undisturbed_count: u64,
}

impl Scratch {
    /// `None` unless that is the one thing wrong with the kernel.
    pub fn study(survey: &Survey, problems: &[Finding]) -> Option<Self> {
        let [problem] = problems else { return None };
        race_of(problem).filter(|race| race.cause == Cause::SharedScratch)?;
        let target = survey.homes().next().filter(|&home| survey.steps(home) <= MOST_STEPS)?;
        let mut lines = LineTags::default();
        let sites = members(problem).flat_map(|finding| &finding.sites);
        sites.for_each(|site| lines.add(site, site.line().1));
        let watch = |config| {
            let mut watcher = Watcher { lines: lines.clone(), ..Watcher::default() };
            survey.watch(config, &mut watcher).map(|_| watcher)
        };
        let configs = |schedule| {
            let all = survey.trials.iter().map(|trial| trial.config).enumerate();
            all.filter(move |(_, config)| (config.target, config.schedule) == (target, schedule))
        };
        let (undisturbed, calm) = (configs(Schedule::Emulation).chain(configs(Schedule::Fast)))
            .find_map(|(at, config)| Some((at, watch(config).filter(|w| !w.is_disturbed)?)))?;
        let looping = configs(Schedule::Random)
            .find_map(|(_, config)| watch(config)?.looping_unlike(&calm, config));
        Some(Self { variable: problem.variable().map(str::to_owned), undisturbed, looping })
    }
}

#[derive(Default)]
struct Watcher {
    /// A racing line's tag is its number.
    lines: LineTags,
    own_words: FxHashMap<(ThreadId, Region, u32), u32>,
    written: FxHashSet<(Region, u32)>,
    is_disturbed: bool,
    /// The stores of each warp's first lane, by line, launch and block, and then by warp.
    stores: BTreeMap<(u32, u64, BlockId), BTreeMap<u32, u64>>,
}

impl Watcher {
    fn looping_unlike(&self, calm: &Self, config: Config) -> Option<Looping> {
        self.stores.iter().find_map(|(key, counts)| {
            let meant = calm.stores.get(key)?;
            let (&first, &count) = counts.first_key_value()?;
            let undisturbed_count = *meant.get(&first)?;
            let (&other, &other_count) = (counts.iter())
                .find(|&(warp, &n)| n != count && meant.get(warp) == Some(&undisturbed_count))?;
            let warps = [(first, count), (other, other_count)];
            Some(Looping { config, line: key.0, warps, undisturbed_count })
        })
    }
}

impl Observer for Watcher {
    fn interests(&self) -> Interests {
        Interests { accesses: true, deliveries: true, ..Interests::default() }
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        delivery.accesses().for_each(|access| self.access(by, access));
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        let line = self.lines.of(by);
        if line == 0 {
            return;
        }
        if by.lanes.has(0) && !access.stored.is_empty() {
            let counts = self.stores.entry((line, by.launch.id, by.block.id)).or_default();
            *counts.entry(by.warp).or_default() += 1;
        }
        let used_bits = u32::MAX >> (32 - 8 * access.size.min(4));
        for lane in by.lanes.iter() {
            let (thread, region) = (by.thread(lane), access.region);
            let offsets = || (access.offsets[lane]..).step_by(4);
            for (offset, row) in offsets().zip(access.loaded) {
                self.is_disturbed |= self.written.contains(&(region, offset))
                    && self.own_words.get(&(thread, region, offset))
                        != Some(&(row[lane] & used_bits));
            }
            for (offset, row) in offsets().zip(access.stored) {
                self.written.insert((region, offset));
                self.own_words.insert((thread, region, offset), row[lane] & used_bits);
            }
        }
    }
}
