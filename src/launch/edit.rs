//! Changes to a plan that its file does not describe, so that no error is placed in the file.

use std::path::PathBuf;
use std::sync::Arc;

use super::npy::Array;
use super::{BufferPlan, LaunchPlan, Plan};

impl Plan {
    pub fn set_buffer(&mut self, name: &str, buffer: BufferPlan) {
        self.buffers.insert(name.to_owned(), buffer);
        self.origin.mark_replaced(&["buffers", name]);
    }

    pub fn set_global(&mut self, name: &str, global: BufferPlan) {
        self.globals.insert(name.to_owned(), global);
        self.origin.mark_replaced(&["globals", name]);
    }

    pub fn add_launch(&mut self, launch: LaunchPlan) {
        self.origin.mark_replaced(&["launch", &self.launches.len().to_string()]);
        self.launches.push(launch);
    }

    /// Keeps the array with the plan, as a bundle's are kept, and gives a buffer that holds it.
    pub fn attach(&mut self, array: &Array) -> BufferPlan {
        let attached = Arc::make_mut(&mut self.origin.attached);
        let name = PathBuf::from(format!("<array {}>", attached.len()));
        attached.insert(name.clone(), array.encode());
        BufferPlan { file: Some(name), ..BufferPlan::default() }
    }
}
