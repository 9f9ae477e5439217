//! Fatbins, and the object files, executables and libraries that hold them.

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use super::Options;
use super::fatbin::{self, Extractor};
use super::file::{self, Contents};
use crate::error::{Error, Result};
use crate::files;
use crate::ptx::Source;

/// Linked code, then separately compiled code, as ELF, PE (cut to 8 bytes) and Mach-O name them.
const FATBIN_SECTIONS: [&str; 5] =
    [".nv_fatbin", "__nv_relfatbin", ".nv_fatb", "__nv_rel", "__nv_fatbin"];

const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
/// Its members are files of their own.
const THIN_ARCHIVE: &[u8] = b"!<thin>\n";
const ELF_MACHINE: std::ops::Range<usize> = 18..20;
const MACHINE_CUDA: [u8; 2] = 190u16.to_le_bytes();

/// Tells by the first bytes of a file.
pub fn is_binary(head: &[u8]) -> bool {
    let (pe, coff_x64, mach_o) = (b"MZ\x90", b"\x64\x86", b"\xcf\xfa\xed\xfe");
    let magics: [&[u8]; _] = [&fatbin::MAGIC, ELF, ARCHIVE, THIN_ARCHIVE, pe, coff_x64, mach_o];
    magics.iter().any(|magic| head.starts_with(magic))
}

pub fn modules(name: &str, bytes: &[u8], options: Options) -> Result<Contents> {
    if bytes.starts_with(ELF) && bytes.get(ELF_MACHINE) == Some(&MACHINE_CUDA) {
        return Ok(Contents::Cubin);
    }
    let mut extractor = Extractor::new(options);
    let sources = if bytes.starts_with(ARCHIVE) || bytes.starts_with(THIN_ARCHIVE) {
        archive_modules(name, bytes, &mut extractor)?
    } else {
        object_modules(name, bytes, &mut extractor)?
    };
    Ok(match (sources.is_empty(), extractor.saw_fatbin) {
        (false, _) => Contents::Modules(sources),
        (true, true) => Contents::MachineCodeOnly,
        (true, false) => Contents::NoGpuCode,
    })
}

fn archive_modules(name: &str, bytes: &[u8], extractor: &mut Extractor) -> Result<Vec<Source>> {
    let damaged = |cause| file::cannot_read(name, cause);
    let mut sources = Vec::new();
    for member in ArchiveFile::parse(bytes).map_err(damaged)?.members() {
        let member = member.map_err(damaged)?;
        let contents = member.data(bytes).map_err(damaged)?;
        if is_binary(contents) {
            let name = format!("{name}({})", String::from_utf8_lossy(member.name()));
            sources.extend(object_modules(&name, contents, extractor)?);
        }
    }
    Ok(sources)
}

fn object_modules(name: &str, bytes: &[u8], extractor: &mut Extractor) -> Result<Vec<Source>> {
    let sections = if bytes.starts_with(&fatbin::MAGIC) {
        vec![bytes]
    } else {
        fatbin_sections(bytes).map_err(|cause| file::cannot_read(name, cause))?
    };
    let mut texts = Vec::new();
    for section in sections {
        let damaged = |damage| Error::new(format!("cannot read a fatbin in {name}: {damage}"));
        texts.extend(extractor.extract(section).map_err(damaged)?);
    }
    let alone = texts.len() == 1;
    let source = |(text, number): (Vec<u8>, u32)| {
        let name = if alone { name.to_owned() } else { format!("{name}#{number}") };
        Source::new(name, files::text(&text))
    };
    Ok(texts.into_iter().zip(1..).map(source).collect())
}

fn fatbin_sections(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
    let file = object::File::parse(bytes)?;
    let wanted =
        file.sections().filter(|s| s.name().is_ok_and(|name| FATBIN_SECTIONS.contains(&name)));
    wanted.map(|section| section.data()).collect()
}
