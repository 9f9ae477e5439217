//! The phrases that the command line and the screen share. They may hold users' control characters.

use super::{Area, ThreadState, Visit};
use crate::check::finding::Scalar;
use crate::debug::{Ending, Flip, Obstacle, Session, Span, Stop, Store, Touch};
use crate::geometry::{BlockId, Dim3, ThreadId};
use crate::machine::Status;
use crate::program::Pc;
use crate::ptx::Type;
use crate::report::wording::{self, phrases};

impl ThreadState {
    pub fn describe(self) -> String {
        match self {
            Self::NotStarted => "not started".into(),
            Self::Running => "running".into(),
            Self::Diverged => "diverged".into(),
            Self::AtBarrier(id) => format!("at barrier {id}"),
            Self::AtWarpSync => "waiting for other lanes".into(),
            Self::Gated => "waiting for other warps".into(),
            Self::Frozen => "frozen".into(),
            Self::Exited => "exited".into(),
        }
    }
}

impl Obstacle {
    pub fn describe(self) -> String {
        match self {
            Self::Barrier(id) => format!("barrier {id}"),
            Self::Mbarrier => "an mbarrier".into(),
            Self::ClusterBarrier => "the cluster barrier".into(),
        }
    }
}

impl Ending {
    pub fn describe(&self) -> String {
        match self {
            Self::Finished(Status::Completed) => "the run completed".into(),
            Self::Finished(Status::Deadlock) => "the run is deadlocked".into(),
            Self::Finished(Status::Trapped) => "the run ended after a trap".into(),
            Self::Finished(Status::Limit) => "the run reached its limit of steps".into(),
            Self::Held => "nothing more can run until a frozen warp is thawed".into(),
            Self::Failed(error) => format!("the run cannot go on: {error}"),
        }
    }
}

/// A plain number in an extent that is a line.
fn position(extent: Dim3, index: u32) -> String {
    if extent.0[1..] == [1, 1] { index.to_string() } else { extent.position(index).to_string() }
}

pub(super) fn of_block(grid: Dim3, block: BlockId) -> String {
    format!(" of block {}", position(grid, block.0))
}

impl Session {
    /// `thread 3`, or `thread (3,1,0) of block 2`.
    pub fn describe_thread(&self, thread: ThreadId) -> String {
        self.describe_thread_at(thread, self.step_number())
    }

    /// The same, in the launch that runs that step, which is named unless it is the present one.
    pub fn describe_thread_at(&self, thread: ThreadId, step: u64) -> String {
        let index = self.history.witness.chronicle.launch_at(step);
        let launch = &self.setup.launches[index];
        let mut name = format!("thread {}", position(launch.block, thread.index));
        name.extend((launch.block_count() > 1).then(|| of_block(launch.grid, thread.block)));
        name.extend((index != self.launch_index()).then(|| format!(" in launch {}", index + 1)));
        name
    }

    /// `thread 3 at kernel.cu:12`.
    pub fn describe_visit(&self, Visit { at, thread, pc }: Visit) -> String {
        format!(
            "{} at {}",
            self.describe_thread_at(thread, at.step),
            self.describe_pc_at(pc, at.step)
        )
    }

    /// The same bytes in the focused block, which names them alike, and words for whose they are.
    pub(super) fn brought_home(&self, span: Span) -> (Span, String) {
        match span.store {
            Store::Shared { launch, block } if block != self.focus.block => {
                let store = Store::Shared { launch, block: self.focus.block };
                (Span { store, ..span }, of_block(self.launch().grid, block))
            }
            _ => (span, String::new()),
        }
    }

    /// `` `tile[3]` ``, or `` `tile[3]` of block 1 `` for another block's shared memory.
    pub fn describe_span(&self, span: Span) -> String {
        let (span, owner) = self.brought_home(span);
        format!("`{}`{owner}", self.name_of(span))
    }

    /// The type of the cells of the variable or buffer that a span starts in.
    pub(super) fn cell_type(&self, span: Span) -> Option<Type> {
        let (span, _) = self.brought_home(span);
        let holds =
            |area: &Area| area.span.store == span.store && area.span.overlaps(span.offset, 1);
        self.areas().into_iter().find(holds).map(|area| area.ty)
    }

    /// `kernel.cu:12`, or `ptx:57` for an instruction that has no line.
    pub fn describe_pc(&self, pc: Pc) -> String {
        self.describe_pc_at(pc, self.step_number())
    }

    /// The same, in the launch that runs that step.
    fn describe_pc_at(&self, pc: Pc, step: u64) -> String {
        let code = self.programs[self.history.witness.chronicle.launch_at(step)].code();
        match code.line(pc) {
            Some(line) => format!("{}:{}", code.file_name(line.file), line.number),
            None => format!("ptx:{}", code.ptx_line(pc)),
        }
    }

