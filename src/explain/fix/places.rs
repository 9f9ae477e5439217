//! Where a statement could go in the source, and where its copies would then be in the PTX.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::statement::Statement;
use crate::check::finding::Finding;
use crate::diff::Side;
use crate::explain::race_of;
use crate::program::{AccessKind, Action, Frame, Kernel, Pc};
use crate::sources::Sources;

/// Other languages spell their barriers otherwise, so their fixes are given in PTX.
const CPP_EXTENSIONS: [&str; 9] = ["c", "cc", "cpp", "cu", "cuh", "cxx", "h", "hpp", "inl"];

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    pub file: String,
    pub number: u32,
    /// Whether `file` is a module, for want of C++ source lines.
    pub is_ptx: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edge {
    Before,
    /// Between the line's reads and its store, which takes a temporary.
    BeforeStore,
    After,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub line: Line,
    pub edge: Edge,
    pub(super) points: Vec<Point>,
}

/// An offset in the text of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Point {
    pub module: usize,
    pub offset: u32,
}

/// Whose lines name the places. Code with no C++ lines has only the PTX's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Source,
    Ptx,
}

pub struct Places<'a> {
    kernel: &'a Kernel,
    build: Side,
    races: &'a [&'a Finding],
    sources: &'a Sources,
    /// The instructions of each line, inlined callees included, and the place of the first.
    lines: IndexMap<Line, (IndexSet<Pc>, crate::program::Place)>,
    /// Those of the racing accesses, and of the calls that led to them.
    racing: Vec<Line>,
}

