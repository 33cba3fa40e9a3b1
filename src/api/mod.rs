//! HTTP: translation only.

mod admin;
mod body;
mod bundle;
mod front;
mod held_stream;
mod listen;
#[cfg(feature = "mcp")]
pub mod mcp;
mod reply;
mod stall;
mod v1;

pub use listen::serve;
