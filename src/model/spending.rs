//! One run of the answerer or one request to the upstream, as the ledger counts it.

use std::time::Duration;

use super::{ProjectId, SourceKind};
use crate::call::{Id, Time, Tokens};

/// Names a run in the ledger. A call that is taken again is a new job.
#[derive(Clone)]
pub struct RunKey {
    pub project: ProjectId,
    pub source: SourceKind,
    pub call: Id,
    pub job: Id,
    pub taken_at: Time,
    /// 1, or 2 for the rerun after a rejection or a 429.
    pub attempt: u32,
}

/// A run, and what it has cost.
#[derive(Clone)]
pub struct Spent {
    pub run: RunKey,
    pub time: Duration,
    pub tokens: Tokens,
}

impl Spent {
    pub fn nothing_yet(run: RunKey) -> Self {
        Self {
            run,
            time: Duration::ZERO,
            tokens: Tokens::default(),
        }
    }
}

impl RunKey {
    pub fn rerun(&self) -> Self {
        Self {
            attempt: self.attempt + 1,
            ..self.clone()
        }
    }
}
