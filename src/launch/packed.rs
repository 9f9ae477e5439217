//! A plan with all the files that it names, in a form that can be stored.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Guesses;
use super::Plan;
use super::npy::Array;
use crate::error::{Error, Result};
use crate::files;

#[derive(Debug, Serialize, Deserialize)]
pub struct PackedPlan {
    /// A launch file that leaves nothing out.
    toml: String,
    /// Of the names in its tables, which decides addresses and handles. TOML itself has none.
    order: Vec<String>,
    /// Each `.npy` file in Base64, by the name that the launch file gives it.
    arrays: IndexMap<String, String>,
    guesses: Guesses,
}

impl Plan {
    pub fn pack(&self) -> Result<PackedPlan> {
        let mut plan = Self { module: None, ..self.clone() };
        let mut arrays = IndexMap::new();
        for file in plan.files_mut() {
            let name = format!("array{}.npy", arrays.len());
            let bytes = match self.origin.attached.get(&*file) {
                Some(bytes) => BASE64_STANDARD.encode(bytes),
                None => BASE64_STANDARD.encode(
                    files::read(&self.locate(file), files::MOST_BYTES)
                        .map_err(|cause| files::cannot_read(file, cause))?,
                ),
            };
            *file = PathBuf::from(&name);
            arrays.insert(name, bytes);
        }
        let names = (self.buffers.keys().chain(self.globals.keys()).chain(self.textures.keys()))
            .chain(self.surfaces.keys().chain(self.samplers.keys()).chain(self.tensor_maps.keys()));
        let (order, guesses) = (names.cloned().collect(), self.guesses.clone());
        Ok(PackedPlan { toml: plan.to_toml()?, order, arrays, guesses })
    }

    /// Whether it was unpacked with files, whose names then mean nothing on disk.
    pub fn has_packed_files(&self) -> bool {
        !self.origin.attached.is_empty()
    }

    /// A `.npy` file that the plan names.
    pub(super) fn read_array(&self, file: &Path) -> Result<Array> {
        match self.origin.attached.get(file) {
            Some(bytes) => Array::decode(bytes).map_err(|cause| files::cannot_read(file, cause)),
            None => Array::read(&self.locate(file)),
        }
    }

    /// Every key that names a file of data. A packed plan is self-contained only if none is missed.
    pub fn files_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let buffers = self.buffers.values_mut().chain(self.globals.values_mut());
        let expected = self.expect.values_mut().map(|expected| &mut expected.file);
        buffers.map(|buffer| &mut buffer.file).chain(expected).flatten()
    }
}

impl PackedPlan {
    /// `name` is what messages call it. The plan that it gives names no file on disk.
    pub fn unpack(self, name: &str) -> Result<Plan> {
        let mut plan = Plan::parse(name, Path::new(""), self.toml)?;
        let decode = |(file, text): (String, String)| match BASE64_STANDARD.decode(text) {
            Ok(bytes) => Ok((PathBuf::from(file), bytes)),
            Err(cause) => Err(Error::new(format!("`{file}` in `{name}` is damaged: {cause}"))),
        };
        let attached: IndexMap<_, _> =
            self.arrays.into_iter().map(decode).collect::<Result<_>>()?;
        if let Some(file) = plan.files_mut().find(|file| !attached.contains_key(&**file)) {
            let file = file.display();
            return Err(Error::new(format!("`{name}` needs `{file}`, and does not hold it")));
        }
        let order: indexmap::IndexSet<String> = self.order.into_iter().collect();
        let position = |name: &String| order.get_index_of(name);
        for table in [&mut plan.buffers, &mut plan.globals] {
            table.sort_by_cached_key(|name, _| position(name));
        }
        for table in [&mut plan.textures, &mut plan.surfaces, &mut plan.samplers] {
            table.sort_by_cached_key(|name, _| position(name));
        }
        plan.tensor_maps.sort_by_cached_key(|name, _| position(name));
        (plan.module, plan.guesses, plan.origin.attached) =
            (None, self.guesses, Arc::new(attached));
        Ok(plan)
    }
}
