//! The memory that all large requests share: first for their bytes, then for what is parsed from
//! them. Whoever has a share of the second never waits for the first, so the two cannot deadlock.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::wire::{Code, Problem, Result};

/// No body is larger either.
pub const MEMORY_FOR_BODIES: usize = 256 << 20;
pub const MEMORY_FOR_PARSING: usize = 384 << 20;

/// Estimates: a body's text is copied a few times on its way, and a small value costs about this.
const COPIES: usize = 4;
const BYTES_PER_VALUE: usize = 220;

pub type Share = OwnedSemaphorePermit;

pub struct Budget {
    bytes: usize,
    left: Arc<Semaphore>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let left = Arc::new(Semaphore::new(bytes));
        Self { bytes, left }
    }

    /// Taken whole, so that two requests cannot wait for each other. What needs more than there is
    /// gets it all.
    pub async fn share(&self, bytes: usize, deadline: Instant) -> Result<Share> {
        let bytes = bytes.min(self.bytes).try_into().unwrap_or(u32::MAX);
        let share = timeout_at(deadline, self.left.clone().acquire_many_owned(bytes)).await;
        share.ok().and_then(std::result::Result::ok).ok_or_else(|| {
            Problem::new(
                Code::SERVER_BUSY,
                "Too many large requests are arriving at once. Try again.",
            )
        })
    }
}

/// About the most memory that handling this JSON takes. Marks inside strings count too, since the
/// arguments of a tool call are parsed in their turn.
pub fn parsed_size(json: &[u8]) -> usize {
    let marks = json
        .iter()
        .filter(|byte| matches!(byte, b',' | b'{' | b'['));
    json.len() * COPIES + marks.count() * BYTES_PER_VALUE
}
