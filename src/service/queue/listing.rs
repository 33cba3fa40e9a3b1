//! Parked calls as agents and people see them: listing, reading and claiming.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::brakes::brakes;
use super::long_poll::LongPoll;
use crate::call::{Id, Request, Time};
use crate::model::{AnswererState, Brakes, Page, Pending, ProjectId, Status};
use crate::policy::{Action, action};
use crate::service::gate::{Gate, Permit};
use crate::service::live::{Projects, Stop, Wakeups};
use crate::service::threads::slow_work;
use crate::store::Store;
use crate::wire::replies::{
    AnswererReport, Claim, Claimed, ClaimedCall, PendingCall, PendingList, PendingSummary, Stage,
};
use crate::wire::requests::{ClaimNext, InProject, ListPending};
use crate::wire::{Code, Problem, Result, Unread, field, must_be};

const DEFAULT_LEASE_SECONDS: u32 = 300;

pub struct Listing {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) gate: Arc<Gate>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) wakeups: Arc<Wakeups>,
    pub(in crate::service) stop: Stop,
}

impl Listing {
    pub async fn list(
        &self,
        permit: Permit<'_, action::ReadPending>,
        asked: Unread<ListPending>,
    ) -> Result<PendingList> {
        let project = self
            .projects
            .existing_scope(&permit, asked.peek::<InProject>()?.project)
            .await?;
        let ListPending {
            status,
            wait,
            limit,
            offset,
            ..
        } = asked.read()?;
        let (status, page) = (
            status.unwrap_or_default().status(),
            Page::asked(limit, offset),
        );
        let news = if status == Some(Status::Answered) {
            self.wakeups.calls()
        } else {
            self.wakeups.work()
        };
        let mut poll = LongPoll::new(&self.gate, &self.stop, permit.principal(), news, wait);
        let calls = loop {
            let calls = self
                .store
                .read()
                .await?
                .pending_rows(project.as_ref(), status, page)
                .await?;
            if !calls.is_empty() || !poll.look_again(None).await? {
                break calls;
            }
        };
        let total = self
            .store
            .read()
            .await?
            .count_pending(project.as_ref(), status)
            .await?;
        let (mut pending, mut known) = (Vec::new(), HashMap::new());
        for call in &calls {
            match self.summary(call, &mut known).await {
                Err(deleted_meanwhile) if deleted_meanwhile.code == Code::PROJECT_NOT_FOUND => {}
                summary => pending.push(summary?),
            }
        }
        Ok(PendingList { pending, total })
    }

    pub async fn get(
        &self,
        permit: Permit<'_, action::ReadPending>,
        id: &str,
    ) -> Result<PendingCall> {
        self.in_full(&permit, Id::parse(id).ok_or_else(no_such_call)?)
            .await
    }

    /// A claim keeps other claimants and the answerer away, but anyone may still answer.
    pub async fn claim_next(
        &self,
        permit: Permit<'_, action::ClaimPending>,
        asked: Unread<ClaimNext>,
    ) -> Result<Claimed> {
        let project = self
            .projects
            .existing_scope(&permit, asked.peek::<InProject>()?.project)
            .await?;
        let ClaimNext {
            lease_seconds,
            worker,
            wait,
            ..
        } = asked.read()?;
        let lease_seconds = lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS);
        let worker = worker.unwrap_or_else(|| permit.actor().id());
        if worker == "answerer" {
            return Err(must_be(
                field!(ClaimNext.worker),
                "another name: `answerer` is the server's own",
            ));
        }
        // A claim shows the call.
        self.gate
            .permit::<action::ReadPending>(permit.principal())?;

