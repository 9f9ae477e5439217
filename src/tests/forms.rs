//! Single instructions against an H100's results and the manual's. See `tests/forms/README.md`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use ruzstd::decoding::StreamingDecoder;
use serde::Deserialize;

use crate::error::Result;
use crate::geometry::Dim3;
use crate::machine::{Configuration, Description, Device, Launch, Observer, Purpose, Status};
use crate::program::Program;
use crate::ptx::{self, Source};
use crate::schedule::{Options, Run};

#[derive(Deserialize)]
struct Form {
    name: String,
    ptx: String,
    #[serde(rename = "in")]
    operands: Vec<String>,
    #[serde(rename = "out")]
    results: Vec<String>,
}

struct Unobserved;

impl Observer for Unobserved {}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/forms")
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// Runs `form(in, out)` as one block, and returns `out`.
fn run(ptx: &str, threads: usize, input: &[u8], output_bytes: usize) -> Result<Vec<u8>> {
    let program = Program::link(vec![ptx::parse(Source::new("form.ptx", ptx))?])?;
    let mut device = Device::new(program.arch(), program.address_bits());
    let image = device.load(&program)?;
    let buffers = [("in", input), ("out", &vec![0; output_bytes])].map(|(name, contents)| {
        let description =
            Description { name: name.into(), purpose: Purpose::Buffer, element: None };
        let id = device.memory.allocate(description, contents.len() as u64).unwrap();
        device.memory[id].write(0, contents);
        id
    });
    let addresses = buffers.map(|id| device.memory[id].base.to_le_bytes()).concat();
    let configuration = Configuration {
        grid: Dim3::ONE,
        block: Dim3::line(threads as u32),
        cluster: None,
        dynamic_shared: 0,
        cooperative: false,
    };
    let launch = Launch::new(&mut device, program.kernel(0)?, image, configuration, addresses)?;
    let mut run = Run::new(device, vec![Arc::new(launch)], Options::default());
    assert_eq!(run.finish(&mut Unobserved)?, Status::Completed, "{ptx}");
    Ok(run.device.memory[buffers[1]].to_vec())
}

impl Form {
    /// What is wrong with the first thread that differs.
    fn failure(&self) -> Option<String> {
        let Self { name, ptx, operands, results } = self;
        let size = results[0].len() / 2;
        let output = match run(ptx, results.len(), &bytes(&operands.concat()), size * results.len())
        {
            Ok(output) => output,
            Err(error) => return Some(format!("{name}: {error}")),
        };
        let mut threads = output.chunks(size).zip(results).zip(operands);
        let ((got, wanted), given) = threads.find(|((got, wanted), _)| *got != bytes(wanted))?;
        let got: String = got.iter().map(|byte| format!("{byte:02x}")).collect();
        Some(format!("{name}: the bytes {given} gave {got}, and on the H100 {wanted}"))
    }
}

#[test]
fn forms_give_the_bits_of_an_h100() {
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let forms: Vec<Form> = paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "zst"))
        .map(|path| StreamingDecoder::new(File::open(path).unwrap()).unwrap())
        .flat_map(|text| BufReader::new(text).lines())
        .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
        .collect();
    assert!(!forms.is_empty());
    let failures: Vec<_> = forms.par_iter().filter_map(Form::failure).collect();
    assert!(failures.is_empty(), "{} forms differ:\n{}", failures.len(), failures.join("\n"));
}

/// What `code` leaves in `register`.
fn evaluate(target: &str, code: &str, register: &str) -> Result<u64> {
    let ty = match register {
        "%b" => "b8",
        "%h" => "b16",
        "%r" => "b32",
        _ => "b64",
    };
    let ptx = format!(
        ".version 9.1 .target {target} .address_size 64
         .entry form(.param .u64 in, .param .u64 out) {{
             .reg .b8 %b; .reg .b16 %h; .reg .b32 %r; .reg .b64 %d, %e, %f, %out;
             {code}
             ld.param.u64 %out, [out]; st.global.{ty} [%out], {register};
         }}"
    );
    Ok(u64::from_le_bytes(run(&ptx, 1, &[0], 8)?.try_into().unwrap()))
}

#[test]
fn forms_that_an_h100_cannot_settle_follow_the_manual() {
    let text = fs::read_to_string(folder().join("manual.txt")).unwrap();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (target, rest) = line.split_once(' ').unwrap();
        let (code, result) = rest.split_once("=>").unwrap();
        let (register, wanted) = result.trim().split_once(' ').unwrap();
        let got =
            evaluate(target, code, register).map(|bits| format!("{bits:0w$x}", w = wanted.len()));
        assert_eq!(got.as_deref(), Ok(wanted), "{line}");
    }
}

#[test]
fn a_form_that_does_not_exist_is_an_error_with_its_cause() {
    for (code, cause) in [
        ("popc.b16 %r, %h;", "this `popc` does not take `.b16`"),
        ("mul.u32 %r, 1, 2;", "needs `.lo` or `.hi` or `.wide`"),
        ("add.sat.u32 %r, 1, 2;", "`.sat` is not supported"),
        ("add.u32 %d, 1, 2;", "the destination's size does not match `.u32`"),
        ("add.rz.f16 %h, %h, %h;", "`.rz` is not supported"),
        ("cvt.s32.f32 %r, 1.5;", "needs `.rni` or"),
        ("cvt.rn.e4m3x2.f32 %h, 1.0, 2.0;", "needs `.satfinite`"),
        ("cvt.rs.satfinite.e4m3x4.f32 %r, {%r, %r, %r, %r}, %r;", "`.rs` to four values"),
        ("lop3.b32 %r, 1, 2, 3, 256;", "a literal table from 0 to 255"),
        ("mov.b64 %d, {%h, %h, %h};", "cannot be split into 3 elements"),
        ("vadd4.u32.u32.u32 %r, %r.b8210, %r, %r;", "`.b8210` is not a selector"),
    ] {
        let error = evaluate("sm_100a", code, "%r").unwrap_err().to_string();
        assert!(error.starts_with("form.ptx:4:") && error.contains(cause), "{code} gave {error}");
    }
}
