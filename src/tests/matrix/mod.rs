//! Matrix instructions against an H100's results. See `tests/matrix/README.md`.

mod inputs;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::Arc;

use rayon::prelude::*;

use inputs::{BLOCK_BYTES, Role, buffer, mix, regime_of};

use crate::error::Result;
use crate::geometry::Dim3;
use crate::launch::{Overrides, Setup};
use crate::machine::{Configuration, Description, Device, Launch, Observer, Purpose, Status};
use crate::program::Program;
use crate::ptx::{self, Source};
use crate::runner::{self, Job};
use crate::schedule::{Options, Run};
use crate::tests::repository::root;

const HARNESS: &str = include_str!("../../../tests/matrix/harness.ptx");

struct Form<'a> {
    inputs: [(&'a str, Role); 4],
    code: &'a str,
}

impl<'a> Form<'a> {
    fn parse(line: &'a str) -> Self {
        let [a, b, c, code] = line.splitn(4, ' ').collect::<Vec<_>>().try_into().unwrap();
        let places = if a == "f32" { "one in two" } else { "two in four" };
        Self { inputs: [(a, Role::A), (b, Role::B), (c, Role::C), (places, Role::Metadata)], code }
    }
}

/// Spells out `{d:2}` as `{d0, d1}`, and fences and awaits a `wgmma`.
fn expand(code: &str) -> String {
    let spell = |piece: &str| {
        let (name, count) = piece.split_once(':').filter(|(name, _)| name.len() == 1)?;
        let names: Vec<_> = (0..count.parse().ok()?).map(|at: u32| format!("{name}{at}")).collect();
        Some(format!("{{{}}}", names.join(", ")))
    };
    let mut code: String =
        code.split(['{', '}']).map(|piece| spell(piece).unwrap_or(piece.into())).collect();
    if code.contains("wgmma") {
        code = format!(
            "wgmma.fence.sync.aligned; {code} \
             wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        );
    }
    code
}

fn program(code: &str) -> Result<Program> {
    Program::link(vec![ptx::parse(Source::new("form.ptx", HARNESS.replace('$', &expand(code))))?])
}

struct Unobserved;

impl Observer for Unobserved {}

fn run(code: &str, [a, b, c, e]: [&[u8]; 4]) -> Result<Vec<u8>> {
    let program = program(code)?;
    let mut device = Device::new(program.arch(), program.address_bits());
    let image = device.load(&program)?;
    let buffers = [a, b, c, e, &vec![0; a.len()]].map(|contents| {
        let description = Description { name: "".into(), purpose: Purpose::Buffer, element: None };
        let id = device.memory.allocate(description, contents.len() as u64).unwrap();
        device.memory[id].write(0, contents);
        id
    });
    let addresses = buffers.map(|id| device.memory[id].base.to_le_bytes()).concat();
    let configuration = Configuration {
        grid: Dim3::line((a.len() / BLOCK_BYTES) as u32),
        block: Dim3::line(128),
        cluster: None,
        dynamic_shared: 0,
        cooperative: false,
    };
    let launch = Launch::new(&mut device, program.kernel(0)?, image, configuration, addresses)?;
    let mut run = Run::new(device, vec![Arc::new(launch)], Options::default());
    assert_eq!(run.finish(&mut Unobserved)?, Status::Completed, "{code}");
    Ok(run.device.memory[buffers[4]].to_vec())
}

/// The blocks whose part of `output` lacks its recorded digest.
fn differing_blocks(output: &[u8], recorded: &[[u8; 4]]) -> Vec<usize> {
    let mut digests = vec![0u32; recorded.len()];
    for (index, word) in output.as_chunks().0.iter().enumerate() {
        let digest = &mut digests[4 * index / BLOCK_BYTES];
        let mixed = mix((index as u64) << 32 | u64::from(u32::from_le_bytes(*word)));
        *digest = digest.wrapping_add(mixed as u32);
    }
    (0..recorded.len()).filter(|&block| digests[block].to_le_bytes() != recorded[block]).collect()
}

#[test]
fn forms_give_the_bits_of_an_h100() {
    let text = fs::read_to_string(root().join("tests/matrix/forms.txt")).unwrap();
    let forms: Vec<_> = text.lines().map(Form::parse).collect();
    let recorded = fs::read(root().join("tests/matrix/h100.bin")).unwrap();
    let blocks = recorded.len() / 4 / forms.len();
    assert_eq!(recorded.len(), 4 * blocks * forms.len(), "each form needs its recordings");
    let wanted: HashSet<_> = forms.iter().flat_map(|form| form.inputs).collect();
    let buffers: HashMap<_, _> =
        wanted.into_par_iter().map(|input| (input, buffer(input.0, input.1, blocks))).collect();

    let failure = |(form, recorded): (&Form, &[[u8; 4]])| {
        let problem = match run(form.code, form.inputs.map(|input| &buffers[&input][..])) {
            Ok(output) => {
                let wrong = differing_blocks(&output, recorded);
                let (count, first) = (wrong.len(), *wrong.first()?);
                format!("{count} of {blocks} blocks differ, first {first} ({:?})", regime_of(first))
            }
            Err(error) => error.to_string(),
        };
        Some(format!("{} {problem}", form.code))
    };
    let cases = forms.par_iter().zip(recorded.as_chunks().0.par_chunks(blocks));
    let failures: Vec<_> = cases.filter_map(failure).collect();
    assert!(failures.is_empty(), "{} forms differ:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn a_form_that_does_not_exist_is_an_error_with_its_cause() {
    for line in include_str!("../../../tests/matrix/refused.txt").lines() {
        let (code, cause) = line.split_once(" => ").unwrap();
        let kernel = program(code).unwrap().kernel(0).unwrap();
        let errors: Vec<_> = kernel.unsupported().map(ToString::to_string).collect();
        let is_right = |error: &String| error.starts_with("form.ptx:") && error.contains(cause);
        assert!(errors.len() == 1 && is_right(&errors[0]), "{code} gave {errors:?}");
    }
}

#[test]
fn bugs_are_found_and_correct_uses_are_silent() {
    let folder = tempfile::tempdir().unwrap();
    let cases = include_str!("../../../tests/matrix/checked.txt").lines();
    for line in cases.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (code, wanted) = line.split_once(" => ").unwrap();
        let ptx = include_str!("../../../tests/matrix/checked.ptx").replace('$', &expand(code));
        fs::write(folder.path().join("case.ptx"), ptx).unwrap();
        let block = if code.contains("wgmma") { "128" } else { "32" };
        let args = vec!["f32[256]".parse().unwrap()];
        let flags = Overrides { block: block.parse().ok(), args, ..Overrides::default() };
        let job = Job::load(&[folder.path().join("case.ptx")], None, &flags, None).unwrap();
        let setup = Setup::new(&job.program, &job.plan, None).unwrap();
        let outcome = runner::run(&setup, &Default::default());
        let findings = outcome.flat_findings().into_iter();
        let mut kinds: Vec<_> = findings.map(|(finding, _)| finding.kind.name()).collect();
        kinds.dedup();
        assert_eq!(
            if kinds.is_empty() { "nothing".into() } else { kinds.join(" ") },
            wanted,
            "{code}"
        );
    }
}
