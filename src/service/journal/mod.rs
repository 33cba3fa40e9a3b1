//! What is noted about calls: the call log, hit counts, the metrics, refused callers, what went
//! wrong in each scope, and the summary and the report of `semula run`.

mod call_line;
mod call_log;
mod evidence;
mod metrics;
mod run_notes;
mod scope_notes;
mod tally;
mod troubles;

pub use call_line::CallLine;
pub use call_log::Journal;
pub use evidence::Evidence;
pub use metrics::{Metrics, RunEnd};
pub use run_notes::RunNotes;
pub use scope_notes::{Epoch, ScopeNotes, Scopes, over_limit};
pub use tally::{Details, Miss, Refusal, Summary, Tally};
pub use troubles::Missed;
