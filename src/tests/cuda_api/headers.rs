//! What the code takes CUDA's headers to say, written as `tests/cuda/headers/facts.h`. A C++
//! compiler holds that file against the real headers.

use std::fmt::Debug;
use std::mem::offset_of;

use crate::cuda::api::abi::*;
use crate::cuda::api::{Library, Shape, Status, entries, properties};
use crate::tests::repository::root;

fn in_runtime(runtime: Option<Library>, lines: String) -> String {
    match runtime {
        None => lines,
        Some(Library::Runtime12) => format!("#if CUDART_VERSION < 13000\n{lines}#endif\n"),
        Some(_) => format!("#if CUDART_VERSION >= 13000\n{lines}#endif\n"),
    }
}

fn calls() -> String {
    let shape = |shape| match shape {
        Shape::Value { bytes } => format!(", Value<{bytes}>"),
        Shape::Pointer { to_bytes } => format!(", Pointer<{to_bytes}>"),
    };
    let mut entries: Vec<_> = entries().collect();
    entries.sort_by_key(|entry| entry.name);
    let lines = entries.into_iter().map(|entry| {
        let shapes: String = entry.parameters().into_iter().map(shape).collect();
        in_runtime(entry.only_in, format!("CALL({}{shapes})\n", entry.name))
    });
    lines.collect()
}

/// The driver spells `MaxL2Fetch` as `MAX_L2_FETCH`.
fn shouted(name: &str) -> String {
    let mut words = String::new();
    for (at, letter) in name.char_indices() {
        words.extend((at > 0 && letter.is_uppercase()).then_some('_'));
        words.push(letter.to_ascii_uppercase());
    }
    words
}

fn variants<T: Debug>(prefix: &str, from_number: fn(u32) -> Option<T>) -> String {
    let line = |number| {
        let name = format!("{:?}", from_number(number)?);
        let name = if prefix.ends_with('_') { shouted(&name) } else { name };
        Some(format!("CONSTANT({prefix}{name}, {number})\n"))
    };
    (0..1000).filter_map(line).collect()
}

fn enumerations() -> String {
    let all = [
        variants("cudaError", Status::from_repr),
        variants("cudaStreamCaptureMode", CaptureMode::from_repr),
        variants("cudaStreamCaptureStatus", CaptureStatus::from_repr),
        variants("cudaMemcpy", CopyKind::from_repr),
        variants("CU_DEVICE_ATTRIBUTE_", DeviceAttribute::from_repr),
        variants("CU_FUNC_ATTRIBUTE_", FunctionAttribute::from_repr),
        variants("CU_JIT_", JitOption::from_repr),
        variants("CU_JIT_INPUT_", JitInput::from_repr),
        variants("cudaLaunchAttribute", LaunchAttributeId::from_repr),
        variants("CU_LAUNCH_ATTRIBUTE_", LaunchAttributeId::from_repr),
        variants("cudaLimit", Limit::from_repr),
        variants("CU_LIMIT_", Limit::from_repr),
        variants("cudaMemLocationType", LocationType::from_repr),
        variants("cudaMemAdvise", Advice::from_repr),
        variants("cudaMemRangeAttribute", RangeAttribute::from_repr),
        variants("CU_MEMORYTYPE_", MemoryType::from_repr),
        variants("cudaMemoryType", RuntimeMemoryType::from_repr),
        variants("cudaGraphNodeType", NodeType::from_repr),
        variants("CU_GRAPH_NODE_TYPE_", NodeType::from_repr),
        variants("cudaGraphExecUpdate", UpdateResult::from_repr),
        variants("CU_POINTER_ATTRIBUTE_", PointerAttribute::from_repr),
        variants("CU_MEMPOOL_ATTR_", PoolAttribute::from_repr),
        variants("cudaResourceType", ResourceType::from_repr),
        variants("cudaChannelFormatKind", ChannelKind::from_repr),
        variants("CU_AD_FORMAT_", ArrayFormat::from_repr),
        variants("cudaAddressMode", AddressMode::from_repr),
        variants("CU_TENSOR_MAP_DATA_TYPE_", TensorType::from_repr),
        variants("CU_GET_PROC_ADDRESS_", LookupResult::from_repr),
    ];
    all.concat()
}

fn equal(expression: &str, value: usize) -> String {
    format!("EQUAL({expression}, {value})\n")
}

