//! Whether a kernel may start with a configuration, and which error says why not.

use super::{Failure, Gpu, KernelId, Result};
use crate::machine::{Configuration, Device, Launch};
use crate::program::Kernel;

impl Gpu {
    pub(super) fn configure(
        &mut self,
        id: KernelId,
        configuration: Configuration,
        parameters: Vec<u8>,
    ) -> Result<Launch> {
        let (kernel, _) = self.decoded(id)?;
        let (image, allowed) = (self.image_of(id)?, self.attributes(id)?.max_dynamic_shared);
        self.device.arch = self.session.arch_for(&self.modules.entry(id)?.program);
        let make = |device: &mut Device, configuration, parameters| {
            Launch::new(device, kernel.clone(), image.clone(), configuration, parameters)
        };
        let launch = make(&mut self.device, configuration, parameters).map_err(|error| {
            let fits = |other| make(&mut self.device.clone(), other, Vec::new()).is_ok();
            let failure = blame(configuration, &kernel, &fits);
            self.refuse(failure, error.message())
        })?;
        if configuration.dynamic_shared > allowed {
            let cause = format!(
                "the launch asks for {} bytes of dynamic shared memory, and the kernel may have \
                 {allowed} until `cudaFuncSetAttribute` raises that",
                configuration.dynamic_shared
            );
            return Err(self.refuse(Failure::InvalidShape, cause));
        }
        Ok(launch)
    }
}

/// Which part of a configuration keeps it from launching.
fn blame(refused: Configuration, kernel: &Kernel, fits: &dyn Fn(Configuration) -> bool) -> Failure {
    let alone = Configuration { cooperative: false, ..refused };
    let grid = kernel.signature.required_cluster.unwrap_or(refused.grid);
    let has_cluster = refused.cluster.or(kernel.signature.required_cluster).is_some();
    if refused.cooperative && fits(alone) {
        Failure::CooperativeTooLarge
    } else if has_cluster && fits(Configuration { grid, cluster: None, ..alone }) {
        Failure::InvalidCluster
    } else {
        Failure::InvalidShape
    }
}
