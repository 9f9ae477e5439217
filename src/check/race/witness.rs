//! What is taken down of the first race of each kind, while the run can still tell it.

use super::cause::{Cause, Scene};
use super::conflict::{Cell, Excuse, bytes_of};
use super::site::AccessSite;
use crate::check::finding::{Element, Scalar};
use crate::geometry::ThreadId;
use crate::machine::event::{Access, Actor};
use crate::ptx::Type;

/// Of each pair, the earlier access comes first.
#[derive(Clone, Debug)]
pub struct Witness {
    pub threads: [ThreadId; 2],
    pub values: [Option<Scalar>; 2],
    pub element: Option<Element>,
    pub step: u64,
    pub cause: Cause,
    /// See [`Scene::habit`].
    pub habit: Option<Cause>,
    /// Lockstep orders two lanes only if their accesses lie on one path through the code.
    pub is_in_lockstep: bool,
}

impl Witness {
    #[cold]
    pub fn new(scene: &Scene, by: &Actor, access: &Access) -> Self {
        let (conflict, layout, kernel) = (scene.conflict, scene.context.layout, &by.launch.kernel);
        let earlier = &scene.context.sites[layout.site(conflict.earlier)];
        let later = &scene.context.sites[scene.later];
        let type_of =
            |site: &AccessSite| kernel.info(site.pc).data_type.filter(|ty| ty.bytes() <= 8);
        let earlier_value = type_of(earlier).zip(conflict.earlier_value);
        let start = conflict.cell.offset - conflict.cell.offset % later.unit;
        let rows = if later.writes() { access.stored } else { access.loaded };
        let within = start - access.offsets[conflict.lane];
        let later_value = type_of(later)
            .filter(|_| !rows.is_empty())
            .map(|ty| Scalar { ty, bits: bytes_of(rows, conflict.lane, within, later.unit) });
        let unit = later.unit.max(earlier.unit);
        Self {
            threads: [layout.thread(conflict.earlier), scene.thread],
            values: [
                earlier_value.and_then(|(ty, bits)| widen(ty, bits, conflict.cell, access)),
                later_value,
            ],
            element: Element::at(by.launch, by.memory, access.region, conflict.cell.offset, unit),
            step: by.step,
            cause: scene.cause(),
            habit: scene.habit(),
            is_in_lockstep: conflict.excuse == Some(Excuse::Lockstep)
                && (earlier.stack != later.stack
                    || kernel.reaches(earlier.pc, later.pc)
                    || kernel.reaches(later.pc, earlier.pc)),
        }
    }
}

/// The value of type `ty` that `cell` was part of when it held `bits`, if that can still be told.
fn widen(ty: Type, bits: u64, cell: Cell, access: &Access) -> Option<Scalar> {
    if ty.bytes() <= cell.size {
        return Some(Scalar { ty, bits: bits & u64::MAX >> (64 - ty.bits()) });
    }
    let start = cell.offset - cell.offset % ty.bytes();
    (access.contents.read(cell.offset, cell.size) == bits)
        .then(|| Scalar { ty, bits: access.contents.read(start, ty.bytes()) })
}
