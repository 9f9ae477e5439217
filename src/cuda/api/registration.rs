//! What nvcc's start-up code tells the runtime: its fatbins, and the host's names for their parts.
//!
//! Only addresses are kept. A fatbin is read and loaded when something in it is first used.

use std::collections::HashMap;

use super::modules::Module;
use super::{Call, Handle, Handles, Needs, Ptr, Result, Status, Table, Value};

/// A kernel or variable.
#[derive(Clone, Copy)]
pub struct Member {
    binary: Handle,
    /// The address of its name in the PTX.
    name: u64,
}

#[derive(Clone)]
struct Binary {
    wrapper: u64,
    /// Where the host keeps its pointer to each `__managed__` variable.
    managed: Vec<(u64, Member)>,
}

#[derive(Clone, Default)]
pub struct Registry {
    binaries: Handles<Binary>,
    /// By the address of the host's function.
    pub kernels: HashMap<u64, Member>,
    /// By the address of the host's variable.
    variables: HashMap<u64, Member>,
}

/// The variable's address in the host, its name twice, and what else the PTX says of it.
type Variable = (u64, u64, u64, i32, u64, i32, i32);

pub fn declare(table: &mut Table) {
    table.needs = Needs::Nothing;
    table.add("__cudaRegisterFatBinary", register_binary);
    table.add("__cudaRegisterFatBinaryEnd", end_binary);
    table.add("__cudaUnregisterFatBinary", unregister_binary);
    table.add("__cudaRegisterFunction", register_kernel);
    table.add("__cudaRegisterVar", register_variable);
    table.add("__cudaRegisterManagedVar", register_managed);
    table.add("__cudaGetKernel cudaGetKernel cudaGetFuncBySymbol", kernel_handle);
    table.needs = Needs::Initialisation;
    table.add("__cudaInitModule", initialise_binary);
    table.needs = Needs::Context;
    table.add("cudaGetSymbolAddress", symbol_address);
    table.add("cudaGetSymbolSize", symbol_size);
}

impl Call<'_> {
    /// The member's module, which has its binary's handle, and its name there.
    pub fn locate(&mut self, member: Member) -> Result<(Handle, String)> {
        self.load_binary(member.binary)?;
        Ok((member.binary, self.text(member.name)?))
    }

    fn load_binary(&mut self, handle: Handle) -> Result {
        if self.modules.get(handle).is_ok() {
            return Ok(());
        }
        let binary = self.registry.binaries.get(handle)?.clone();
        let image = self.image(binary.wrapper)?;
        let id = self.load_image(&self.program_name(), image)?;
        self.modules.0.insert(handle, Module { id, context: None });
        for (pointer, member) in binary.managed {
            let name = self.text(member.name)?;
            let (address, _) = self.gpu.variable(id, &name)?;
            self.put(Ptr::at(pointer), address)?;
            self.registry.variables.insert(address, member);
        }
        Ok(())
    }

    /// The device address and size of the host's variable.
    pub fn registered_variable(&mut self, variable: u64) -> Result<(u64, u64)> {
        let &member = self.registry.variables.get(&variable).ok_or(Status::InvalidSymbol)?;
        let (module, name) = self.locate(member)?;
        let id = self.modules.get(module)?.id;
        self.gpu.variable(id, &name).or(Err(Status::InvalidSymbol))
    }
}

fn register_binary(call: &mut Call, wrapper: u64) -> Result<Value> {
    Ok(Value(call.registry.binaries.add(Binary { wrapper, managed: Vec::new() })))
}

fn end_binary(call: &mut Call, binary: Handle) -> Result {
    call.registry.binaries.get(binary).map(drop)
}

/// Another library may be loaded at the same addresses later.
fn unregister_binary(call: &mut Call, binary: Handle) -> Result {
    call.registry.binaries.remove(binary)?;
    call.registry.kernels.retain(|_, kernel| kernel.binary != binary);
    call.registry.variables.retain(|_, variable| variable.binary != binary);
    call.functions.0.retain(|_, function| function.module != binary);
    Ok(())
}

fn register_kernel(
    call: &mut Call,
    (binary, function, _, name): (Handle, u64, u64, u64),
    _unused: (i32, u64, u64, u64, u64, u64),
) -> Result {
    call.registry.kernels.insert(function, Member { binary, name });
    Ok(())
}

fn register_variable(call: &mut Call, binary: Handle, (variable, _, name, ..): Variable) -> Result {
    call.registry.variables.insert(variable, Member { binary, name });
    Ok(())
}

fn register_managed(call: &mut Call, binary: Handle, (pointer, _, name, ..): Variable) -> Result {
    call.registry.binaries.get_mut(binary)?.managed.push((pointer, Member { binary, name }));
    Ok(())
}

/// The host calls it before it first touches a `__managed__` variable.
fn initialise_binary(call: &mut Call, binary: Handle) -> Result<Value> {
    Ok(Value(call.load_binary(binary).is_ok().into()))
}

fn kernel_handle(call: &mut Call, out: Ptr<Handle>, function: u64) -> Result {
    Status::InvalidDeviceFunction.unless(call.registry.kernels.contains_key(&function))?;
    call.initialise()?;
    call.put(out, function)
}

fn symbol_address(call: &mut Call, out: Ptr<u64>, variable: u64) -> Result {
    let (address, _) = call.registered_variable(variable)?;
    call.put(out, address)
}

fn symbol_size(call: &mut Call, out: Ptr<u64>, variable: u64) -> Result {
    let (_, size) = call.registered_variable(variable)?;
    call.put(out, size)
}
