//! Whatever a child does, its run ends as it should and leaves nothing behind.
#![cfg(target_os = "linux")]

pub mod arena;
mod children;
mod limits;
mod server_events;
mod surroundings;
