//! How coordinates become texels.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::program::{Global, Program};
use crate::ptx::Type;
use crate::ptx::ast::Initializer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Point,
    Linear,
}

/// What lies beyond an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AddressMode {
    /// Clamps unless coordinates are normalised, as does the next.
    Wrap,
    Mirror,
    Clamp,
    Border,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub filter: Filter,
    pub address: [AddressMode; 3],
    /// Whether the whole texture spans 0 to 1.
    pub normalized_coords: bool,
    /// The bits of four floats, or of four integers where fetches give integers.
    pub border: [u32; 4],
    /// The filter between the levels of a mipmap.
    pub level_filter: Filter,
    pub level_bias: f32,
    /// The least and the greatest level.
    pub level_range: [f32; 2],
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            filter: Filter::Point,
            address: [AddressMode::Clamp; 3],
            normalized_coords: false,
            border: [0; 4],
            level_filter: Filter::Point,
            level_bias: 0.0,
            level_range: [0.0, f32::INFINITY],
        }
    }
}

impl Sampler {
    /// What the declaration of a `.texref` or `.samplerref` variable asks for.
    pub fn declared(program: &Program, reference: &Global) -> Result<Self> {
        let module = &program.modules()[reference.module];
        let normalized_coords = reference.ty == Type::SamplerRef;
        let mut sampler = Self { normalized_coords, ..Self::default() };
        if let Some(Initializer::Fields(fields)) = &reference.declaration.initializer {
            for &(name, value) in fields {
                sampler.set(module.text(name), module.text(value)).ok_or_else(|| {
                    module.source.error(value, format!("`{}` cannot be this", module.text(name)))
                })?;
            }
        }
        Ok(sampler)
    }

    fn set(&mut self, field: &str, value: &str) -> Option<()> {
        let mode = match value {
            "wrap" => Some(AddressMode::Wrap),
            "mirror" => Some(AddressMode::Mirror),
            "clamp_to_edge" => Some(AddressMode::Clamp),
            "clamp_to_border" => Some(AddressMode::Border),
            _ => None,
        };
        match (field, value) {
            ("filter_mode", "nearest") => self.filter = Filter::Point,
            ("filter_mode", "linear") => self.filter = Filter::Linear,
            ("addr_mode_0", _) => self.address[0] = mode?,
            ("addr_mode_1", _) => self.address[1] = mode?,
            ("addr_mode_2", _) => self.address[2] = mode?,
            ("normalized_coords", "0" | "1") => self.normalized_coords = value == "1",
            ("force_unnormalized_coords", "0" | "1") => self.normalized_coords = value == "0",
            // These describe the memory, which comes with the binding.
            ("width" | "height" | "depth" | "channel_data_type" | "channel_order", _) => {}
            _ => return None,
        }
        Some(())
    }
}
