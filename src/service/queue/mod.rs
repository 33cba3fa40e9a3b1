//! Parked calls: who takes them, how many, and the one way in which they are answered.

mod answer;
mod ceiling;
mod jobs;
mod listing;
mod long_poll;

pub use answer::{Answering, Payload};
pub use ceiling::{ceiling, over_ceiling, refuse_misses, refuse_without_ceiling};
pub use jobs::{Job, Jobs, Next};
pub use listing::Listing;
