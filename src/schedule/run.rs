//! A list of launches on one stream, which can be stopped, cloned and resumed at any step.

use std::sync::Arc;

use serde::Serialize;

use super::parallel::{Attempt, Crew, Progress};
use super::timed::{LaunchProfile, is_measured};
use super::{Options, Schedule, Scheduler};
use crate::error::Result;
use crate::machine::event::{Activity, Region};
use crate::machine::{Device, Grid, Holds, Host, Launch, Log, Observer, Printed, Status};

use crate::program::Kernel;

#[derive(Clone)]
pub struct Run {
    pub device: Device,
    launches: Vec<Arc<Launch>>,
    options: Options,
    log: Log,
    /// How many launches have ended.
    ended: usize,
    /// A launch that stops short stays here, to be looked at.
    current: Option<(Grid, Box<dyn Scheduler>)>,
    status: Option<Status>,
    is_held_up: bool,
    is_patient: bool,
    profiles: Option<Vec<LaunchProfile>>,
    /// What the workers of a parallel attempt have done so far: blocks and thread instructions.
    tentative: (u32, u64),
    /// The kernels whose blocks turned out not to be independent.
    entangled: Vec<Arc<Kernel>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stats {
    pub thread_instructions: u64,
    pub warp_instructions: u64,
    pub cycles: Option<u64>,
    /// With `cycles`: whether the architecture's timing was fitted to hardware.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timing_measured: Option<bool>,
}

impl Run {
    pub fn new(device: Device, launches: Vec<Arc<Launch>>, options: Options) -> Self {
        Self {
            device,
            launches,
            options,
            log: Log::default(),
            ended: 0,
            current: None,
            status: None,
            is_held_up: false,
            is_patient: false,
            profiles: None,
            tentative: (0, 0),
            entangled: Vec::new(),
        }
    }

    /// Makes the timed schedule count what each instruction costs, for [`Self::profiles`].
    pub fn profiled(self) -> Self {
        Self { profiles: Some(Vec::new()), ..self }
    }

    /// Runs `steps` more warp instructions, or to the end. Returns the status once there is one.
    pub fn advance(&mut self, steps: u64, observer: &mut dyn Observer) -> Result<Option<Status>> {
        self.advance_until(self.log.steps.saturating_add(steps), usize::MAX, observer)
    }

    /// As [`Self::advance`], but stops too where the next launch would begin.
    pub fn advance_in_launch(
        &mut self,
        steps: u64,
        observer: &mut dyn Observer,
    ) -> Result<Option<Status>> {
        self.advance_until(self.log.steps.saturating_add(steps), self.ended + 1, observer)
    }

    fn advance_until(
        &mut self,
        step: u64,
        launch: usize,
        observer: &mut dyn Observer,
    ) -> Result<Option<Status>> {
        let limit = self.options.max_steps.unwrap_or(u64::MAX);
        let until = step.min(limit);
        while self.status.is_none() && !self.is_held_up && self.ended < launch {
            let Some(launch) = self.launches.get(self.ended) else {
                self.status = Some(Status::Completed);
                break;
            };
            let mut host =
                Host { device: &mut self.device, observer, log: &mut self.log, cycle: None };
            let (grid, scheduler) = match &mut self.current {
                Some(current) => current,
                none => {
                    let grid = Grid::new(
                        launch.clone(),
                        self.options.divergence(launch.arch)?,
                        &mut host,
                    )?;
                    host.observer.launch_started(self.ended, launch, &host.device.memory);
                    none.insert((
                        grid,
                        self.options.scheduler(launch, &host, self.profiles.is_some()),
                    ))
                }
            };
            let ending = scheduler.advance(grid, &mut host, until)?;
            self.is_held_up = ending.is_some() && grid.is_holding()
                || self.is_patient && ending == Some(Status::Deadlock) && polls_global_memory(grid);
            if self.is_held_up {
                break;
            }
            let Some(status) = ending.or((self.log.steps >= limit).then_some(Status::Limit)) else {
                break;
            };
            observer.launch_ended(status, &grid.unfinished(), &self.device.memory);
            self.log.time = self.log.time.max(grid.time());
            if let Some((profiles, counts)) = self.profiles.as_mut().zip(scheduler.profile()) {
                let cycles = self.log.time - profiles.iter().map(|p| p.cycles).sum::<u64>();
                let (launch, counts) = (launch.clone(), counts.to_vec());
                profiles.push(LaunchProfile { launch, cycles, counts });
            }
            if status == Status::Completed {
                (self.current, self.ended) = (None, self.ended + 1);
            } else {
                self.status = Some(status);
            }
        }
        Ok(self.status)
    }

