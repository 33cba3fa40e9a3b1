//! Following one call of an app to its end, whichever end that is.

use std::sync::Arc;
use std::time::Instant;

use super::{Journal, Summary};
use crate::call::{Differing, Id, Key, Served};
use crate::model::{CallOutcome, ProjectId};
use crate::secret::log::log;
use crate::store::LoggedCall;
use crate::wire::{Code, Problem};

/// One call's line in the log. It is filed when dropped, so a call whose app hung up has one too.
pub struct CallLine {
    journal: Arc<Journal>,
    summary: Summary,
    project: ProjectId,
    key: Key,
    started: Instant,
    outcome: CallOutcome,
    entry_id: Option<Id>,
    pending_id: Option<Id>,
    pub differs: Differing,
}

impl CallLine {
    pub fn begin(journal: &Arc<Journal>, summary: &Summary, project: &ProjectId, key: Key) -> Self {
        Self {
            journal: journal.clone(),
            summary: summary.clone(),
            project: project.clone(),
            key,
            started: Instant::now(),
            outcome: CallOutcome::Abandoned,
            entry_id: None,
            pending_id: None,
            differs: Differing::default(),
        }
    }

    pub fn held_for(&mut self, pending: Id) {
        self.pending_id = Some(pending);
        self.journal.metrics.held.inc();
    }

    pub fn served(&mut self, outcome: CallOutcome, served: &[Served]) {
        self.outcome = outcome;
        self.entry_id = served.first().map(|served| served.id.entry);
        self.summary.delivery(self.key, served, &self.differs);
    }

    pub fn failed(&mut self, problem: &Problem) {
        self.outcome = match problem.code {
            Code::NO_MATCH => CallOutcome::Miss,
            Code::MISS_CEILING | Code::UPSTREAM_BUDGET => CallOutcome::MissCeiling,
            Code::ANSWERER_FAILED
            | Code::UPSTREAM_ERROR
            | Code::UPSTREAM_TIMEOUT
            | Code::UPSTREAM_DRY_RUN => CallOutcome::AnswererFailed,
            Code::RECORD_TIMEOUT => CallOutcome::Timeout,
            _ => CallOutcome::Error,
        };
        if self.outcome == CallOutcome::Error && !problem.code.is_refusal() {
            self.summary.error();
        }
    }
}

impl Drop for CallLine {
    fn drop(&mut self) {
        let Self {
            outcome,
            entry_id,
            pending_id,
            ..
        } = *self;
        log!(
            DEBUG,
            "call",
            project = self.project,
            outcome = outcome.as_str(),
            entry = entry_id,
            pending = pending_id
        );
        if pending_id.is_some() {
            self.journal.metrics.held.dec();
        }
        self.journal.file(LoggedCall {
            ts: self.journal.now(),
            project: self.project.clone(),
            outcome,
            latency_us: self
                .started
                .elapsed()
                .as_micros()
                .try_into()
                .unwrap_or(u64::MAX),
            entry_id,
            pending_id,
        });
    }
}
