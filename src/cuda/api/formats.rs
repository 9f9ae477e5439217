//! The format of a texel, as each API spells it.

use super::abi::{ArrayFormat, ChannelFormat, ChannelKind};
use super::{Result, Status, require};
use crate::machine::texture::Format;
use crate::ptx::Type;

const CHANNELS: [(Type, ChannelKind, ArrayFormat); 8] = [
    (Type::U8, ChannelKind::Unsigned, ArrayFormat::UnsignedInt8),
    (Type::U16, ChannelKind::Unsigned, ArrayFormat::UnsignedInt16),
    (Type::U32, ChannelKind::Unsigned, ArrayFormat::UnsignedInt32),
    (Type::S8, ChannelKind::Signed, ArrayFormat::SignedInt8),
    (Type::S16, ChannelKind::Signed, ArrayFormat::SignedInt16),
    (Type::S32, ChannelKind::Signed, ArrayFormat::SignedInt32),
    (Type::F16, ChannelKind::Float, ArrayFormat::Half),
    (Type::F32, ChannelKind::Float, ArrayFormat::Float),
];
const COUNTS: [u32; 3] = [1, 2, 4];

fn all() -> impl Iterator<Item = Format> {
    CHANNELS.iter().flat_map(|&(channel, ..)| COUNTS.map(|channels| Format { channel, channels }))
}

fn row(format: Format) -> (Type, ChannelKind, ArrayFormat) {
    CHANNELS.into_iter().find(|row| row.0 == format.channel).unwrap_or(CHANNELS[0])
}

pub fn for_runtime(format: Format) -> ChannelFormat {
    let bits = [0, 1, 2, 3].map(|at| if at < format.channels { format.channel.bits() } else { 0 });
    ChannelFormat { bits, kind: row(format).1 as u32 }
}

pub fn for_driver(format: Format) -> u32 {
    row(format).2 as u32
}

impl super::Call<'_> {
    pub fn runtime_format(&self, given: ChannelFormat) -> Result<Format> {
        if ChannelKind::from_repr(given.kind).is_none() {
            return Err(self.unsupported("a packed, compressed or normalised channel format"));
        }
        let is_given = |known: ChannelFormat| known.bits == given.bits && known.kind == given.kind;
        all().find(|&format| is_given(for_runtime(format))).ok_or(Status::InvalidChannelDescriptor)
    }

    pub fn driver_format(&self, code: u32, channels: u32) -> Result<Format> {
        require(code != 0 && COUNTS.contains(&channels))?;
        let format =
            all().find(|&format| for_driver(format) == code && format.channels == channels);
        format.ok_or_else(|| self.unsupported("a packed, compressed or normalised array format"))
    }
}
