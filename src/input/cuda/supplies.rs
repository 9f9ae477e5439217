//! Definitions that old code takes for granted, and that today's toolkits lack.

use super::diagnostics::Failure;
use super::outline::{self, Outline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    StandardHeaders,
    VectorHelpers,
    TextureReferences,
    UnsyncedWarpFunctions,
}

#[rustfmt::skip]
const STANDARD_NAMES: [&str; 19] = [
    "printf", "assert", "uint", "ushort", "uchar", "int8_t", "int16_t", "int32_t", "int64_t",
    "uint8_t", "uint16_t", "uint32_t", "uint64_t", "FLT_MAX", "FLT_MIN", "DBL_MAX", "INT_MAX",
    "INT_MIN", "UINT_MAX",
];
const VECTOR_TYPES: [&str; 9] =
    ["float2", "float3", "float4", "int2", "int3", "int4", "uint2", "uint3", "uint4"];
const VECTOR_NAMES: [&str; 7] = ["dot", "cross", "length", "normalize", "lerp", "clamp", "reflect"];
/// How nvcc and clang say that an operator or an overload is missing.
const OVERLOAD_ERRORS: [&str; 7] = [
    "no operator",
    "invalid operands",
    "no viable overloaded",
    "no matching function",
    "too few arguments",
    "no suitable conversion",
    "invalid argument type",
];
const WARP_NAMES: [&str; 7] =
    ["__shfl", "__shfl_up", "__shfl_down", "__shfl_xor", "__any", "__all", "__ballot"];

impl Supply {
    pub const ALL: [Self; 4] = [
        Self::StandardHeaders,
        Self::VectorHelpers,
        Self::TextureReferences,
        Self::UnsyncedWarpFunctions,
    ];

    pub fn is_needed(self, outline: &Outline, failure: &Failure) -> bool {
        let undefined = failure.undefined_names();
        let lacks = |names: &[&str]| names.iter().any(|name| undefined.contains(name));
        let is_followed_by = |word: &str, bracket: char| {
            let mut places = outline::occurrences(&outline.code, word);
            places.any(|at| outline.code[at + word.len()..].trim_start().starts_with(bracket))
        };
        match self {
            Self::StandardHeaders => lacks(&STANDARD_NAMES),
            Self::UnsyncedWarpFunctions => lacks(&WARP_NAMES),
            Self::TextureReferences => is_followed_by("texture", '<'),
            Self::VectorHelpers => {
                let mut messages = failure.diagnostics.iter().map(|found| &found.message);
                let lacks_overload =
                    messages.any(|text| OVERLOAD_ERRORS.iter().any(|sign| text.contains(sign)));
                lacks_overload && VECTOR_TYPES.iter().any(|ty| outline.mentions(ty))
                    || VECTOR_NAMES.iter().any(|name| lacks(&[name]) && is_followed_by(name, '('))
            }
        }
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::StandardHeaders => include_str!("headers/standard.h"),
            Self::VectorHelpers => include_str!("headers/vectors.h"),
            Self::TextureReferences => include_str!("headers/textures.h"),
            Self::UnsyncedWarpFunctions => include_str!("headers/warp.h"),
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::StandardHeaders => "included the standard C headers",
            Self::VectorHelpers => "supplied the vector operators and helpers of `cutil_math.h`",
            Self::TextureReferences => {
                "made each `texture<>` reference an unfiltered array of 65536 texels, 256 to a \
                 row, which holds zeros until `--global` or `[globals]` fills it"
            }
            Self::UnsyncedWarpFunctions => {
                "made `__shfl`, `__ballot`, `__any` and `__all` their `_sync` forms, over the \
                 active lanes"
            }
        }
    }
}
