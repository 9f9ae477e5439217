//! Finds the functions whose address is taken, which are all that an indirect call can reach.
//!
//! Any kernel may have stored the pointer, so the whole program is searched.

use indexmap::IndexSet;

use super::link::{FunctionId, Linked, Symbol};
use crate::ptx::Span;
use crate::ptx::ast::{Arena, Initializer, Module, Operand, OperandKind, Statement};

pub fn find(linked: &Linked) -> Vec<FunctionId> {
    let mut found = IndexSet::new();
    let mut note = |module: usize, name: Span| {
        if let Some(Symbol::Function(id)) = linked.symbol(module, linked.modules[module].text(name))
            && linked.is_callable(id)
        {
            found.insert(id);
        }
    };
    for global in &linked.globals {
        let mut pending: Vec<_> = global.declaration.initializer.iter().collect();
        while let Some(initializer) = pending.pop() {
            match initializer {
                Initializer::List(items) => pending.extend(items),
                Initializer::Address(address) => note(global.module, address.name),
                _ => {}
            }
        }
    }
    for (at, module) in linked.modules.iter().enumerate() {
        each_value(module, |name| note(at, name));
    }
    found.into_iter().collect()
}

/// Visits each name that an instruction uses as a value, unless it can only be a register.
fn each_value(module: &Module, mut visit: impl FnMut(Span)) {
    let is_like_register = |name: Span| module.text(name).starts_with('%');
    let may_be_function = module.functions.iter().any(|function| is_like_register(function.name));
    let mut visit_name = |operand: &Operand| match operand.kind {
        OperandKind::Name(name) if may_be_function || !is_like_register(name) => visit(name),
        _ => {}
    };
    let mut arena = Arena::new();
    for function in &module.functions {
        for statement in module.statements(function, &arena) {
            let Statement::Instruction(instruction) = statement else { continue };
            let is_call = module.text(instruction.mnemonic).starts_with("call");
            for operand in instruction.operands.iter().skip(1) {
                match operand.kind {
                    OperandKind::Vector(items) | OperandKind::List(items) => {
                        items.iter().for_each(&mut visit_name);
                    }
                    _ if is_call => {}
                    _ => visit_name(operand),
                }
            }
        }
        arena.reset();
    }
}
