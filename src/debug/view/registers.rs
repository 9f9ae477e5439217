//! The focused thread's registers and source variables.

use crate::check::finding::Scalar;
use crate::debug::value::{Expression, Format, read_register};
use crate::debug::{Session, Span};
use crate::error::{Error, Result};
use crate::machine::Warp;
use crate::program::NamedRegister;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterView {
    pub name: String,
    /// Of a wider register, the low 64 bits.
    pub value: Scalar,
    /// Since the last stop, if this warp was in focus there.
    pub has_changed: bool,
    /// Whether the next instruction reads it, and whether it writes it.
    pub is_read: bool,
    pub is_written: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableView {
    pub name: String,
    pub type_name: String,
    /// As `print` gives it, or why there is none, in angle brackets.
    pub value: String,
    pub is_parameter: bool,
    /// Where it is, unless that is a register.
    pub span: Option<Span>,
}

impl Session {
    /// Those of the selected frame's function, by name and then number.
    pub fn registers(&self) -> Vec<RegisterView> {
        let scene = self.scene();
        let Some((warp, pc)) = scene.warp.zip(scene.pc) else { return Vec::new() };
        let (kernel, lane) = (&self.launch().kernel, self.focus.lane());
        let earlier = self.earlier.as_ref().filter(|(launch, block, earlier)| {
            (*launch, *block, earlier.index) == (self.launch().id, self.focus.block, warp.index)
        });
        let guard = kernel.code[pc.index()].guard.map(|guard| guard.predicate);
        let view = |register: &NamedRegister| {
            let value = read_register(warp, register, lane);
            let differs = |old: &Warp| read_register(old, register, lane) != value;
            let (slot, info) = (register.rows.first, kernel.info(pc));
            RegisterView {
                name: register.name.clone(),
                value,
                has_changed: earlier.is_some_and(|(.., old)| differs(old)),
                is_read: info.reads.contains(&slot) || guard == Some(slot),
                is_written: info.writes.contains(&slot),
            }
        };
        let mut views: Vec<_> = kernel.function_of(pc).registers.iter().map(view).collect();
        views.sort_by_cached_key(|view| {
            let stem = view.name.trim_end_matches(|c: char| c.is_ascii_digit());
            (!stem.starts_with('%'), stem.to_owned(), view.name[stem.len()..].parse::<u32>().ok())
        });
        views
    }

    /// One register in each lane of the focused warp. Lanes that have exited have none.
    pub fn register_lanes(&self, name: &str) -> Result<[Option<Scalar>; 32]> {
        let (warp, register) = self.scene().register(name)?;
        Ok(std::array::from_fn(|l| warp.live.has(l).then(|| read_register(warp, register, l))))
    }

    /// The parameters and variables in scope, of which only `-G` builds have any.
    pub fn variables(&self) -> Vec<VariableView> {
        let scene = self.scene();
        let views = scene.variables().map(|variable| {
            let value = scene.variable(variable);
            VariableView {
                name: variable.name.clone(),
                type_name: variable.ty.to_string(),
                span: value.as_ref().ok().and_then(|value| scene.span(value).ok()),
                value: (value.and_then(|value| scene.show(&value, Format::Natural)))
                    .unwrap_or_else(|error| format!("<{}>", error.message())),
                is_parameter: variable.is_parameter,
            }
        });
        views.collect()
    }

    /// The memory that an expression names, such as `tile[3]` or `*p`.
    pub fn span_of(&self, expression: &str) -> Result<Span> {
        let scene = self.scene();
        let value = scene.evaluate(&Expression::parse(expression)?)?;
        if value.address().is_none() {
            return Err(Error::new(format!("`{expression}` is not in memory"))
                .with_help("name a variable or an element in memory, such as `out[3]` or `*p`"));
        }
        scene.span(&value)
    }
}
