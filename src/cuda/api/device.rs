//! Versions, and questions about the one device.

use super::abi::ChannelFormat;
use super::{Call, Library, Needs, Ptr, Result, Status, Table, properties, require};

pub const DRIVER_VERSION: i32 = 13000;
const BUS_ID: &str = "0000:00:00.0";
/// CUDA 12 keeps the old name for the shorter struct of CUDA 11.
const PROPERTIES_BYTES_IN_11: usize = 728;
const MOST_LINEAR_TEXELS: u64 = 1 << 30;

pub fn declare(table: &mut Table) {
    table.needs = Needs::Nothing;
    table.add("cuInit", initialise);
    table.add("cudaDriverGetVersion cuDriverGetVersion", driver_version);
    table.add("cudaRuntimeGetVersion", runtime_version);
    table.needs = Needs::Initialisation;
    table.add("cudaGetDeviceCount cuDeviceGetCount", count);
    table.add("cuDeviceGet", by_ordinal);
    table.add("cudaGetDevice", current);
    table.add("cudaChooseDevice", choose);
    table.add("cudaSetValidDevices", set_valid);
    table.add("cudaDeviceGetAttribute cuDeviceGetAttribute", attribute);
    table.add("cudaGetDeviceProperties@13 cudaGetDeviceProperties_v2", all::<{ usize::MAX }>);
    table.add("cudaGetDeviceProperties@12", all::<PROPERTIES_BYTES_IN_11>);
    table.add("cuDeviceGetName", name);
    table.add("cuDeviceGetUuid cuDeviceGetUuid_v2", uuid);
    table.add("cuDeviceTotalMem_v2", total_memory);
    table.add("cuDeviceComputeCapability", capability);
    table.add("cudaDeviceGetPCIBusId cuDeviceGetPCIBusId", bus_id);
    table.add("cudaDeviceGetByPCIBusId cuDeviceGetByPCIBusId", by_bus_id);
    table.add("cudaDeviceGetTexture1DLinearMaxWidth", linear_texture_width);
    table.add("cudaDeviceCanAccessPeer cuDeviceCanAccessPeer", can_access_peer);
    table.add("cudaDeviceEnablePeerAccess", enable_peer);
    table.add("cudaDeviceDisablePeerAccess", disable_peer);
}

pub fn check(device: i32) -> Result {
    Status::InvalidDevice.unless(device == 0)
}

fn initialise(call: &mut Call, flags: u32) -> Result {
    require(flags == 0)?;
    call.initialise()
}

fn driver_version(call: &mut Call, out: Ptr<i32>) -> Result {
    call.put(out, DRIVER_VERSION)
}

pub fn version_of(runtime: Library) -> i32 {
    if runtime == Library::Runtime12 { 12090 } else { DRIVER_VERSION }
}

fn runtime_version(call: &mut Call, out: Ptr<i32>) -> Result {
    call.put(out, version_of(call.symbol.library))
}

fn count(call: &mut Call, out: Ptr<i32>) -> Result {
    call.put(out, 1)
}

pub fn current(call: &mut Call, out: Ptr<i32>) -> Result {
    call.put(out, 0)
}

fn by_ordinal(call: &mut Call, out: Ptr<i32>, ordinal: i32) -> Result {
    check(ordinal)?;
    current(call, out)
}

fn choose(call: &mut Call, out: Ptr<i32>, wishes: u64) -> Result {
    require(wishes != 0)?;
    current(call, out)
}

fn set_valid(call: &mut Call, devices: Ptr<i32>, count: u32) -> Result {
    call.list(devices, count.into())?.into_iter().try_for_each(check)
}

fn attribute(call: &mut Call, out: Ptr<i32>, number: u32, device: i32) -> Result {
    check(device)?;
    call.put(out, properties::attribute(call.gpu.arch(), number).ok_or(Status::InvalidValue)?)
}

fn all<const MOST_BYTES: usize>(call: &mut Call, out: u64, device: i32) -> Result {
    check(device)?;
    let (arch, (_, total)) = (call.gpu.arch(), call.gpu.memory_info());
    let bytes = properties::device_prop(call.symbol.library, arch, total);
    call.put_list(Ptr::at(out), &bytes[..bytes.len().min(MOST_BYTES)])
}

fn name(call: &mut Call, out: u64, room: i32, device: i32) -> Result {
    check(device)?;
    call.put_text(out, room.max(0) as usize, &properties::name(call.gpu.arch()))
}

fn uuid(call: &mut Call, out: Ptr<[u8; 16]>, device: i32) -> Result {
    check(device)?;
    call.put(out, properties::UUID)
}

fn total_memory(call: &mut Call, out: Ptr<u64>, device: i32) -> Result {
    check(device)?;
    call.put(out, call.gpu.memory_info().1)
}

fn capability(call: &mut Call, major: Ptr<u32>, minor: Ptr<u32>, device: i32) -> Result {
    check(device)?;
    call.put(major, call.gpu.arch().0 / 10)?;
    call.put(minor, call.gpu.arch().0 % 10)
}

fn bus_id(call: &mut Call, out: u64, room: i32, device: i32) -> Result {
    check(device)?;
    call.put_text(out, room.max(0) as usize, BUS_ID)
}

fn by_bus_id(call: &mut Call, out: Ptr<i32>, id: u64) -> Result {
    let is_ours = call.text(id)?.split([':', '.']).all(|part| part.parse() == Ok(0));
    Status::InvalidDevice.unless(is_ours)?;
    current(call, out)
}

fn linear_texture_width(
    call: &mut Call,
    out: Ptr<u64>,
    format: Ptr<ChannelFormat>,
    device: i32,
) -> Result {
    check(device)?;
    call.runtime_format(call.get(format)?)?;
    call.put(out, MOST_LINEAR_TEXELS)
}

fn can_access_peer(call: &mut Call, out: Ptr<i32>, device: i32, peer: i32) -> Result {
    check(device).and(check(peer))?;
    call.put(out, 0)
}

fn enable_peer(_: &mut Call, peer: i32, _flags: u32) -> Result {
    check(peer).and(Err(Status::PeerAccessUnsupported))
}

fn disable_peer(_: &mut Call, peer: i32) -> Result {
    check(peer).and(Err(Status::PeerAccessNotEnabled))
}
