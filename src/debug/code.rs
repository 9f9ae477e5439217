//! A kernel's instructions against the lines that the user wrote.

use std::sync::Arc;

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::value::Symbols;
use crate::files::base_name;
use crate::machine::CallStack;
use crate::program::{Action, Frame, Kernel, Pc, names};
use crate::ptx::{Home, Source};

/// One of [`Code::files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Line {
    pub file: FileId,
    /// Counted from 1.
    pub number: u32,
}

pub struct Code {
    pub kernel: Arc<Kernel>,
    /// Each as the PTX records it, with the home of its module.
    files: IndexSet<(String, Home)>,
    /// One for each function in each file.
    pub(super) outline: Vec<Frame>,
    functions: IndexSet<String>,
    /// By instruction.
    lines: Vec<SmallVec<[Line; 2]>>,
    owners: Vec<SmallVec<[usize; 2]>>,
    /// Whether control can arrive other than from the instruction before, or has just waited.
    starts_run: Vec<bool>,
}

/// The instruction, or the call that led to it, which the user wrote. A build with `-G` issues its
/// copies from library functions that it does not inline.
pub(super) fn as_written(kernel: &Kernel, pc: Pc, stack: &CallStack) -> Pc {
    let is_own = |&pc: &Pc| {
        let frames = kernel.place(pc, std::iter::empty()).frames;
        frames.iter().any(|frame| !frame.is_library())
    };
    match stack.depth() {
        0 => pc,
        _ => std::iter::once(pc).chain(stack.calls()).find(is_own).unwrap_or(pc),
    }
}

impl Code {
    pub(super) fn new(kernel: Arc<Kernel>, symbols: &Symbols) -> Self {
        let pcs = (0..kernel.code.len() as u32).map(Pc);
        let places: Vec<_> = pcs.map(|pc| (pc, symbols.frames(&kernel, pc))).collect();
        let has_own_lines =
            places.iter().flat_map(|(_, frames)| frames).any(|frame| !frame.is_library());
        let outline = Frame::outline(places.iter().flat_map(|(_, frames)| frames));
        let (mut files, mut functions) = (IndexSet::new(), IndexSet::new());
        let (mut lines, mut owners) = (Vec::new(), Vec::new());
        for (pc, frames) in places {
            let home = &kernel.module_of(pc).source.home;
            let frames = frames.iter().rev().filter(|f| !has_own_lines || !f.is_library());
            let line = |frame: &Frame| {
                let (file, _) = files.insert_full((frame.file.clone(), home.clone()));
                Line { file: FileId(file), number: frame.line }
            };
            lines.push(frames.clone().map(line).collect());
            let names = frames.map(|frame| frame.function.clone().unwrap_or_default());
            owners.push(names.map(|name| functions.insert_full(name).0).collect());
        }
        Self { starts_run: run_starts(&kernel), kernel, files, outline, functions, lines, owners }
    }

    pub fn pcs(&self) -> impl DoubleEndedIterator<Item = Pc> + use<> {
        (0..self.lines.len() as u32).map(Pc)
    }

    /// The source files, as the PTX names them. There are none in a build without line numbers.
    pub fn files(&self) -> impl Iterator<Item = (FileId, &str)> {
        self.files.iter().enumerate().map(|(index, (name, _))| (FileId(index), name.as_str()))
    }

    pub(super) fn file(&self, file: FileId) -> &(String, Home) {
        &self.files[file.0]
    }

    /// Without its folders.
    pub fn file_name(&self, file: FileId) -> &str {
        base_name(&self.file(file).0)
    }

    /// An instruction's lines outside library headers, from its function in to what was inlined.
    pub fn lines(&self, pc: Pc) -> &[Line] {
        &self.lines[pc.index()]
    }

    /// The innermost of [`Self::lines`].
    pub fn line(&self, pc: Pc) -> Option<Line> {
        self.lines(pc).last().copied()
    }

