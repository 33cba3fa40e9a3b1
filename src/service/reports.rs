//! Reading the call log, the audit log and the metrics.

use serde_json::{Map, Value, json};

use super::project::scope;
use super::{Fields, Problem, Result, Service};
use crate::policy::{Permit, action};
use crate::store::{AuditFilter, CallFilter, CallOutcome, Page, Status};

fn milliseconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1000.0
}

impl Service {
    pub async fn call_log(&self, permit: Permit<'_, action::ReadLog>, mut fields: Fields) -> Result<Value> {
        let project = self.existing_scope(&permit, fields.project()?).await?;
        let outcomes = format!("one of {}", CallOutcome::ALL.map(CallOutcome::as_str).join(", "));
        let filter = CallFilter { project: project.as_ref(), outcome: fields.optional("outcome", &outcomes)? };
        let page = fields.page()?;
        fields.finish()?;
        self.write_call_log().await;
        let calls = self.store.read().await?.calls(filter, page).await?;
        let rows = calls.into_iter().map(|(id, call)| {
            json!({
                "id": id,
                "ts": call.ts,
                "project": call.project,
                "outcome": call.outcome,
                "latency_ms": milliseconds(call.latency_us),
                "entry_id": call.entry_id,
                "pending_id": call.pending_id,
            })
        });
        Ok(json!({"calls": rows.collect::<Value>()}))
    }

    /// Over the calls that the log still holds.
    pub async fn call_stats(&self, permit: Permit<'_, action::ReadLog>, mut fields: Fields) -> Result<Value> {
        let project = self.existing_scope(&permit, fields.project()?).await?;
        fields.finish()?;
        self.write_call_log().await;
        let filter = CallFilter { project: project.as_ref(), outcome: None };
        let calls = self.store.read().await?.calls(filter, Page::EVERYTHING).await?;
        let count = |outcome| calls.iter().filter(|(_, call)| call.outcome == outcome).count();
        let outcomes: Map<_, _> =
            CallOutcome::ALL.into_iter().map(|it| (it.as_str().into(), count(it).into())).collect();
        let mut latencies: Vec<u64> = calls.iter().map(|(_, call)| call.latency_us).collect();
        latencies.sort_unstable();
        let percentile = |percent: usize| latencies.get(latencies.len() * percent / 100).copied().map(milliseconds);
        Ok(json!({
            "total": calls.len(),
            "since": calls.last().map(|(_, call)| call.ts),
            "outcomes": outcomes,
            "hit_rate": (!calls.is_empty()).then(|| count(CallOutcome::Hit) as f64 / calls.len() as f64),
            "latency_ms": {"p50": percentile(50), "p95": percentile(95)},
        }))
    }

    pub async fn audit_log(&self, permit: Permit<'_, action::ReadAudit>, mut fields: Fields) -> Result<Value> {
        let (project, action) = (scope(&permit, fields.project()?)?, fields.label("action")?);
        let before = fields.optional("before_id", "the id of an audit event")?;
        let page = fields.page()?;
        fields.finish()?;
        let since_creation = permit.principal().project.is_some();
        let filter = AuditFilter { project: project.as_ref(), since_creation, action: action.as_deref(), before };
        Ok(json!({"events": self.store.read().await?.audit_events(filter, page).await?}))
    }

    /// Still served while the database is down, which is when they are wanted most.
    pub async fn metrics_text(&self, _permit: Permit<'_, action::ReadMetrics>) -> Result<String> {
        let parked = async { self.store.read().await?.count_pending(None, Some(Status::Pending)).await };
        self.metrics.text(parked.await.ok()).map_err(|_| Problem::internal())
    }
}
