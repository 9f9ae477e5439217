//! Modules, and libraries, which are modules that belong to no context.

use super::abi::JitOption;
use super::images::JitOptions;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{MemoryKind, ModuleId};

/// `CU_MODULE_LAZY_LOADING`.
const LAZY_LOADING: u32 = 2;

pub struct Module {
    pub id: ModuleId,
    pub context: Option<Handle>,
}

/// The options of the compiler, and of the library, which only say when to copy the code.
type LibraryOptions = (Ptr<u32>, Ptr<u64>, u32, (u64, u64, u32));

pub fn declare(table: &mut Table) {
    table.add("cuModuleLoadDataEx", load_data).short("cuModuleLoadData cuModuleLoadFatBinary");
    table.add("cuModuleLoad", load_file);
    table.needs = Needs::Initialisation;
    table.add("cuModuleGetLoadingMode", loading_mode);
    table.needs = Needs::Health;
    table.add("cuLibraryLoadData cudaLibraryLoadData", load_library);
    table.add("cuLibraryLoadFromFile cudaLibraryLoadFromFile", load_library_file);
    table.add("cuModuleUnload cuLibraryUnload cudaLibraryUnload", unload);
    table.add("cuLibraryGetModule", module_of_library);
    table.add("cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel", function);
    table.add("cuModuleGetGlobal_v2 cuLibraryGetGlobal cudaLibraryGetGlobal", variable);
    table.add("cuLibraryGetManaged cudaLibraryGetManaged", managed_variable);
    table.add("cuModuleGetFunctionCount cuLibraryGetKernelCount cudaLibraryGetKernelCount", count);
    table.add(
        "cuModuleEnumerateFunctions cuLibraryEnumerateKernels cudaLibraryEnumerateKernels",
        enumerate,
    );
}

impl Call<'_> {
    pub fn load_image(&mut self, name: &str, image: Vec<u8>) -> Result<ModuleId> {
        let id = self.gpu.add_module(name, image);
        self.place_managed_variables(id).map(|()| id)
    }

    fn place_managed_variables(&mut self, module: ModuleId) -> Result {
        for (name, size) in self.gpu.managed_variables(module)? {
            let address = self.map(size.max(1))?;
            self.gpu.place_variable(module, &name, address)?;
        }
        Ok(())
    }

    /// After a reset, the host sees their first values again.
    pub fn restore_managed_variables(&mut self) -> Result {
        let modules: Vec<ModuleId> = self.modules.0.values().map(|module| module.id).collect();
        for module in modules {
            for (name, _) in self.gpu.managed_variables(module)? {
                self.gpu.variable(module, &name)?;
            }
        }
        Ok(())
    }

    pub fn unload_modules_of(&mut self, context: Handle) {
        let owned = self.modules.0.iter().filter(|(_, module)| module.context == Some(context));
        for handle in owned.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            // Its only failure is that of an earlier kernel.
            let _ = unload(self, handle);
        }
    }

    /// Fills the logs that the options ask for, and replaces their sizes by their lengths.
    pub fn write_logs(&self, (count, names, values): JitOptions, errors: &str) -> Result {
        let (names, given) = (self.list(names, count.into())?, self.list(values, count.into())?);
        let index = |option: JitOption| names.iter().position(|&name| name == option as u32);
        for (buffer, size, text) in [
            (JitOption::InfoLogBuffer, JitOption::InfoLogBufferSizeBytes, ""),
            (JitOption::ErrorLogBuffer, JitOption::ErrorLogBufferSizeBytes, errors),
        ] {
            if let (Some(buffer), Some(size)) = (index(buffer), index(size))
                && let room @ 1.. = given[size] as u32 as usize
                && given[buffer] != 0
            {
                self.put_text(given[buffer], room, text)?;
                self.put(Ptr::at(values.0 + 8 * size as u64), text.len().min(room - 1) as u64)?;
            }
        }
        Ok(())
    }
}

