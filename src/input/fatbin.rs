//! The container in which nvcc keeps the builds of one source file.
//!
//! All numbers are little-endian. A fatbin is a header (magic: 4 bytes, version: 2, header length:
//! 2, length of the entries: 8) and then entries, each a header of its own and a payload.

use std::io::Read;

use super::Options;
use super::target::{Reach, Target};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
pub const FATBIN_HEADER_BYTES: usize = 16;

/// So that a small file cannot ask for all of the machine's memory.
const MAX_PTX_BYTES_PER_FILE: usize = 2 << 30;
/// LZ4 cannot do better than this.
const MAX_LZ4_RATIO: usize = 255;

/// Offsets and widths in a fatbin's own header.
const HEADER_LENGTH: (usize, usize) = (6, 2);
const ENTRIES_LENGTH: (usize, usize) = (8, 8);

/// Offsets and widths in an entry's header.
mod field {
    pub const KIND: (usize, usize) = (0, 2);
    pub const HEADER_BYTES: (usize, usize) = (4, 4);
    pub const PAYLOAD_BYTES: (usize, usize) = (8, 8);
    pub const COMPRESSED_BYTES: (usize, usize) = (16, 4);
    pub const ARCH: (usize, usize) = (28, 4);
    pub const FLAGS: (usize, usize) = (40, 8);
    pub const PLAIN_BYTES: (usize, usize) = (56, 8);
}

const SHORTEST_ENTRY_HEADER: usize = 48;
const KIND_PTX: usize = 1;
const FLAG_ZLIB: usize = 0x1000;
const FLAG_LZ4: usize = 0x2000;
const FLAG_ZSTD: usize = 0x8000;
const FLAG_EXACT_TARGET: usize = 0x10_0000;
const FLAG_FAMILY_TARGET: usize = 0x20_0000;

/// What is wrong with a fatbin.
pub type Damage = String;

fn number(bytes: &[u8], (offset, width): (usize, usize)) -> Option<usize> {
    let mut value = [0; 8];
    value[..width].copy_from_slice(bytes.get(offset..offset + width)?);
    u64::from_le_bytes(value).try_into().ok()
}

/// The length of the whole fatbin that starts with these [`FATBIN_HEADER_BYTES`], if one does.
pub fn fatbin_length(header: &[u8]) -> Option<usize> {
    header_length(header)?.checked_add(number(header, ENTRIES_LENGTH)?)
}

/// A fatbin that holds this PTX as it is.
pub fn fatbin_of(ptx: &[u8]) -> Vec<u8> {
    let mut bytes = vec![0; FATBIN_HEADER_BYTES + SHORTEST_ENTRY_HEADER];
    let put = |header: &mut [u8], (offset, width): (usize, usize), value: usize| {
        header[offset..][..width].copy_from_slice(&(value as u64).to_le_bytes()[..width]);
    };
    let (header, entry) = bytes.split_at_mut(FATBIN_HEADER_BYTES);
    header[..MAGIC.len()].copy_from_slice(&MAGIC);
    put(header, HEADER_LENGTH, FATBIN_HEADER_BYTES);
    put(header, ENTRIES_LENGTH, SHORTEST_ENTRY_HEADER + ptx.len());
    put(entry, field::KIND, KIND_PTX);
    put(entry, field::HEADER_BYTES, SHORTEST_ENTRY_HEADER);
    put(entry, field::PAYLOAD_BYTES, ptx.len());
    [&bytes, ptx].concat()
}

fn header_length(header: &[u8]) -> Option<usize> {
    number(header, HEADER_LENGTH)
        .filter(|&bytes| header.starts_with(&MAGIC) && bytes >= FATBIN_HEADER_BYTES)
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
    flags: usize,
}

