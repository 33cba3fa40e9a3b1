//! Parked calls as agents and people see them: listing, reading and claiming.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use serde_json::{Value, json};

use super::ceiling::Ceiling;
use super::fields::must_be;
use super::long_poll::LongPoll;
use super::{Code, Fields, Problem, Project, Result, Service, after, costly};
use crate::call::{Id, KeyVersion, Request, Time};
use crate::policy::{Action, Permit, action};
use crate::runner::Failure;
use crate::store::{Claimant, Pending, ProjectId, Status};

const DEFAULT_LEASE_SECONDS: u32 = 300;
const LONGEST_LEASE_SECONDS: u32 = 86_400;

pub(super) enum AnswererState {
    Queued,
    OverCeiling,
    Running,
    Failed(Failure),
}

pub(super) fn no_such_call() -> Problem {
    Problem::new(Code::PENDING_NOT_FOUND, "There is no such parked call. `semula pending` lists them.")
}

impl Service {
    /// What the answerer is doing about a call, if anything.
    pub(super) fn answerer_state(
        &self,
        project: &Project,
        ceiling: Ceiling,
        pending: &Pending,
    ) -> Option<AnswererState> {
        let is_claimed = pending.claimed_until > Time::now();
        if is_claimed && pending.runner > 0 {
            return Some(AnswererState::Running);
        }
        let is_next_for_us = pending.status == Status::Pending
            && project.is_answered
            && !is_claimed
            && pending.failed_in < self.store.generation()
            && pending.run >= self.first_answered_run(project);
        match is_next_for_us {
            true if ceiling.excludes(pending) => Some(AnswererState::OverCeiling),
            true => Some(AnswererState::Queued),
            false => pending.failure.map(AnswererState::Failed),
        }
    }

    /// `ceilings` keeps what was found out for the next row.
    async fn pending_row(&self, pending: &Pending, ceilings: &mut HashMap<ProjectId, Ceiling>) -> Result<Value> {
        let project = self.project_by_id(&pending.project).await?;
        let ceiling = match ceilings.entry(project.id.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(self.ceiling(&mut self.store.read().await?, &project).await?),
        };
        let answerer = self.answerer_state(&project, ceiling, pending).map(|state| {
            let (state, failure) = match state {
                AnswererState::Queued => ("queued", None),
                AnswererState::OverCeiling => ("over_ceiling", None),
                AnswererState::Running => ("running", None),
                AnswererState::Failed(failure) => ("failed", Some(failure)),
            };
            let (reason, status) = (failure.map(|it| it.reason.code()), failure.and_then(|it| it.status));
            json!({"state": state, "attempts": pending.attempts, "reason": reason, "status": status})
        });
        let is_claimed = pending.claimed_until > Time::now();
        // Re-keying leaves answered calls alone, and a pattern may have been added since.
        let last_message = project
            .settings
            .with_patterns(|| project.keying.redactor(KeyVersion::CURRENT).redact(&pending.last_message));
        Ok(json!({
            "id": pending.id,
            "project": pending.project,
            "status": pending.status,
            "sample": pending.sample,
            "created_at": pending.created_at,
            "entry_id": pending.entry_id,
            "last_message": last_message,
            "claimed_by": pending.claimed_by.as_ref().filter(|_| is_claimed),
            "claimed_until": is_claimed.then_some(pending.claimed_until),
            "answerer": answerer,
        }))
    }

    pub async fn list_pending(&self, permit: Permit<'_, action::ReadPending>, mut fields: Fields) -> Result<Value> {
        let project = self.existing_scope(&permit, fields.project()?).await?;
        let expected = "pending, answered or all";
        let status = match fields.optional::<String>("status", expected)?.as_deref() {
            None | Some("pending") => Some(Status::Pending),
            Some("answered") => Some(Status::Answered),
            Some("all") => None,
            Some(_) => return Err(must_be("status", expected)),
        };
        let news = if status == Some(Status::Answered) { self.live.wakeups.calls() } else { self.work() };
        let mut poll = LongPoll::new(self, permit.principal(), news, &mut fields)?;
        let page = fields.page()?;
        fields.finish()?;

        let rows = loop {
            let rows = self.store.read().await?.pending_rows(project.as_ref(), status, page).await?;
            if !rows.is_empty() || !poll.look_again(None).await? {
                break rows;
            }
        };
        let total = self.store.read().await?.count_pending(project.as_ref(), status).await?;
        let (mut listed, mut ceilings) = (Vec::new(), HashMap::new());
        for pending in &rows {
            match self.pending_row(pending, &mut ceilings).await {
                Err(deleted_meanwhile) if deleted_meanwhile.code == Code::PROJECT_NOT_FOUND => {}
                row => listed.push(row?),
            }
        }
        Ok(json!({"pending": listed, "total": total}))
    }

    pub async fn get_pending(&self, permit: Permit<'_, action::ReadPending>, id: &str) -> Result<Value> {
        self.pending_in_full(&permit, Id::parse(id).ok_or_else(no_such_call)?).await
    }

    pub(super) async fn covered_pending<A: Action>(
        &self,
        permit: &Permit<'_, A>,
        id: Id,
    ) -> Result<(Pending, Request)> {
        let found = self.store.read().await?.pending_with_request(id).await?;
        found.filter(|(pending, _)| permit.covers(pending.project.as_str())).ok_or_else(no_such_call)
    }

    async fn pending_in_full<A: Action>(&self, permit: &Permit<'_, A>, id: Id) -> Result<Value> {
        let (pending, mut request) = self.covered_pending(permit, id).await?;
        let (row, project) =
            (self.pending_row(&pending, &mut HashMap::new()).await?, self.project_by_id(&pending.project).await?);
        costly(move || {
            project.redact(&mut request);
            extended(row, json!({"request": request, "shape": request.shape()}))
        })
        .await
    }

    /// Advisory: it keeps other claimants and the answerer away, but anyone may still answer.
    pub async fn claim_next(&self, permit: Permit<'_, action::ClaimPending>, mut fields: Fields) -> Result<Value> {
        let project = self.existing_scope(&permit, fields.project()?).await?;
        let lease = fields.number("lease_seconds", 1, LONGEST_LEASE_SECONDS)?.unwrap_or(DEFAULT_LEASE_SECONDS);
        let name = fields.label("worker")?.unwrap_or_else(|| permit.principal().id.clone());
        let mut poll = LongPoll::new(self, permit.principal(), self.work(), &mut fields)?;
        fields.finish()?;
        if name == "answerer" {
            return Err(must_be("worker", "another name: `answerer` is the server's own"));
        }
        // A claim shows the call.
        self.permit::<action::ReadPending>(permit.principal())?;

        let (pending, until) = loop {
            let mut tx = self.store.write_unsynced().await?;
            let (now, until) = (Time::now(), after(Duration::from_secs(lease.into())));
            let claimed = tx.claim(Claimant::Worker { name: &name, project: project.as_ref() }, now, until).await?;
            let lapse = if claimed.is_none() { tx.next_claim_to_lapse(now).await? } else { None };
            tx.commit().await?;
            match claimed {
                Some(pending) => break (pending, until),
                None if poll.look_again(lapse).await? => {}
                None => return Ok(json!({"pending": null})),
            }
        };
        let claim = json!({"claim": {"worker": name, "expires_at": until, "lease_seconds": lease}});
        Ok(json!({"pending": extended(self.pending_in_full(&permit, pending.id).await?, claim)}))
    }
}

pub(super) fn extended(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}
