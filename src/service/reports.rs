//! Reading the call log, the ledger, the audit log and the metrics.

use std::sync::Arc;

use super::gate::{Permit, no_such_project};
use super::journal::Journal;
use super::live::Projects;
use crate::model::{CallOutcome, Page, Status};
use crate::policy::action;
use crate::store::{AuditFilter, CallFilter, LedgerFilter, Store};
use crate::wire::replies::{AuditEvents, CallRecord, CallStats, Calls, Latency, Spend};
use crate::wire::requests::{AuditLog, CallLog, InProject, Ledger};
use crate::wire::{Cursor, Problem, Result, Unread, field, must_be};

pub struct Reports {
    pub(super) store: Arc<Store>,
    pub(super) journal: Arc<Journal>,
    pub(super) projects: Arc<Projects>,
}

impl Reports {
    pub async fn call_log(
        &self,
        permit: Permit<'_, action::ReadLog>,
        asked: Unread<CallLog>,
    ) -> Result<Calls> {
        let project = self
            .projects
            .existing_scope(&permit, asked.peek::<InProject>()?.project)
            .await?;
        let CallLog {
            outcome,
            limit,
            offset,
            ..
        } = asked.read()?;
        self.journal.write_call_log().await;
        let filter = CallFilter {
            project: project.as_ref(),
            outcome,
        };
        let calls = self
            .store
            .read()
            .await?
            .calls(filter, Page::asked(limit, offset))
            .await?;
        let calls = calls.into_iter().map(|(id, call)| CallRecord {
            id,
            ts: call.ts,
            project: call.project,
            outcome: call.outcome,
            latency_ms: milliseconds(call.latency_us),
            entry_id: call.entry_id,
            pending_id: call.pending_id,
        });
        Ok(Calls {
            calls: calls.collect(),
        })
    }

    pub async fn call_stats(
        &self,
        permit: Permit<'_, action::ReadLog>,
        asked: Unread<InProject>,
    ) -> Result<CallStats> {
        let project = self
            .projects
            .existing_scope(&permit, asked.peek::<InProject>()?.project)
            .await?;
        asked.read()?;
        self.journal.write_call_log().await;
        let filter = CallFilter {
            project: project.as_ref(),
            outcome: None,
        };
        let calls = self
            .store
            .read()
            .await?
            .calls(filter, Page::EVERYTHING)
            .await?;
        let count = |outcome| {
            calls
                .iter()
                .filter(|(_, call)| call.outcome == outcome)
                .count() as u64
        };
        let mut latencies: Vec<u64> = calls.iter().map(|(_, call)| call.latency_us).collect();
        latencies.sort_unstable();
        let percentile = |percent: usize| {
            latencies
                .get(latencies.len() * percent / 100)
                .copied()
                .map(milliseconds)
        };
        Ok(CallStats {
            total: calls.len() as u64,
            since: calls.last().map(|(_, call)| call.ts),
            outcomes: CallOutcome::ALL
                .map(|outcome| (outcome, count(outcome)))
                .into(),
            hit_rate: (!calls.is_empty())
                .then(|| count(CallOutcome::Hit) as f64 / calls.len() as f64),
            latency_ms: Latency {
                p50: percentile(50),
                p95: percentile(95),
            },
        })
    }

    pub async fn spend(
        &self,
        permit: Permit<'_, action::ReadLog>,
        asked: Unread<Ledger>,
    ) -> Result<Spend> {
        // The project need not exist: what it cost outlives it.
        let project = permit.scope(asked.peek::<InProject>()?.project)?;
        let mut since = asked.read()?.since;
        let mut db = self.store.read().await?;
        // A project's id can be used again, and its new tenant must not see the old one's runs.
        if let Some(own) = permit.principal().project() {
            let own = db.project(own).await?.ok_or_else(no_such_project)?;
            since = since.max(Some(own.created_at));
        }
        let filter = LedgerFilter {
            project: project.as_ref(),
            since,
            server: None,
        };
        let projects = db.spending(filter).await?;
        Ok(Spend { projects })
    }

    pub async fn audit_log(
        &self,
        permit: Permit<'_, action::ReadAudit>,
        asked: Unread<AuditLog>,
    ) -> Result<AuditEvents> {
        // The project need not exist: its events outlive it.
        let project = permit.scope(asked.peek::<InProject>()?.project)?;
        let AuditLog {
            action,
            before_id,
            after_id,
            limit,
            offset,
            ..
        } = asked.read()?;
        let mut db = self.store.read().await?;
        // An empty page for an unknown id would look like a log in which nothing happens.
        let unknown = || {
            let expected = "the id of an event in this audit log, or 0 for the start";
            must_be(field!(AuditLog.after_id), expected)
        };
        let after = match after_id {
            None => None,
            Some(Cursor(None)) => Some(0),
            Some(Cursor(Some(id))) => Some(db.audit_place(id).await?.ok_or_else(unknown)?),
        };
        let filter = AuditFilter {
            project: project.as_ref(),
            since_creation: permit.principal().project().is_some(),
            action: action.as_deref(),
            before: before_id,
            after,
        };
        let events = db.audit_events(filter, Page::asked(limit, offset)).await?;
        Ok(AuditEvents { events })
    }

    /// Still served while the database is down, which is when they are wanted most.
    pub async fn metrics(&self, _permit: Permit<'_, action::ReadMetrics>) -> Result<String> {
        let parked = async {
            self.store
                .read()
                .await?
                .count_pending(None, Some(Status::Pending))
                .await
        };
        self.journal
            .metrics
            .text(parked.await.ok())
            .map_err(|_| Problem::internal())
    }
}

fn milliseconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1000.0
}
