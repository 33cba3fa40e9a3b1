//! What is noted about calls: the call log, hit counts, the metrics, and the summary of `semula
//! run`.

mod call_line;
mod call_log;
mod metrics;
mod tally;

pub use call_line::CallLine;
pub use call_log::Journal;
pub use metrics::{Metrics, RunEnd};
pub use tally::{Details, Miss, Refusal, Summary, Tally};
