//! The black-box suite: every test drives the built binary.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod adapter;
mod answerer_init;
mod answerer_try;
mod answers;
mod audit;
mod azure;
mod breaker;
mod bundles;
mod canary;
mod ceiling;
mod check;
mod claims;
mod client_commands;
mod client_keys;
mod confinement;
mod containment;
mod credentials;
mod dialects;
mod embeddings;
mod erasure;
mod evidence;
mod exactness;
mod faults;
mod foresight;
#[cfg(target_os = "linux")]
mod full_disk;
mod imports;
mod ledger;
#[cfg(target_os = "linux")]
mod load;
mod manual;
#[cfg(feature = "mcp")]
mod mcp;
mod notes;
mod operators_command;
mod outside;
mod parameters;
mod provenance;
mod quotas;
mod real_inputs;
mod recordings;
mod references;
mod rekeying;
mod released;
mod replay;
mod requests;
mod rerecord;
mod review;
mod roles;
mod run;
mod run_report;
mod samples;
mod scopes;
mod security_md;
mod shared_parts;
mod snapshots;
mod source;
mod steering;
mod summary;
mod support;
mod tenants;
mod traffic;
mod unused;
mod upstream;
mod upstream_policy;
mod upstream_try;
mod view;
mod webhook;
mod worker;

/// The profile of the containment tests. `tests/confined` runs them again with one.
#[cfg(target_os = "linux")]
const PROFILE: Option<&str> = None;
