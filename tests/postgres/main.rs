//! Several servers on one PostgreSQL. These need one, so `cargo test` leaves them out: `.ci/postgres` runs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod cluster;
mod outages;
mod replicas;
#[allow(dead_code, unused_imports, reason = "shared with the main suite, which uses all of it")]
#[path = "../suite/support/mod.rs"]
mod support;
