//! Takes a call's arguments from its registers and stack, by the platform's C convention.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Result, Status, abi};
use crate::cuda::server::ProgramMemory;

const IS_AARCH64: bool = cfg!(target_arch = "aarch64");
const ARGUMENT_REGISTERS: usize = if IS_AARCH64 { 8 } else { 6 };
/// A larger struct goes on the stack on x86-64, and by reference on AArch64.
const MOST_IN_REGISTERS: usize = 16;

pub struct Arguments<'a> {
    registers: &'a [u64],
    stack: &'a [u64],
    result_register: Option<u64>,
    is_short: bool,
    memory: &'a ProgramMemory,
}

/// What the tests compare with a parameter in CUDA's headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Value { bytes: usize },
    Pointer { to_bytes: usize },
}

impl<'a> Arguments<'a> {
    pub fn new(
        registers: &'a [u64],
        stack: &'a [u64],
        is_short: bool,
        memory: &'a ProgramMemory,
    ) -> Self {
        let (registers, rest) = registers.split_at(ARGUMENT_REGISTERS);
        Self { registers, stack, result_register: rest.first().copied(), is_short, memory }
    }

    fn next<T: Pod>(&mut self) -> Result<T> {
        let (size, words) = (size_of::<T>(), size_of::<T>().div_ceil(8));
        if IS_AARCH64 && size > MOST_IN_REGISTERS {
            let mut value = T::zeroed();
            self.memory.read(self.next()?, bytemuck::bytes_of_mut(&mut value))?;
            return Ok(value);
        }
        let fits = size <= MOST_IN_REGISTERS && words <= self.registers.len();
        if IS_AARCH64 && !fits {
            self.registers = &[];
        }
        let source = if fits { &mut self.registers } else { &mut self.stack };
        let words = source.split_off(..words).ok_or(Status::Unknown)?;
        Ok(bytemuck::pod_read_unaligned(&bytemuck::cast_slice(words)[..size]))
    }
}

/// One parameter of a C function, or several in a row.
pub trait Argument: Sized {
    fn take(arguments: &mut Arguments) -> Result<Self>;
    fn describe(is_short: bool, shapes: &mut Vec<Shape>);
}

/// An integer, or a struct of integers.
pub trait ByValue: Pod {}
impl ByValue for u8 {}
impl ByValue for u16 {}
impl ByValue for u32 {}
impl ByValue for i32 {}
impl ByValue for u64 {}
impl ByValue for abi::Dim3 {}
impl ByValue for abi::Extent {}
impl ByValue for abi::Location {}
impl ByValue for abi::PitchedPtr {}

impl<T: ByValue> Argument for T {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        arguments.next()
    }

    fn describe(_: bool, shapes: &mut Vec<Shape>) {
        shapes.push(Shape::Value { bytes: size_of::<T>() });
    }
}

/// The address of a `T` in the program.
#[derive(Clone, Copy)]
pub struct Ptr<T>(pub u64, PhantomData<T>);

impl<T> Ptr<T> {
    pub fn at(address: u64) -> Self {
        Self(address, PhantomData)
    }

    pub fn is_null(&self) -> bool {
        self.0 == 0
    }
}

impl<T> Argument for Ptr<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        arguments.next().map(Self::at)
    }

    fn describe(_: bool, shapes: &mut Vec<Shape>) {
        shapes.push(Shape::Pointer { to_bytes: size_of::<T>() });
    }
}

/// Where the caller wants a large struct that the function returns. It comes first.
pub struct Returned<T>(pub Ptr<T>);

impl<T> Argument for Returned<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        let address = arguments.result_register.map_or_else(|| arguments.next(), Ok)?;
        Ok(Self(Ptr::at(address)))
    }

    fn describe(_: bool, _: &mut Vec<Shape>) {}
}

/// A parameter that the short form of a call lacks, such as the stream of `cudaMemcpy`.
impl<T: Argument> Argument for Option<T> {
    fn take(arguments: &mut Arguments) -> Result<Self> {
        (!arguments.is_short).then(|| T::take(arguments)).transpose()
    }

    fn describe(is_short: bool, shapes: &mut Vec<Shape>) {
        if !is_short {
            T::describe(is_short, shapes);
        }
    }
}

/// A function whose parameters after the first are the arguments `A`.
pub trait Handler<A, R>: Copy + Send + Sync + 'static {
    fn apply(self, call: &mut super::Call, arguments: A) -> R;
}

/// Implements both traits for this many parameters, and for every smaller number.
macro_rules! for_tuples {
    () => { for_tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        for_tuples!(@one $first $($rest)*);
        for_tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        #[allow(unused_variables, reason = "the empty tuple uses none")]
        impl<$($name: Argument),*> Argument for ($($name,)*) {
            fn take(arguments: &mut Arguments) -> Result<Self> {
                Ok(($($name::take(arguments)?,)*))
            }

            fn describe(is_short: bool, shapes: &mut Vec<Shape>) {
                $($name::describe(is_short, shapes);)*
            }
        }

        #[allow(non_snake_case, reason = "each value is named as its type")]
        impl<Function, R, $($name),*> Handler<($($name,)*), R> for Function
        where
            Function: Fn(&mut super::Call, $($name),*) -> R + Copy + Send + Sync + 'static,
        {
            fn apply(self, call: &mut super::Call, ($($name,)*): ($($name,)*)) -> R {
                self(call, $($name),*)
            }
        }
    };
}

for_tuples!(A B C D E F G);
