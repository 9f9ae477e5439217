//! Finds the driver's functions by name and version.

use super::abi::{LookupResult, flag};
use super::device::{DRIVER_VERSION, version_of};
use super::{Call, Needs, Ptr, Result, Status, Table, require};
use crate::error::Error;

/// A later form of a function, such as `_v2`, is followed by the CUDA version that brought it.
const EXPORTS: &str = include_str!("../shim/exports/libcuda.so.1.txt");

/// Names the private table that a real runtime asks the driver for as it starts.
const RUNTIME_TABLE: u128 = 0x6bd5_fb6c_5bf4_e74a_8987_d939_12fd_9df9;

pub fn declare(table: &mut Table) {
    table.needs = Needs::Nothing;
    table.add("cuGetProcAddress_v2", find).short("cuGetProcAddress");
    table.add("cuGetExportTable", private_table);
    table.add("cudaGetDriverEntryPoint", find_for_runtime);
    table.add("cudaGetDriverEntryPointByVersion", find_by_version);
}

/// There are no private tables. Others who ask, such as NVRTC, do well without theirs.
fn private_table(call: &mut Call, _out: u64, name: Ptr<[u8; 16]>) -> Result {
    if u128::from_be_bytes(call.get(name)?) == RUNTIME_TABLE {
        let error = Error::new(format!("`{}` has a CUDA runtime linked into it", call.program_name()))
            .with_help("relink it with `nvcc -cudart shared`; in CMake, set CMAKE_CUDA_RUNTIME_LIBRARY to Shared")
            .with_help("cuBLAS and NVIDIA's other closed libraries carry such a runtime too, and cannot run");
        call.session().fail(error);
        return Err(Status::NotSupported);
    }
    Err(call.unsupported("cuGetExportTable"))
}

/// The newest form of the function in that version of CUDA.
fn export(name: &str, version: i32, is_per_thread: bool) -> Option<&'static str> {
    let form = |line: &'static str| {
        let (export, since) = line.split_once(' ').unwrap_or((line, "0"));
        let is_form = export.split('_').next() == Some(name) && !export.contains("_pt");
        (is_form && since.parse().is_ok_and(|since: i32| since <= version)).then_some(export)
    };
    let newest = EXPORTS.lines().filter_map(form).next_back()?;
    let is_twin = |line: &&str| line.strip_prefix(newest).is_some_and(|end| end.starts_with("_pt"));
    Some(EXPORTS.lines().find(is_twin).filter(|_| is_per_thread).unwrap_or(newest))
}

fn find(
    call: &mut Call,
    name: u64,
    out: Ptr<u64>,
    version: i32,
    flags: u64,
    result: Option<Ptr<u32>>,
) -> Result {
    require(version / 1000 <= DRIVER_VERSION / 1000 && flags <= flag::LOOKUP_PER_THREAD.into())?;
    let is_per_thread =
        flags == u64::from(flag::LOOKUP_PER_THREAD) || flags == 0 && call.symbol.is_per_thread;
    let (address, outcome) = match export(&call.text(name)?, version, is_per_thread) {
        Some(export) => (call.find_driver_function(export)?, LookupResult::Success),
        None if result.is_none() => return Err(Status::SymbolNotFound),
        None => (0, LookupResult::SymbolNotFound),
    };
    call.put(out, address)?;
    result.map_or(Ok(()), |result| call.offer(result, outcome as u32))
}

fn find_for_runtime(
    call: &mut Call,
    name: u64,
    out: Ptr<u64>,
    flags: u64,
    result: Ptr<u32>,
) -> Result {
    let version = version_of(call.symbol.library);
    find_by_version(call, name, out, version, flags, result)
}

fn find_by_version(
    call: &mut Call,
    name: u64,
    out: Ptr<u64>,
    version: i32,
    flags: u64,
    result: Ptr<u32>,
) -> Result {
    call.initialise()?;
    find(call, name, out, version, flags, Some(result))
}
