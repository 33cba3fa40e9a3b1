//! Replicas, TLS, poolers and outages. These need PostgreSQL and PgBouncer, so `cargo test` leaves
//! them out: `.ci/postgres` runs them.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod cluster;
mod outages;
mod pooler;
mod replicas;
mod settings;
#[allow(
    dead_code,
    unused_imports,
    reason = "shared with the main suite, which uses all of it"
)]
#[path = "../suite/support/mod.rs"]
mod support;
mod tls;

impl support::Setup {
    /// The same settings and database, with a data directory of its own.
    fn replica(&self) -> Self {
        static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let number = NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.clone()
            .env("SEMULA_DATA_DIR", &format!("replica-{number}"))
    }
}
