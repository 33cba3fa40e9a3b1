//! What each admin route and MCP tool returns. Fields go out in the order in which they stand here.
//!
//! The command line may talk to an older server, so a field that is added needs a default.

mod access;
mod bundles;
mod common;
mod entries;
mod logs;
mod pending;
mod projects;
mod scopes;

pub use access::*;
pub use bundles::*;
pub use common::*;
pub use entries::*;
pub use logs::*;
pub use pending::*;
pub use projects::*;
pub use scopes::*;
