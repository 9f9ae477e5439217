//! Finds the driver's functions by name and version.

use super::abi::{LookupResult, flag};
use super::device::{DRIVER_VERSION, version_of};
use super::{Call, Needs, Ptr, Result, Status, Table, require};

/// A later form of a function, such as `_v2`, is followed by the CUDA version that brought it.
const EXPORTS: &str = include_str!("../shim/exports/libcuda.so.1.txt");

const STATIC_RUNTIME: &str = "\
this program carries a CUDA runtime of its own, which needs the driver's private interfaces
  help: relink it with `nvcc -cudart shared` (in CMake, set CMAKE_CUDA_RUNTIME_LIBRARY to Shared)
  note: cuBLAS and NVIDIA's other closed libraries carry one too, and cannot run here";

pub fn declare(table: &mut Table) {
    table.needs = Needs::Nothing;
    table.add("cuGetProcAddress_v2", find).short("cuGetProcAddress");
    table.add("cudaGetDriverEntryPoint", find_for_runtime);
    table.add("cudaGetDriverEntryPointByVersion", find_by_version);
}

pub fn refuse(call: &Call, name: &str) -> Status {
    if name.ends_with("GetExportTable") {
        call.refuse(name, STATIC_RUNTIME)
    } else {
        call.unsupported(name)
    }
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
