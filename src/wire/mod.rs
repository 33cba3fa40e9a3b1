//! The admin API as types: what a request holds, what a reply holds, and every refusal.
//!
//! REST, MCP and the command line all use these, so a field is named in one place. A `Value` here
//! is always JSON that belongs to the user: a request to a model, a patch of settings, or a bundle.

mod fields;
mod problem;
pub mod replies;
mod report;
pub mod requests;
#[cfg(test)]
mod tests;
mod unread;

pub use fields::{Cursor, Fields, must_be};
pub use problem::{Code, Extra, Problem, Result};
pub use report::{FailedCall, LeftOut, MissedCall, RunReport};
pub(crate) use unread::field;
pub use unread::{Readable, Unread};
