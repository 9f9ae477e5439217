//! Kernels and their attributes. A host function, a `CUfunction` and a `CUkernel` all name one.

use super::abi::{FunctionAttribute, FunctionAttributes};
use super::limits::{self, LAST_CACHE_PREFERENCE};
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, device, require};
use crate::cuda::gpu::KernelId;
use crate::geometry::Dim3;

/// PTX does not say how many a kernel takes. This many never limit occupancy.
const REGISTERS: u32 = 32;
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
/// `CU_FUNCTION_LOADING_STATE_LOADED`.
const LOADED: u32 = 1;

#[derive(Clone, Copy)]
pub struct Function {
    pub kernel: KernelId,
    pub module: Handle,
    carveout: i32,
    /// Zeros unless the PTX or the program demands one.
    cluster: [u32; 3],
    allows_large_clusters: bool,
    cluster_policy: i32,
}

impl Function {
    pub fn required_cluster(&self) -> Option<Dim3> {
        Some(Dim3(self.cluster)).filter(|cluster| cluster.volume() > 0)
    }

    pub fn most_cluster_blocks(&self) -> u32 {
        PORTABLE_CLUSTER_BLOCKS << u32::from(self.allows_large_clusters)
    }
}

pub fn declare(table: &mut Table) {
    table.needs = Needs::Health;
    table.add("cudaFuncGetAttributes", all_attributes);
    table.add("cuKernelGetAttribute", get).short("cuFuncGetAttribute");
    table
        .add("cudaKernelSetAttributeForDevice", set)
        .short("cudaFuncSetAttribute cuFuncSetAttribute");
    table.add("cuKernelSetAttribute", set_of_kernel);
    table
        .add("cuKernelSetCacheConfig", set_cache)
        .short("cudaFuncSetCacheConfig cuFuncSetCacheConfig");
    table.add("cudaFuncSetSharedMemConfig cuFuncSetSharedMemConfig", set_banks);
    table.add("cudaFuncGetName cuFuncGetName cuKernelGetName", name);
    table.add("cudaFuncGetParamInfo cuFuncGetParamInfo cuKernelGetParamInfo", parameter);
    table.add("cuFuncGetModule cuKernelGetLibrary", module);
    table.add("cuKernelGetFunction", function_of_kernel);
    table.add("cuFuncIsLoaded", is_loaded);
    table.add("cuFuncLoad", load);
}

impl Call<'_> {
    pub fn function(&mut self, handle: Handle) -> Result<Function> {
        if let Ok(&function) = self.functions.get(handle) {
            return Ok(function);
        }
        Status::InvalidDeviceFunction.unless(handle != 0)?;
        let &member = self.registry.kernels.get(&handle).ok_or(Status::InvalidResourceHandle)?;
        let (module, name) = self.locate(member)?;
        let function = self.new_function(module, &name)?;
        self.functions.0.insert(handle, function);
        Ok(function)
    }

    pub fn function_named(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let function = self.new_function(module, name)?;
        let known = self.functions.0.iter().find(|(_, known)| known.kernel == function.kernel);
        Ok(known.map(|(&handle, _)| handle).unwrap_or_else(|| self.functions.add(function)))
    }

    fn new_function(&mut self, module: Handle, name: &str) -> Result<Function> {
        let id = self.modules.get(module)?.id;
        let kernel = self.gpu.kernel(id, name)?;
        let cluster = self.gpu.signature(kernel)?.required_cluster.map_or([0; 3], |sides| sides.0);
        let (carveout, allows_large_clusters, cluster_policy) = (-1, false, 0);
        Ok(Function { kernel, module, carveout, cluster, allows_large_clusters, cluster_policy })
    }
}

fn attribute(call: &mut Call, handle: Handle, number: u32) -> Result<i32> {
    use FunctionAttribute::*;
    let function = call.function(handle)?;
    let facts = call.gpu.attributes(function.kernel)?;
    let value = match FunctionAttribute::from_repr(number).ok_or(Status::InvalidValue)? {
        MaxThreadsPerBlock => facts.max_threads,
        SharedSizeBytes => facts.shared_bytes,
        ConstSizeBytes => facts.constant_bytes,
        LocalSizeBytes => facts.local_bytes,
        NumRegs => REGISTERS,
        PtxVersion => facts.target.0,
        BinaryVersion => call.gpu.arch().0,
        CacheModeCa => 0,
        MaxDynamicSharedSizeBytes => facts.max_dynamic_shared,
        PreferredSharedMemoryCarveout => function.carveout as u32,
        ClusterSizeMustBeSet => {
            call.gpu.signature(function.kernel)?.required_cluster.is_some().into()
        }
        RequiredClusterWidth => function.cluster[0],
        RequiredClusterHeight => function.cluster[1],
        RequiredClusterDepth => function.cluster[2],
        NonPortableClusterSizeAllowed => function.allows_large_clusters.into(),
        ClusterSchedulingPolicyPreference => function.cluster_policy as u32,
    };
    Ok(value as i32)
}