fn load(
    call: &mut Call,
    out: Ptr<Handle>,
    (name, image): (String, Vec<u8>),
    options: Option<JitOptions>,
    context: Option<Handle>,
) -> Result {
    require(!out.is_null())?;
    call.flush_output()?;
    let id = call.gpu.add_module(&name, image);
    let loaded = call.gpu.load_module(id);
    if let Some(options) = options {
        call.write_logs(options, &call.gpu.module_error(id).unwrap_or_default())?;
    }
    loaded?;
    call.place_managed_variables(id)?;
    let handle = call.modules.add(Module { id, context });
    call.put(out, handle)
}

fn in_memory(call: &Call, image: u64) -> Result<(String, Vec<u8>)> {
    Ok((call.program_name(), call.image(image)?))
}

fn load_data(call: &mut Call, out: Ptr<Handle>, image: u64, options: Option<JitOptions>) -> Result {
    let (image, context) = (in_memory(call, image)?, call.context()?);
    load(call, out, image, options, Some(context))
}

fn load_file(call: &mut Call, out: Ptr<Handle>, path: u64) -> Result {
    let (image, context) = (call.file(path)?, call.context()?);
    load(call, out, image, None, Some(context))
}

fn load_library(call: &mut Call, out: Ptr<Handle>, image: u64, options: LibraryOptions) -> Result {
    let (image, (names, values, count, _)) = (in_memory(call, image)?, options);
    load(call, out, image, Some((count, names, values)), None)
}

fn load_library_file(
    call: &mut Call,
    out: Ptr<Handle>,
    path: u64,
    options: LibraryOptions,
) -> Result {
    let (image, (names, values, count, _)) = (call.file(path)?, options);
    load(call, out, image, Some((count, names, values)), None)
}

fn unload(call: &mut Call, handle: Handle) -> Result {
    let module = call.modules.remove(handle)?;
    call.functions.0.retain(|_, function| function.module != handle);
    call.flush_output()?;
    Ok(call.gpu.remove_module(module.id)?)
}

fn loading_mode(call: &mut Call, out: Ptr<u32>) -> Result {
    call.put(out, LAZY_LOADING)
}

fn module_of_library(call: &mut Call, out: Ptr<Handle>, library: Handle) -> Result {
    call.modules.get(library)?;
    call.put(out, library)
}

fn function(call: &mut Call, out: Ptr<Handle>, module: Handle, name: u64) -> Result {
    let name = call.text(name)?;
    let handle = call.function_named(module, &name)?;
    call.put(out, handle)
}

fn find_variable(call: &mut Call, module: Handle, name: u64) -> Result<(u64, u64)> {
    let (id, name) = (call.modules.get(module)?.id, call.text(name)?);
    Ok(call.gpu.variable(id, &name)?)
}

fn variable(call: &mut Call, out: Ptr<u64>, size: Ptr<u64>, module: Handle, name: u64) -> Result {
    let (address, bytes) = find_variable(call, module, name)?;
    call.offer(out, address)?;
    call.offer(size, bytes)
}

fn managed_variable(
    call: &mut Call,
    out: Ptr<u64>,
    size: Ptr<u64>,
    module: Handle,
    name: u64,
) -> Result {
    let (address, _) = find_variable(call, module, name)?;
    let kind = call.gpu.pointer(address).map(|pointer| pointer.kind);
    Status::SymbolNotFound.unless(kind == Some(MemoryKind::Managed))?;
    variable(call, out, size, module, name)
}

fn kernel_names(call: &mut Call, module: Handle) -> Result<Vec<String>> {
    let id = call.modules.get(module)?.id;
    Ok(call.gpu.kernel_names(id)?)
}

fn count(call: &mut Call, out: Ptr<u32>, module: Handle) -> Result {
    let count = kernel_names(call, module)?.len();
    call.put(out, count as u32)
}

fn enumerate(call: &mut Call, out: Ptr<Handle>, room: u32, module: Handle) -> Result {
    let names = kernel_names(call, module)?.into_iter().take(room as usize);
    let handles: Result<Vec<Handle>> =
        names.map(|name| call.function_named(module, &name)).collect();
    call.put_list(out, &handles?)
}
