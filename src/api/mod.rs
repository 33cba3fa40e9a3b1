//! HTTP and MCP. A route only translates; the service decides.
//!
//! A connection is accepted in `listen.rs`, and each request passes `front.rs`. An app's call goes
//! on to `v1.rs`, and everything else to `admin.rs`.

mod admin;
mod answers;
mod app;
mod asked;
mod body;
mod budget;
mod bundle;
mod bundle_body;
mod front;
mod listen;
#[cfg(feature = "mcp")]
pub mod mcp;
mod places;
mod reply;
mod route;
mod stall;
#[cfg(test)]
mod tests;
mod upload;
mod v1;

pub use listen::serve;
pub use places::Places;
