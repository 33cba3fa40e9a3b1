//! Parked calls: who takes them, how many, and the one way in which they are answered.

mod answer;
mod brakes;
mod breaker;
mod ceiling;
mod jobs;
mod listing;
mod long_poll;
mod room;
mod steering;
mod upstream;

pub use answer::{Answering, Payload};
pub use brakes::brakes;
pub use breaker::paused;
pub use ceiling::{over_ceiling, refuse_misses, refuse_without_ceiling};
pub use jobs::{Asking, Job, Jobs, Next};
pub use listing::Listing;
pub use steering::Steering;
pub use upstream::{refuse_over_budget, upstream_failed};
