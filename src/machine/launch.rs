//! One kernel with its shape and arguments, checked as the driver would check it.

use std::sync::Arc;

use super::{AllocationId, Description, Device, Image, Memory, Purpose};
use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::geometry::{BlockId, Dim3};
use crate::lanes::{LaneMask, Row};
use crate::program::{Constant, Kernel, LaunchValue, Origin, SHARED_START, VariableId, WarpValue};
use crate::ptx::{Space, Type};

const MAX_CLUSTER_BLOCKS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Option<Dim3>,
    pub dynamic_shared: u32,
    pub cooperative: bool,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub image: Arc<Image>,
    pub arch: Arch,
    pub grid: Dim3,
    pub block: Dim3,
    pub cluster: Dim3,
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub parameters: Vec<u8>,
    /// Counts the device's launches from 1.
    pub id: u64,
    pub constants: Vec<Row>,
    pub(super) parameter_space: AllocationId,
    /// Where a cooperative grid's barrier counts arrivals.
    pub workspace: Option<AllocationId>,
    /// Whether the kernel asks for the shared memory below its variables.
    pub(super) uses_reserved_shared: bool,
    explicit_cluster: bool,
    /// The shared variables by address.
    shared: Vec<VariableId>,
    /// `None` where any allocation may be written.
    written: Option<Vec<AllocationId>>,
}

impl Launch {
    pub fn new(
        device: &mut Device,
        kernel: Arc<Kernel>,
        image: Arc<Image>,
        configuration: Configuration,
        mut parameters: Vec<u8>,
    ) -> Result<Self> {
        let Configuration { grid, block, cluster, dynamic_shared, cooperative } = configuration;
        let cluster = cluster.or(kernel.signature.required_cluster);
        parameters.resize(kernel.signature.parameter_bytes as usize, 0);
        let ids = (0..kernel.variables.len() as u32).map(VariableId);
        let mut launch = Self {
            uses_reserved_shared: kernel
                .constants
                .contains(&Constant::Special(LaunchValue::ReservedShared)),
            shared: ids.filter(|&id| kernel.variable(id).space == Space::Shared).collect(),
            kernel,
            image,
            arch: device.arch,
            grid,
            block,
            cluster: cluster.unwrap_or(Dim3::ONE),
            dynamic_shared,
            cooperative,
            parameters,
            id: device.next_launch_id(),
            constants: Vec::new(),
            parameter_space: device.parameters()?,
            workspace: None,
            explicit_cluster: cluster.is_some(),
            written: None,
        };
        launch.check_shape().map_err(|cause| {
            let name = crate::program::names::plain_name(&launch.kernel.signature.name);
            Error::new(format!("cannot launch `{name}` on {}: {cause}", launch.arch))
        })?;
        if cooperative {
            let name = "the grid barrier's workspace".to_owned();
            let description =
                Description { name, purpose: Purpose::Variable, element: Some(Type::U32) };
            launch.workspace = Some(device.memory.allocate(description, 256)?);
        }
        let constants = launch.kernel.constants.iter();
        launch.constants =
            constants.flat_map(|&c| launch.constant_rows(c, &device.memory)).collect();
        let written = launch.kernel.written.iter();
        launch.written = written
            .filter(|origin| !matches!(origin, Origin::Variable(_)))
            .map(|&origin| launch.allocation_of(origin, &device.memory))
            .collect();
        Ok(launch)
    }

    /// Makes the device's parameter memory this launch's.
    pub(super) fn pass_parameters(&self, memory: &mut Memory) {
        let parameters = &mut memory[self.parameter_space];
        parameters.size = self.parameters.len() as u32;
        parameters.bytes = super::memory::Paged::new(parameters.size);
        parameters.write(0, &self.parameters);
    }

