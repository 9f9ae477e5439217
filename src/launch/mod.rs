//! What to run and on which data: launch files, the flags that stand in for them, and the device
//! that they describe.

mod arguments;
mod capture;
mod edit;
mod expect;
mod fill;
mod guesses;
pub mod mangled;
pub mod npy;
mod number;
mod origin;
mod packed;
mod plan;
mod pointers;
mod room;
mod setup;
mod shorthand;
mod symbols;
mod syntax;
mod tensor_maps;
mod textures;

pub use arguments::{describe_signature, parameter_type};
pub use expect::{ExpectPlan, Expectation};
pub use guesses::{Guess, Guesses, Subject};
pub use number::{ElementType, Number};
pub use packed::PackedPlan;
pub use plan::{Argument, BufferPlan, Extent, Fill, LaunchPlan, Plan};
pub use pointers::PointerPlan;
pub use setup::{Buffer, Loaded, Setup};
pub use shorthand::{NamedBuffer, Overrides, ShortArgument};
pub use textures::TexturePlan;
