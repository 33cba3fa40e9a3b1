//! What is only in memory, and hears of every change in the database.

mod cache;
mod projects;
mod stop;
mod wakeups;

pub use cache::Cache;
pub use projects::Projects;
pub use stop::{RETRY_INTERVAL, Stop};
pub use wakeups::{Wakeups, Watch};