impl<'a> Entry<'a> {
    fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let length = number(bytes, field::HEADER_BYTES).filter(|&n| n >= SHORTEST_ENTRY_HEADER)?;
        let header = bytes.split_off(..length)?;
        let payload = bytes.split_off(..number(header, field::PAYLOAD_BYTES)?)?;
        Some(Self { header, payload, flags: number(header, field::FLAGS)? })
    }

    fn target(&self) -> Target {
        let reach = match self.flags {
            flags if flags & FLAG_EXACT_TARGET != 0 => Reach::Exact,
            flags if flags & FLAG_FAMILY_TARGET != 0 => Reach::Family,
            _ => Reach::AllLater,
        };
        Target { number: number(self.header, field::ARCH).unwrap_or(0) as u32, reach }
    }

    fn contents(&self, limit: usize) -> Result<Vec<u8>, Damage> {
        if self.flags & (FLAG_ZLIB | FLAG_LZ4 | FLAG_ZSTD) == 0 {
            return Ok(self.payload.to_vec());
        }
        let packed =
            number(self.header, field::COMPRESSED_BYTES).and_then(|n| self.payload.get(..n));
        let (packed, length) =
            packed.zip(number(self.header, field::PLAIN_BYTES)).ok_or(CUT_SHORT)?;
        if length > limit {
            return Err(format!("it claims more than {} GiB of PTX", MAX_PTX_BYTES_PER_FILE >> 30));
        }
        let plain = match self.flags {
            flags if flags & FLAG_ZSTD != 0 => unpack_zstd(packed, length),
            flags if flags & FLAG_LZ4 != 0 => unpack_lz4(packed, length),
            _ => {
                return Err(
                    "its compression is neither zstd nor LZ4; build with `-no-compress`".into()
                );
            }
        };
        Ok(plain.filter(|plain| plain.len() == length).ok_or("its compressed PTX is damaged")?)
    }
}

const CUT_SHORT: &str = "it is truncated or damaged";

fn unpack_zstd(packed: &[u8], length: usize) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).ok()?;
    decoder.take(length as u64 + 1).read_to_end(&mut plain).ok()?;
    Some(plain)
}

fn unpack_lz4(packed: &[u8], length: usize) -> Option<Vec<u8>> {
    lz4_flex::block::decompress(packed, length.min(packed.len() * MAX_LZ4_RATIO)).ok()
}

/// Collects the PTX of all the fatbins in one file.
pub struct Extractor {
    options: Options,
    bytes_left: usize,
    /// Whether there was any fatbin, with PTX or without.
    pub saw_fatbin: bool,
}

impl Extractor {
    pub fn new(options: Options) -> Self {
        Self { options, bytes_left: MAX_PTX_BYTES_PER_FILE, saw_fatbin: false }
    }

    /// The PTX for the best target of each fatbin in `bytes`, where linkers lay them end to end.
    pub fn extract(&mut self, mut bytes: &[u8]) -> Result<Vec<Vec<u8>>, Damage> {
        let mut modules = Vec::new();
        while let Some(after_padding) = bytes.iter().position(|&byte| byte != 0) {
            bytes = &bytes[after_padding..];
            let (start, end) = header_length(bytes).zip(fatbin_length(bytes)).ok_or(CUT_SHORT)?;
            let fatbin = bytes.split_off(..end).ok_or(CUT_SHORT)?;
            self.saw_fatbin = true;
            for entry in self.best_entries(&fatbin[start..])? {
                let text = entry.contents(self.bytes_left)?;
                self.bytes_left = self.bytes_left.saturating_sub(text.len());
                modules.push(text);
            }
        }
        Ok(modules)
    }

    fn best_entries<'a>(&self, mut bytes: &'a [u8]) -> Result<Vec<Entry<'a>>, Damage> {
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            entries.push(Entry::split_off(&mut bytes).ok_or(CUT_SHORT)?);
        }
        entries.retain(|entry| number(entry.header, field::KIND) == Some(KIND_PTX));
        let rank = |entry: &Entry| entry.target().rank(self.options);
        let best = entries.iter().map(rank).max();
        entries.retain(|entry| Some(rank(entry)) == best);
        Ok(entries)
    }
}