    /// Why the session stands here, in a line. There is nothing to say after a plain step.
    pub fn describe_stop(&self) -> Option<String> {
        Some(match &self.stop {
            Stop::Arrived => return None,
            Stop::Start => "at the start of the run".into(),
            Stop::Breakpoint(id) => format!("breakpoint {id}"),
            Stop::Watchpoint(id, touch) => {
                format!("watchpoint {id}: {}", self.describe_next(touch))
            }
            Stop::Writer(touch) => format!("the last store: {}", self.describe_next(touch)),
            Stop::Finding { index, site } => {
                let words = wording::explain(&self.findings().get(*index)?.finding);
                let label = words.labels.get(*site).map(|label| format!("; here {label}"));
                format!("finding {}: {}{}", index + 1, words.headline, label.unwrap_or_default())
            }
            Stop::BadCondition(id, error) => {
                format!("the condition of breakpoint {id} fails: {error}")
            }
            Stop::ThreadExited => format!("{} has exited", self.describe_thread(self.focus)),
            Stop::ThreadStart => {
                format!("{} has no such step before this", self.describe_thread(self.focus))
            }
            Stop::Waiting => "these threads wait for others; `scope all` lets them all run".into(),
            Stop::End(ending) => ending.describe(),
            Stop::Interrupted => "interrupted".into(),
        })
    }

    /// Compilers move values with any type of the right size, so that of the memory reads better.
    fn retyped(&self, touch: &Touch) -> Touch {
        let span = touch.span;
        let is_better = |ty: &Type| ty.bytes() == span.size && !touch.old.ty.is_float();
        let ty = self.cell_type(span).filter(is_better).unwrap_or(touch.old.ty);
        let retype = |value| Scalar { ty, ..value };
        Touch { old: retype(touch.old), new: touch.new.map(retype), ..*touch }
    }

    fn describe_next(&self, touch: &Touch) -> String {
        let touch = self.retyped(touch);
        let (thread, name) = (self.describe_thread(touch.thread), self.describe_span(touch.span));
        let old = phrases::value(touch.old);
        let subject = match touch.issued {
            None => format!("{thread} is about to"),
            Some(issued) if issued == self.step_number() => {
                let (new, step) = (touch.new.map_or(old, phrases::value), touch.at.step);
                return format!(
                    "{thread} is about to issue the copy that writes {new} to {name} in step {step}"
                );
            }
            Some(issued) => {
                let place = self.describe_pc(touch.pc);
                format!("what {thread} issued at {place} in step {issued} is about to")
            }
        };
        match touch.new.map(phrases::value) {
            Some(new) => format!("{subject} write {new} to {name}, which holds {old}"),
            None => format!("{subject} read {old} from {name}"),
        }
    }

    /// What a flip changed, a line each.
    pub fn describe_flip(&self, flip: &Flip) -> Vec<String> {
        let access = |order: &str, before: &Touch, after: Option<&Touch>| {
            let (before, after) = (&self.retyped(before), after.map(|after| self.retyped(after)));
            let (thread, place) =
                (self.describe_thread(before.thread), self.describe_pc(before.pc));
            let name = self.name_of(before.span);
            let (old, verb) =
                (phrases::value(before.old), if before.new.is_some() { "writes" } else { "reads" });
            let value = |touch: &Touch| phrases::value(touch.new.unwrap_or(touch.old));
            let deed = match &after {
                None => format!("no longer {verb} `{name}`"),
                Some(after) if value(after) != value(before) => {
                    format!("{verb} {} in `{name}`, not {}", value(after), value(before))
                }
                Some(after) if after.old != before.old => {
                    format!(
                        "{verb} {} in `{name}` over {}, not over {old}",
                        value(after),
                        phrases::value(after.old)
                    )
                }
                Some(after) => format!("{verb} {} in `{name}`, as before", value(after)),
            };
            format!("now {order}: {thread} at {place} {deed}")
        };
        let mut lines = vec![
            access("first", &flip.advanced.0, Some(&flip.advanced.1)),
            access("second", &flip.delayed.0, flip.delayed.1.as_ref()),
        ];
        for change in &flip.buffers {
            let (name, count) = (&change.name, phrases::amount(change.count, "element"));
            lines.push(format!("at the end, `{name}` differs in {count}:"));
            lines.extend(change.examples.iter().map(|(index, values)| {
                let [before, after] = values.map(phrases::value);
                format!("  {name}[{index}] is {after}, not {before}")
            }));
        }
        if flip.buffers.is_empty() {
            lines.push("at the end, every buffer is the same".into());
        }
        lines.extend(printf_change(&flip.printed));
        if flip.endings[0] != flip.endings[1] {
            let [before, after] = flip.endings.each_ref().map(Ending::describe);
            lines.push(format!("now {after}; before, {before}"));
        }
        lines
    }
}

fn printf_change(printed: &[String; 2]) -> Option<String> {
    let [mut before, mut after] = printed.each_ref().map(|text| text.lines().collect::<Vec<_>>());
    let at = (0..before.len().max(after.len())).find(|&at| before.get(at) != after.get(at))?;
    let quote = |lines: &[&str]| lines.get(at).map_or("missing".into(), |line| format!("`{line}`"));
    let change = format!("line {} is {}, not {}", at + 1, quote(&after), quote(&before));
    before.sort_unstable();
    after.sort_unstable();
    let kind = if before == after { "has the same lines in another order" } else { "differs" };
    Some(format!("printf {kind}: {change}"))
}
