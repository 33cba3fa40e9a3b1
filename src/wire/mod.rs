//! What goes over the admin API.

mod problem;

pub use problem::{Code, Problem, Result};
