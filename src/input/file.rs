//! The modules in one file, whatever its kind.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{Options, binary, bundle, dump};
use crate::error::{Error, Result};
use crate::files;
use crate::ptx::{self, Home, Source};

pub const STANDARD_INPUT: &str = "-";

/// Enough to get past the comments that compilers put before `.version`.
const HEAD_BYTES: u64 = 4096;
/// How files from gzip, zip, xz and zstd start.
const COMPRESSED: [&[u8]; 4] = [b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];

pub enum Contents {
    /// At least one.
    Modules(Vec<Source>),
    Cubin,
    /// Fatbins, none of which has PTX.
    MachineCodeOnly,
    /// What `cuobjdump -sass` prints.
    Disassembly,
    Compressed,
    /// One that came where only code is read, as from a pipe.
    Bundle,
    NoGpuCode,
}

impl Contents {
    pub fn or_error(self, name: &str) -> Result<Vec<Source>> {
        let keep_ptx = "have nvcc keep the PTX: add `-gencode arch=compute_80,code=compute_80`, \
                        with your architecture's number";
        let (problem, help) = match self {
            Self::Modules(sources) => return Ok(sources),
            Self::Cubin => (
                "is a cubin, which holds machine code and no PTX",
                "build with `nvcc -ptx` in place of `-cubin`",
            ),
            Self::MachineCodeOnly => ("holds GPU code, but no PTX", keep_ptx),
            Self::Disassembly => (
                "is SASS, a GPU's machine code, and not PTX",
                "get the PTX with `cuobjdump -ptx`, or give ptxray the binary",
            ),
            Self::Compressed => ("is compressed", "unpack it first"),
            Self::Bundle => {
                ("is a bundle, which is read only from a file of its own", "name that file")
            }
            Self::NoGpuCode => (
                "holds no PTX, nor any other GPU code",
                "give the file that nvcc built, with `-gencode arch=compute_80,code=compute_80` \
                 or the like to keep the PTX",
            ),
        };
        Err(Error::new(format!("{name} {problem}")).with_help(help))
    }
}

/// What messages call the file.
pub fn name_of(path: &Path) -> String {
    if path == STANDARD_INPUT { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn can_be_read_twice(path: &Path) -> bool {
    path != STANDARD_INPUT && files::is_plain(path)
}

pub fn cannot_read(name: &str, cause: impl Display) -> Error {
    Error::new(format!("cannot read {name}: {cause}"))
}

pub fn load(path: &Path, options: Options) -> Result<Contents> {
    let name = name_of(path);
    let bytes = match path == STANDARD_INPUT {
        true => files::read_stream(io::stdin(), files::MOST_BYTES),
        false => files::read(path, files::MOST_BYTES),
    };
    let mut contents = modules(&name, bytes.map_err(|cause| cannot_read(&name, cause))?, options)?;
    if let Contents::Modules(sources) = &mut contents {
        for source in sources {
            source.home = Home::Folder(path.parent().unwrap_or(path).to_owned());
        }
    }
    Ok(contents)
}

pub fn modules(
    name: &str,
    bytes: impl AsRef<[u8]> + Into<Vec<u8>>,
    options: Options,
) -> Result<Contents> {
    let raw = bytes.as_ref();
    if binary::is_binary(raw) {
        return binary::modules(name, raw, options);
    } else if COMPRESSED.iter().any(|magic| raw.starts_with(magic)) {
        return Ok(Contents::Compressed);
    } else if bundle::starts_one(&raw[..raw.len().min(HEAD_BYTES as usize)]) {
        return Ok(Contents::Bundle);
    }
    let text = files::into_text(bytes.into());
    if !dump::is_dump(&text) {
        return Ok(Contents::Modules(vec![Source::new(name, text)]));
    } else if ptx::is_sass(&text) {
        return Ok(Contents::Disassembly);
    }
    let sources = dump::modules(name, &text)?;
    Ok(if sources.is_empty() { Contents::MachineCodeOnly } else { Contents::Modules(sources) })
}

/// In the order of preference, where both hold the same code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Text,
    Binary,
}

/// What a file in a folder is, by its name or its first bytes. `None` if it cannot hold PTX.
pub fn kind_of(path: &Path) -> io::Result<Option<Kind>> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ptx")) {
        return Ok(Some(Kind::Text));
    }
    let head = head_of(path)?;
    if binary::is_binary(&head) {
        return Ok(Some(Kind::Binary));
    }
    let text = files::text(&head);
    let first =
        text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with("//"));
    Ok(first
        .filter(|line| line.starts_with(".version") || dump::is_banner(line))
        .map(|_| Kind::Text))
}

pub fn head_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
