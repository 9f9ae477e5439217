//! The memory of a process of the program, which any thread can reach at any time.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::cuda::gpu;

/// No page is smaller, so a read that stays inside one of these cannot fail halfway.
const PAGE_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct ProgramMemory {
    pub id: u32,
    file: Arc<File>,
}

impl ProgramMemory {
    pub(super) fn open(id: u32) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(format!("/proc/{id}/mem"))?;
        Ok(Self { id, file: Arc::new(file) })
    }

    /// The file is empty after `exit` or `exec`. Until then, address 0 is an error.
    pub(super) fn is_alive(&self) -> bool {
        !matches!(self.file.read_at(&mut [0], 0), Ok(0))
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(into, address)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, address)
    }

    /// Without its final zero.
    pub fn c_string(&self, address: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let (start, at) = (bytes.len(), address + bytes.len() as u64);
            bytes.resize(start + (PAGE_BYTES - at % PAGE_BYTES) as usize, 0);
            self.read(at, &mut bytes[start..])?;
            if let Some(end) = memchr::memchr(0, &bytes[start..]) {
                bytes.truncate(start + end);
                return Ok(bytes);
            }
        }
    }
}

impl gpu::Process for ProgramMemory {
    fn read(&mut self, address: u64, into: &mut [u8]) -> io::Result<()> {
        Self::read(self, address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        Self::write(self, address, bytes)
    }

    fn id(&self) -> Option<u32> {
        Some(self.id)
    }
}
