//! The debugger's screen. A key becomes a `Command`, `update` applies that to the `State`, and
//! [`view`] draws the state. All that is known of the run comes from a [`crate::debug::Session`].

pub mod against;
mod banner;
mod command;
mod console;
mod display;
mod event_loop;
mod help;
mod hints;
mod input;
pub mod keys;
mod layout;
mod listing;
mod panes;
mod prompt;
mod scroll;
mod search;
mod state;
mod syntax;
mod terminal;
mod text;
mod theme;
mod travel;
mod update;
mod view;

pub use event_loop::run;
pub use input::handle;
#[cfg(test)]
pub use state::State;
pub use view::view;
