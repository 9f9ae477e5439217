//! How large a kernel is and what in it cannot run, for less than a [`Kernel`] costs.
//!
//! Every instruction is decoded and dropped. What only a run needs is left out: control flow, the
//! sharing of rows, and where addresses come from.

use std::sync::Arc;

use super::layout::Layout;
use super::{ARENA_BYTES, Context, Decoder, Pools, Statements, gather};
use crate::error::{Error, Result};
use crate::program::link::Linked;
use crate::program::{Action, DecodeOptions, Kernel, slots};
use crate::ptx::ast::Arena;

#[derive(Debug, PartialEq)]
pub struct Survey {
    pub sizes: Sizes,
    /// Why each instruction that cannot run cannot, in the kernel and in what it calls.
    pub unsupported: Vec<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes {
    pub instructions: usize,
    pub shared_bytes: u32,
    pub local_bytes: u32,
}

impl Survey {
    fn of(kernel: &Kernel) -> Self {
        let sizes = Sizes {
            // Decoding ends each function with a return of its own.
            instructions: kernel.code.len() - kernel.functions.len(),
            shared_bytes: kernel.shared_bytes(),
            local_bytes: kernel.local_bytes(),
        };
        Self { sizes, unsupported: kernel.unsupported().cloned().collect() }
    }
}

pub fn survey(linked: &Arc<Linked>, entry: usize) -> Result<Survey> {
    let (operands, statements) = (Arena::with_capacity(ARENA_BYTES), Statements::with_capacity(1));
    let (bodies, calls) = gather(linked, entry, &operands, &statements)?;
    let Ok(layout) = Layout::new(linked, &bodies, &calls, bodies.values().map(slots::apart)) else {
        // Registers that do not fit apart may still fit once they share rows.
        return super::kernel(linked, entry, DecodeOptions::default()).map(|k| Survey::of(&k));
    };
    let (mut pools, mut unsupported) = (Pools::new(), Vec::new());
    for (index, body) in bodies.values().enumerate() {
        let Some(first) = body.steps.first() else { continue };
        let context = Context::new(linked, entry, &bodies, &layout, index);
        let mut decoder = Decoder::new(&context, &mut pools, first);
        for (at, step) in body.steps.iter().enumerate() {
            decoder.turn_to(at, step);
            if let Action::Unsupported(error) = decoder.instruction().action {
                unsupported.push(error);
            }
        }
    }
    let instructions = bodies.values().map(|body| body.steps.len()).sum();
    let Layout { shared_bytes, local_bytes, .. } = layout;
    Ok(Survey { sizes: Sizes { instructions, shared_bytes, local_bytes }, unsupported })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::Program;
    use crate::ptx::{Source, parse};

    fn program(items: &str) -> Program {
        let text = format!(".version 8.0 .target sm_80 .address_size 64 {items}");
        Program::link(vec![parse(Source::new("t.ptx", text)).unwrap()]).unwrap()
    }

    #[test]
    fn a_survey_covers_what_the_kernel_calls() {
        let program = program(
            ".func f() { .local .b8 inner[8]; frob; }
             .entry k() {
                 .reg .b32 %r<2>; .shared .b32 s[3]; .local .b8 outer[16];
                 mov.u32 %r1, s; call f; add.s32 %r1, %r2, 1;
             }",
        );
        let survey = program.survey(0).unwrap();
        assert_eq!(survey.sizes, Sizes { instructions: 4, shared_bytes: 12, local_bytes: 24 });
        assert_eq!(survey.unsupported.len(), 2);
        assert_eq!(survey, Survey::of(&program.kernel(0).unwrap()));
    }

    #[test]
    fn registers_are_too_many_only_if_they_are_so_when_they_share_rows() {
        let passing = "{ .param .b8 a[600000]; st.param.b8 [a], 1; }";
        assert!(program(&format!(".entry k() {{ {passing} {passing} }}")).survey(0).is_ok());
        let program = program(
            ".func f(.param .b8 a[600000], .param .b8 b[600000]) { ret; }
                               .entry k() { call f; }",
        );
        assert!(program.survey(0).unwrap_err().message().contains("need over 262144 registers"));
    }
}
