//! Where the cycles went, by source line: a table for people and entries for JSON.

use std::cmp::Reverse;
use std::fmt::Write;

use indexmap::IndexMap;
use serde::Serialize;

use super::escape;
use super::quote::own_frames;
use super::wording::phrases;
use crate::files::base_name;
use crate::program::{Frame, Pc, Place, names};
use crate::ptx::Home;
use crate::schedule::timed::{self, Counts, LaunchProfile, Stall};
use crate::sources::Sources;

const MOST_ROWS: usize = 20;
const HEADINGS: [&str; 8] =
    ["share", "warp cycles", "mostly", "conflicts", "uncoalesced", "divergent", "lanes", "line"];
const LEGEND: &str = "\
A line has the cycles that warps spent on it, summed over warps; waiting for a load shows where the
value is first used. `conflicts` are extra passes through the shared-memory banks, `uncoalesced`
accesses reach more sectors than their data needs, `divergent` branches split a warp, and `lanes` is
how many of the 32 were active on average.
";

#[derive(Serialize)]
pub struct ProfileEntry {
    kernel: String,
    arch: String,
    /// Whether the architecture's parameters were fitted to hardware.
    measured: bool,
    cycles: u64,
    /// The costliest first.
    lines: Vec<LineEntry>,
}

#[derive(Serialize)]
struct LineEntry {
    #[serde(flatten)]
    position: Position,
    warp_cycles: u64,
    stalls: IndexMap<Stall, u64>,
    #[serde(flatten)]
    counts: Counts,
    /// Those of its first instruction.
    #[serde(skip)]
    frames: Vec<Frame>,
}

/// The innermost line that the user wrote, or else the PTX line.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Position {
    file: String,
    line: u32,
    #[serde(skip)]
    home: Home,
    #[serde(skip)]
    ptx: Option<String>,
}

impl Position {
    fn of(place: Place) -> Self {
        let (file, line, ptx) = match own_frames(&place).first() {
            Some(frame) => (frame.file.clone(), frame.line, None),
            None => (place.module, place.ptx_line, Some(place.ptx_text)),
        };
        Self { file, line, home: place.home, ptx }
    }

    fn quoted(&self, frames: &[Frame], sources: &Sources) -> String {
        let from_source = || {
            let file = sources.find(&self.home, &self.file, frames)?;
            Some(file.text.lines().nth(self.line.checked_sub(1)? as usize)?.to_owned())
        };
        let text = self.ptx.clone().or_else(from_source).unwrap_or_default();
        let name = base_name(&self.file);
        let words: Vec<&str> = text.split_whitespace().collect();
        escape::one_line(format!("{name}:{}  {}", self.line, words.join(" ")).trim_end())
    }
}

impl ProfileEntry {
    pub fn new(profile: &LaunchProfile) -> Self {
        let (kernel, arch) = (&profile.launch.kernel, profile.launch.arch);
        let mut sums: IndexMap<Position, (Counts, Vec<Frame>)> = IndexMap::new();
        for (at, counts) in (0..).zip(&profile.counts).filter(|(_, c)| c.warp_instructions > 0) {
            let place = kernel.place(Pc(at), std::iter::empty());
            let empty = (Counts::default(), place.claims());
            sums.entry(Position::of(place)).or_insert(empty).0 += counts;
        }
        let entry = |(position, (counts, frames)): (Position, (Counts, _))| LineEntry {
            position,
            frames,
            warp_cycles: counts.cycles(),
            stalls: Stall::ALL.into_iter().zip(counts.stalls).collect(),
            counts,
        };
        let mut lines: Vec<LineEntry> = sums.into_iter().map(entry).collect();
        lines.sort_by_key(|line| Reverse(line.warp_cycles));
        Self {
            kernel: names::plain_name(&kernel.signature.name),
            arch: arch.to_string(),
            measured: timed::is_measured(arch),
            cycles: profile.cycles,
            lines,
        }
    }

    fn table(&self, sources: &Sources) -> String {
        let mut total = Counts::default();
        self.lines.iter().for_each(|line| total += &line.counts);
        let (kernel, cycles) = (escape::one_line(&self.kernel), self.cycles);
        let caveat = if self.measured { "" } else { ", whose timing is unmeasured" };
        let cycles = phrases::amount(cycles, "cycle");
        let mut text = format!("`{kernel}` took {cycles} on {}{caveat}.\n", self.arch);
        let shares = uses(&total).map(|(name, n)| format!("{name} {}", percent(n, total.cycles())));
        let _ = writeln!(text, "Its warps' time: {}.\n", shares.collect::<Vec<_>>().join(", "));

        // A line with something to mend is listed however little it cost.
        let is_shown = |&(rank, line): &(usize, &LineEntry)| {
            rank < MOST_ROWS || line.counts.bank_conflicts + line.counts.uncoalesced_accesses > 0
        };
        let shown = self.lines.iter().enumerate().filter(is_shown);
        let cells = shown.map(|(_, line)| line.cells(total.cycles(), sources));
        let rows: Vec<_> = std::iter::once(HEADINGS.map(str::to_owned)).chain(cells).collect();
        let widths: [usize; 7] =
            std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
        for [cells @ .., line] in &rows {
            for (cell, width) in cells.iter().zip(widths) {
                let _ = write!(text, "{cell:>width$}  ");
            }
            let _ = writeln!(text, "{line}");
        }
        let hidden = (self.lines.len() + 1 - rows.len()) as u64;
        if hidden > 0 {
            let more = phrases::amount(hidden, "cheaper line");
            let _ = writeln!(text, "... and {more}, which `--format json` lists");
        }
        text + "\n"
    }
}

impl LineEntry {
    fn cells(&self, all_cycles: u64, sources: &Sources) -> [String; 8] {
        let counts = &self.counts;
        let count = |count: u64| if count == 0 { "-".to_owned() } else { count.to_string() };
        let lanes = counts.thread_instructions as f64 / counts.warp_instructions as f64;
        [
            percent(self.warp_cycles, all_cycles),
            self.warp_cycles.to_string(),
            uses(counts).next().map_or("-", |(name, _)| name).to_owned(),
            count(counts.bank_conflicts),
            count(counts.uncoalesced_accesses),
            count(counts.divergent_branches),
            format!("{lanes:.0}"),
            self.position.quoted(&self.frames, sources),
        ]
    }
}

pub fn tables(profiles: &[LaunchProfile], sources: &Sources) -> String {
    let tables = profiles.iter().map(|profile| ProfileEntry::new(profile).table(sources));
    tables.chain(profiles.first().map(|_| LEGEND.to_owned())).collect()
}

/// What cycles went on, the most first.
fn uses(counts: &Counts) -> impl Iterator<Item = (&'static str, u64)> {
    let stalls = Stall::ALL.map(describe).into_iter().zip(counts.stalls);
    let mut uses: Vec<_> = stalls.chain([("issuing", counts.issued)]).collect();
    uses.sort_by_key(|&(_, cycles)| Reverse(cycles));
    uses.into_iter().filter(|&(_, cycles)| cycles > 0)
}

fn describe(stall: Stall) -> &'static str {
    match stall {
        Stall::Arithmetic => "arithmetic",
        Stall::SharedMemory => "shared memory",
        Stall::GlobalMemory => "global memory",
        Stall::BusyUnit => "busy unit",
        Stall::Barrier => "barrier",
        Stall::Branch => "branch",
        Stall::Divergence => "divergence",
        Stall::Sleep => "sleep",
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}
