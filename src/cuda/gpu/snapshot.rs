//! One launch of a program with the device as it found it, to be run again by itself.

use std::sync::Arc;

use super::names;
use crate::error::Result;
use crate::launch::{Plan, Setup};
use crate::machine::{Device, Launch};
use crate::program::{DecodeOptions, Program};

#[derive(Clone)]
pub struct Snapshot {
    pub program: Program,
    pub launch: Arc<Launch>,
    pub device: Device,
    /// Which launch of the whole program it is, from 0.
    pub index: usize,
}

impl Snapshot {
    /// Needs nothing but the program's code.
    pub fn plan(&self) -> Result<Plan> {
        Plan::capture(&self.program, &self.launch, &self.device)
    }

    /// With every address as the program had it, and every register under its name.
    pub fn for_debugging(&self) -> Result<Setup> {
        let options = DecodeOptions { keep_registers: true, ..DecodeOptions::default() };
        let launch = Launch::clone(&self.launch);
        let kernel = launch.kernel.decode_again(options)?;
        let mut device = self.device.clone();
        device.arch = launch.arch;
        names::tell_apart(&launch, &mut device.memory);
        let again = Launch::new(
            &mut device,
            kernel,
            launch.image.clone(),
            launch.configuration(),
            launch.parameters,
        )?;
        Ok(Setup {
            arch: device.arch,
            device,
            launches: vec![Arc::new(again)],
            buffers: Vec::new(),
            guesses: Arc::default(),
            expectations: Arc::default(),
        })
    }
}
