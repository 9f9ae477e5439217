//! The many ways to launch a kernel.

use super::abi::{self, AttributeValue, LaunchAttribute, LaunchAttributeId, LaunchConfig};
use super::work::Work;
use super::{Call, Handle, Library, Needs, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::StreamId;
use crate::geometry::Dim3;
use crate::machine::Configuration;

/// The keys in the list that the driver's launches take as `extra`.
const EXTRA_END: u64 = 0;
const EXTRA_BUFFER: u64 = 1;
const EXTRA_SIZE: u64 = 2;

/// The four values between `<<<` and `>>>`.
pub type PushedLaunch = (abi::Dim3, abi::Dim3, u64, Handle);
type Sides = (u32, u32, u32);

#[derive(Clone)]
pub struct Launch {
    pub function: Handle,
    pub configuration: Configuration,
    pub parameters: Vec<u8>,
}

/// A launch without its kernel.
pub struct Request {
    pub configuration: Configuration,
    stream: Handle,
    /// Events that the kernel may trigger early. Its end is the latest that they can be.
    events: Vec<Handle>,
}

pub fn declare(table: &mut Table) {
    table.add("__cudaLaunchKernel cudaLaunchKernel", launch::<false>);
    table.add("cudaLaunchCooperativeKernel", launch::<true>);
    table.add("cudaLaunchKernelExC", launch_extended_in_runtime);
    table.needs = Needs::Health;
    table.add("cuLaunchKernel", launch_in_driver).short("cuLaunchCooperativeKernel");
    table.add("cuLaunchKernelEx", launch_extended);
    table.needs = Needs::Nothing;
    table.add("__cudaPushCallConfiguration", push);
    table.add("__cudaPopCallConfiguration", pop);
}

pub fn configuration(grid: abi::Dim3, block: abi::Dim3, dynamic_shared: u32) -> Configuration {
    let (grid, block) = (Dim3(grid.sides), Dim3(block.sides));
    Configuration { grid, block, cluster: None, dynamic_shared, cooperative: false }
}

/// The other attributes only allow or prefer what cannot change a result.
pub fn apply(configuration: &mut Configuration, id: LaunchAttributeId, value: &AttributeValue) {
    let [x, y, z, ..]: [u32; 16] = bytemuck::cast(*value);
    match id {
        LaunchAttributeId::Cooperative => configuration.cooperative = x != 0,
        LaunchAttributeId::ClusterDimension => {
            configuration.cluster = Some(Dim3([x, y, z])).filter(|cluster| cluster.volume() > 0);
        }
        _ => {}
    }
}

/// Whether any kernel could have this grid and block.
fn is_possible(&Configuration { grid, block, .. }: &Configuration) -> bool {
    let fits = |sides: Dim3, most: [u32; 3]| (0..3).all(|at| (1..=most[at]).contains(&sides.0[at]));
    fits(grid, [i32::MAX as u32, 65535, 65535])
        && fits(block, [1024, 1024, 64])
        && block.volume() <= 1024
}

impl Call<'_> {
    pub fn extended_launch(&self, config: Ptr<LaunchConfig>) -> Result<Request> {
        let config = self.get(config)?;
        let mut configuration = configuration(config.grid, config.block, config.shared_bytes);
        let mut events = Vec::new();
        let attributes = Ptr::<LaunchAttribute>::at(config.attributes);
        for attribute in self.list(attributes, config.attribute_count.into())? {
            match LaunchAttributeId::from_repr(attribute.id).ok_or(Status::InvalidValue)? {
                LaunchAttributeId::ProgrammaticEvent | LaunchAttributeId::LaunchCompletionEvent => {
                    events.push(attribute.value[0]);
                }
                id => apply(&mut configuration, id, &attribute.value),
            }
        }
        Ok(Request { configuration, stream: config.stream, events })
    }

    /// The arguments are a list of pointers, or else one buffer that `extra` names.
    pub fn prepare_launch(
        &mut self,
        function: Handle,
        configuration: Configuration,
        arguments: Ptr<u64>,
        extra: Ptr<u64>,
    ) -> Result<Launch> {
        let kernel = self.function(function)?.kernel;
        let signature = self.gpu.signature(kernel)?;
        let mut parameters = vec![0; signature.parameter_bytes as usize];
        if extra.is_null() {
            let pointers = self.list(arguments, signature.parameters.len() as u64)?;
            for (parameter, pointer) in signature.parameters.iter().zip(pointers) {
                let value: Vec<u8> = self.list(Ptr::at(pointer), parameter.size.into())?;
                parameters[parameter.offset as usize..][..value.len()].copy_from_slice(&value);
            }
        } else {
            require(arguments.is_null())?;
            let packed = self.packed_arguments(extra)?;
            // The size of a struct of the arguments includes the padding after the last.
            Status::LaunchOutOfResources
                .unless(packed.len() <= parameters.len().next_multiple_of(16))?;
            parameters.iter_mut().zip(packed).for_each(|(byte, given)| *byte = given);
        }
        Ok(Launch { function, configuration, parameters })
    }

    fn packed_arguments(&self, mut extra: Ptr<u64>) -> Result<Vec<u8>> {
        let (mut buffer, mut size) = (0, 0);
        loop {
            let value = || self.get(Ptr::<u64>::at(extra.0 + 8));
            match self.get(extra)? {
                EXTRA_END => return self.list(Ptr::at(buffer), size),
                EXTRA_BUFFER => buffer = value()?,
                EXTRA_SIZE => size = self.get(Ptr::at(value()?))?,
                _ => return Err(Status::InvalidValue),
            }
            extra.0 += 16;
        }
    }

    /// What can be said of a launch that goes into a graph, before it runs.
    pub fn check_launch(&mut self, launch: &Launch) -> Result {
        let (kernel, shape) = (self.function(launch.function)?.kernel, &launch.configuration);
        let facts = self.gpu.attributes(kernel)?;
        require(is_possible(shape) && shape.block.volume() <= facts.max_threads.into())?;
        require(shape.dynamic_shared <= facts.max_dynamic_shared)
    }

    pub fn start(&mut self, stream: StreamId, launch: Launch) -> Result {
        let (function, mut shape) = (self.function(launch.function)?, launch.configuration);
        shape.cluster = shape.cluster.or(function.required_cluster());
        let blocks = shape.cluster.map_or(1, Dim3::volume);
        Status::InvalidClusterSize.unless(blocks <= function.most_cluster_blocks().into())?;
        Ok(self.gpu.launch(stream, function.kernel, shape, launch.parameters)?)
    }
}

