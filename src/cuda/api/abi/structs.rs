//! Structs, with their padding spelled out. Pointers and handles are `u64`.

use bytemuck::{Pod, Zeroable};

/// `cudaLaunchAttributeValue`, a union.
pub type AttributeValue = [u64; 8];

/// `dim3`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Dim3 {
    pub sides: [u32; 3],
}

/// `cudaExtent`, and `cudaPos`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

/// `cudaPitchedPtr`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PitchedPtr {
    pub address: u64,
    pub pitch: u64,
    pub width: u64,
    pub height: u64,
}

/// `cudaMemLocation`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub id: i32,
}

/// `cudaChannelFormatDesc`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ChannelFormat {
    pub bits: [u32; 4],
    pub kind: u32,
}

/// The source or the destination in a `cudaMemcpy3DParms`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CopySide {
    pub array: u64,
    pub position: Extent,
    pub pointer: PitchedPtr,
}

/// `cudaMemcpy3DParms`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Copy3d {
    pub from: CopySide,
    pub to: CopySide,
    pub extent: Extent,
    pub kind: u32,
    pub padding: u32,
}

/// `cudaMemcpy3DPeerParms`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PeerCopy3d {
    pub from: CopySide,
    pub from_device: i32,
    pub padding: u32,
    pub to: CopySide,
    pub to_device: i32,
    pub more_padding: u32,
    pub extent: Extent,
}

/// The fields that name one side's memory in the driver's copies.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverPlace {
    pub memory_type: u32,
    pub padding: u32,
    pub host: u64,
    pub device: u64,
    pub array: u64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverSide2d {
    pub x_bytes: u64,
    pub y: u64,
    pub place: DriverPlace,
    pub pitch: u64,
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverCopy2d {
    pub from: DriverSide2d,
    pub to: DriverSide2d,
    pub row_bytes: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverSide3d {
    pub position: Extent,
    pub level: u64,
    pub place: DriverPlace,
    pub context: u64,
    pub pitch: u64,
    pub height: u64,
}

/// `CUDA_MEMCPY3D`, and `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverCopy3d {
    pub from: DriverSide3d,
    pub to: DriverSide3d,
    pub extent: Extent,
}

/// `cudaMemsetParams`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SetNode {
    pub address: u64,
    pub pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub width: u64,
    pub height: u64,
}

/// `cudaHostNodeParams`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct HostNode {
    pub function: u64,
    pub data: u64,
}

/// `cudaKernelNodeParams`, and the start of the driver's.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct KernelNode {
    pub function: u64,
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub padding: u32,
    pub arguments: u64,
    pub extra: u64,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverKernelNode {
    pub node: KernelNode,
    pub kernel: u64,
    pub context: u64,
}

/// `cudaMemPoolProps`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PoolProperties {
    pub kind: u32,
    pub handle_types: u32,
    pub location: Location,
    pub rest: [u64; 9],
}

/// `cudaMemAllocNodeParams`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct AllocationNode {
    pub pool: PoolProperties,
    pub access: u64,
    pub access_count: u64,
    pub bytes: u64,
    pub address: u64,
}

/// `cudaGraphNodeParams`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct AnyNode {
    pub kind: u32,
    pub reserved: [u32; 3],
    pub parameters: [u64; 30],
}

/// `cudaGraphInstantiateParams`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Instantiation {
    pub flags: u64,
    pub upload_stream: u64,
    pub failed_node: u64,
    pub result: u32,
    pub padding: u32,
}

/// `cudaGraphExecUpdateResultInfo`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct UpdateInfo {
    pub result: u32,
    pub padding: u32,
    pub node: u64,
    pub from_node: u64,
}

/// `cudaLaunchAttribute`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    pub padding: u32,
    pub value: AttributeValue,
}

/// `cudaLaunchConfig_t`, and `CUlaunchConfig`, where padding follows a shorter size.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LaunchConfig {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_bytes: u32,
    pub ignored: u32,
    pub stream: u64,
    pub attributes: u64,
    pub attribute_count: u32,
    pub padding: u32,
}

/// `cudaFuncAttributes`, less its reserved end.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FunctionAttributes {
    pub sizes: [u64; 3],
    pub values: [i32; 13],
    pub reserved: i32,
}

/// `cudaPointerAttributes`, less its reserved end.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PointerAttributes {
    pub kind: u32,
    pub device: i32,
    pub device_address: u64,
    pub host_address: u64,
}

/// `CUDA_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ArrayDescriptor {
    pub width: u64,
    pub height: u64,
    pub format: u32,
    pub channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ArrayDescriptor3d {
    pub extent: Extent,
    pub format: u32,
    pub channels: u32,
    pub flags: u32,
    pub padding: u32,
}

/// `cudaResourceDesc`, less its reserved end. Linear memory has its bytes as its width.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Resource {
    pub kind: u32,
    pub padding: u32,
    pub memory: u64,
    pub format: ChannelFormat,
    pub more_padding: u32,
    pub width: u64,
    pub height: u64,
    pub pitch: u64,
}

/// `CUDA_RESOURCE_DESC`, likewise.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverResource {
    pub kind: u32,
    pub padding: u32,
    pub memory: u64,
    pub format: u32,
    pub channels: u32,
    pub width: u64,
    pub height: u64,
    pub pitch: u64,
}

/// The fields about mipmaps that both APIs have in a row.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LevelSampling {
    pub anisotropy: u32,
    pub filter: u32,
    pub bias: f32,
    pub range: [f32; 2],
}

/// `cudaTextureDesc`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Sampling {
    pub address: [u32; 3],
    pub filter: u32,
    pub normalized_read: u32,
    pub srgb: u32,
    pub border: [u32; 4],
    pub normalized_coords: u32,
    pub levels: LevelSampling,
    pub exact_trilinear: u32,
    pub seamless: u32,
}

/// `CUDA_TEXTURE_DESC`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct DriverSampling {
    pub address: [u32; 3],
    pub filter: u32,
    pub flags: u32,
    pub levels: LevelSampling,
    pub border: [u32; 4],
    pub reserved: [u32; 12],
}

/// `__fatBinC_Wrapper_t`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FatbinWrapper {
    pub magic: u32,
    pub version: u32,
    pub fatbin: u64,
    pub prelinked: u64,
}