fn flags() -> String {
    let flags = [
        ("cudaArrayLayered", flag::ARRAY_LAYERED),
        ("cudaArraySurfaceLoadStore", flag::ARRAY_SURFACE),
        ("cudaArrayCubemap", flag::ARRAY_CUBEMAP),
        ("cudaArrayTextureGather", flag::ARRAY_GATHER),
        ("cudaMemAttachGlobal", flag::ATTACH_GLOBAL),
        ("cudaMemAttachHost", flag::ATTACH_HOST),
        ("cudaMemAttachSingle", flag::ATTACH_SINGLE),
        ("cudaDeviceMapHost", flag::CONTEXT_MAP_HOST),
        ("cudaDeviceScheduleMask", flag::CONTEXT_SCHEDULING),
        ("cudaEventDisableTiming", flag::EVENT_DISABLE_TIMING),
        ("cudaEventInterprocess", flag::EVENT_INTERPROCESS),
        ("cudaEventRecordExternal", flag::EVENT_EXTERNAL),
        ("cudaEventWaitExternal", flag::EVENT_EXTERNAL),
        ("cudaGraphInstantiateFlagAutoFreeOnLaunch", flag::GRAPH_AUTO_FREE),
        ("cudaGraphInstantiateFlagDeviceLaunch", flag::GRAPH_DEVICE_LAUNCH),
        ("cudaHostAllocMapped", flag::HOST_MAPPED),
        ("cudaEnablePerThreadDefaultStream", flag::LOOKUP_PER_THREAD),
        ("cudaStreamNonBlocking", flag::STREAM_NON_BLOCKING),
        ("CU_TRSF_READ_AS_INTEGER", flag::TEXTURE_READ_AS_INTEGER),
        ("CU_TRSF_NORMALIZED_COORDINATES", flag::TEXTURE_NORMALIZED_COORDINATES),
        ("CU_TRSF_SRGB", flag::TEXTURE_SRGB),
        ("CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION", flag::TEXTURE_EXACT_TRILINEAR),
        ("CU_TRSF_SEAMLESS_CUBEMAP", flag::TEXTURE_SEAMLESS_CUBEMAP),
    ];
    flags.map(|(name, value)| equal(name, value as usize)).concat()
}

/// Pairs our fields with C's, which a string lists. The sizes are checked with the parameters.
macro_rules! offsets {
    ($ours:ty: $($($field:ident).+)* => $c_struct:literal: $c_fields:literal) => {
        paired($c_struct, $c_fields, &[$(offset_of!($ours, $($field).+)),*])
    };
}

fn paired(c_struct: &str, c_fields: &str, offsets: &[usize]) -> String {
    let fields: Vec<&str> = c_fields.split_whitespace().collect();
    assert_eq!(fields.len(), offsets.len(), "{c_struct}");
    let line = |(field, &offset)| equal(&format!("offsetof({c_struct}, {field})"), offset);
    fields.into_iter().zip(offsets).map(line).collect()
}

