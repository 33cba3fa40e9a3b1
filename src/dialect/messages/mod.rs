//! Anthropic's Messages API.

mod read;
mod tools;
mod turns;
mod write;

pub use read::read;
pub use write::{Reply, open};
