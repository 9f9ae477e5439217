//! A launch's turns on the machine, under the checkers.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::assertions::Assertions;
use super::history::Deed;
use super::mirror::Borrowed;
use super::queue::{Ticket, Turn, Work};
use super::session::Admission;
use super::traits::Traits;
use super::{ADDRESS_BITS, Failure, Gpu, KernelId, Result, Snapshot, Stop, StreamId, names};
use crate::check::finding::{Detail, Finding};
use crate::check::streams::{Recorder, Recordings};
use crate::check::{self, Checkers};
use crate::error::Error;
use crate::machine::event::Object;
use crate::machine::memory::{Freed, Paged};
use crate::machine::{
    AllocationId, Both, CYCLES_PER_NANOSECOND, Configuration, Device, Grid, Launch, Observer,
    Status,
};
use crate::program::Program;
use crate::schedule::{Crew, Run, Witness};

const STEPS_PER_LOOK: u64 = 1 << 16;
/// How long a kernel that may be waiting runs before other work and the host have a turn.
const STEPS_PER_TURN: u64 = 1 << 20;
/// A launch that is shorter is over before other host threads could help.
const FEWEST_SHARED_STEPS: u64 = 1 << 14;
const LATENCY: Duration = Duration::from_micros(3);
const SCHEDULERS_PER_MULTIPROCESSOR: u64 = 4;

pub(super) struct Launching {
    launch: Arc<Launch>,
    program: Program,
    traits: Arc<Traits>,
    admission: Admission,
    running: Option<Running>,
}

struct Running {
    /// It has the device only during a turn.
    run: Run,
    checkers: Option<Checkers>,
    recordings: Recordings,
    assertions: Assertions,
    lines_printed: usize,
    before: Vec<(AllocationId, Paged)>,
    snapshot: Option<Snapshot>,
    /// The count of changes to memory at which all its threads were stuck.
    stuck_at: Option<u64>,
}

impl Launching {
    /// Whether it has started, and another turn could take it further.
    pub fn can_go_on(&self, changes: u64) -> bool {
        self.running.as_ref().is_some_and(|running| running.stuck_at != Some(changes))
    }

    /// Its next turn ends in a deadlock if it is still stuck.
    pub fn lose_patience(&mut self) {
        if let Some(running) = &mut self.running {
            running.run.set_patient(false);
            running.stuck_at = None;
        }
    }
}

impl Gpu {
    pub fn launch(
        &mut self,
        stream: StreamId,
        kernel: KernelId,
        configuration: Configuration,
        parameters: Vec<u8>,
    ) -> Result<()> {
        self.stream_kind(stream)?;
        let launch = self.configure(kernel, configuration, parameters)?;
        let (_, traits) = self.decoded(kernel)?;
        let program = self.modules.entry(kernel)?.program.clone();
        let slot = self.order.issue(stream)?;
        if !self.queue.has_failed()
            && let Some(admission) = self.session.admit(&launch.kernel.signature.name)
        {
            let launching =
                Launching { launch: Arc::new(launch), program, traits, admission, running: None };
            self.submit(slot, Work::Launch(Box::new(launching)));
        }
        Ok(())
    }

    pub(super) fn run_kernel(&mut self, launching: &mut Launching, ticket: &Ticket) -> Turn {
        let mut borrowed = self.borrow(&launching.launch, &launching.traits);
        let mut running = launching.running.take().unwrap_or_else(|| self.start(launching, ticket));
        let is_still_stuck = running.stuck_at == Some(self.queue.changes);
        let end = if is_still_stuck {
            None
        } else {
            self.take_turn(launching, &mut running, &mut borrowed)
        };
        self.give_back(borrowed);
        match end {
            Some(status) => self.conclude(launching, running, status),
            None => {
                launching.running = Some(running);
                Turn::SetAside
            }
        }
    }

    fn start(&mut self, launching: &Launching, ticket: &Ticket) -> Running {
        let Launching { launch, program, traits, admission, .. } = launching;
        names::give(launch, &traits.parameter_names, &mut self.device.memory);
        let snapshot = self.session.inspect_start(*admission, || Snapshot {
            program: program.clone(),
            launch: launch.clone(),
            device: self.device.clone(),
            index: admission.index,
        });
        let stand_in = Device::new(launch.arch, ADDRESS_BITS);
        let mut run = self.session.options.run.start_on(stand_in, vec![launch.clone()]);
        run.set_time(self.time);
        run.set_patient(traits.may_wait);
        let recordings = Recordings::default();
        Running {
            run,
            checkers: self.checks(launching).map(|checks| checkers(checks, launch, &recordings)),
            recordings,
            assertions: Assertions::default(),
            lines_printed: 0,
            before: self.contested(&ticket.slot, &|id| launch.may_write(id)),
            snapshot,
            stuck_at: None,
        }
    }

    fn checks(&self, launching: &Launching) -> Option<&check::Options> {
        self.session.options.run.checks.as_ref().filter(|_| launching.admission.is_checked)
    }

    /// Gives how the launch ended, if it did.
    fn take_turn(
        &mut self,
        launching: &Launching,
        running: &mut Running,
        borrowed: &mut Borrowed,
    ) -> Option<Result<Status, Error>> {
        let withheld = self.withhold(borrowed);
        std::mem::swap(&mut self.device, &mut running.run.device);
        running.run.stir();
        let changes = running.run.grid().map(Grid::changes);
        let mut end = self.drive(launching, running, borrowed).transpose();
        std::mem::swap(&mut self.device, &mut running.run.device);
        if let Err(error) = self.restore(withheld, &launching.launch) {
            // What they found rests on bytes that are not the program's.
            running.checkers = None;
            running.assertions = Assertions::default();
            end = Some(Err(error));
        }
        self.queue.changes +=
            u64::from(end.is_some() || running.run.grid().map(Grid::changes) != changes);
        running.stuck_at = running.run.is_held_up().then_some(self.queue.changes);
        let printed = running.run.printed();
        self.output.stdout.extend(printed[running.lines_printed..].iter().map(|line| &*line.text));
        running.lines_printed = printed.len();
        end
    }

