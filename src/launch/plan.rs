//! A launch file as plain data. Flags and guesses give the same type, and it can be written back.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Guesses;
use super::origin::Origin;
use super::{ElementType, ExpectPlan, Number, PointerPlan, TexturePlan};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::machine::asynchronous::MapElement;
use crate::versions;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(rename = "format", skip_serializing)]
    pub(super) _format: Option<u32>,
    /// Relative to the launch file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<PathBuf>,
    /// Whether products are fused into sums, as `ptxas` does it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fmad: bool,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub buffers: IndexMap<String, BufferPlan>,
    /// Contents for the module's own variables.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub globals: IndexMap<String, BufferPlan>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub textures: IndexMap<String, TexturePlan>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub surfaces: IndexMap<String, TexturePlan>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub samplers: IndexMap<String, TexturePlan>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tensor_maps: IndexMap<String, TensorMapPlan>,
    /// What buffers and globals must hold in the end.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub expect: IndexMap<String, ExpectPlan>,
    #[serde(default, rename = "launch")]
    pub launches: Vec<LaunchPlan>,
    /// What [`crate::guess::complete`] added.
    #[serde(skip)]
    pub guesses: Guesses,
    #[serde(skip)]
    pub(super) origin: Origin,
}

/// At most one of `fill`, `values` and `file` gives the contents; with none it is uninitialised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { type = \"f32\", len = 32 }")]
pub struct BufferPlan {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<ElementType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub len: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<Fill>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<Number>>,
    /// A `.npy` file, relative to the launch file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointers: Vec<PointerPlan>,
    /// The first byte of each stretch that counts as never written, and the byte after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uninitialized: Vec<[u32; 2]>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub freed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Constant(Number),
    Iota,
    Random,
}

/// The arguments of `cuTensorMapEncodeTiled`, innermost dimension first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMapPlan {
    pub buffer: String,
    /// The buffer's, where there is none.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<MapElement>,
    pub dims: Vec<u64>,
    #[serde(rename = "box")]
    pub box_dims: Vec<u32>,
    #[serde(default)]
    pub swizzle: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strides: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub element_strides: Vec<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub nan_fill: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a `[[launch]]` table")]
pub struct LaunchPlan {
    /// Mangled or plain. A module with one kernel needs none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid: Option<Extent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<Extent>,
    /// Dynamic shared memory, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<Extent>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cooperative: bool,
    #[serde(default)]
    pub args: Vec<Argument>,
}

/// A size written with one to three sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent(pub Dim3);

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// Takes its width from the parameter.
    Number(Number),
    Typed(ElementType, Number),
    /// A buffer, global, texture or tensor map. The offset is in bytes.
    Name {
        name: String,
        offset: i64,
    },
    /// A struct passed by value, in C layout.
    Struct(Vec<Argument>),
}

impl Plan {
    pub fn read(path: &Path) -> Result<Self> {
        let text = crate::files::read_text(path)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        Self::parse(&path.display().to_string(), folder, text)
    }

    /// `name` is what messages call the file, and its paths start from `folder`.
    pub fn parse(name: &str, folder: &Path, text: String) -> Result<Self> {
        versions::check_toml(name, "a launch file", &text, FORMAT)?;
        let origin = Origin::new(name, folder, text);
        Ok(Self { origin: origin.clone(), ..origin.deserialize()? })
    }

    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self)
            .map_err(|error| Error::new(format!("cannot write the launch file: {error}")))
    }

    /// Where a path that the launch file gives is on disk.
    pub fn locate(&self, path: &Path) -> PathBuf {
        self.origin.folder().join(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVERYTHING: &str = r#"
        module = "saxpy.ptx"
        [buffers]
        x = { type = "f32", len = 1024, fill = "random", min = -1, max = 1.5, seed = 1 }
        y = { type = "bf16", len = 8, fill = "iota" }
        z = { type = "u64", len = 2, fill = 0xffffffffffffffff }
        w = { file = "weights.npy" }
        [globals]
        taps = { type = "f32", values = [0.25, 1, -inf] }
        [textures]
        points = { buffer = "x", channels = 4 }
        [tensor_maps]
        tile = { buffer = "x", dims = [32, 32], box = [32, 8], swizzle = 64 }
        [[launch]]
        kernel = "saxpy"
        grid = [4, 2]
        block = 256
        cluster = [2, 1, 1]
        cooperative = true
        args = [1024, 2.0, "x", "y+16", "y-8", ["i32:3", "x", "f32:0.5"], "points"]
    "#;

    fn parse(text: &str) -> Result<Plan> {
        Plan::parse("launch.toml", Path::new(""), text.to_owned())
    }

    #[test]
    fn a_plan_survives_being_written() {
        let plan = parse(EVERYTHING).unwrap();
        let again = parse(&plan.to_toml().unwrap()).unwrap();
        assert_eq!(plan.launches[0].grid, Some(Extent(Dim3([4, 2, 1]))));
        assert_eq!(plan.launches[0].args[4], Argument::Name { name: "y".into(), offset: -8 });
        assert_eq!(plan.buffers["z"].fill, Some(Fill::Constant(Number::Integer(u64::MAX.into()))));
        assert_eq!(
            (plan.module, plan.buffers, plan.globals, plan.launches),
            (again.module, again.buffers, again.globals, again.launches)
        );
        assert_eq!((plan.textures, plan.tensor_maps), (again.textures, again.tensor_maps));
    }

    #[test]
    fn an_unknown_key_is_placed_and_gets_the_nearest() {
        let error = parse("[[launch]]\ngrid = 1\nblok = 32\n").unwrap_err();
        assert_eq!(error.to_string(), "launch.toml:3:1: unknown key `blok`");
        assert_eq!(error.help(), ["did you mean `block`?"]);
    }
}