fn source_lines(frames: &[Frame]) -> impl Iterator<Item = Line> {
    let is_cpp = |frame: &&Frame| {
        let extension = Path::new(&frame.file).extension().unwrap_or_default();
        !frame.is_library()
            && CPP_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    let line = |frame: &Frame| Line { file: frame.file.clone(), number: frame.line, is_ptx: false };
    frames.iter().filter(is_cpp).map(line)
}

fn ptx_line(place: &crate::program::Place) -> Line {
    Line { file: place.module.clone(), number: place.ptx_line, is_ptx: true }
}

impl<'a> Places<'a> {
    pub fn new(
        kernel: &'a Kernel,
        build: Side,
        level: Level,
        races: &'a [&'a Finding],
        sources: &'a Sources,
    ) -> Self {
        let sites = || races.iter().flat_map(|race| &race.sites);
        let mut racing: Vec<Line> = sites().flat_map(|s| source_lines(&s.place.frames)).collect();
        let has_source = level == Level::Source && !racing.is_empty();
        if !has_source {
            racing = sites().map(|site| ptx_line(&site.place)).collect();
        }
        let mut places = Self { kernel, build, races, sources, lines: IndexMap::new(), racing };
        for pc in (0..kernel.code.len() as u32).map(Pc) {
            let place = kernel.place(places.speaker(pc, has_source), std::iter::empty());
            let lines: Vec<Line> = match has_source {
                true => source_lines(&place.frames).collect(),
                false => places.is_anchored(pc).then(|| ptx_line(&place)).into_iter().collect(),
            };
            for line in lines {
                let new = || (IndexSet::new(), place.clone());
                places.lines.entry(line).or_insert_with(new).0.insert(pc);
            }
        }
        places
    }

    /// Whether the instruction does something that a barrier would hold in its place.
    fn is_anchored(&self, pc: Pc) -> bool {
        let action = &self.kernel.code[pc.index()].action;
        !matches!(action, Action::Compute(_) | Action::Pieces(_) | Action::Nothing)
    }

    /// The instruction whose line counts for this one. The optimiser moves arithmetic freely, so
    /// there it goes with the anchored instruction before it in its basic block, or else after it.
    fn speaker(&self, pc: Pc, has_source: bool) -> Pc {
        if self.build == Side::Debug || !has_source {
            return pc;
        }
        let block = self.block_of(pc);
        let nearest = (block.start..=pc.0).rev().chain(pc.0..block.end).map(Pc);
        nearest.into_iter().find(|&other| self.is_anchored(other)).unwrap_or(pc)
    }

    fn block_of(&self, pc: Pc) -> std::ops::Range<u32> {
        let function = self.kernel.function_of(pc);
        let steps = function.flow.steps_of(function.flow.block_of(function.step_of(pc)));
        function.start.0 + steps.start..function.start.0 + steps.end
    }

    fn predecessors(&self, pc: Pc) -> Vec<Pc> {
        if self.block_of(pc).start < pc.0 {
            return vec![Pc(pc.0 - 1)];
        }
        let function = self.kernel.function_of(pc);
        let blocks = function.flow.predecessors(function.flow.block_of(function.step_of(pc)));
        blocks.map(|block| Pc(function.start.0 + function.flow.steps_of(block).end - 1)).collect()
    }

    fn successors(&self, pc: Pc) -> Vec<Pc> {
        if pc.next().0 < self.block_of(pc).end {
            return vec![pc.next()];
        }
        let function = self.kernel.function_of(pc);
        let blocks = function.flow.successors(function.flow.block_of(function.step_of(pc)));
        let blocks = blocks.filter(|&block| block < function.flow.block_count());
        blocks.map(|block| Pc(function.start.0 + function.flow.steps_of(block).start)).collect()
    }

    /// Each point once, under the name of the line that it follows if it has one.
    pub fn nearest_first(&self) -> Vec<Place> {
        let mut places: Vec<(u32, Place)> = (self.lines.keys())
            .flat_map(|line| [self.after(line), self.before(line)])
            .filter_map(|place| Some((self.distance(place.as_ref()?)?, place?)))
            .collect();
        places.sort_by_key(|(distance, place)| (*distance, place.edge != Edge::After));
        let mut distinct = IndexMap::<Vec<Point>, Place>::new();
        for (_, place) in places {
            let kept = distinct.entry(place.points.clone()).or_insert_with(|| place.clone());
            if place.edge == Edge::After {
                *kept = place;
            }
        }
        distinct.into_values().collect()
    }

    /// In half lines, to the nearest racing line of its file.
    fn distance(&self, place: &Place) -> Option<u32> {
        let at = 2 * u64::from(place.line.number) + u64::from(place.edge == Edge::After) * 2;
        let racing = self.racing.iter().filter(|line| line.file == place.line.file);
        racing.map(|line| at.abs_diff(2 * u64::from(line.number) + 1) as u32).min()
    }

    /// For lines that read what other threads store on the same line: a place before each such
    /// store, then the same with one after each such line, and then with one after each racing line.
    pub fn splits(&self) -> Vec<Vec<Place>> {
        let mut stores = IndexMap::<Line, Pc>::new();
        for race in self.races.iter().filter(|race| race.lines().len() == 1) {
            let kinds = race_of(race).map(|race| race.accesses.map(|(kind, _)| kind));
            let store = match kinds {
                Some([AccessKind::Read, AccessKind::Write]) => &race.sites[1],
                Some([AccessKind::Write, AccessKind::Read]) => &race.sites[0],
                _ => continue,
            };
            let innermost = store.place.frames.get(..1).unwrap_or_default();
            stores.extend(source_lines(innermost).map(|line| (line, store.pc)));
        }
        // The optimiser may have dropped the very stores that the source would wait for.
        if self.build != Side::Debug || stores.is_empty() {
            return Vec::new();
        }
        let split =
            |(line, &pc): (&Line, &Pc)| self.place(line, Edge::BeforeStore, vec![self.start(pc)]);
        let within: Vec<Place> = stores.iter().filter_map(split).collect();
        let mut after = stores.keys().filter_map(|line| self.after(line));
        let mut after_all = IndexSet::<&Line>::from_iter(&self.racing)
            .into_iter()
            .filter_map(|line| self.after(line));
        let with =
            |more: &mut dyn Iterator<Item = Place>| within.iter().cloned().chain(more).collect();
        vec![within.clone(), with(&mut after), with(&mut after_all)]
    }

    fn statement(&self, line: &Line) -> Option<Statement> {
        let (_, place) = self.lines.get(line).filter(|_| !line.is_ptx)?;
        Statement::at(&self.sources.at(place, &line.file)?.text, line.number)
    }

    fn before(&self, line: &Line) -> Option<Place> {
        let (own, statement) = (&self.lines.get(line)?.0, self.statement(line));
        let is_entry = |&pc: &Pc| self.predecessors(pc).iter().any(|from| !own.contains(from));
        let mut entries: Vec<Pc> = own.iter().copied().filter(is_entry).collect();
        if self.build == Side::Debug {
            // There is one copy, and any other way in is a loop's step or a return from its body.
            let all = entries.clone();
            entries.retain(|&pc| !all.iter().any(|&o| o != pc && self.kernel.dominates(o, pc)));
        }
        let is_repeated =
            |&pc: &Pc| self.predecessors(pc).iter().any(|&from| self.kernel.dominates(pc, from));
        let is_header = own.iter().any(|&pc| self.kernel.function_of(pc).start == pc);
        let is_refused = statement.is_some_and(|statement| {
            let is_inside = self.build != Side::Debug || entries.iter().any(is_repeated);
            !statement.can_be_preceded() || statement.starts_loop() && is_inside
        });
        let points = entries.into_iter().map(|pc| self.start(pc)).collect();
        self.place(line, Edge::Before, points).filter(|_| !is_refused && !is_header)
    }

    fn after(&self, line: &Line) -> Option<Place> {
        let own = &self.lines.get(line)?.0;
        if line.is_ptx || self.statement(line).is_some_and(|text| !text.can_be_followed()) {
            return None;
        }
        let exits =
            own.iter().flat_map(|&pc| self.successors(pc).into_iter().map(move |to| (pc, to)));
        let point = |(from, to): (Pc, Pc)| {
            let is_jump = matches!(self.kernel.code[from.index()].action, Action::Branch { .. });
            if self.predecessors(to).iter().all(|other| own.contains(other)) {
                Some(self.start(to))
            } else if self.successors(from).len() > 1 {
                None
            } else if is_jump {
                Some(self.start(from))
            } else {
                Some(Point { offset: self.kernel.info(from).span.end, ..self.start(from) })
            }
        };
        let points: Option<_> = exits.filter(|(_, to)| !own.contains(to)).map(point).collect();
        let place = self.place(line, Edge::After, points?)?;
        (self.build != Side::Debug || place.points.len() == 1).then_some(place)
    }

    fn start(&self, pc: Pc) -> Point {
        Point {
            module: self.kernel.function_of(pc).module,
            offset: self.kernel.info(pc).span.start,
        }
    }

    fn place(&self, line: &Line, edge: Edge, mut points: Vec<Point>) -> Option<Place> {
        points.sort_unstable();
        points.dedup();
        (!points.is_empty()).then(|| Place { line: line.clone(), edge, points })
    }
}
