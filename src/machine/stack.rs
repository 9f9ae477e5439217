//! Call stacks. Lanes that run together share one, and keeping one for a report copies nothing.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::lanes::Row;
use crate::program::Pc;

/// The calls that are in progress. Two stacks are equal when they hold the same call instructions.
#[derive(Clone, Debug, Default)]
pub struct CallStack(Option<Arc<Frame>>);

#[derive(Debug)]
struct Frame {
    call: Pc,
    depth: u32,
    digest: u64,
    caller: CallStack,
    /// The callee's registers from before the call, where it may be running further out too.
    saved: Vec<Row>,
}

impl CallStack {
    #[inline]
    pub fn depth(&self) -> u32 {
        self.0.as_ref().map_or(0, |frame| frame.depth)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The call instructions, innermost first.
    pub fn calls(&self) -> impl Iterator<Item = Pc> {
        std::iter::successors(self.0.as_ref(), |frame| frame.caller.0.as_ref()).map(|f| f.call)
    }

    pub fn pushed(&self, call: Pc, saved: Vec<Row>) -> Self {
        let digest = (self.digest().rotate_left(23) ^ (u64::from(call.0) + 1))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let depth = self.depth() + 1;
        Self(Some(Arc::new(Frame { call, depth, digest, caller: self.clone(), saved })))
    }

    /// The innermost call, the registers that it saved, and the stack below it.
    #[inline]
    pub(super) fn top(&self) -> Option<(Pc, &[Row], &CallStack)> {
        self.0.as_ref().map(|frame| (frame.call, &frame.saved[..], &frame.caller))
    }

    /// Whether lanes with the other stack could return through this one. Registers that a recursive
    /// call saved are right only for the lanes that made that very call.
    #[inline]
    pub(super) fn can_stand_for(&self, other: &Self) -> bool {
        self.is_same(other) || self.is_alike(other)
    }

    fn is_alike(&self, other: &Self) -> bool {
        match (self.top(), other.top()) {
            (Some((call, [], below)), Some((other_call, [], other_below))) => {
                call == other_call && below.can_stand_for(other_below)
            }
            _ => false,
        }
    }

    #[inline]
    fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[inline]
    fn digest(&self) -> u64 {
        self.0.as_ref().map_or(0, |frame| frame.digest)
    }
}

impl PartialEq for CallStack {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest() && (self.is_same(other) || self.calls().eq(other.calls()))
    }
}

impl Eq for CallStack {}

impl Hash for CallStack {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest());
    }
}
