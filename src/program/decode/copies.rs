//! Asynchronous copies and tensor maps (ISA 9.7.9).

use super::Decoder;
use super::memory::{ATOMIC_OPERATIONS, check_atomic_type, shape_of, space_of};
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::Slot;
use crate::program::asynchronous::{Asynchronous, Bulk, MapField, Queue, Route, Supply};
use crate::program::{Action, Address, AtomicOperation, Origin};
use crate::ptx::ast::OperandKind;
use crate::ptx::{Space, Type};

const COMPLETES_BYTES: &str = "mbarrier::complete_tx::bytes";
const RANKS: &[(&str, usize)] = &[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];
const MAP_FIELDS: &[(&str, MapField)] = &[
    ("global_address", MapField::Address),
    ("rank", MapField::Rank),
    ("elemtype", MapField::Element),
    ("interleave_layout", MapField::Interleave),
    ("swizzle_mode", MapField::Swizzle),
    ("fill_mode", MapField::Fill),
    ("global_dim", MapField::Extent),
    ("box_dim", MapField::BoxExtent),
    ("element_stride", MapField::ElementStride),
    ("global_stride", MapField::Stride),
];

impl From<Asynchronous> for Action {
    fn from(instruction: Asynchronous) -> Self {
        Self::Asynchronous(Box::new(instruction))
    }
}

/// The destination's and the source's.
fn spaces_of(modifiers: &mut Modifiers) -> Result<[Space; 2]> {
    use Space::{Global, Shared};
    match [space_of(modifiers), space_of(modifiers)] {
        [Some(to @ Shared), Some(from @ (Global | Shared))]
        | [Some(to @ Global), Some(from @ Shared)] => Ok([to, from]),
        _ => Err(Error::new("it copies between shared and global memory, and must name both")),
    }
}

fn reduction_of(modifiers: &mut Modifiers) -> Result<AtomicOperation> {
    modifiers.flag("noftz");
    let operation = modifiers.choice(&ATOMIC_OPERATIONS[..8]);
    operation.ok_or_else(|| Error::new("it needs an operation such as `.add`"))
}