fn submit(
    call: &mut Call,
    request: Request,
    function: Handle,
    arguments: Ptr<u64>,
    extra: Ptr<u64>,
) -> Result {
    let launch = call.prepare_launch(function, request.configuration, arguments, extra)?;
    // This runtime has a check and a code of its own, and leaves a capture unharmed.
    let is_refused =
        call.symbol.library == Library::Runtime12 && !is_possible(&launch.configuration);
    if is_refused && call.captures_in(request.stream) {
        return Err(Status::InvalidConfiguration);
    }
    let submitted = call.submit(Some(request.stream), Work::Kernel(launch));
    Status::InvalidConfiguration.unless(!is_refused).and(submitted)?;
    let mut records = request.events.into_iter().map(Work::Record);
    records.try_for_each(|record| call.submit(Some(request.stream), record))
}

fn launch<const IS_COOPERATIVE: bool>(
    call: &mut Call,
    function: Handle,
    (grid, block): (abi::Dim3, abi::Dim3),
    arguments: Ptr<u64>,
    shared: u64,
    stream: Handle,
) -> Result {
    let shape = configuration(grid, block, shared as u32);
    let configuration = Configuration { cooperative: IS_COOPERATIVE, ..shape };
    submit(
        call,
        Request { configuration, stream, events: Vec::new() },
        function,
        arguments,
        Ptr::at(0),
    )
}

/// The form without `extra` is the cooperative one.
fn launch_in_driver(
    call: &mut Call,
    function: Handle,
    (grid, block): (Sides, Sides),
    shared: u32,
    stream: Handle,
    arguments: Ptr<u64>,
    extra: Option<Ptr<u64>>,
) -> Result {
    let [grid, block] = [grid, block].map(|sides| abi::Dim3 { sides: sides.into() });
    let configuration =
        Configuration { cooperative: extra.is_none(), ..configuration(grid, block, shared) };
    let request = Request { configuration, stream, events: Vec::new() };
    submit(call, request, function, arguments, extra.unwrap_or(Ptr::at(0)))
}

fn launch_extended(
    call: &mut Call,
    config: Ptr<LaunchConfig>,
    function: Handle,
    arguments: Ptr<u64>,
    extra: Ptr<u64>,
) -> Result {
    let request = call.extended_launch(config)?;
    submit(call, request, function, arguments, extra)
}

fn launch_extended_in_runtime(
    call: &mut Call,
    config: Ptr<LaunchConfig>,
    function: Handle,
    arguments: Ptr<u64>,
) -> Result {
    launch_extended(call, config, function, arguments, Ptr::at(0))
}

fn push(call: &mut Call, launch: PushedLaunch) -> Result {
    call.thread.pushed_launches.push(launch);
    Ok(())
}

fn pop(
    call: &mut Call,
    grid: Ptr<abi::Dim3>,
    block: Ptr<abi::Dim3>,
    shared: Ptr<u64>,
    stream: u64,
) -> Result {
    let pushed = call.thread.pushed_launches.pop().ok_or(Status::MissingConfiguration)?;
    call.put(grid, pushed.0)?;
    call.put(block, pushed.1)?;
    call.put(shared, pushed.2)?;
    call.put(Ptr::at(stream), pushed.3)
}
