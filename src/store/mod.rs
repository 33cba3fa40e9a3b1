//! All SQL. One set of statements serves SQLite and PostgreSQL. Reads are methods of [`Db`], writes
//! of [`Tx`]. Never ask for a second connection while holding one: a database in memory has only
//! one.

mod aliases;
mod audit;
mod audited;
mod bulk;
mod calls;
mod change;
mod connection;
mod database;
mod entries;
mod erasure;
mod error;
mod health;
mod keys;
mod ledger;
mod migrate;
mod pending;
#[cfg(feature = "postgres")]
mod postgres;
mod projects;
mod prune;
#[cfg(feature = "postgres")]
mod replicas;
mod requests;
mod samples;
mod sqlite;
mod tokens;
mod transaction;
mod upstream;
mod usage;
mod value;

pub use audit::AuditFilter;
pub use audited::{AuditRow, Audited};
pub use bulk::IDS_PER_LOOKUP;
pub use calls::{CALLS_KEPT, CallFilter, LoggedCall};
pub use change::{Change, Listener};
pub use connection::Db;
pub use database::{Location, Store};
pub use entries::{EntryFilter, PAGE_BYTES};
pub use erasure::Erasure;
pub use error::{Result, StoreError};
pub use keys::{Keyed, KeyedRequest};
pub use ledger::LedgerFilter;
pub use pending::NewPending;
pub use samples::Counter;
pub use transaction::Tx;
pub use usage::EntryState;
