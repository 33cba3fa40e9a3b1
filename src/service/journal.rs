//! The call log and hit counts. They gather in memory and are written in batches, and before anyone reads them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Code, Problem, Service, lock};
use crate::call::{Id, Key, Served, Time};
use crate::secret::log::log;
use crate::store::{self, CALLS_KEPT, CallOutcome, LoggedCall, ProjectId};

#[derive(Default)]
pub struct Journal {
    unwritten: Mutex<Unwritten>,
    /// The batch on its way, which a reader must wait for too. The two swap places, so that their memory is reused.
    writing: tokio::sync::Mutex<Unwritten>,
}

#[derive(Default)]
struct Unwritten {
    calls: VecDeque<LoggedCall>,
    hits: HashMap<Id, u64>,
}

/// One call's line in the log. It is filed when dropped, so a call whose app hung up has one too.
pub struct Note {
    service: Arc<Service>,
    project: ProjectId,
    key: Key,
    started: Instant,
    outcome: CallOutcome,
    entry_id: Option<Id>,
    pending_id: Option<Id>,
}

impl Note {
    pub fn new(service: &Arc<Service>, project: &ProjectId, key: Key) -> Self {
        let (service, project, outcome) = (service.clone(), project.clone(), CallOutcome::Abandoned);
        Self { service, project, key, started: Instant::now(), outcome, entry_id: None, pending_id: None }
    }

    pub fn held_for(&mut self, pending: Id) {
        self.pending_id = Some(pending);
        self.service.metrics.held.inc();
    }

    pub fn served(&mut self, outcome: CallOutcome, served: &[Served]) {
        self.outcome = outcome;
        self.entry_id = served.first().map(|served| served.id.entry);
        if let Some(eval) = self.service.eval_in(&self.project) {
            eval.note_delivered(self.key, served);
        }
    }

    pub fn failed(&mut self, problem: &Problem) {
        self.outcome = match problem.code {
            Code::NO_MATCH => CallOutcome::Miss,
            Code::MISS_CEILING => CallOutcome::MissCeiling,
            Code::ANSWERER_FAILED => CallOutcome::AnswererFailed,
            Code::RECORD_TIMEOUT => CallOutcome::Timeout,
            _ => CallOutcome::Error,
        };
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let Self { outcome, entry_id, pending_id, .. } = *self;
        log!(DEBUG, "call", project = self.project, outcome = outcome.as_str(), entry = entry_id, pending = pending_id);
        if pending_id.is_some() {
            self.service.metrics.held.dec();
        }
        self.service.metrics.count_call(outcome);
        let latency_us = self.started.elapsed().as_micros().try_into().unwrap_or(u64::MAX);
        let call =
            LoggedCall { ts: Time::now(), project: self.project.clone(), outcome, latency_us, entry_id, pending_id };
        let mut unwritten = lock(&self.service.journal.unwritten);
        if unwritten.calls.len() == CALLS_KEPT {
            unwritten.calls.pop_front();
        }
        unwritten.calls.push_back(call);
        if let (CallOutcome::Hit, Some(entry)) = (outcome, entry_id) {
            *unwritten.hits.entry(entry).or_default() += 1;
        }
    }
}

impl Service {
    pub(super) async fn write_call_log(&self) {
        let calls = &mut self.journal.writing.lock().await.calls;
        calls.clear();
        std::mem::swap(calls, &mut lock(&self.journal.unwritten).calls);
        if !calls.is_empty() {
            warn_if_lost(async {
                let mut tx = self.store.write_unsynced().await?;
                tx.log_calls(calls.make_contiguous()).await?;
                tx.commit().await
            })
            .await;
        }
    }

    pub(super) async fn write_hit_counts(&self) {
        let hits = &mut self.journal.writing.lock().await.hits;
        hits.clear();
        std::mem::swap(hits, &mut lock(&self.journal.unwritten).hits);
        if !hits.is_empty() {
            warn_if_lost(async {
                let mut tx = self.store.write_unsynced().await?;
                tx.count_hits(hits.iter()).await?;
                tx.commit().await
            })
            .await;
        }
    }
}

async fn warn_if_lost(writing: impl Future<Output = store::Result<()>>) {
    if let Err(error) = writing.await {
        log!(WARN, "a batch of the call log or of hit counts was lost", cause = error.cause());
    }
}
