//! A call that waits for its answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::reservation::Reservation;
use super::{Call, Witness};
use crate::call::{AnswerRef, Id, Served, Time};
use crate::model::{AnswererState, CallOutcome, ProjectId, described};
use crate::runner::{Failure, Reason};
use crate::service::journal::CallLine;
use crate::service::live::{Projects, RETRY_INTERVAL, Stop, Wakeups, Watch};
use crate::service::queue::{brakes, over_ceiling, paused, upstream_failed};
use crate::store::Store;
use crate::wire::{Code, Extra, Problem, Result};

/// What every held call needs while it waits.
pub struct WaitingRoom {
    pub(in crate::service) store: Arc<Store>,
    pub(in crate::service) projects: Arc<Projects>,
    pub(in crate::service) wakeups: Arc<Wakeups>,
    pub(in crate::service) stop: Stop,
}

/// One choice of the reply.
pub enum Choice {
    Ready(Served),
    Parked { pending: Id, answer: AnswerRef },
}

impl Choice {
    fn pending(&self) -> Option<Id> {
        match self {
            Self::Ready(_) => None,
            Self::Parked { pending, .. } => Some(*pending),
        }
    }
}

/// Who has the calls that are still parked. `record_timeout` runs only while nobody has one.
enum Outlook {
    Answered,
    /// The first claim lapses at that time. Nobody announces it if the replica that holds it has
    /// died.
    WithAnswerer(Option<Time>),
    WithNobody,
}

/// A call whose connection stays open until all of its choices are answered.
pub struct Held {
    room: Arc<WaitingRoom>,
    project: ProjectId,
    timeout: Duration,
    choices: Vec<Choice>,
    watch: Watch,
    reservation: Option<Reservation>,
    line: Option<CallLine>,
    witness: Witness,
}

impl Held {
    pub(super) fn new(
        room: &Arc<WaitingRoom>,
        call: &Call,
        choices: Vec<Choice>,
        reservation: Option<Reservation>,
    ) -> Self {
        let watch = room
            .wakeups
            .watch(choices.iter().filter_map(Choice::pending).collect());
        let (project, timeout) = (call.project.id.clone(), call.project.record_timeout);
        call.witness.wait_begins();
        Self {
            room: room.clone(),
            project,
            timeout,
            choices,
            watch,
            reservation,
            line: None,
            witness: call.witness.clone(),
        }
    }

    /// The call's line in the log is filed when the wait ends.
    pub(super) fn keep_line(&mut self, mut line: CallLine) {
        if let Some(pending) = self.first_parked() {
            line.held_for(pending);
        }
        self.line = Some(line);
    }

    fn first_parked(&self) -> Option<Id> {
        self.choices.iter().find_map(Choice::pending)
    }

    /// The id that the first choice will have.
    pub fn first_answer(&self) -> Option<AnswerRef> {
        self.choices.first().map(|choice| match choice {
            Choice::Ready(served) => served.id,
            Choice::Parked { answer, .. } => *answer,
        })
    }

    /// Dropping this future is the app hanging up: the call stays parked, and its answer is still
    /// stored.
    pub async fn wait(mut self: Box<Self>) -> Result<Vec<Served>> {
        let mut waited = self.until_answered().await;
        if let Some(reservation) = self.reservation.take() {
            let ended = reservation.end(waited.is_ok()).await;
            waited = waited.and(ended);
        }
        let ready = |choice| {
            if let Choice::Ready(served) = choice {
                Some(served)
            } else {
                None
            }
        };
        let served = waited.map(|()| self.choices.drain(..).filter_map(ready).collect::<Vec<_>>());
        match (&served, &mut self.line) {
            (Ok(served), Some(line)) => line.served(CallOutcome::Recorded, served),
            (Err(problem), Some(line)) => line.failed(problem),
            (_, None) => {}
        }
        self.witness.wait_ends(served.as_ref().err());
        served
    }

    /// For a call whose connection cannot be kept open.
    pub fn turn_away(mut self: Box<Self>) -> Problem {
        let cause = "semula has no connection left to hold this call on. Make fewer calls at once, \
                     or raise the server's limit on open files.";
        let problem = self.still_parked(Code::SERVER_BUSY, cause);
        if let Some(line) = &mut self.line {
            line.failed(&problem);
        }
        self.witness.wait_ends(Some(&problem));
        problem
    }