    /// The text of the module that holds an instruction.
    pub fn ptx(&self, pc: Pc) -> &Source {
        &self.kernel.module_of(pc).source
    }

    pub fn ptx_line(&self, pc: Pc) -> u32 {
        self.kernel.ptx_line(pc)
    }

    /// The instruction on one line, with single spaces.
    pub fn instruction(&self, pc: Pc) -> String {
        let text = self.ptx(pc).slice(self.kernel.info(pc).span);
        if self.is_written(pc) {
            text.split_whitespace().collect::<Vec<_>>().join(" ")
        } else {
            "ret;".into()
        }
    }

    /// False for the return that the end of each function stands for.
    pub fn is_written(&self, pc: Pc) -> bool {
        pc.next() != self.kernel.function_of(pc).end
    }

    /// All that a line was compiled to, with what was inlined there.
    pub fn pcs_of(&self, line: Line) -> impl Iterator<Item = Pc> {
        self.pcs().filter(move |&pc| self.lines(pc).contains(&line))
    }

    /// The line's first instruction in each straight run of code. The optimiser interleaves lines,
    /// and a breakpoint should not stop at every piece.
    pub(super) fn entries_of(&self, line: Line) -> Vec<Pc> {
        let (mut entries, mut is_entered, mut was_inside) = (Vec::new(), false, false);
        for pc in self.pcs().filter(|&pc| self.is_written(pc)) {
            let is_inside = self.lines(pc).contains(&line);
            is_entered &= !self.starts_run[pc.index()];
            was_inside &= pc != self.kernel.function_of(pc).start;
            if is_inside && !was_inside && !is_entered {
                entries.push(pc);
            }
            (is_entered, was_inside) = (is_entered || is_inside, is_inside);
        }
        entries
    }

    /// The names that [`Self::entries_of_function`] knows.
    pub(super) fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(String::as_str).filter(|name| !name.is_empty())
    }

    /// Where each copy of a function begins, after the instructions that only fetch its parameters.
    pub(super) fn entries_of_function(&self, wanted: &str) -> Vec<Pc> {
        let is_wanted = |name: &str| name == wanted || name.split('<').next() == Some(wanted);
        let called = self.kernel.functions.iter().filter(|function| {
            function.name == wanted || is_wanted(&names::plain_name(&function.name))
        });
        let mut entries: Vec<Pc> =
            called.map(|function| self.after_prologue(function.start)).collect();
        let mut callers = IndexSet::new();
        for pc in self.pcs() {
            let mut owners = self.owners[pc.index()].iter();
            let depth = owners.rposition(|&owner| is_wanted(&self.functions[owner]));
            if let Some(depth @ 1..) = depth
                && callers.insert((self.kernel.info(pc).function, &self.lines(pc)[..depth]))
            {
                entries.push(pc);
            }
        }
        entries
    }

    fn after_prologue(&self, start: Pc) -> Pc {
        let rest = (start.0 + 1..self.kernel.function_of(start).end.0).map(Pc);
        let mut run = rest.take_while(|pc| !self.starts_run[pc.index()]);
        run.find(|&pc| self.lines(pc) != self.lines(start)).unwrap_or(start)
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (&str, Pc)> {
        self.kernel.functions.iter().flat_map(|function| {
            let source = self.ptx(function.start);
            function.labels.iter().map(move |&(name, pc)| (source.slice(name), pc))
        })
    }
}

fn run_starts(kernel: &Kernel) -> Vec<bool> {
    let mut starts = vec![false; kernel.code.len() + 1];
    kernel.functions.iter().for_each(|function| starts[function.start.index()] = true);
    for (at, instruction) in kernel.code.iter().enumerate() {
        match &instruction.action {
            Action::Branch { target, .. } => starts[target.index()] = true,
            Action::BranchTable(table) => {
                table.targets.iter().for_each(|t| starts[t.index()] = true)
            }
            Action::Barrier(_) | Action::Aligned(_) => {}
            _ => continue,
        }
        starts[at + 1] = true;
    }
    starts
}
