//! Audit events that come with no change to the database: exports, and refused callers. They must
//! not depend on there being room for them, so they are logged at once and can be stored later.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Journal;
use crate::call::{Id, Time};
use crate::model::{Actor, ProjectId};
use crate::service::threads::lock;
use crate::store::{self, AuditRow, Audited, Store};
use crate::wire::{Code, Problem};

/// So that a flood of bad keys cannot fill the audit log.
const BETWEEN_REFUSAL_EVENTS: Duration = Duration::from_secs(60);
const MOST_TOKENS_NAMED: usize = 20;
const MOST_UNSTORED: usize = 10_000;

pub struct Evidence {
    store: Arc<Store>,
    journal: Arc<Journal>,
    unstored: Mutex<Vec<AuditRow>>,
    refused: Mutex<Refused>,
}

/// Refusals that are in no event yet.
#[derive(Default)]
struct Refused {
    by_reason: BTreeMap<&'static str, u64>,
    by_token: BTreeMap<Id, u64>,
    quiet_until: Option<Time>,
}

impl Refused {
    fn add(&mut self, problem: &Problem) {
        *self.by_reason.entry(problem.code.1).or_default() += 1;
        let has_room = self.by_token.len() < MOST_TOKENS_NAMED;
        let named = |token: &Id| has_room || self.by_token.contains_key(token);
        if let Some(token) = problem.refused_token().filter(named) {
            *self.by_token.entry(token).or_default() += 1;
        }
    }

    fn take_if_due(&mut self, now: Time) -> Option<Audited> {
        if self.by_reason.is_empty() || Some(now) < self.quiet_until {
            return None;
        }
        self.quiet_until = Some(now.plus(BETWEEN_REFUSAL_EVENTS));
        Some(Audited::AccessRefused {
            by_reason: std::mem::take(&mut self.by_reason),
            by_token: std::mem::take(&mut self.by_token),
        })
    }
}

impl Evidence {
    pub fn new(store: Arc<Store>, journal: Arc<Journal>) -> Self {
        Self {
            store,
            journal,
            unstored: Mutex::default(),
            refused: Mutex::default(),
        }
    }

    /// An error only when the event can be neither stored nor kept for later.
    pub async fn record(
        &self,
        who: Actor,
        project: Option<&ProjectId>,
        event: Audited,
    ) -> store::Result<()> {
        let row = AuditRow::new(who, project, event, self.store.now());
        let Err(error) = self.write(vec![row.clone()]).await else {
            return Ok(());
        };
        let mut unstored = lock(&self.unstored);
        if unstored.len() >= MOST_UNSTORED {
            return Err(error);
        }
        row.log(false);
        unstored.push(row);
        Ok(())
    }

    /// Call it with every problem that goes to a caller. It counts those that are about access.
    pub async fn note_refusal(self: &Arc<Self>, problem: &Problem) {
        if !Code::OF_ACCESS.contains(&problem.code) {
            return;
        }
        self.journal.metrics.count_refusal(problem.code);
        let due = {
            let mut refused = lock(&self.refused);
            refused.add(problem);
            refused.take_if_due(self.store.now())
        };
        if let Some(event) = due {
            // In a task of its own, so that hanging up does not keep a caller out of the log.
            let this = self.clone();
            let recording = async move { this.record(Actor::Server, None, event).await };
            let _ = tokio::spawn(recording).await;
        }
    }

    /// Writes what has become due, and what could not be stored before.
    pub async fn catch_up(&self) {
        let mut rows = std::mem::take(&mut *lock(&self.unstored));
        if !rows.is_empty() && self.write(rows.clone()).await.is_err() {
            let mut unstored = lock(&self.unstored);
            rows.append(&mut unstored);
            *unstored = rows;
        }
        let due = lock(&self.refused).take_if_due(self.store.now());
        if let Some(event) = due {
            let _ = self.record(Actor::Server, None, event).await;
        }
    }

    /// The last refusals do not wait for their minute.
    pub async fn close(&self) {
        lock(&self.refused).quiet_until = None;
        self.catch_up().await;
    }

    async fn write(&self, rows: Vec<AuditRow>) -> store::Result<()> {
        let mut tx = self.store.write().await?;
        for row in rows {
            tx.add_audit_row(row).await?;
        }
        tx.commit().await
    }
}