fn runtime_structs() -> String {
    let all = [
        offsets!(Extent: width height depth => "cudaExtent": "width height depth"),
        offsets!(PitchedPtr: address pitch width height
            => "cudaPitchedPtr": "ptr pitch xsize ysize"),
        offsets!(Location: kind id => "cudaMemLocation": "type id"),
        offsets!(ChannelFormat: bits kind => "cudaChannelFormatDesc": "x f"),
        offsets!(Copy3d: from.array from.position from.pointer to extent kind
            => "cudaMemcpy3DParms": "srcArray srcPos srcPtr dstArray extent kind"),
        offsets!(PeerCopy3d: from_device to to_device extent
            => "cudaMemcpy3DPeerParms": "srcDevice dstArray dstDevice extent"),
        offsets!(SetNode: address pitch value element_bytes width height
            => "cudaMemsetParams": "dst pitch value elementSize width height"),
        offsets!(HostNode: function data => "cudaHostNodeParams": "fn userData"),
        offsets!(KernelNode: function grid block shared_bytes arguments extra
            => "cudaKernelNodeParams": "func gridDim blockDim sharedMemBytes kernelParams extra"),
        offsets!(AllocationNode: pool.kind pool.handle_types pool.location bytes address
            => "cudaMemAllocNodeParams":
            "poolProps.allocType poolProps.handleTypes poolProps.location bytesize dptr"),
        offsets!(Instantiation: flags failed_node result
            => "cudaGraphInstantiateParams": "flags errNode_out result_out"),
        offsets!(UpdateInfo: result node => "cudaGraphExecUpdateResultInfo": "result errorNode"),
        offsets!(LaunchAttribute: id value => "cudaLaunchAttribute": "id val"),
        equal("sizeof(cudaLaunchAttribute)", size_of::<LaunchAttribute>()),
        offsets!(LaunchConfig: grid block shared_bytes stream attributes attribute_count
            => "cudaLaunchConfig_t": "gridDim blockDim dynamicSmemBytes stream attrs numAttrs"),
        offsets!(FunctionAttributes: sizes values
            => "cudaFuncAttributes": "sharedSizeBytes maxThreadsPerBlock"),
        equal(
            "offsetof(cudaFuncAttributes, nonPortableClusterSizeAllowed) + 4",
            offset_of!(FunctionAttributes, reserved),
        ),
        offsets!(PointerAttributes: kind device device_address host_address
            => "cudaPointerAttributes": "type device devicePointer hostPointer"),
        offsets!(Resource: kind memory format width width height pitch => "cudaResourceDesc":
            "resType res res.linear.desc res.linear.sizeInBytes res.pitch2D.width
             res.pitch2D.height res.pitch2D.pitchInBytes"),
        offsets!(Sampling: address filter normalized_read srgb border normalized_coords
            levels.anisotropy levels.filter levels.bias levels.range exact_trilinear seamless
            => "cudaTextureDesc":
            "addressMode filterMode readMode sRGB borderColor normalizedCoords maxAnisotropy
             mipmapFilterMode mipmapLevelBias minMipmapLevelClamp disableTrilinearOptimization
             seamlessCubemap"),
        equal("sizeof(cudaTextureDesc)", size_of::<Sampling>()),
        offsets!(FatbinWrapper: version fatbin prelinked
            => "__fatBinC_Wrapper_t": "version data filename_or_fatbins"),
        offsets!(AnyNode: kind parameters => "cudaGraphNodeParams": "type kernel"),
    ];
    all.concat()
}

fn driver_structs() -> String {
    let all = [
        offsets!(DriverCopy2d: from.x_bytes from.y from.place.memory_type from.place.host
            from.place.device from.place.array from.pitch to row_bytes rows => "CUDA_MEMCPY2D":
            "srcXInBytes srcY srcMemoryType srcHost srcDevice srcArray srcPitch dstXInBytes
             WidthInBytes Height"),
        offsets!(DriverCopy3d: from.position from.level from.place from.pitch from.height to extent
            => "CUDA_MEMCPY3D":
            "srcXInBytes srcLOD srcMemoryType srcPitch srcHeight dstXInBytes WidthInBytes"),
        offsets!(DriverCopy3d: from.context from.pitch to extent
            => "CUDA_MEMCPY3D_PEER": "srcContext srcPitch dstXInBytes WidthInBytes"),
        offsets!(DriverKernelNode: node.grid node.block node.shared_bytes node.arguments
            kernel context => "CUDA_KERNEL_NODE_PARAMS":
            "gridDimX blockDimX sharedMemBytes kernelParams kern ctx"),
        offsets!(LaunchConfig: block shared_bytes stream attributes attribute_count
            => "CUlaunchConfig": "blockDimX sharedMemBytes hStream attrs numAttrs"),
        offsets!(ArrayDescriptor: height format channels
            => "CUDA_ARRAY_DESCRIPTOR": "Height Format NumChannels"),
        offsets!(ArrayDescriptor3d: extent format channels flags
            => "CUDA_ARRAY3D_DESCRIPTOR": "Width Format NumChannels Flags"),
        offsets!(DriverResource: memory format channels width height pitch => "CUDA_RESOURCE_DESC":
            "res res.linear.format res.linear.numChannels res.linear.sizeInBytes
             res.pitch2D.height res.pitch2D.pitchInBytes"),
        offsets!(DriverSampling: filter flags levels levels.range border => "CUDA_TEXTURE_DESC":
            "filterMode flags maxAnisotropy minMipmapLevelClamp borderColor"),
        equal("sizeof(CUDA_TEXTURE_DESC)", size_of::<DriverSampling>()),
    ];
    all.concat()
}

fn device_prop(runtime: Library) -> String {
    let mut lines = equal("sizeof(cudaDeviceProp)", properties::struct_bytes(runtime));
    lines += &equal("offsetof(cudaDeviceProp, totalGlobalMem)", properties::TOTAL_MEMORY_OFFSET);
    for field in properties::fields(runtime).iter().filter(|field| !field.name.contains('[')) {
        lines += &equal(&format!("offsetof(cudaDeviceProp, {})", field.name), field.offset);
    }
    in_runtime(Some(runtime), lines)
}

#[test]
fn signatures_constants_and_layouts_are_those_that_the_headers_confirmed() {
    let ours = [
        calls(),
        enumerations(),
        flags(),
        runtime_structs(),
        driver_structs(),
        device_prop(Library::Runtime12),
        device_prop(Library::Runtime13),
    ];
    let confirmed = std::fs::read_to_string(root().join("tests/cuda/headers/facts.h")).unwrap();
    if ours.concat() != confirmed {
        let new = tempfile::tempdir().unwrap().keep().join("facts.h");
        std::fs::write(&new, ours.concat()).unwrap();
        panic!("{} differs from facts.h; see tests/cuda/README.md", new.display());
    }
}
