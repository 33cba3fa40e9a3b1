//! A call that waits for its answers.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::journal::Note;
use super::pending::AnswererState;
use super::samples::Hold;
use super::wakeups::Watch;
use super::{Code, Problem, Project, RETRY_INTERVAL, Result, Service};
use crate::call::{AnswerRef, Id, Served, Time};
use crate::runner::Failure;
use crate::store::{CallOutcome, ProjectId};

pub enum Slot {
    Ready(Served),
    Parked { pending: Id, answer: AnswerRef },
}

impl Slot {
    fn pending(&self) -> Option<Id> {
        match self {
            Self::Ready(_) => None,
            Self::Parked { pending, .. } => Some(*pending),
        }
    }
}

enum Progress {
    Answered,
    /// The first claim lapses at that time. Nobody announces it if the replica that holds it has died.
    WithAnswerer(Option<Time>),
    WithNobody,
}

pub struct Held {
    service: Arc<Service>,
    project: ProjectId,
    timeout: Duration,
    slots: Vec<Slot>,
    watch: Watch,
    hold: Option<Hold>,
    note: Option<Note>,
}

impl Held {
    pub(super) fn new(service: &Arc<Service>, project: &Project, slots: Vec<Slot>, hold: Option<Hold>) -> Self {
        let watch = service.live.wakeups.watch(slots.iter().filter_map(Slot::pending).collect());
        let (project, timeout) = (project.id.clone(), project.record_timeout);
        Self { service: service.clone(), project, timeout, slots, watch, hold, note: None }
    }

    pub(super) fn carry(&mut self, mut note: Note) {
        self.first_parked().into_iter().for_each(|pending| note.held_for(pending));
        self.note = Some(note);
    }

    fn first_parked(&self) -> Option<Id> {
        self.slots.iter().find_map(Slot::pending)
    }

    /// The id that the first choice will have.
    pub fn first_answer(&self) -> Option<AnswerRef> {
        self.slots.first().map(|slot| match slot {
            Slot::Ready(served) => served.id,
            Slot::Parked { answer, .. } => *answer,
        })
    }

    /// Dropping this future is the app hanging up: the call stays parked, and its answer is still stored.
    pub async fn wait(mut self: Box<Self>) -> Result<Vec<Served>> {
        let mut waited = self.until_answered().await;
        if let Some(hold) = self.hold.take() {
            let ended = hold.end(waited.is_ok()).await;
            waited = waited.and(ended);
        }
        let ready = |slot| if let Slot::Ready(served) = slot { Some(served) } else { None };
        let served = waited.map(|()| self.slots.drain(..).filter_map(ready).collect::<Vec<_>>());
        match (&served, &mut self.note) {
            (Ok(served), Some(note)) => note.served(CallOutcome::Recorded, served),
            (Err(problem), Some(note)) => note.failed(problem),
            (_, None) => {}
        }
        served
    }

    async fn until_answered(&mut self) -> Result<()> {
        let mut left = self.timeout;
        loop {
            let mut lapse = None;
            let nap = match Box::pin(self.look()).await {
                Ok(Progress::Answered) => return Ok(()),
                Ok(Progress::WithAnswerer(until)) => {
                    lapse = until.map(|until| u64::try_from(until.0 - Time::now().0).unwrap_or(0) + 1);
                    None
                }
                Ok(Progress::WithNobody) if left.is_zero() => return Err(self.timed_out()),
                Ok(Progress::WithNobody) => Some(left),
                // The answer may be paid for already, so an outage is waited out.
                Err(problem) if problem.code == Code::STORAGE_UNAVAILABLE && !left.is_zero() => {
                    Some(left.min(RETRY_INTERVAL))
                }
                Err(problem) => return Err(problem),
            };
            let since = Instant::now();
            tokio::select! {
                biased;
                () = self.service.stopping() => return Err(self.still_parked(Code::SHUTTING_DOWN, "semula is shutting down.")),
                () = self.watch.changed() => {}
                () = sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                () = sleep(Duration::from_millis(lapse.unwrap_or_default())), if lapse.is_some() => {}
            }
            if nap.is_some() {
                left = left.saturating_sub(since.elapsed());
            }
        }
    }

    async fn look(&mut self) -> Result<Progress> {
        let project = self.service.project_by_id(&self.project).await?;
        let mut db = self.service.store.read().await?;
        // Before the calls are read, so that one which the answerer takes meanwhile is never refused.
        let ceiling = self.service.ceiling(&mut db, &project).await?;
        let mut progress = Progress::Answered;
        for slot in &mut self.slots {
            let Some(id) = slot.pending() else { continue };
            let gone =
                || Problem::new(Code::PENDING_NOT_FOUND, "The call was deleted while it was held. Send it again.");
            let pending = db.pending(id).await?.ok_or_else(gone)?;
            if let Some(entry) = pending.entry_id {
                let recording = db.recording_by_id(entry).await?.ok_or_else(gone)?;
                let answer = recording.responses.get(pending.sample).ok_or_else(gone)?.answer.clone();
                *slot = Slot::Ready(Served { id: AnswerRef { entry, sample: pending.sample }, answer });
                continue;
            }
            progress = match (self.service.answerer_state(&project, ceiling, &pending), progress) {
                (Some(AnswererState::OverCeiling), _) => {
                    let cause =
                        format!("The answerer may take no more calls in this run, so this one stays parked as {id}.");
                    return Err(self.service.over_ceiling(&project.id, &cause).with("pending_id", json!(id)));
                }
                (Some(AnswererState::Failed(failure)), _) if project.settings.fail_fast => {
                    return Err(answerer_failed(id, failure));
                }
                (None | Some(AnswererState::Failed(_)), _) | (_, Progress::WithNobody) => Progress::WithNobody,
                (Some(state), so_far) => {
                    let lapse = matches!(state, AnswererState::Running).then_some(pending.claimed_until);
                    let earlier = if let Progress::WithAnswerer(earlier) = so_far { earlier } else { None };
                    Progress::WithAnswerer(lapse.into_iter().chain(earlier).min())
                }
            };
        }
        Ok(progress)
    }

    fn timed_out(&self) -> Problem {
        let seconds = self.timeout.as_secs_f64();
        self.still_parked(Code::RECORD_TIMEOUT, &format!("Nobody answered this call within {seconds} s."))
    }

    fn still_parked(&self, code: Code, cause: &str) -> Problem {
        let id = self.first_parked().map(|id| id.to_string()).unwrap_or_default();
        let message = format!("{cause} The call stays parked as {id}: a retry joins it, and a late answer is stored.");
        Problem::new(code, message).with("pending_id", json!(id))
    }
}

fn answerer_failed(id: Id, failure: Failure) -> Problem {
    let reason = failure.reason.code();
    let status = failure.status.map(|status| format!(" {status}")).unwrap_or_default();
    let message = format!(
        "The answerer failed on call {id} ({reason}{status}). The call stays parked. \
         `semula answerer try --show-stderr` helps to find the cause."
    );
    Problem::new(Code::ANSWERER_FAILED, message).with("pending_id", json!(id)).with("reason", json!(reason))
}
