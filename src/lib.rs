//! semula is a program, not a library: see the README. This crate exports only what its binary and
//! fuzzers need.

#![forbid(unsafe_code)]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::indexing_slicing,
    clippy::string_slice
)]
#![cfg_attr(
    not(feature = "server"),
    allow(dead_code, unused_imports, unused_macros)
)]

// Each module imports only those above it. The first three are SECURITY.md's containment tier.
mod secret;

mod policy;

mod runner;

#[cfg(feature = "calls")]
mod call;

#[cfg(feature = "server")]
mod adapter;

#[cfg(feature = "server")]
mod model;

#[cfg(feature = "server")]
mod wire;

#[cfg(feature = "server")]
mod dialect;

#[cfg(feature = "server")]
mod bundle;

#[cfg(feature = "server")]
mod store;

#[cfg(feature = "server")]
mod service;

#[cfg(feature = "server")]
mod worker;

#[cfg(feature = "server")]
mod api;

#[cfg(feature = "server")]
mod cli;

#[cfg(feature = "server")]
#[doc(hidden)]
pub use cli::main;

#[cfg(any(feature = "fuzzing", all(test, feature = "server")))]
#[doc(hidden)]
pub mod fuzzing;
