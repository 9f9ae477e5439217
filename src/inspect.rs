//! What a program holds, and which of it cannot run, without running anything.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::input::Unit;
use crate::program::{Program, Signature, Sizes, Survey};
use crate::ptx::{self, Source, ast::Module};

pub struct KernelSummary {
    pub signature: Signature,
    pub arch: Arch,
    /// `None` where the kernel could not be decoded at all.
    pub sizes: Option<Sizes>,
    /// In the kernel and in what it calls.
    pub unsupported: Vec<Error>,
}

pub fn kernels(units: &[Unit]) -> Result<Vec<KernelSummary>> {
    // Nearly every body is about to be read, and so needs no check beforehand.
    if let Ok(programs) = link_each(units, ptx::skim) {
        let kernels = summarise_all(units, &programs);
        if programs.iter().flat_map(Program::modules).all(Module::is_sound) {
            return Ok(kernels);
        }
    }
    Ok(summarise_all(units, &link_each(units, ptx::parse)?))
}

fn link_each(units: &[Unit], parse: fn(Source) -> Result<Module>) -> Result<Vec<Program>> {
    let parse_unit = |unit: &Unit| unit.sources.iter().cloned().map(parse).collect();
    // Collected whole first, so that the error is always that of the first bad module.
    let parsed: Vec<Result<Vec<Module>>> = units.par_iter().map(parse_unit).collect();
    parsed.into_iter().collect::<Result<Vec<_>>>()?.into_iter().map(Program::link).collect()
}

/// Less the kernels of which another unit has a better build.
fn summarise_all(units: &[Unit], programs: &[Program]) -> Vec<KernelSummary> {
    let mut wanted = Vec::new();
    for (unit, program) in units.iter().zip(programs) {
        let superseded: FxHashSet<&String> = unit.superseded.iter().collect();
        let is_best = |&entry: &usize| !superseded.contains(&program.entries()[entry].name);
        wanted.extend((0..program.entries().len()).filter(is_best).map(|entry| (program, entry)));
    }
    wanted.into_par_iter().map(|(program, entry)| summarise(program, entry)).collect()
}

fn summarise(program: &Program, entry: usize) -> KernelSummary {
    let (sizes, unsupported) = match program.survey(entry) {
        Ok(Survey { sizes, unsupported }) => (Some(sizes), unsupported),
        Err(error) => (None, vec![error]),
    };
    let signature = program.entries()[entry].clone();
    KernelSummary { signature, arch: program.arch(), sizes, unsupported }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The instructions of each kernel, and what of it cannot run.
    type Listing = Result<Vec<(usize, Vec<Error>)>>;

    fn inspected(source: &Source) -> Listing {
        let (superseded, notes, path) = Default::default();
        let unit = Unit { sources: vec![source.clone()], superseded, notes, path, hints: None };
        let summary =
            |kernel: KernelSummary| (kernel.sizes.unwrap().instructions, kernel.unsupported);
        Ok(kernels(&[unit])?.into_iter().map(summary).collect())
    }

    fn decoded(source: &Source) -> Listing {
        let program = Program::link(vec![ptx::parse(source.clone())?])?;
        let summary = |entry| {
            let kernel = program.kernel(entry)?;
            Ok((
                kernel.code.len() - kernel.functions.len(),
                kernel.unsupported().cloned().collect(),
            ))
        };
        (0..program.entries().len()).map(summary).collect()
    }

    #[test]
    fn it_finds_what_a_run_would() {
        let statements = [
            "",
            "frob; call f;",
            "mov.u32 a b;",
            "{",
            "}",
            "/* }",
            "t: .branchtargets L<1>;",
            ".global .u32 own; st.global.u32 [own], 1;",
            ".global .u32 own[1 << 40];",
            ".func g(); call g;",
            ".pragma \"}\";",
            ".pragma \"} .entry hidden() { //\";\n",
            "# 1 \"{.cu\"\n",
        ];
        for (in_function, in_kernel) in statements.iter().flat_map(|&a| statements.map(|b| (a, b)))
        {
            let text = format!(
                ".version 8.0 .target sm_80\n.func f() {{ {in_function} }}\n.entry k() {{ {in_kernel} }}\n"
            );
            let source = Source::new("t.ptx", &*text);
            assert_eq!(inspected(&source), decoded(&source), "{text}");
        }
    }
}
