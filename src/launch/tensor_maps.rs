//! The `[tensor_maps]` of a launch file.

use super::Setup;
use super::plan::TensorMapPlan;
use crate::error::{Error, Result};
use crate::machine::asynchronous::{MapElement, TensorMap, Tiling};
use crate::machine::{Description, Purpose};

impl TensorMapPlan {
    /// Gives the map, and the address of a copy in global memory for a kernel that takes a pointer.
    pub(super) fn install(&self, name: &str, setup: &mut Setup) -> Result<(TensorMap, u64)> {
        let buffer = setup.buffer(&self.buffer)?;
        let tiling = Tiling {
            address: setup.device.memory[buffer.allocation].base,
            element: self.ty.unwrap_or(MapElement::of(buffer.ty.ptx_type())),
            extents: &self.dims,
            strides: &self.strides,
            box_extents: &self.box_dims,
            element_strides: &self.element_strides,
            swizzle: self.swizzle,
            fills_with_nan: self.nan_fill,
        };
        let map = TensorMap::tiled(&tiling)
            .map_err(|cause| Error::new(format!("this is not a valid tensor map: {cause}")))?;
        let description =
            Description { name: name.into(), purpose: Purpose::Buffer, element: None };
        let id = setup.device.memory.allocate(description, TensorMap::BYTES.into())?;
        setup.device.memory[id].write(0, &map.0);
        Ok((map, setup.device.memory[id].base))
    }
}
