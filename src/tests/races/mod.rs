//! The race checker, against its rules, against a slow detector, and against broken programs.

mod agreement;
mod generate;
mod mutation;
mod oracle;
mod rules;

use crate::launch::{Plan, Setup};
use crate::machine::{Observer, Status};
use crate::program::Program;
use crate::ptx::{self, Source};
use crate::schedule::{Options, Run};

fn program(text: &str) -> Program {
    let module =
        ptx::parse(Source::new("kernel.ptx", text)).unwrap_or_else(|error| panic!("{error}"));
    Program::link(vec![module]).unwrap_or_else(|error| panic!("{error}"))
}

fn plan(toml: String) -> Plan {
    Plan::parse("launch.toml", ".".as_ref(), toml).unwrap_or_else(|error| panic!("{error}"))
}

fn run(setup: &Setup, options: Options, observer: &mut dyn Observer) -> Status {
    let mut run = Run::new(setup.device.clone(), setup.launches.clone(), options);
    run.finish(observer).unwrap_or_else(|error| panic!("{error}"))
}