    fn check_shape(&self) -> Result<(), String> {
        let Self { grid, block, cluster, arch, .. } = *self;
        let signature = &self.kernel.signature;
        let require =
            |holds: bool, cause: &dyn Fn() -> String| if holds { Ok(()) } else { Err(cause()) };
        for (name, extent) in [("grid", grid), ("block", block), ("cluster", cluster)] {
            require(extent.volume() > 0, &|| format!("the {name} {extent} is empty"))?;
        }
        let most = arch.max_threads_per_block();
        require(block.volume() <= most.into() && block.0[2] <= 64, &|| {
            format!("the block is {block}, and a block has at most {most} threads and 64 in z")
        })?;
        let largest = arch.max_grid();
        require((0..3).all(|axis| grid.0[axis] <= largest.0[axis]), &|| {
            format!("the grid is {grid}, and the largest is {largest}")
        })?;
        require(grid.volume() <= u32::MAX.into(), &|| {
            format!("the grid {grid} has 2^32 blocks or more, which is past ptxray's limit")
        })?;
        if let Some(required) = signature.required_block {
            require(block == required, &|| {
                format!("the block is {block}, and `.reqntid` demands {required}")
            })?;
        }
        if let Some(bound) = signature.max_block.map(Dim3::volume) {
            require(block.volume() <= bound, &|| {
                format!("the block is {block}, and its launch bounds allow {bound} threads")
            })?;
        }
        let shared = u64::from(self.kernel.shared_bytes()) + u64::from(self.dynamic_shared);
        require(shared <= arch.max_shared_per_block().into(), &|| {
            format!(
                "it needs {shared} bytes of shared memory, and a block has {}",
                arch.max_shared_per_block()
            )
        })?;
        require(signature.required_cluster.is_none_or(|required| required == cluster), &|| {
            format!("the cluster {cluster} is not the one that the kernel demands")
        })?;
        require(self.explicit_cluster || !signature.needs_cluster, &|| {
            "`.explicitcluster` demands a cluster size, and none was given".to_owned()
        })?;
        if let Some(bound) = signature.max_cluster_blocks {
            require(cluster.volume() <= bound, &|| {
                format!("the cluster is {cluster}, and `.maxclusterrank` allows {bound} blocks")
            })?;
        }
        require(cluster == Dim3::ONE || arch.0 >= 90, &|| "clusters need sm_90".to_owned())?;
        let divides = (0..3).all(|axis| grid.0[axis].is_multiple_of(cluster.0[axis]));
        require(divides && cluster.volume() <= MAX_CLUSTER_BLOCKS, &|| {
            format!("the cluster {cluster} must divide the grid {grid} and have at most 16 blocks")
        })?;
        require(!self.cooperative || self.block_count() <= self.max_resident_blocks(), &|| {
            format!(
                "a cooperative grid must be resident, and only {} blocks fit",
                self.max_resident_blocks()
            )
        })
    }

    pub fn configuration(&self) -> Configuration {
        let Self { grid, block, dynamic_shared, cooperative, .. } = *self;
        let cluster = self.explicit_cluster.then_some(self.cluster);
        Configuration { grid, block, cluster, dynamic_shared, cooperative }
    }

    pub fn block_count(&self) -> u32 {
        self.grid.volume() as u32
    }

    pub fn threads_per_block(&self) -> u32 {
        self.block.volume() as u32
    }

