//! What Triton's cache says about a launch: `NAME.json` and `NAME.ttir` lie beside `NAME.ptx`.

use std::path::Path;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::files;
use crate::ptx::Type;

/// How a kernel was meant to be launched. The grid is never recorded.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Hints {
    #[serde(rename = "name")]
    pub kernel: String,
    /// Per block.
    #[serde(rename = "num_warps")]
    pub warps: u32,
    /// Dynamic shared memory.
    #[serde(rename = "shared")]
    pub shared_bytes: u32,
    /// Per block, behind the first parameter after `arguments`.
    #[serde(rename = "global_scratch_size", default)]
    pub scratch_bytes: u64,
    /// Per block, behind the second parameter after `arguments`.
    #[serde(rename = "profile_scratch_size", default)]
    pub profile_scratch_bytes: u64,
    #[serde(rename = "num_ctas", default = "one")]
    pub blocks_per_cluster: u32,
    #[serde(rename = "launch_cooperative_grid", default)]
    pub cooperative: bool,
    /// The first parameters of the kernel. Empty where there is no `.ttir`.
    #[serde(skip)]
    pub arguments: Vec<ArgumentHint>,
}

fn one() -> u32 {
    1
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgumentHint {
    pub name: String,
    pub ty: ArgumentType,
    /// The code assumes that the value, or the address, is a multiple of this.
    pub divisibility: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentType {
    Scalar(Type),
    /// To elements of this type.
    Pointer(Type),
    /// A tensor descriptor, or a type that is newer than this code.
    Other,
}

/// `None` unless Triton wrote the PTX file at `path`.
pub fn hints_beside(path: &Path) -> Result<Option<Hints>> {
    let metadata = path.with_extension("json");
    let read = |path: &Path| path.is_file().then(|| files::read_text(path).ok())?;
    let Some(json) = read(&metadata).filter(|json| json.contains("\"num_warps\"")) else {
        return Ok(None);
    };
    let mut hints: Hints = serde_json::from_str(&json).map_err(|cause| {
        Error::new(format!("cannot read Triton's metadata in {}: {cause}", metadata.display()))
    })?;
    if let Some(ir) = read(&path.with_extension("ttir")) {
        hints.arguments = arguments(&ir, &hints.kernel);
    }
    Ok(Some(hints))
}

/// Reads `tt.func public @kernel(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc(...), ...)`.
fn arguments(ir: &str, kernel: &str) -> Vec<ArgumentHint> {
    let Some((_, list)) = ir.split_once(&format!("tt.func public @{kernel}(")) else {
        return Vec::new();
    };
    list_items(list).into_iter().filter_map(argument).collect()
}

/// Splits at the commas outside brackets and strings, up to the bracket that closes the list.
fn list_items(list: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0u32, false);
    for (at, byte) in list.bytes().enumerate() {
        match byte {
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b',' | b')' if depth == 0 => {
                items.push(&list[start..at]);
                start = at + 1;
                if byte == b')' {
                    break;
                }
            }
            b'(' | b'<' | b'{' | b'[' => depth += 1,
            b')' | b'>' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    items
}

fn argument(item: &str) -> Option<ArgumentHint> {
    let (name, rest) = item.trim().strip_prefix('%')?.split_once(": ")?;
    let ty = match rest.strip_prefix("!tt.ptr<") {
        Some(pointee) => element_type(pointee).map(ArgumentType::Pointer),
        None => element_type(rest).map(ArgumentType::Scalar),
    };
    let stated =
        rest.split_once("tt.divisibility = ").and_then(|(_, n)| first_word(n).parse().ok());
    Some(ArgumentHint {
        name: name.to_owned(),
        ty: ty.unwrap_or(ArgumentType::Other),
        divisibility: stated.filter(|&divisor| divisor > 0).unwrap_or(1),
    })
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default()
}

/// Triton's integers have no sign, and PTX has no name for a lone 8-bit float.
fn element_type(text: &str) -> Option<Type> {
    Some(match first_word(text) {
        "i1" => Type::Pred,
        "i8" => Type::S8,
        "i16" => Type::S16,
        "i32" => Type::S32,
        "i64" => Type::S64,
        "f16" => Type::F16,
        "bf16" => Type::Bf16,
        "f32" => Type::F32,
        "f64" => Type::F64,
        name if name.starts_with("f8") => Type::B8,
        _ => return None,
    })
}