    /// Between launches, tries to run the next one on several host threads. Returns whether that
    /// worked, which means that the crew's witnesses found nothing; if not, nothing has changed.
    /// An error from `watch` ends the attempt.
    pub fn try_in_parallel(
        &mut self,
        crew: &Crew,
        watch: &mut dyn FnMut(&Self) -> Result<()>,
    ) -> Result<bool> {
        let is_due = self.options.schedule == Schedule::Fast
            && self.current.is_none()
            && self.status.is_none();
        let Some(launch) = self.launches.get(self.ended).filter(|_| is_due).cloned() else {
            return Ok(false);
        };
        if self.entangled.iter().any(|kernel| Arc::ptr_eq(kernel, &launch.kernel))
            || !Attempt::is_worth_making(&launch, crew)
        {
            return Ok(false);
        }
        let mut attempt = Attempt::new(
            &launch,
            self.options.divergence(launch.arch)?,
            &self.device,
            &self.log,
            crew,
        )?;
        loop {
            let (progress, (total, blocks)) = (attempt.run_wave(), attempt.totals());
            let is_over_a_limit = self.log.steps + total.steps
                >= self.options.max_steps.unwrap_or(u64::MAX)
                || self.log.printed_bytes + total.printed_bytes > Log::MAX_PRINTED_BYTES;
            if progress == Progress::Failed || is_over_a_limit {
                self.entangled.push(launch.kernel.clone());
                return Ok(false);
            }
            if progress == Progress::Done {
                attempt.commit(&mut self.device, &mut self.log);
                self.ended += 1;
                return Ok(true);
            }
            self.tentative = (blocks, total.thread_instructions);
            let watched = watch(self);
            self.tentative = (0, 0);
            watched?;
        }
    }

    pub fn finish(&mut self, observer: &mut dyn Observer) -> Result<Status> {
        loop {
            if let Some(status) = self.advance(u64::MAX, observer)? {
                return Ok(status);
            }
        }
    }

    /// Keeps these threads of the launch in progress from running, and lets all others go.
    pub fn hold(&mut self, holds: &Holds) {
        if let Some((grid, scheduler)) = &mut self.current {
            grid.hold(holds);
            scheduler.reconsider(grid);
            self.is_held_up = false;
        }
    }

    /// A patient run is held up, and not deadlocked, where a write from outside could release it.
    pub fn set_patient(&mut self, is_patient: bool) {
        self.is_patient = is_patient;
    }

    /// Other work has had the device, and may have changed what threads wait for.
    pub fn stir(&mut self) {
        if let Some((grid, scheduler)) = &mut self.current {
            grid.stir(&mut self.device);
            scheduler.reconsider(grid);
            self.is_held_up = false;
        }
    }

    /// The cycle at which the clocks stand between launches.
    pub fn time(&self) -> u64 {
        self.log.time
    }

    /// For a run that follows others on its device.
    pub fn set_time(&mut self, time: u64) {
        self.log.time = time;
    }

    /// Whether nothing more can happen until the holds change, or until [`Self::stir`].
    pub fn is_held_up(&self) -> bool {
        self.is_held_up
    }

    /// The launch in progress.
    pub fn grid(&self) -> Option<&Grid> {
        self.current.as_ref().map(|(grid, _)| grid)
    }

    pub fn printed(&self) -> &[Printed] {
        &self.log.printed
    }

    pub fn stats(&self) -> Stats {
        Stats {
            thread_instructions: self.log.thread_instructions + self.tentative.1,
            warp_instructions: self.log.steps,
            cycles: self.cycle(),
            timing_measured: self
                .cycle()
                .map(|_| self.launches.iter().all(|l| is_measured(l.arch))),
        }
    }

    /// The latest cycle at which an instruction has run, under the timed schedule.
    pub fn cycle(&self) -> Option<u64> {
        (self.options.schedule == Schedule::Timed).then_some(self.log.time)
    }

    /// One for each launch that has ended or stopped, if the run is timed and [`Self::profiled`].
    pub fn profiles(&self) -> &[LaunchProfile] {
        self.profiles.as_deref().unwrap_or_default()
    }

    /// How many blocks have ended, and how many there are.
    pub fn progress(&self) -> (u64, u64) {
        let blocks =
            |launches: &[Arc<Launch>]| launches.iter().map(|l| l.grid.volume()).sum::<u64>();
        let current = self.grid().map_or(self.tentative.0, Grid::finished_count);
        (blocks(&self.launches[..self.ended]) + u64::from(current), blocks(&self.launches))
    }
}

fn polls_global_memory(grid: &Grid) -> bool {
    grid.unfinished().iter().any(|lanes| {
        matches!(lanes.activity, Activity::Spinning { polls: Some((Region::Allocation(_), _)) })
    })
}