    pub fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(32)
    }

    /// The lanes that a warp starts with.
    pub fn lanes_of(&self, warp: u32) -> LaneMask {
        LaneMask::below(self.threads_per_block().saturating_sub(32 * warp) as usize)
    }

    pub fn blocks_per_multiprocessor(&self) -> u32 {
        self.arch
            .blocks_per_multiprocessor(self.threads_per_block(), self.shared_end() - SHARED_START)
    }

    pub fn max_resident_blocks(&self) -> u32 {
        self.arch.multiprocessors() * self.blocks_per_multiprocessor()
    }

    /// The grid, counted in clusters.
    pub fn clusters(&self) -> Dim3 {
        Dim3(std::array::from_fn(|axis| self.grid.0[axis] / self.cluster.0[axis]))
    }

    #[inline]
    pub fn cluster_of(&self, block: BlockId) -> u32 {
        if self.cluster == Dim3::ONE {
            return block.0;
        }
        let position = self.grid.position(block.0).0;
        let cluster = Dim3(std::array::from_fn(|axis| position[axis] / self.cluster.0[axis]));
        self.clusters().index(cluster).unwrap_or_default()
    }

    pub fn rank_in_cluster(&self, block: BlockId) -> u32 {
        let position = self.grid.position(block.0).0;
        let inside = Dim3(std::array::from_fn(|axis| position[axis] % self.cluster.0[axis]));
        self.cluster.index(inside).unwrap_or_default()
    }

    /// In the order of their ranks.
    pub fn blocks_of(&self, cluster: u32) -> impl Iterator<Item = BlockId> {
        let corner = self.clusters().position(cluster).0;
        (0..self.cluster.volume() as u32).filter_map(move |rank| {
            let inside = self.cluster.position(rank).0;
            let position =
                std::array::from_fn(|axis| corner[axis] * self.cluster.0[axis] + inside[axis]);
            self.grid.index(Dim3(position)).map(BlockId)
        })
    }

    /// The first shared address past the block's memory.
    pub fn shared_end(&self) -> u32 {
        self.kernel.static_shared_end + self.dynamic_shared
    }

    #[inline]
    pub fn variable_size(&self, id: VariableId) -> u32 {
        self.kernel.variable(id).size.unwrap_or(self.dynamic_shared)
    }

    /// The variable that holds a shared address, or else the nearest one. Reserved memory has none.
    #[inline]
    pub fn shared_variable_at(&self, offset: u32) -> Option<VariableId> {
        if self.uses_reserved_shared && offset < SHARED_START {
            return None;
        }
        let starts_by = |&id: &VariableId| self.kernel.variable(id).offset as i32 <= offset as i32;
        self.shared.get(self.shared.partition_point(starts_by).saturating_sub(1)).copied()
    }

    /// False only where no instruction's address comes from this allocation.
    #[inline]
    pub fn may_write(&self, id: AllocationId) -> bool {
        self.written.as_ref().is_none_or(|written| written.contains(&id))
    }

    /// Whether the kernel asks for the grid barrier's workspace, and has none.
    pub fn lacks_cooperation(&self) -> bool {
        let workspace = Constant::Special(LaunchValue::Environment(2));
        !self.cooperative && self.kernel.constants.contains(&workspace)
    }

    pub fn allocation_of(&self, origin: Origin, memory: &Memory) -> Option<AllocationId> {
        match origin {
            Origin::Global(id) => Some(self.image.globals[id.0 as usize]),
            Origin::Parameter(offset) => {
                let ty = if memory.width().bits() == 64 { Type::U64 } else { Type::U32 };
                memory.find_surely(self.parameter(offset, ty)?)
            }
            _ => None,
        }
    }

    fn parameter(&self, offset: u32, ty: Type) -> Option<u64> {
        let bytes = self.parameters.get(offset as usize..)?.get(..ty.bytes() as usize)?;
        let negative = ty.is_signed() && *bytes.last()? >= 0x80;
        let extension = if negative { u64::MAX } else { 0 };
        Some(bytes.iter().rev().fold(extension, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    fn constant_rows(&self, constant: Constant, memory: &Memory) -> [Row; 2] {
        let bits = match constant {
            Constant::Bits(bits) => bits,
            Constant::Special(value) => {
                return [Row::from_fn(|lane| self.launch_value(value, lane, memory)), Row::ZERO];
            }
            Constant::Global(id, offset) => {
                memory[self.image.globals[id.0 as usize]].base.wrapping_add_signed(offset)
            }
            Constant::Shared(id, offset) => {
                u64::from(self.kernel.variable(id).offset).wrapping_add_signed(offset)
            }
            Constant::ParameterAddress(offset) => {
                memory[self.parameter_space].base.wrapping_add_signed(offset)
            }
            Constant::Parameter(offset, ty) => self.parameter(offset, ty).unwrap_or_default(),
        };
        [Row::splat(bits as u32), Row::splat((bits >> 32) as u32)]
    }

    fn launch_value(&self, value: LaunchValue, lane: usize, memory: &Memory) -> u32 {
        let workspace = || self.workspace.map_or(0, |id| memory[id].base);
        match value {
            LaunchValue::BlockSize(axis) => self.block.0[usize::from(axis)],
            LaunchValue::GridSize(axis) => self.grid.0[usize::from(axis)],
            LaunchValue::ClusterSize(axis) => self.cluster.0[usize::from(axis)],
            LaunchValue::ClusterCount(axis) => self.clusters().0[usize::from(axis)],
            LaunchValue::BlocksPerCluster => self.cluster.volume() as u32,
            LaunchValue::IsExplicitCluster => self.explicit_cluster.into(),
            LaunchValue::Multiprocessors => self.arch.multiprocessors(),
            LaunchValue::GridId => self.id as u32,
            LaunchValue::DynamicShared => self.dynamic_shared,
            LaunchValue::TotalShared => (self.shared_end() - SHARED_START).next_multiple_of(128),
            LaunchValue::Environment(1) => (workspace() >> 32) as u32,
            LaunchValue::Environment(2) => workspace() as u32,
            LaunchValue::Environment(_) | LaunchValue::ReservedShared => 0,
            LaunchValue::Lane => lane as u32,
            LaunchValue::LanesEqual => LaneMask::only(lane).0,
            LaunchValue::LanesBelow => LaneMask::below(lane).0,
            LaunchValue::LanesUpTo => LaneMask::below(lane + 1).0,
            LaunchValue::LanesAbove => !LaneMask::below(lane + 1).0,
            LaunchValue::LanesFrom => !LaneMask::below(lane).0,
        }
    }

    pub(super) fn warp_value(
        &self,
        value: WarpValue,
        block: BlockId,
        warp: u32,
        multiprocessor: u32,
    ) -> Row {
        let position = |axis: u8| self.grid.position(block.0).0[usize::from(axis)];
        let side = |axis: u8| self.cluster.0[usize::from(axis)];
        Row::splat(match value {
            WarpValue::Thread(axis) => {
                return Row::from_fn(|lane| {
                    self.block.position(32 * warp + lane as u32).0[usize::from(axis)]
                });
            }
            WarpValue::Block(axis) => position(axis),
            WarpValue::Cluster(axis) => position(axis) / side(axis),
            WarpValue::BlockInCluster(axis) => position(axis) % side(axis),
            WarpValue::RankInCluster => self.rank_in_cluster(block),
            WarpValue::Warp => warp,
            WarpValue::Multiprocessor => multiprocessor,
        })
    }
}
