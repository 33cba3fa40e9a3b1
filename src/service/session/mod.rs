//! The settings in force. `resolve.rs` is the one place where a project's stored settings, the
//! server's defaults and the flags of `semula run` meet. The rest of the service sees only the
//! resulting [`Project`], and does not know whether it serves a run.

mod mirror;
mod project;
mod rerecord;
mod resolve;
mod run_state;

pub use project::{Project, compile, stored_settings};
pub use resolve::Session;
pub use run_state::{RunFlags, RunState};
