//! What each admin request may hold. Over REST a field comes in the JSON body or in the query.

mod access;
mod bundles;
mod common;
mod entries;
mod logs;
mod pending;
mod projects;

pub use access::*;
pub use bundles::*;
pub use common::*;
pub use entries::*;
pub use logs::*;
pub use pending::*;
pub use projects::*;
