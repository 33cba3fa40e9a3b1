//! What the server does, for REST, MCP and the worker alike.
//!
//! Each part is a type with its own state, and is handed the parts that it needs. A part imports
//! only those above it in this list.

// Running slow work without holding up other calls.
mod threads;

// Who is calling, and what they may do.
mod gate;

// The call log, the metrics, refused callers, and the summary of `semula run`.
mod journal;

// The settings in force: a project's own, the server's defaults, and what `semula run` changes.
mod session;

// What is only in memory: the cache, wake-ups, and the order to stop.
mod live;

// Projects, entries, import and export.
mod catalog;

// Parked calls: claims, the ceiling, the breaker, and answering.
mod queue;

// An app's call: replay it, or park it and wait.
mod calls;

// Reading the logs, the ledger and the metrics.
mod reports;

// Which recordings a `semula run` used.
mod run_usage;

// The beginning and the end of `semula run`.
mod run;

// What a start does to the database.
mod start;

// What is done by the clock: batches, pruning, erasure.
mod upkeep;

// Making the parts and handing them to each other.
mod assembly;

#[cfg(test)]
pub mod tests;

pub use assembly::{Opened, Service};
pub use calls::{Answers, Batch, Call, Held, Resolved, Vectors, Witness};
pub use catalog::Importing;
pub use gate::{Gate, Permit, Principal, looks_like_ours, new_key};
pub use journal::{Details, Miss, Refusal, RunEnd, Tally};
pub use live::RETRY_INTERVAL;
pub use queue::{Asking, Job, Next, Payload};
pub use run::{Run, RunSetup};
pub use run_usage::Findings;
pub use session::{Project, RunFlags};
pub use threads::{Lane, slow_work};
