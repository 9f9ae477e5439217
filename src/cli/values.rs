//! Parsers for the values of flags whose types have none of their own.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::error::{Error, Result};
use crate::escape;
use crate::input::samples;

/// A path, or `sample:NAME` in its place.
pub fn input() -> impl TypedValueParser<Value = PathBuf> {
    // clap shows only an error's own text.
    let with_help = |error: Error| {
        let parts = [&[error.to_string()], error.help()].concat();
        escape::one_line(&parts.join("; "))
    };
    PathBufValueParser::new().try_map(move |path| samples::resolve(path).map_err(with_help))
}

/// A slip in its name would otherwise show only as something that is not found in it.
pub fn folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new()
        .try_map(|path| if path.is_dir() { Ok(path) } else { Err("there is no such folder") })
}

pub fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| Error::new("give a number above 0"))
}

/// It needs a unit, since a bare number is more likely meant as megabytes than as bytes.
pub fn memory(text: &str) -> Result<u64> {
    let size = bytes(text).filter(|_| text.ends_with(char::is_alphabetic));
    size.ok_or_else(|| Error::new("give a whole number with K, M or G, such as 512M"))
}

pub fn shared_memory(text: &str) -> Result<u32> {
    let size = bytes(text).and_then(|bytes| bytes.try_into().ok());
    size.ok_or_else(|| Error::new("give a whole number of bytes under 4G, such as 4096 or 4K"))
}

/// As in CUDA's manuals, a kilobyte has 1,024.
fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let shift = match &*unit.to_ascii_uppercase() {
        "" | "B" => 0,
        "K" | "KB" | "KI" | "KIB" => 10,
        "M" | "MB" | "MI" | "MIB" => 20,
        "G" | "GB" | "GI" | "GIB" => 30,
        _ => return None,
    };
    number.trim_end().parse::<u64>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        let sizes = ["4096", "4096B", "4k", "4KB", "4 KiB"].map(|text| shared_memory(text).ok());
        assert_eq!(sizes, [Some(4096); 5]);
        assert_eq!(["4G", "1.5k", "-1", "k", "4x"].map(|text| shared_memory(text).ok()), [None; 5]);
        let sizes = ["512M", "8Gi", "512", "99999999999G"].map(|text| memory(text).ok());
        assert_eq!(sizes, [Some(512 << 20), Some(8 << 30), None, None]);
    }
}
