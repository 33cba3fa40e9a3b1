//! What each admin request may hold. Over REST a field comes in the JSON body or in the query.

mod access;
mod bundles;
mod common;
mod entries;
mod logs;
#[cfg(feature = "mcp")]
mod mcp;
mod pending;
mod projects;

pub use access::*;
pub use bundles::*;
pub use common::*;
pub use entries::*;
pub use logs::*;
#[cfg(feature = "mcp")]
pub use mcp::*;
pub use pending::*;
pub use projects::*;