    fn drive(
        &self,
        launching: &Launching,
        running: &mut Running,
        borrowed: &mut Borrowed,
    ) -> Result<Option<Status>, Error> {
        let mut watch = |_: &Run| match self.session.has_stopped() {
            true => Err(Error::new("the program was stopped")),
            false => Ok(()),
        };
        watch(&running.run)?;
        if !borrowed.watches_flags() {
            self.try_in_parallel(launching, running, &mut watch)?;
        }
        let Running { run, checkers, assertions, .. } = running;
        let first_step = run.stats().warp_instructions;
        let always: &mut dyn Observer =
            if borrowed.watches_flags() { &mut Both(assertions, borrowed) } else { assertions };
        let observer: &mut dyn Observer = match checkers {
            Some(checkers) => &mut Both(checkers, always),
            None => always,
        };
        loop {
            let end = run.advance(STEPS_PER_LOOK, observer)?;
            let is_turn_over = run.stats().warp_instructions - first_step >= STEPS_PER_TURN;
            if end.is_some() || run.is_held_up() || is_turn_over && launching.traits.may_wait {
                return Ok(end);
            }
            watch(run)?;
        }
    }

    fn try_in_parallel(
        &self,
        launching: &Launching,
        Running { run, recordings, .. }: &mut Running,
        watch: &mut dyn FnMut(&Run) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Traits { was_short, is_entangled, .. } = &*launching.traits;
        if was_short.load(Ordering::Relaxed) || is_entangled.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (checks, was_tried) = (self.checks(launching), AtomicBool::new(false));
        let witness = || -> Box<dyn Witness> {
            was_tried.store(true, Ordering::Relaxed);
            match checks {
                Some(checks) => Box::new(checkers(checks, &launching.launch, recordings)),
                None => Box::new(Assertions::default()),
            }
        };
        let jobs = self.session.options.run.jobs;
        let workers = jobs.map_or_else(rayon::current_num_threads, NonZeroUsize::get);
        if !run.try_in_parallel(&Crew { workers, witness: &witness }, watch)? {
            is_entangled.store(was_tried.into_inner(), Ordering::Relaxed);
            recordings.take();
        }
        Ok(())
    }

    fn conclude(
        &mut self,
        launching: &Launching,
        running: Running,
        end: Result<Status, Error>,
    ) -> Turn {
        let Launching { launch, traits, admission, .. } = launching;
        let Running { run, checkers, recordings, assertions, before, snapshot, .. } = running;
        let steps = run.stats().warp_instructions;
        traits.was_short.store(steps < FEWEST_SHARED_STEPS, Ordering::Relaxed);
        let width = u64::from(launch.arch.multiprocessors()) * SCHEDULERS_PER_MULTIPROCESSOR;
        let cycles = run.time().saturating_sub(self.time).max(steps / width);
        self.events.count_modelled(LATENCY + Duration::from_nanos(cycles / CYCLES_PER_NANOSECOND));
        self.time += cycles;
        self.session.record().count_work(run.stats(), cycles);
        if let Some(workspace) = launch.workspace {
            self.device.memory.free(workspace, Freed::ByHost);
        }
        let found =
            checkers.iter().flat_map(|all| all.findings().into_iter().chain(all.suppressed()));
        let mut is_faulty = false;
        for mut finding in found {
            self.place_in_program(&mut finding, admission.index);
            is_faulty |= self.session.report(finding);
        }
        self.session.inspect_end(snapshot, is_faulty);
        self.output.stderr += &assertions.0;
        match self.failure_of(end, !assertions.0.is_empty()) {
            Some(failure) => Turn::Failed(failure),
            None => {
                let launch = Some((launch.clone(), admission.index));
                Turn::Done(Deed { launch, footprint: recordings.take(), before })
            }
        }
    }

    fn failure_of(&self, end: Result<Status, Error>, has_asserted: bool) -> Option<Failure> {
        let (status, failure) = match end {
            Ok(Status::Completed) => return None,
            Ok(status @ Status::Trapped) if has_asserted => (status, Failure::Assertion),
            Ok(status @ Status::Trapped) => (status, Failure::Trap),
            Ok(status @ Status::Deadlock) => (status, Failure::Deadlock),
            Ok(Status::Limit) => {
                self.session.stop(Stop::Steps);
                return Some(Failure::CannotRun);
            }
            Err(error) => {
                if !self.session.has_stopped() {
                    self.session.fail(error);
                }
                self.session.record().unfinished += 1;
                return Some(Failure::CannotRun);
            }
        };
        self.session.record().kernel_failure.get_or_insert(status);
        Some(failure)
    }

    /// Numbers the launch as the whole program does, and adds the calls that a bad access is about.
    fn place_in_program(&mut self, finding: &mut Finding, index: usize) {
        finding.launch = index;
        if let Detail::Misaccess(misaccess) = &finding.detail
            && let Some(Object::Allocation(id)) =
                misaccess.access.within.map(|within| within.object)
        {
            finding.calls = self.calls_about(id);
        }
        finding.consequences.iter_mut().for_each(|effect| self.place_in_program(effect, index));
    }
}

fn checkers(checks: &check::Options, launch: &Launch, recordings: &Recordings) -> Checkers {
    Checkers::new(checks.clone()).recording(Recorder::new(&launch.kernel, recordings.clone()))
}
