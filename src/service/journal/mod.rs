//! What is noted about calls: the call log, hit counts, the metrics, refused callers, and the
//! summary of `semula run`.

mod call_line;
mod call_log;
mod evidence;
mod metrics;
mod tally;

pub use call_line::CallLine;
pub use call_log::Journal;
pub use evidence::Evidence;
pub use metrics::{Metrics, RunEnd};
pub use tally::{Details, Miss, Refusal, Summary, Tally};