        let mut poll = LongPoll::new(
            &self.gate,
            &self.stop,
            permit.principal(),
            self.wakeups.work(),
            wait,
        );
        let (id, expires_at) = loop {
            match self
                .try_claim(
                    project.as_ref(),
                    &worker,
                    Duration::from_secs(lease_seconds.into()),
                )
                .await?
            {
                Attempt::Got { id, until } => break (id, until),
                Attempt::NoneFree { lapse } if poll.look_again(lapse).await? => {}
                Attempt::NoneFree { .. } => return Ok(Claimed { pending: None }),
            }
        };
        let call = self.in_full(&permit, id).await?;
        Ok(Claimed {
            pending: Some(ClaimedCall {
                call,
                claim: Claim {
                    worker,
                    expires_at,
                    lease_seconds,
                },
            }),
        })
    }

    async fn try_claim(
        &self,
        project: Option<&ProjectId>,
        worker: &str,
        lease: Duration,
    ) -> Result<Attempt> {
        let mut tx = self.store.write_unsynced().await?;
        let now = tx.now();
        let until = now.plus(lease);
        let oldest = tx.oldest_free(project, now).await?;
        let attempt = match oldest
            .and_then(|call| Some((call.id, call.progress.claim(worker, now, until)?)))
        {
            Some((id, claimed)) => {
                tx.save_progress(id, &claimed).await?;
                Attempt::Got { id, until }
            }
            None => Attempt::NoneFree {
                lapse: tx
                    .next_claim_to_lapse(now)
                    .await?
                    .map(|lapse| now.until(lapse)),
            },
        };
        tx.commit().await?;
        Ok(attempt)
    }

    async fn in_full<A: Action>(&self, permit: &Permit<'_, A>, id: Id) -> Result<PendingCall> {
        let (call, mut request) = covered_call(&self.store, permit, id).await?;
        let summary = self.summary(&call, &mut HashMap::new()).await?;
        let project = self.projects.get(&call.project).await?;
        slow_work(move || {
            project.redact(&mut request);
            PendingCall {
                summary,
                request: json!(request),
                shape: request.shape(),
            }
        })
        .await
    }

    /// `known` keeps what was found out, for the next call of a list.
    async fn summary(
        &self,
        call: &Pending,
        known: &mut HashMap<ProjectId, Brakes>,
    ) -> Result<PendingSummary> {
        let project = self.projects.get(&call.project).await?;
        let brakes = match known.entry(project.id.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                *place.insert(brakes(&mut self.store.read().await?, &project).await?)
            }
        };
        let (state, now) = (&call.progress.state, self.store.now());
        let (claimed_by, claimed_until) = state.holder_at(now).unzip();
        let answerer = call.answerer_state(project.taker, brakes, now);
        Ok(PendingSummary {
            id: call.id,
            project: call.project.clone(),
            status: state.status(),
            sample: call.sample,
            created_at: call.created_at,
            entry_id: state.entry(),
            // A change of keys leaves answered calls alone, and a pattern may have been added
            // since.
            last_message: project.redacted(&call.last_message),
            claimed_by: claimed_by.map(String::from),
            claimed_until,
            answerer: answerer.map(|state| report(state, call.progress.attempts)),
        })
    }
}

enum Attempt {
    Got {
        id: Id,
        until: Time,
    },
    /// If anybody has a call, the first claim lapses after this long.
    NoneFree {
        lapse: Option<Duration>,
    },
}

fn report(state: AnswererState, attempts: u32) -> AnswererReport {
    let (state, failure) = match state {
        AnswererState::Queued => (Stage::Queued, None),
        AnswererState::OverCeiling => (Stage::OverCeiling, None),
        AnswererState::Paused(_) => (Stage::Paused, None),
        AnswererState::Running { .. } => (Stage::Running, None),
        AnswererState::Failed(failure) => (Stage::Failed, Some(failure)),
    };
    let reason = failure.map(|failure| failure.reason.code().into());
    AnswererReport {
        state,
        attempts,
        reason,
        status: failure.and_then(|failure| failure.status),
    }
}

pub fn no_such_call() -> Problem {
    Problem::new(
        Code::PENDING_NOT_FOUND,
        "There is no such parked call. `semula pending` lists them.",
    )
}

pub async fn covered_call<A: Action>(
    store: &Store,
    permit: &Permit<'_, A>,
    id: Id,
) -> Result<(Pending, Request)> {
    let found = store.read().await?.pending_with_request(id).await?;
    found
        .filter(|(call, _)| permit.covers(&call.project))
        .ok_or_else(no_such_call)
}
