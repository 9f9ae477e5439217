//! What a kernel asks of its launch.

use super::global::{alignment, size_in_bytes};
use crate::error::Result;
use crate::geometry::Dim3;
use crate::ptx::Type;
use crate::ptx::ast::{Function, Module};

const MAX_PARAMETER_BYTES: u32 = 32764;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// As the PTX spells it.
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub parameter_bytes: u32,
    /// `.reqntid`.
    pub required_block: Option<Dim3>,
    /// `.maxntid`, of which only the product counts.
    pub max_block: Option<Dim3>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<Dim3>,
    /// `.maxclusterrank`.
    pub max_cluster_blocks: Option<u64>,
    /// `.explicitcluster`.
    pub needs_cluster: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub size: u32,
    pub offset: u32,
    pub align: u32,
    /// A struct passed by value is an array of bytes.
    pub is_array: bool,
    /// Whether it is marked `.ptr`. Many pointers are not.
    pub is_pointer: bool,
}

impl Signature {
    pub(super) fn of(module: &Module, function: &Function) -> Result<Self> {
        let mut end = 0u32;
        let mut parameters = Vec::with_capacity(function.parameters.len());
        for variable in &function.parameters {
            let size = size_in_bytes(module, variable)?.unwrap_or(0);
            let align = alignment(module, variable)?;
            let offset = end.next_multiple_of(align);
            end = offset.saturating_add(size);
            if end > MAX_PARAMETER_BYTES {
                let message = format!("a kernel takes at most {MAX_PARAMETER_BYTES} bytes");
                return Err(module.source.error(variable.name, message));
            }
            parameters.push(Parameter {
                name: module.text(variable.name).to_owned(),
                ty: variable.ty,
                size,
                offset,
                align,
                is_array: !variable.dimensions.is_empty() || variable.vector > 1,
                is_pointer: variable.pointer.is_some(),
            });
        }
        let extent = |name: &str| {
            let directive = function.directives.iter().find(|d| module.text(d.name) == name)?;
            let side = |axis| directive.values.get(axis).map_or(1, |&side: &u64| side as u32);
            Some(Dim3(std::array::from_fn(side)))
        };
        Ok(Self {
            name: module.text(function.name).to_owned(),
            parameters,
            parameter_bytes: end,
            required_block: extent("reqntid"),
            max_block: extent("maxntid"),
            required_cluster: extent("reqnctapercluster"),
            max_cluster_blocks: extent("maxclusterrank").map(Dim3::volume),
            needs_cluster: extent("explicitcluster").is_some(),
        })
    }
}
