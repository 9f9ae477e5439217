//! Rust's numbers as those of a launch.

use crate::launch::npy::Array;
use crate::launch::{ElementType, Number};

/// A number that a buffer can hold or a kernel can take: `i8` to `i64`, `u8` to `u64`, `f32` and `f64`.
///
/// Give a `half` or a `bfloat16` as the `u16` that has its bits.
pub trait Element: Copy + Sealed {}

/// Users cannot name it, so they cannot implement [`Element`].
pub trait Sealed: Sized {
    #[doc(hidden)]
    const CODEC: Codec<Self>;
}

pub struct Codec<T> {
    pub(super) ty: ElementType,
    pub(super) number: fn(T) -> Number,
    bytes: fn(&[T]) -> Vec<u8>,
    pub(super) values: fn(&[u8]) -> Vec<T>,
}

pub(super) fn array<T: Element>(values: &[T]) -> Array {
    Array { ty: T::CODEC.ty, shape: vec![values.len() as u64], bytes: (T::CODEC.bytes)(values) }
}

macro_rules! elements {
    ($number:ident: $($rust:ty = $ty:ident),*) => {$(
        impl Element for $rust {}

        impl Sealed for $rust {
            const CODEC: Codec<Self> = Codec {
                ty: ElementType::$ty,
                number: |value| Number::$number(value.into()),
                bytes: |values| values.iter().flat_map(|value| value.to_le_bytes()).collect(),
                values: |bytes| bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect(),
            };
        }
    )*};
}

elements!(Integer: i8 = I8, i16 = I16, i32 = I32, i64 = I64, u8 = U8, u16 = U16, u32 = U32, u64 = U64);
elements!(Float: f32 = F32, f64 = F64);
