//! Reading and writing whole files, with errors that name them.

use std::borrow::Cow;
use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::HumanBytes;

use crate::allowance;
use crate::error::{Error, Result};

/// For what tools write: PTX, binaries, arrays and reports.
pub const MOST_BYTES: u64 = 8 << 30;
/// For what people write or paste.
pub const MOST_TEXT_BYTES: u64 = 256 << 20;
/// A pipe or a device has no size to refuse it by, and may have no end.
const MOST_PIPED_BYTES: u64 = 1 << 30;

/// The whole file, if it has no more than `most` bytes.
pub fn read(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let about = file.metadata()?;
    if about.is_dir() {
        return Err(io::Error::other("it is a folder"));
    } else if !about.is_file() {
        return read_stream(file, most);
    } else if about.len() > most {
        let (size, most) = (HumanBytes(about.len()), HumanBytes(most));
        return Err(io::Error::other(format!("it has {size}, and the limit is {most}")));
    }
    read_up_to(file, about.len(), most)
}

pub fn read_stream(stream: impl Read, most: u64) -> io::Result<Vec<u8>> {
    read_up_to(stream, 0, most.min(MOST_PIPED_BYTES))
}

fn read_up_to(mut reader: impl Read, expected: u64, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    allowance::fallibly(|| {
        bytes.try_reserve_exact(expected as usize)?;
        reader.by_ref().take(most).read_to_end(&mut bytes)
    })?;
    if bytes.len() as u64 == most && reader.read(&mut [0])? > 0 {
        let most = HumanBytes(most);
        return Err(io::Error::other(format!("it goes on past the limit of {most}")));
    }
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MOST_TEXT_BYTES)
}

pub fn read_text_up_to(path: &Path, most: u64) -> Result<String> {
    let bytes = read(path, most).map_err(|cause| cannot_read(path, cause))?;
    Ok(text(&bytes).into_owned())
}

pub fn cannot_read(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read `{}`: {cause}", path.display()))
}

/// As [`decode`], with plain spaces for the non-breaking ones that come with a copy from a web page.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let text = decode(bytes);
    match memchr::memmem::find(text.as_bytes(), "\u{a0}".as_bytes()) {
        Some(_) => text.replace('\u{a0}', " ").into(),
        None => text,
    }
}

/// As [`text`], with no copy where nothing has to change.
pub fn into_text(bytes: Vec<u8>) -> String {
    match text(&bytes) {
        Cow::Borrowed(same) if same.len() == bytes.len() => {
            String::from_utf8(bytes).expect("these bytes were just read as UTF-8")
        }
        changed => changed.into_owned(),
    }
}

/// UTF-8, or what a byte-order mark says, less the NUL that ends a C string. Where no line ends in
/// LF, CR ends them.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text: Cow<str> = match encoding_rs::UTF_8.decode(bytes).0 {
        Cow::Borrowed(text) => text.trim_end_matches('\0').into(),
        Cow::Owned(text) => text.trim_end_matches('\0').to_owned().into(),
    };
    if text.contains('\n') { text } else { text.replace('\r', "\n").into() }
}

/// Adds to a text file, or starts one. Its own bytes stay, unless UTF-8 cannot follow them.
pub fn append(path: &Path, addition: &str) -> Result<()> {
    if !is_plain(path) {
        return write(path, addition);
    }
    let old = read(path, MOST_TEXT_BYTES).map_err(|cause| cannot_read(path, cause))?;
    let (whole, joined) = (decode(&old) + addition, [&old, addition.as_bytes()].concat());
    let new = if decode(&joined) == whole { &joined } else { whole.as_bytes() };
    // The file that was read is the one to grow, so a link to it stays a link.
    let target = if path.is_symlink() { path.canonicalize() } else { Ok(path.to_owned()) };
    write(&target.map_err(|cause| cannot_write(path, cause))?, new)
}

/// [`write_atomically`], for contents that are at hand.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_atomically(path, |file| file.write_all(contents.as_ref()))
}

/// A reader finds the old contents or the new, never a part. Missing folders are made. A link to
/// a file is replaced and not followed, since a stranger may have chosen both it and the name.
///
/// A pipe or a device is written to and not replaced, and its reader may leave early.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let attempt = || {
        if is_stream(path) {
            return write(&mut File::options().append(true).open(path)?);
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        // Made by hand, since a temporary file would keep permissions that hide it from others.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        let old = path.symlink_metadata().ok().filter(fs::Metadata::is_file);
        if let Some(old) = &old {
            // What was private stays so. Some file systems have no permissions to set.
            let _ = draft.as_file().set_permissions(old.permissions());
        }
        write(draft.as_file_mut())?;
        if old.is_some() {
            // A network's file system may tell only now that it is full.
            draft.as_file().sync_data()?;
        }
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    match attempt() {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(path, cause)),
        _ => Ok(()),
    }
}

/// Whether it is a file that starts afresh each time that it is opened, unlike a pipe or a device.
pub fn is_plain(path: &Path) -> bool {
    !is_open_already(path) && path.is_file()
}

fn is_stream(path: &Path) -> bool {
    is_open_already(path) || path.metadata().is_ok_and(|found| !found.is_file())
}

/// These may lead to a file, but one that others are reading or writing as well.
fn is_open_already(path: &Path) -> bool {
    let open_files = ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    open_files.iter().any(|open| path.starts_with(open))
}

/// The last part of a path that a module records, which may come from any system.
pub fn base_name(recorded: &str) -> &str {
    recorded.rsplit(['/', '\\']).next().unwrap_or_default()
}

pub fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::new(format!("cannot write `{}`: {cause}", path.display()))
}

/// For what can be made again. `None` where the user has no such folder.
pub fn cache_folder() -> Option<PathBuf> {
    let named = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = named("XDG_CACHE_HOME")
        .or_else(|| named("LOCALAPPDATA"))
        .or_else(|| Some(named("HOME")?.join(".cache")));
    Some(caches?.join("ptxray"))
}
