//! The call log and hit counts. They gather in memory and are written in batches, and before anyone reads them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Code, Problem, Service, lock};
use crate::call::{Differing, Id, Key, Served, Time};
use crate::secret::log::log;
use crate::store::{self, CALLS_KEPT, CallOutcome, LoggedCall, ProjectId, Tx};

#[derive(Default)]
pub struct Journal {
    unwritten: Mutex<Unwritten>,
    /// The batch on its way, which a reader must wait for too. If that reader hangs up, it stays for the next.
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
    pub differs: Differing,
}

impl Note {
    pub fn new(service: &Arc<Service>, project: &ProjectId, key: Key) -> Self {
        let (service, project, outcome) = (service.clone(), project.clone(), CallOutcome::Abandoned);
        Self {
            service,
            project,
            key,
            started: Instant::now(),
            outcome,
            entry_id: None,
            pending_id: None,
            differs: Differing::default(),
        }
    }

    pub fn held_for(&mut self, pending: Id) {
        self.pending_id = Some(pending);
        self.service.metrics.held.inc();
    }

    pub fn served(&mut self, outcome: CallOutcome, served: &[Served]) {
        self.outcome = outcome;
        self.entry_id = served.first().map(|served| served.id.entry);
        if let Some(eval) = self.service.eval_in(&self.project) {
            eval.seen().delivery(self.key, served, &self.differs);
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
        if let Some(eval) = self.service.eval_in(&self.project) {
            eval.seen().details.errors += u64::from(self.outcome == CallOutcome::Error && !problem.code.is_refusal());
        }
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

/// A batch is emptied just before its commit, which goes through even if the caller is dropped.
impl Service {
    pub(super) async fn write_call_log(&self) {
        let calls = &mut self.journal.writing.lock().await.calls;
        {
            let newer = &mut lock(&self.journal.unwritten).calls;
            // Swapped where possible, which copies nothing and reuses the memory of both.
            if calls.is_empty() { std::mem::swap(calls, newer) } else { calls.append(newer) }
        }
        calls.drain(..calls.len().saturating_sub(CALLS_KEPT));
        if !calls.is_empty() {
            let writing = async {
                let mut tx = self.store.write_unsynced().await?;
                tx.log_calls(calls.make_contiguous()).await.map(|()| tx)
            };
            let written = writing.await;
            calls.clear();
            commit_or_warn(written).await;
        }
    }

    pub(super) async fn write_hit_counts(&self) {
        let hits = &mut self.journal.writing.lock().await.hits;
        {
            let newer = &mut lock(&self.journal.unwritten).hits;
            std::mem::swap(hits, newer);
            newer.drain().for_each(|(entry, left_over)| *hits.entry(entry).or_default() += left_over);
        }
        if !hits.is_empty() {
            let writing = async {
                let mut tx = self.store.write_unsynced().await?;
                tx.count_hits(hits.iter()).await.map(|()| tx)
            };
            let written = writing.await;
            hits.clear();
            commit_or_warn(written).await;
        }
    }
}

async fn commit_or_warn(written: store::Result<Tx>) {
    if let Err(error) = async { written?.commit().await }.await {
        log!(WARN, "a batch of the call log or of hit counts was lost", cause = error.cause());
    }
}