impl Decoder<'_> {
    pub(super) fn cp(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if !modifiers.flag("async") {
            return Err(Error::new("it needs `.async`"));
        }
        let queue = if modifiers.flag("bulk") { Queue::Bulk } else { Queue::Copy };
        if let Some(action) = self.group_control(queue, modifiers)? {
            return Ok(action);
        }
        match queue {
            Queue::Bulk if modifiers.has("prefetch") => Ok(self.hint(modifiers)),
            Queue::Bulk => self.bulk(modifiers),
            _ if modifiers.flag("mbarrier") => self.arrive_after_copies(modifiers),
            _ => self.small_copy(modifiers),
        }
    }

    /// A commit or a wait, if it is one.
    pub(super) fn group_control(
        &mut self,
        queue: Queue,
        modifiers: &mut Modifiers,
    ) -> Result<Option<Action>> {
        let instruction = if modifiers.flag("commit_group") {
            Asynchronous::Commit(queue)
        } else if queue == Queue::Copy && modifiers.flag("wait_all") {
            Asynchronous::Wait { queue, pending: 0, commits: true, only_reads: false }
        } else if modifiers.flag("wait_group") {
            let pending = self.literal(0).and_then(|count| u32::try_from(count).ok());
            let pending =
                pending.ok_or_else(|| Error::new("it needs a literal number of groups"))?;
            let only_reads = queue == Queue::Bulk && modifiers.flag("read");
            Asynchronous::Wait { queue, pending, commits: false, only_reads }
        } else {
            return Ok(None);
        };
        Ok(Some(instruction.into()))
    }

    fn small_copy(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if spaces_of(modifiers)? != [Space::Shared, Space::Global] {
            return Err(Error::new("it copies from global to shared memory"));
        }
        let has_supply = self.count() > 3 + usize::from(modifiers.has("L2::cache_hint"));
        self.skip_cache_hints(modifiers)?;
        let size = self.literal(2).filter(|size| matches!(size, 4 | 8 | 16));
        let size = size.ok_or_else(|| Error::new("it copies 4, 8 or 16 bytes"))? as u32;
        let supply = match has_supply.then(|| self.word(3)) {
            None => Supply::All,
            Some(Ok(bytes)) => Supply::Bytes(bytes),
            Some(Err(_)) => Supply::NoneIf(self.predicate(3)?),
        };
        let to = self.address(0, Some(Space::Shared), true)?;
        let from = self.address(1, Some(Space::Global), false)?;
        Ok(Asynchronous::Copy { to, from, size, supply }.into())
    }

    fn bulk(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let [to, from] = spaces_of(modifiers)?;
        let reduction = modifiers.flag("reduce").then(|| reduction_of(modifiers)).transpose()?;
        let signals = to == Space::Shared;
        let completion = if signals { COMPLETES_BYTES } else { "bulk_group" };
        if !modifiers.flag(completion) {
            return Err(Error::new(format!("it needs `.{completion}`")));
        }
        self.skip_cache_hints(modifiers)?;
        let (route, next) = if modifiers.flag("tensor") {
            (self.tensor_route(!signals, modifiers)?, 2)
        } else {
            let element = if reduction.is_some() { modifiers.ty()? } else { Type::B8 };
            reduction.map(|operation| check_atomic_type(operation, element)).transpose()?;
            let (to, from) =
                (self.address(0, Some(to), true)?, self.address(1, Some(from), false)?);
            (Route::Linear { to, from, size: self.word(2)?, element }, 3)
        };
        let barrier = signals.then(|| self.address(next, Some(to), false)).transpose()?;
        let is_multicast = signals && modifiers.flag("multicast::cluster");
        let multicast = is_multicast.then(|| self.source(next + 1, Type::B16)).transpose()?;
        let multicast = multicast.map(|mask| mask.slot);
        Ok(Asynchronous::Bulk(Bulk { route, reduction, barrier, multicast }).into())
    }

    fn tensor_route(&mut self, stores: bool, modifiers: &mut Modifiers) -> Result<Route> {
        let rank = modifiers.choice(RANKS).ok_or_else(|| Error::new("it needs `.1d` to `.5d`"))?;
        modifiers.flag("tile");
        let (map, corner) = self.map_and_corner(usize::from(!stores), rank)?;
        let tile = self.address(usize::from(stores), Some(Space::Shared), !stores)?;
        if stores {
            // Only the run can tell which buffer a map describes.
            self.pools.written.insert(Origin::Unknown);
        }
        Ok(Route::Tensor { map, corner, tile, stores })
    }

    /// `[map, {x, y}]`.
    fn map_and_corner(&mut self, index: usize, rank: usize) -> Result<(Address, Vec<Slot>)> {
        let operand = self.operand(index)?;
        if let OperandKind::Address(items) = &operand.kind
            && let [map, corner] = &items[..]
            && let corner = self.elements(corner, Type::S32, false)?
            && corner.len() == rank
        {
            let map = self.pointer(map)?;
            let map = Address {
                space: map.space,
                base: map.base,
                offset: map.offset,
                origin: map.origin,
            };
            return Ok((map, corner.iter().map(|register| register.slot).collect()));
        }
        Err(self.error(operand.span, format!("expected a tensor map and {rank} coordinates")))
    }

    /// `st.async` and `red.async`.
    pub(super) fn store_async(
        &mut self,
        reduces: bool,
        modifiers: &mut Modifiers,
    ) -> Result<Action> {
        if !(modifiers.flag("async") && modifiers.flag(COMPLETES_BYTES)) {
            return Err(Error::new("only the form that completes on an mbarrier is supported"));
        }
        modifiers.flag(if reduces { "relaxed" } else { "weak" });
        modifiers.flag("cluster");
        let (space, shape) = (space_of(modifiers), shape_of(modifiers)?);
        let reduction = reduces.then(|| reduction_of(modifiers)).transpose()?;
        reduction.map(|operation| check_atomic_type(operation, shape.0)).transpose()?;
        let data = self.data(1, shape, false)?;
        if data.ty.bytes() < 4 || data.bytes() > 16 {
            return Err(Error::new("it stores words or double words, and at most 16 bytes"));
        }
        let (to, barrier) = (self.address(0, space, false)?, self.address(2, space, false)?);
        Ok(Asynchronous::Store { to, data, reduction, barrier }.into())
    }

    pub(super) fn tensormap(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if modifiers.flag("cp_fenceproxy") {
            return self.copy_map(modifiers);
        }
        let is_replacement = ["replace", "tile", "b1024"].iter().all(|word| modifiers.flag(word));
        let field = modifiers.choice(MAP_FIELDS).filter(|_| is_replacement);
        let field = field.ok_or_else(|| Error::new("this field is not supported"))?;
        let has_index = field.count() > 1;
        let index = if has_index { self.literal(1) } else { Some(0) };
        let index = index.filter(|&index| index < field.count().into()).ok_or_else(|| {
            Error::new(format!("the dimension must be a literal below {}", field.count()))
        })?;
        let value = self.source(1 + usize::from(has_index), modifiers.ty()?)?;
        let map = self.address(0, space_of(modifiers), true)?;
        Ok(Asynchronous::ReplaceField { map, field, index: index as u32, value }.into())
    }

    fn copy_map(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let [to, from] = spaces_of(modifiers)?;
        for word in
            ["tensormap::generic", "release", "cta", "cluster", "gpu", "sys", "sync", "aligned"]
        {
            modifiers.flag(word);
        }
        if self.literal(2) != Some(128) {
            return Err(Error::new("a tensor map has 128 bytes"));
        }
        let (to, from) = (self.address(0, Some(to), true)?, self.address(1, Some(from), false)?);
        Ok(Action::Aligned(Box::new(Asynchronous::CopyMap { to, from }.into())))
    }
}
