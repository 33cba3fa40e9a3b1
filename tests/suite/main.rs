//! The black-box suite: every test drives the built binary.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod bundles;
mod dialects;
mod exactness;
mod faults;
mod references;
mod replay;
mod run;
mod samples;
mod support;
mod worker;
