//! From a place in memory to the variable and element that the source has there.

use super::finding::Element;
use crate::machine::event::{Object, Region, Within};
use crate::machine::{Launch, Memory};
use crate::program::names;
use crate::ptx::Type;

impl Element {
    /// `unit` is the element size where the object declares none.
    pub(super) fn of(
        launch: &Launch,
        memory: &Memory,
        Within { object, object_size, offset }: Within,
        unit: u32,
    ) -> Element {
        let (name, declared) = match object {
            Object::Allocation(id) => {
                let description = &memory[id].description;
                (&description.name, description.element)
            }
            Object::Variable(id) => (&launch.kernel.variable(id).name, None),
        };
        let element_size = declared.map_or(unit, Type::bytes);
        Element {
            variable: names::plain_name(name),
            offset,
            element_size,
            variable_size: object_size,
        }
    }

    /// `None` in local memory, whose arrays the compiler makes into one with no name worth showing.
    pub(super) fn at(
        launch: &Launch,
        memory: &Memory,
        region: Region,
        offset: u32,
        unit: u32,
    ) -> Option<Self> {
        let (object, object_size, start) = match region {
            Region::Allocation(id) => (Object::Allocation(id), memory[id].size, 0),
            Region::Shared(_) => {
                let id = launch.shared_variable_at(offset)?;
                (Object::Variable(id), launch.variable_size(id), launch.kernel.variable(id).offset)
            }
            Region::Local => return None,
        };
        let offset = i64::from(offset) - i64::from(start);
        Some(Self::of(launch, memory, Within { object, object_size, offset }, unit))
    }
}