    async fn until_answered(&mut self) -> Result<()> {
        let mut left = self.timeout;
        loop {
            let mut lapse = None;
            let nap = match Box::pin(self.look()).await {
                Ok(Outlook::Answered) => return Ok(()),
                Ok(Outlook::WithAnswerer(until)) => {
                    lapse = until
                        .map(|until| self.room.store.now().until(until) + Duration::from_millis(1));
                    None
                }
                Ok(Outlook::WithNobody) if left.is_zero() => return Err(self.timed_out()),
                Ok(Outlook::WithNobody) => Some(left),
                // The answer may be paid for already, so an outage is waited out.
                Err(problem) if problem.code == Code::STORAGE_UNAVAILABLE && !left.is_zero() => {
                    Some(left.min(RETRY_INTERVAL))
                }
                Err(problem) => return Err(problem),
            };
            let since = Instant::now();
            tokio::select! {
                biased;
                () = self.room.stop.begun() => return Err(self.shutting_down()),
                () = self.watch.changed() => {}
                () = sleep(nap.unwrap_or_default()), if nap.is_some() => {}
                () = sleep(lapse.unwrap_or_default()), if lapse.is_some() => {}
            }
            if nap.is_some() {
                left = left.saturating_sub(since.elapsed());
            }
        }
    }

    async fn look(&mut self) -> Result<Outlook> {
        let project = self.room.projects.get(&self.project).await?;
        let mut db = self.room.store.read().await?;
        // Before the calls are read, so that one which the answerer takes meanwhile is never
        // refused.
        let brakes = brakes(&mut db, &project).await?;
        let mut outlook = Outlook::Answered;
        for choice in &mut self.choices {
            let Some(id) = choice.pending() else { continue };
            let gone = || {
                Problem::new(
                    Code::PENDING_NOT_FOUND,
                    "The call was deleted while it was held. Send it again.",
                )
            };
            let pending = db.pending(id).await?.ok_or_else(|| dropped(id))?;
            if let Some(entry) = pending.progress.state.entry() {
                let recording = db.recording_by_id(entry).await?.ok_or_else(gone)?;
                let answer = recording
                    .responses
                    .get(pending.sample)
                    .ok_or_else(gone)?
                    .answer
                    .clone();
                *choice = Choice::Ready(Served {
                    id: AnswerRef {
                        entry,
                        sample: pending.sample,
                    },
                    answer,
                });
                continue;
            }
            // A provider's client expects its errors at once.
            let fails_fast =
                project.settings.fail_fast || project.routes.goes_upstream(pending.api);
            outlook = match (
                pending.answerer_state(project.taker, brakes, db.now()),
                outlook,
            ) {
                (Some(AnswererState::OverCeiling), _) => {
                    let cause = format!(
                        "The answerer may take no more calls in this run, so this one stays \
                         parked as {id}."
                    );
                    return Err(
                        over_ceiling(&project, &cause).with(Extra::Parked { pending_id: id })
                    );
                }
                (Some(AnswererState::Failed(failure)), _) if fails_fast => {
                    return Err(match failure.reason.is_upstreams() {
                        true => upstream_failed(&project, id, failure),
                        false => answerer_failed(id, failure),
                    });
                }
                (Some(AnswererState::Paused(pause)), _) if fails_fast => {
                    return Err(paused(&project, pause, id));
                }
                (None | Some(AnswererState::Failed(_) | AnswererState::Paused(_)), _)
                | (_, Outlook::WithNobody) => Outlook::WithNobody,
                (Some(state), so_far) => {
                    let lapse = if let AnswererState::Running { until } = state {
                        Some(until)
                    } else {
                        None
                    };
                    let earlier = if let Outlook::WithAnswerer(earlier) = so_far {
                        earlier
                    } else {
                        None
                    };
                    Outlook::WithAnswerer(lapse.into_iter().chain(earlier).min())
                }
            };
        }
        Ok(outlook)
    }

    fn shutting_down(&self) -> Problem {
        self.still_parked(Code::SHUTTING_DOWN, "semula is shutting down.")
    }

    fn timed_out(&self) -> Problem {
        let seconds = self.timeout.as_secs_f64();
        self.still_parked(
            Code::RECORD_TIMEOUT,
            &format!("Nobody answered this call within {seconds} s."),
        )
    }

    fn still_parked(&self, code: Code, cause: &str) -> Problem {
        let Some(id) = self.first_parked() else {
            return Problem::new(code, cause);
        };
        let message = format!(
            "{cause} The call stays parked as {id}: a retry joins it, and a late answer is stored."
        );
        Problem::new(code, message).with(Extra::Parked { pending_id: id })
    }
}

fn answerer_failed(id: Id, failure: Failure) -> Problem {
    let message = if failure.reason == Reason::Refused {
        format!(
            "semula cannot keep an answer to call {id} (refused): usually a quota is spent, or the \
             recordings directory is full. The call stays parked, and the server's log has the \
             cause."
        )
    } else {
        format!(
            "The answerer failed on call {id} ({}). The call stays parked. `semula answerer try \
             --show-stderr` helps to find the cause.",
            described(failure)
        )
    };
    Problem::new(Code::ANSWERER_FAILED, message).with(Extra::Failed {
        pending_id: id,
        reason: failure.reason.code(),
    })
}

fn dropped(id: Id) -> Problem {
    let message = format!("An admin dropped this call, {id}. Sending it again parks it afresh.");
    Problem::new(Code::CALL_DROPPED, message).with(Extra::Parked { pending_id: id })
}
