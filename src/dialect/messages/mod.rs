//! Anthropic's Messages API.

mod read;
mod write;

pub use read::read;
pub use write::{finish, open, plain};
