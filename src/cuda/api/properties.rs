//! The device's attributes, and `cudaDeviceProp`, which repeats most of them.

use std::sync::LazyLock;

use super::Library;
use super::abi::DeviceAttribute;
use crate::arch::Arch;

/// That of CUDA 13.0.
const LAST_ATTRIBUTE: u32 = 147;
const NAME_BYTES: usize = 256;
pub const UUID: [u8; 16] = *b"ptxray-device-00";
pub const TOTAL_MEMORY_OFFSET: usize = 288;

struct Row {
    attribute: u32,
    value: i32,
    /// The name and the bytes of its field in `cudaDeviceProp`.
    field: Option<(&'static str, usize)>,
    /// The runtime that alone has that field.
    only_in: Option<Library>,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut words = line.split(' ');
        let (attribute, value) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let field = words.next().and_then(|name| Some((name, words.next()?.parse().ok()?)));
        Some(Row { attribute, value, field, only_in: words.next().map(Library::runtime) })
    };
    include_str!("properties.txt").lines().filter_map(row).collect()
});

pub struct Field {
    #[cfg_attr(not(test), expect(dead_code, reason = "a test holds it against the headers"))]
    pub name: &'static str,
    pub offset: usize,
    pub bytes: usize,
    attribute: u32,
}

/// Those after `totalGlobalMem`.
pub fn fields(runtime: Library) -> Vec<Field> {
    let mut end = TOTAL_MEMORY_OFFSET + 8;
    let place = |row: &Row| {
        let (name, bytes) = row.field?;
        row.only_in.is_none_or(|only| only == runtime).then(|| {
            end = end.next_multiple_of(bytes) + bytes;
            Field { name, offset: end - bytes, bytes, attribute: row.attribute }
        })
    };
    ROWS.iter().filter_map(place).collect()
}

pub fn struct_bytes(runtime: Library) -> usize {
    if runtime == Library::Runtime12 { 1032 } else { 1008 }
}

pub(super) fn name(arch: Arch) -> String {
    format!("ptxray {arch}")
}

pub(super) fn shared_per_multiprocessor(arch: Arch) -> u32 {
    arch.max_shared_per_block() + arch.reserved_shared_per_block()
}

pub(super) fn attribute(arch: Arch, number: u32) -> Option<i32> {
    use DeviceAttribute::*;
    let Some(attribute) = DeviceAttribute::from_repr(number) else {
        let listed = ROWS.iter().find(|row| row.attribute == number).map(|row| row.value);
        return listed.or((1..=LAST_ATTRIBUTE).contains(&number).then_some(0));
    };
    let value = match attribute {
        MaxThreadsPerBlock => arch.max_threads_per_block(),
        MultiprocessorCount => arch.multiprocessors(),
        MaxThreadsPerMultiprocessor => 512 * arch.blocks_per_multiprocessor(512, 0),
        ComputeCapabilityMajor => arch.0 / 10,
        ComputeCapabilityMinor => arch.0 % 10,
        MaxSharedMemoryPerMultiprocessor => shared_per_multiprocessor(arch),
        MaxSharedMemoryPerBlockOptin => arch.max_shared_per_block(),
        MaxBlocksPerMultiprocessor => arch.blocks_per_multiprocessor(1, 0),
        ReservedSharedMemoryPerBlock => arch.reserved_shared_per_block(),
        ClusterLaunch | TensorMapAccessSupported => (arch.0 >= 90).into(),
    };
    Some(value as i32)
}

pub(super) fn device_prop(runtime: Library, arch: Arch, total_memory: u64) -> Vec<u8> {
    let mut bytes = vec![0; struct_bytes(runtime)];
    let mut put =
        |offset: usize, value: &[u8]| bytes[offset..][..value.len()].copy_from_slice(value);
    put(0, name(arch).as_bytes());
    put(NAME_BYTES, &UUID);
    put(TOTAL_MEMORY_OFFSET, &total_memory.to_le_bytes());
    for field in fields(runtime) {
        let value = i64::from(attribute(arch, field.attribute).unwrap_or(0));
        put(field.offset, &value.to_le_bytes()[..field.bytes]);
    }
    bytes
}
