//! Breakpoints and watchpoints. They belong to the session, so they hold at every moment.

use super::value::Expression;
use super::{Code, Line, Session, Span};
use crate::error::{Error, Result};
use crate::program::Pc;
use crate::suggest;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// The first line from this one on that has code. The file is named by the end of its path.
    Line { file: String, number: u32 },
    /// The first instruction from this line on, in the module of that name.
    Ptx { module: String, number: u32 },
    /// A function or a label.
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchKind {
    Write,
    Read,
    Access,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    /// The instructions, for each launch.
    Code(Vec<Vec<Pc>>),
    Memory(Span, WatchKind),
}

#[derive(Clone, Debug)]
pub struct Breakpoint {
    pub id: u32,
    /// Where it is, or the expression that it watches.
    pub label: String,
    pub trigger: Trigger,
    pub is_enabled: bool,
    /// Whether it is deleted once it is hit.
    pub is_temporary: bool,
    pub(super) condition: Option<(String, Expression)>,
}

#[derive(Default)]
pub struct Breakpoints {
    pub all: Vec<Breakpoint>,
    last_id: u32,
}

impl Breakpoint {
    pub fn condition(&self) -> Option<&str> {
        self.condition.as_ref().map(|(text, _)| text.as_str())
    }

    /// Its instructions in one launch's kernel.
    pub fn pcs(&self, launch: usize) -> &[Pc] {
        match &self.trigger {
            Trigger::Code(pcs) => &pcs[launch],
            Trigger::Memory(..) => &[],
        }
    }
}

impl Breakpoints {
    pub fn unconditional(&self, launch: usize) -> Vec<(Pc, u32)> {
        let plain = self.all.iter().filter(|point| point.is_enabled && point.condition.is_none());
        plain.flat_map(|point| point.pcs(launch).iter().map(|&pc| (pc, point.id))).collect()
    }

    fn add(&mut self, label: String, trigger: Trigger, condition: Option<&str>) -> Result<u32> {
        let condition = parse_condition(condition)?;
        self.last_id += 1;
        let id = self.last_id;
        self.all.push(Breakpoint {
            id,
            label,
            trigger,
            is_enabled: true,
            is_temporary: false,
            condition,
        });
        Ok(id)
    }
}

fn parse_condition(text: Option<&str>) -> Result<Option<(String, Expression)>> {
    text.map(|text| Ok((text.to_owned(), Expression::parse(text)?))).transpose()
}

impl Location {
    pub fn of_line(code: &Code, line: Line) -> Self {
        Self::Line { file: code.file(line.file).0.clone(), number: line.number }
    }

    pub fn of_instruction(code: &Code, pc: Pc) -> Self {
        Self::Ptx { module: code.ptx(pc).name.clone(), number: code.ptx_line(pc) }
    }

    /// Its instructions in one kernel, its name, and how many lines it had to move down.
    fn resolve(&self, code: &Code) -> Option<(Vec<Pc>, String, u32)> {
        match self {
            Self::Line { file, number } => {
                let lines =
                    code.pcs().filter(|&pc| code.is_written(pc)).flat_map(|pc| code.lines(pc));
                let line = *lines
                    .filter(|line| {
                        line.number >= *number && is_named(&code.file(line.file).0, file)
                    })
                    .min_by_key(|line| line.number)?;
                let label = format!("{}:{}", code.file_name(line.file), line.number);
                Some((code.entries_of(line), label, line.number - number))
            }
            Self::Ptx { module, number } => {
                let pc = (code.pcs().filter(|&pc| code.is_written(pc)))
                    .filter(|&pc| {
                        code.ptx_line(pc) >= *number && is_named(&code.ptx(pc).name, module)
                    })
                    .min_by_key(|&pc| code.ptx_line(pc))?;
                Some((vec![pc], format!("ptx:{}", code.ptx_line(pc)), code.ptx_line(pc) - number))
            }
            Self::Name(name) => {
                let mut pcs = code.entries_of_function(name);
                pcs.extend(code.labels().filter(|(label, _)| label == name).map(|(_, pc)| pc));
                (!pcs.is_empty()).then(|| (pcs, name.clone(), 0))
            }
        }
    }

    fn not_found(&self, code: &Code) -> Error {
        match self {
            Self::Line { file, .. } if !code.files().any(|(_, path)| is_named(path, file)) => {
                let known = code.files().map(|(id, _)| code.file_name(id));
                Error::new(format!("no code comes from a file named `{file}`"))
                    .with_help(suggest::instead_of(file, "source files", known))
            }
            Self::Line { number, .. } | Self::Ptx { number, .. } => {
                Error::new(format!("there is no code at or after line {number}"))
            }
            Self::Name(name) => Error::new(format!("no function or label is named `{name}`"))
                .with_help(suggest::instead_of(name, "functions", code.function_names())),
        }
    }
}

fn is_named(path: &str, name: &str) -> bool {
    let folders = path.strip_suffix(name);
    folders.is_some_and(|folders| folders.is_empty() || folders.ends_with(['/', '\\']))
}

impl Session {
    pub fn breakpoints(&self) -> &[Breakpoint] {
        &self.breakpoints.all
    }

    /// Returns its number. A warp stops if the condition holds in any of its lanes.
    pub fn add_breakpoint(&mut self, location: &Location, condition: Option<&str>) -> Result<u32> {
        let found: Vec<_> = self.programs.iter().map(|p| location.resolve(p.code())).collect();
        let nearest = found.iter().flatten().min_by_key(|(_, _, moved)| moved);
        let (_, label, least) = nearest.cloned().ok_or_else(|| location.not_found(self.code()))?;
        let pcs = found.into_iter().map(|found| {
            found.filter(|&(_, _, moved)| moved == least).map_or_else(Vec::new, |(pcs, ..)| pcs)
        });
        self.breakpoints.add(label, Trigger::Code(pcs.collect()), condition)
    }

    /// Watches the memory that an expression names now. Returns its number.
    pub fn add_watchpoint(
        &mut self,
        expression: &str,
        kind: WatchKind,
        condition: Option<&str>,
    ) -> Result<u32> {
        let span = self.span_of(expression)?;
        self.breakpoints.add(expression.to_owned(), Trigger::Memory(span, kind), condition)
    }

    /// Watches these bytes. Returns its number.
    pub fn watch_span(&mut self, span: Span, kind: WatchKind) -> Result<u32> {
        self.breakpoints.add(self.name_of(span), Trigger::Memory(span, kind), None)
    }

    pub fn breakpoint_mut(&mut self, id: u32) -> Result<&mut Breakpoint> {
        self.breakpoints.all.iter_mut().find(|point| point.id == id).ok_or_else(|| {
            Error::new(format!("there is no breakpoint {id}"))
                .with_help("`info breakpoints` lists them")
        })
    }

    pub fn set_condition(&mut self, id: u32, condition: Option<&str>) -> Result<()> {
        self.breakpoint_mut(id)?.condition = parse_condition(condition)?;
        Ok(())
    }

    pub fn delete_breakpoint(&mut self, id: u32) -> Result<()> {
        self.breakpoint_mut(id)?;
        self.breakpoints.all.retain(|point| point.id != id);
        Ok(())
    }
}
