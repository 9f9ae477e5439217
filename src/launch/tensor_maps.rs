//! The `[tensor_maps]` of a launch file.

use super::Setup;
use super::plan::TensorMapPlan;
use crate::error::{Error, Result};
use crate::machine::asynchronous::TensorMap;
use crate::machine::{Description, Purpose};

impl TensorMapPlan {
    /// Gives the map, and the address of a copy in global memory for a kernel that takes a pointer.
    pub(super) fn install(&self, name: &str, setup: &mut Setup) -> Result<(TensorMap, u64)> {
        let buffer = setup.buffer(&self.buffer)?;
        let (element, memory) = (buffer.ty.ptx_type(), &setup.device.memory[buffer.allocation]);
        let map = TensorMap::tiled(memory.base, element, &self.dims, &self.box_dims, self.swizzle)
            .map_err(|cause| Error::new(format!("this is not a valid tensor map: {cause}")))?;
        let description =
            Description { name: name.into(), purpose: Purpose::Buffer, element: None };
        let id = setup.device.memory.allocate(description, TensorMap::BYTES.into())?;
        setup.device.memory[id].write(0, &map.0);
        Ok((map, setup.device.memory[id].base))
    }
}
