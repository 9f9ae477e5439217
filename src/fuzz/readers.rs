//! The targets that read their input and run nothing.

use crate::error::{Error, Result};
use crate::input::{self, Options};
use crate::machine::printf::{self, Memory};
use crate::program::{DecodeOptions, Fusion, Program};
use crate::ptx::{self, Source};
use crate::{inspect, report};

/// A module, which is decoded as for `inspect` and as for the debugger.
pub fn ptx(input: &[u8]) -> Result<()> {
    let units = input::read_bytes("input.ptx", input, Options { arch: None });
    if let Ok(kernels) = units.and_then(|units| inspect::kernels(&units)) {
        report::inspect::text(&kernels);
        report::inspect::json(&kernels);
    }
    let program = link(vec![Source::new("input.ptx", String::from_utf8_lossy(input))])?;
    for entry in 0..program.entries().len() {
        program
            .kernel_with(entry, DecodeOptions { keep_registers: true, fusion: Fusion::Fused })?;
    }
    Ok(())
}

/// A file that holds modules: a dump, a fatbin, an object file or a library.
pub fn container(input: &[u8]) -> Result<()> {
    let arch = input.len().is_multiple_of(2).then_some(80);
    for unit in input::read_bytes("input", input, Options { arch })? {
        assert!(!unit.sources.is_empty(), "a unit has no module");
        link(unit.sources)?;
    }
    Ok(())
}

pub fn link(sources: Vec<Source>) -> Result<Program> {
    Program::link(sources.into_iter().map(ptx::parse).collect::<Result<_>>()?)
}

/// A format, a NUL, and the buffer of arguments.
pub fn printf(input: &[u8]) -> Result<()> {
    let format = input.split(|&byte| byte == 0).next().unwrap_or_default();
    for pointer_bytes in [4, 8] {
        let mut memory = Ring { bytes: [input, &[0]].concat(), pointer_bytes };
        let printed = printf::format(&mut memory, 0, format.len() as u64 + 1);
        let (text, arguments) = printed.ok_or_else(|| Error::new("it prints too much"))?;
        assert!(arguments as usize <= format.len());
        assert!(format.contains(&b'%') || text == String::from_utf8_lossy(format));
    }
    Ok(())
}

/// Bytes that repeat for ever, so that every pointer finds something.
struct Ring {
    bytes: Vec<u8>,
    pointer_bytes: u32,
}

impl Ring {
    fn starting_at(&self, address: u64) -> impl Iterator<Item = u8> {
        let (before, after) = self.bytes.split_at((address % self.bytes.len() as u64) as usize);
        after.iter().chain(before).copied().cycle()
    }
}

impl Memory for Ring {
    fn pointer_bytes(&self) -> u32 {
        self.pointer_bytes
    }

    fn read(&mut self, address: u64, size: u32) -> u64 {
        let bytes = self.starting_at(address).zip(0..size);
        bytes.map(|(byte, index)| u64::from(byte) << (8 * index)).sum()
    }

    fn string(&mut self, address: u64, most: u64) -> Vec<u8> {
        self.starting_at(address).take_while(|&byte| byte != 0).take(most as usize).collect()
    }
}
