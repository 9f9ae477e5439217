//! Reads code out of the program, which gives no length for it, and links several pieces.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::abi::{FatbinWrapper, JitInput};
use super::{Call, Handle, Ptr, Result, Status, Table, require};
use crate::files;
use crate::input::{FATBIN_HEADER_BYTES, fatbin_length, fatbin_of};

const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();
/// The wrapper of a program that `-rdc` linked, which lists the fatbins of its files.
const LINKED_WRAPPER: u32 = 2;
const ELF_MAGIC: [u8; 4] = *b"\x7fELF";
/// What our linker gives in place of machine code: this, a length of 8 bytes, and fatbins.
const LINKED_MAGIC: [u8; 4] = *b"\x7fPXR";

/// The count, the names and the values of the just-in-time compiler's options.
pub type JitOptions = (u32, Ptr<u32>, Ptr<u64>);

pub fn declare(table: &mut Table) {
    table.add("cuLinkCreate_v2", create_linker);
    table.add("cuLinkAddData_v2", add_data);
    table.add("cuLinkAddFile_v2", add_file);
    table.add("cuLinkComplete", complete);
    table.add("cuLinkDestroy", destroy_linker);
}

impl Call<'_> {
    /// PTX text, a cubin, or fatbins end to end.
    pub fn image(&self, address: u64) -> Result<Vec<u8>> {
        match self.get(Ptr::at(address))? {
            WRAPPER_MAGIC => self.wrapped(self.get(Ptr::at(address))?),
            LINKED_MAGIC => self.list(Ptr::at(address + 12), self.get(Ptr::at(address + 4))?),
            ELF_MAGIC => self.cubin(address),
            magic if magic.is_ascii() => {
                let text = self.c_string(address)?;
                let is_ptx = memchr::memmem::find(&text, b".version").is_some();
                Status::InvalidKernelImage.unless(is_ptx).map(|()| text)
            }
            _ => self.fatbin(address).or_else(|_| self.c_string(address)),
        }
    }

    fn fatbin(&self, address: u64) -> Result<Vec<u8>> {
        let header: [u8; FATBIN_HEADER_BYTES] = self.get(Ptr::at(address))?;
        let length = fatbin_length(&header).ok_or(Status::InvalidKernelImage)?;
        self.list(Ptr::at(address), length as u64)
    }

    /// The linked fatbin has only machine code, so the PTX comes from those that went into it.
    fn wrapped(&self, wrapper: FatbinWrapper) -> Result<Vec<u8>> {
        if wrapper.version != LINKED_WRAPPER {
            return self.fatbin(wrapper.fatbin);
        }
        let (mut image, mut next) = (Vec::new(), wrapper.prelinked);
        while let address @ 1.. = self.get(Ptr::<u64>::at(next))? {
            image.extend(self.fatbin(address)?);
            next += 8;
        }
        Ok(image)
    }

    /// It ends with its table of segments or that of sections.
    fn cubin(&self, address: u64) -> Result<Vec<u8>> {
        let [segments, sections]: [u64; 2] = self.get(Ptr::at(address + 32))?;
        let sizes: [u16; 4] = self.get(Ptr::at(address + 54))?;
        let end = |start: u64, at: usize| {
            start.saturating_add(u64::from(sizes[at]) * u64::from(sizes[at + 1]))
        };
        self.list(Ptr::at(address), end(segments, 0).max(end(sections, 2)))
    }

    /// Its name and contents. A relative path starts from the program's folder, not ours.
    pub fn file(&self, path: u64) -> Result<(String, Vec<u8>)> {
        let path = self.c_string(path)?;
        let path = OsStr::from_bytes(&path);
        let bytes = files::read(&self.proc_file("cwd").join(path), files::MOST_BYTES)
            .or(Err(Status::FileNotFound))?;
        Ok((path.display().to_string(), bytes))
    }

    pub fn program_name(&self) -> String {
        let program = self.proc_file("exe").read_link().unwrap_or_default();
        program.file_name().unwrap_or_default().display().to_string()
    }
}

fn create_linker(call: &mut Call, options: JitOptions, out: Ptr<Handle>) -> Result {
    call.write_logs(options, "")?;
    let handle = call.linkers.add(Vec::new());
    call.put(out, handle)
}

fn add(call: &mut Call, linker: Handle, kind: u32, bytes: &[u8]) -> Result {
    let fatbin = match JitInput::from_repr(kind) {
        Some(JitInput::Ptx) => &fatbin_of(bytes),
        Some(JitInput::Fatbinary) => bytes,
        Some(JitInput::Cubin) => match bytes.strip_prefix(&LINKED_MAGIC) {
            Some(linked) => linked.get(8..).ok_or(Status::InvalidKernelImage)?,
            None => return Err(call.unsupported("linking machine code")),
        },
        None => return Err(call.unsupported("linking objects, archives or NVVM")),
    };
    call.linkers.get_mut(linker)?.extend(fatbin);
    Ok(())
}

fn add_data(
    call: &mut Call,
    linker: Handle,
    kind: u32,
    (data, size): (u64, u64),
    _name: u64,
    _: JitOptions,
) -> Result {
    require(size > 0)?;
    let bytes = call.list(Ptr::at(data), size)?;
    add(call, linker, kind, &bytes)
}

fn add_file(call: &mut Call, linker: Handle, kind: u32, path: u64, _: JitOptions) -> Result {
    let (_, bytes) = call.file(path)?;
    add(call, linker, kind, &bytes)
}

fn complete(call: &mut Call, linker: Handle, out: Ptr<u64>, size: Ptr<u64>) -> Result {
    let fatbins = call.linkers.get(linker)?;
    let linked = [&LINKED_MAGIC[..], &(fatbins.len() as u64).to_le_bytes(), fatbins].concat();
    let address = call.constant(&linked)?;
    call.put(out, address)?;
    call.offer(size, linked.len() as u64)
}

fn destroy_linker(call: &mut Call, linker: Handle) -> Result {
    call.linkers.remove(linker).map(drop)
}
