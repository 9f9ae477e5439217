//! The little that choosing and linking need to know of a module, so that its text can be dropped.

use std::hash::{DefaultHasher, Hasher};

use rustc_hash::FxHashSet;

use super::target::Target;
use crate::ptx::ast::{Linkage, Module, Storage};
use crate::ptx::{self, Source, Space};

#[derive(Debug, Default)]
pub struct Outline {
    /// If so, the rest but the fingerprint is empty.
    pub has_syntax_error: bool,
    pub target: Target,
    /// The same for a `.ptx` file and its copy in a fatbin.
    pub fingerprint: u64,
    pub kernels: Vec<Symbol>,
    /// The functions and variables that other modules can use.
    pub exports: Vec<Symbol>,
    pub imports: Vec<String>,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub linkage: Linkage,
}

impl Outline {
    pub fn of(source: &Source) -> Self {
        let outline = ptx::preview(source, Self::of_module)
            .unwrap_or_else(|_| Self { has_syntax_error: true, ..Self::default() });
        Self { fingerprint: fingerprint(source.text()), ..outline }
    }

    fn of_module(module: &Module) -> Self {
        let target = module.targets.iter().find_map(|&word| Target::from_name(module.text(word)));
        let mut outline = Self { target: target.unwrap_or_default(), ..Self::default() };
        let symbol = |name, linkage| Symbol { name: module.text(name).to_owned(), linkage };
        let mut defined: FxHashSet<_> =
            module.aliases.iter().map(|&(new, _)| module.text(new)).collect();
        let aliases = defined.clone();
        for function in &module.functions {
            let name = module.text(function.name);
            if function.body.is_none() && !aliases.contains(name) {
                outline.imports.push(name.to_owned());
                continue;
            }
            defined.insert(name);
            let list = if function.is_entry { &mut outline.kernels } else { &mut outline.exports };
            list.push(symbol(function.name, function.linkage));
        }
        for variable in &module.variables {
            let is_dynamic_shared = variable.storage == Storage::Memory(Space::Shared)
                && variable.dimensions.contains(&None);
            match variable.linkage {
                Linkage::Extern if is_dynamic_shared => {}
                Linkage::Extern => outline.imports.push(module.text(variable.name).to_owned()),
                linkage => outline.exports.push(symbol(variable.name, linkage)),
            }
        }
        outline.exports.retain(|symbol| symbol.linkage != Linkage::Internal);
        outline.imports.retain(|name| !defined.contains(name.as_str()));
        outline
    }

    /// The names that no other module of its unit may define.
    pub fn unique_names(&self) -> impl Iterator<Item = &str> {
        let symbols = self.kernels.iter().chain(&self.exports);
        symbols
            .filter(|symbol| symbol.linkage == Linkage::Visible)
            .map(|symbol| symbol.name.as_str())
    }
}

/// Leaves out comments and indentation, which nvcc strips as it embeds PTX.
fn fingerprint(text: &str) -> u64 {
    let (mut hasher, mut rest) = (DefaultHasher::new(), text.as_bytes());
    let (comments, mut kept) = (memchr::memmem::Finder::new("//"), [0; 256]);
    while !rest.is_empty() {
        let (code, comment) = rest.split_at(comments.find(rest).unwrap_or(rest.len()));
        for chunk in code.chunks(kept.len()) {
            // Without a branch, which would be mispredicted at every word.
            let length = chunk.iter().fold(0, |length, &byte| {
                kept[length] = byte;
                length + usize::from(byte > b' ')
            });
            hasher.write(&kept[..length]);
        }
        rest = &comment[memchr::memchr(b'\n', comment).unwrap_or(comment.len())..];
    }
    hasher.finish()
}
