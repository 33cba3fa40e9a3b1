//! The call log and hit counts. They gather in memory and are written in batches, and before anyone
//! reads them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::Metrics;
use crate::call::{Id, Served, Time};
use crate::model::CallOutcome;
use crate::secret::log::log;
use crate::service::threads::lock;
use crate::store::{self, CALLS_KEPT, LoggedCall, Store, Tx};

pub struct Journal {
    pub metrics: Metrics,
    store: Arc<Store>,
    unwritten: Mutex<Unwritten>,
    /// The batch on its way, which a reader must wait for too. If that reader hangs up, it stays
    /// for the next.
    writing: tokio::sync::Mutex<Unwritten>,
}

#[derive(Default)]
struct Unwritten {
    calls: VecDeque<LoggedCall>,
    hits: HashMap<Id, u64>,
}

impl Journal {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            metrics: Metrics::default(),
            store,
            unwritten: Mutex::default(),
            writing: Default::default(),
        }
    }

    pub(super) fn now(&self) -> Time {
        self.store.now()
    }

    pub(super) fn file(&self, call: LoggedCall) {
        self.metrics.count_call(call.outcome);
        let mut unwritten = lock(&self.unwritten);
        if let (CallOutcome::Hit, Some(entry)) = (call.outcome, call.entry_id) {
            *unwritten.hits.entry(entry).or_default() += 1;
        }
        if unwritten.calls.len() == CALLS_KEPT {
            unwritten.calls.pop_front();
        }
        unwritten.calls.push_back(call);
    }

    /// For a call that many entries serve.
    pub fn count_hits<'a>(&self, served: impl Iterator<Item = &'a Served>) {
        let hits = &mut lock(&self.unwritten).hits;
        served.for_each(|it| *hits.entry(it.id.entry).or_default() += 1);
    }

    /// A batch is emptied just before its commit, which goes through even if the caller hangs up.
    pub async fn write_call_log(&self) {
        let calls = &mut self.writing.lock().await.calls;
        {
            let newer = &mut lock(&self.unwritten).calls;
            // Swapped where possible, which copies nothing and reuses the memory of both.
            if calls.is_empty() {
                std::mem::swap(calls, newer)
            } else {
                calls.append(newer)
            }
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

    pub async fn write_hit_counts(&self) {
        let hits = &mut self.writing.lock().await.hits;
        {
            let newer = &mut lock(&self.unwritten).hits;
            std::mem::swap(hits, newer);
            newer
                .drain()
                .for_each(|(entry, left_over)| *hits.entry(entry).or_default() += left_over);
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
        log!(
            WARN,
            "a batch of the call log or of hit counts was lost",
            cause = error.cause()
        );
    }
}
