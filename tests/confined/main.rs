//! Runs under a real bubblewrap. These need one, so `cargo test` leaves them out:
//! `.ci/steps/41-bubblewrap` runs them.
#![cfg(target_os = "linux")]
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../suite/containment/mod.rs"]
mod containment;
mod foresight;
mod kernel;
mod probe;
mod programs;
mod site;
#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the main suite, which uses all of it"
)]
#[path = "../suite/support/mod.rs"]
mod support;
mod view;

/// The profile of the containment tests, and so of every `Arena`.
const PROFILE: Option<&str> = Some("offline");
