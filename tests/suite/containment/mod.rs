//! Whatever a child does, its run ends as it should and leaves nothing behind.
#![cfg(target_os = "linux")]

mod arena;
mod children;
mod server_events;
mod surroundings;