fn get(call: &mut Call, out: Ptr<i32>, number: u32, handle: Handle, device: Option<i32>) -> Result {
    device.map_or(Ok(()), device::check)?;
    let value = attribute(call, handle, number)?;
    call.put(out, value)
}

fn all_attributes(call: &mut Call, out: u64, handle: Handle) -> Result {
    use FunctionAttribute::*;
    let sizes = [SharedSizeBytes, ConstSizeBytes, LocalSizeBytes];
    let values = [
        MaxThreadsPerBlock,
        NumRegs,
        PtxVersion,
        BinaryVersion,
        CacheModeCa,
        MaxDynamicSharedSizeBytes,
        PreferredSharedMemoryCarveout,
        ClusterSizeMustBeSet,
        RequiredClusterWidth,
        RequiredClusterHeight,
        RequiredClusterDepth,
        ClusterSchedulingPolicyPreference,
        NonPortableClusterSizeAllowed,
    ];
    let mut all = FunctionAttributes::default();
    for (field, wanted) in all.sizes.iter_mut().zip(sizes) {
        *field = attribute(call, handle, wanted as u32)? as u64;
    }
    for (field, wanted) in all.values.iter_mut().zip(values) {
        *field = attribute(call, handle, wanted as u32)?;
    }
    call.put(Ptr::at(out), all)
}

fn set(call: &mut Call, handle: Handle, number: u32, value: i32, device: Option<i32>) -> Result {
    use FunctionAttribute::*;
    device.map_or(Ok(()), device::check)?;
    let mut function = call.function(handle)?;
    let size = u32::try_from(value).or(Err(Status::InvalidValue));
    match FunctionAttribute::from_repr(number).ok_or(Status::InvalidValue)? {
        MaxDynamicSharedSizeBytes => call.gpu.set_max_dynamic_shared(function.kernel, size?)?,
        PreferredSharedMemoryCarveout if (-1..=100).contains(&value) => function.carveout = value,
        RequiredClusterWidth | RequiredClusterHeight | RequiredClusterDepth => {
            function.cluster[(number - RequiredClusterWidth as u32) as usize] = size?;
        }
        NonPortableClusterSizeAllowed => function.allows_large_clusters = value != 0,
        ClusterSchedulingPolicyPreference => function.cluster_policy = value,
        _ => return Err(Status::InvalidValue),
    }
    *call.functions.get_mut(handle)? = function;
    Ok(())
}

fn set_of_kernel(call: &mut Call, number: u32, value: i32, handle: Handle, device: i32) -> Result {
    set(call, handle, number, value, Some(device))
}

fn set_cache(call: &mut Call, handle: Handle, preference: u32, device: Option<i32>) -> Result {
    device.map_or(Ok(()), device::check)?;
    load(call, handle).and(require(preference <= LAST_CACHE_PREFERENCE))
}

fn set_banks(call: &mut Call, handle: Handle, width: u32) -> Result {
    load(call, handle).and(limits::set_banks(call, width))
}

fn name(call: &mut Call, out: Ptr<u64>, handle: Handle) -> Result {
    let kernel = call.function(handle)?.kernel;
    let name = call.gpu.signature(kernel)?.name.clone();
    let address = call.constant(name.as_bytes())?;
    call.put(out, address)
}

fn parameter(
    call: &mut Call,
    handle: Handle,
    index: u64,
    offset: Ptr<u64>,
    size: Ptr<u64>,
) -> Result {
    let kernel = call.function(handle)?.kernel;
    let parameters = &call.gpu.signature(kernel)?.parameters;
    let parameter = parameters.get(index as usize).ok_or(Status::InvalidValue)?;
    call.put(offset, parameter.offset.into())?;
    call.offer(size, parameter.size.into())
}

fn module(call: &mut Call, out: Ptr<Handle>, handle: Handle) -> Result {
    let module = call.function(handle)?.module;
    call.put(out, module)
}

fn function_of_kernel(call: &mut Call, out: Ptr<Handle>, handle: Handle) -> Result {
    load(call, handle)?;
    call.put(out, handle)
}

fn is_loaded(call: &mut Call, out: Ptr<u32>, handle: Handle) -> Result {
    load(call, handle)?;
    call.put(out, LOADED)
}

fn load(call: &mut Call, handle: Handle) -> Result {
    call.function(handle).map(drop)
}
