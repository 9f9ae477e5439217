//! What the user calls a kernel's parameters, and the arguments that are given by those names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Context, LEFT_OUT};
use crate::error::{Error, Result};
use crate::input::cuda;
use crate::launch::{Argument, Loaded, Overrides, Plan};
use crate::program::{Kernel, Pc, Program, names};
use crate::suggest;

/// From the file that the kernel's lines are in, or else from `source`, or else `arg0` and so on.
pub fn written_names(kernel: &Kernel, source: Option<&Path>) -> Vec<String> {
    let (count, own) = (kernel.signature.parameters.len(), &kernel.functions[0]);
    let frame = (own.start.0..own.end.0)
        .find_map(|pc| kernel.place(Pc(pc), std::iter::empty()).frames.pop())
        .filter(|frame| !frame.is_library());
    let plain = names::plain_name(&kernel.signature.name);
    let files = frame.map(|frame| PathBuf::from(frame.file)).into_iter();
    let mut files = files.chain(source.map(Path::to_owned)).filter(|file| file.is_file());
    files
        .find_map(|file| cuda::parameter_names(&file, &plain, count))
        .unwrap_or_else(|| numbered(count))
}

/// As a guess has them. PTX by itself has no names, so that none depends on what lies beside it.
pub(super) fn names_in(kernel: &Kernel, context: Context) -> Vec<String> {
    let mut names = match context.source {
        Some(source) => written_names(kernel, Some(source)),
        None => numbered(kernel.signature.parameters.len()),
    };
    let hints = context.hints.filter(|hints| hints.kernel == kernel.signature.name);
    for (name, hint) in names.iter_mut().zip(hints.iter().flat_map(|hints| &hints.arguments)) {
        name.clone_from(&hint.name);
    }
    names
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("arg{index}")).collect()
}

/// Follows [`Overrides::apply`], once the kernel is known. Arguments that flags give in order make
/// room for these, and those of a launch file give way to them.
pub fn give_by_name(
    flags: &Overrides,
    program: &Program,
    plan: &mut Plan,
    context: Context,
) -> Result<()> {
    if flags.by_name().next().is_none() {
        return Ok(());
    }
    let symbols: Vec<&str> = program.entries().iter().map(|entry| &*entry.name).collect();
    let kernel = Loaded::new(program, context.arch)?.decode(plan.find_kernel(0, &symbols)?)?;
    let names = names_in(&kernel, context);
    let mut placed = BTreeMap::new();
    for (name, value) in flags.by_name() {
        let index = names.iter().position(|known| known == name).ok_or_else(|| {
            let known = names.iter().map(String::as_str);
            Error::new(format!("the kernel has no parameter named `{name}`"))
                .with_help(suggest::instead_of(name, "parameters", known))
        })?;
        placed.insert(index, value.clone());
    }
    let (args, makes_room) = (&mut plan.launches[0].args, flags.gives_arguments_in_order());
    if args.is_empty() {
        args.resize(names.len(), Argument::Name { name: LEFT_OUT.to_owned(), offset: 0 });
    }
    for (index, value) in placed {
        match args.get_mut(index) {
            Some(old) if !makes_room => *old = value,
            _ => args.insert(index.min(args.len()), value),
        }
    }
    Ok(())
}
