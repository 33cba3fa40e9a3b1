//! A parked call, and every way in which its state can change.
//!
//! ```text
//!            claim                 take
//! Claimed ◄──────── Waiting ─────────────► Running ◄─┐ rerun
//!                      ▲  release, fail,      │ └────┘
//!                      └─ restart ────────────┘
//! ```
//!
//! A claim or a run whose time is up counts as waiting. `answer` leads from any state to Answered.
//! A failure keeps the answerer from a waiting call until a restart, or until `forgive`.
//! After `hold_back`, a restart is not enough.

use serde::{Deserialize, Serialize};

use super::{Allowance, Ceiling, Pause, ProjectId, Routes};
use crate::call::{Api, Id, Key, Time};
use crate::runner::Failure;

/// A server's place in the order of all starts on its database, from 1.
pub type Generation = i64;

/// A call that had no recording. The API's word for it is "pending".
pub struct Pending {
    pub id: Id,
    pub project: ProjectId,
    pub api: Api,
    pub key: Key,
    pub sample: u32,
    pub created_at: Time,
    /// The id that the entry will have, which a held stream announces before there is an answer.
    pub reserved_entry_id: Id,
    pub last_message: String,
    pub progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Waiting,
    /// An agent or a person means to answer it.
    Claimed {
        worker: String,
        until: Time,
    },
    /// That server's answerer is working on it.
    Running {
        server: Generation,
        until: Time,
    },
    Answered {
        entry: Id,
    },
}

/// [`State`] as lists show it and filter by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Answered,
}

/// A call's state, and what is remembered from one state to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub state: State,
    /// The project's run that the call belongs to.
    pub run: i64,
    /// The last run whose ceiling counted it, else 0.
    pub taken_in: i64,
    /// How often the answerer was asked when it last took the call.
    pub attempts: u32,
    pub failure: Option<Failure>,
    /// Servers up to this generation do not try it again, so a failure is paid for once.
    pub failed_in: Generation,
}

/// One server's sources, as they look at one project's queue.
#[derive(Clone, Copy, Debug)]
pub struct Taker {
    pub server: Generation,
    /// It leaves the calls of earlier runs alone.
    pub from_run: i64,
    pub routes: Routes,
}

/// What the answerer is doing about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswererState {
    Queued,
    OverCeiling,
    Paused(Pause),
    Running { until: Time },
    Failed(Failure),
}

impl State {
    pub fn status(&self) -> Status {
        if self.entry().is_some() {
            Status::Answered
        } else {
            Status::Pending
        }
    }

    pub fn entry(&self) -> Option<Id> {
        if let Self::Answered { entry } = self {
            Some(*entry)
        } else {
            None
        }
    }

    /// Who has the call and until when, even if that time is past.
    pub fn holder(&self) -> Option<(&str, Time)> {
        match self {
            Self::Claimed { worker, until } => Some((worker, *until)),
            Self::Running { until, .. } => Some(("answerer", *until)),
            Self::Waiting | Self::Answered { .. } => None,
        }
    }

    pub fn holder_at(&self, now: Time) -> Option<(&str, Time)> {
        self.holder().filter(|(_, until)| *until > now)
    }

    fn is_free(&self, now: Time) -> bool {
        self.entry().is_none() && self.holder_at(now).is_none()
    }

    fn is_run_by(&self, own: Generation) -> bool {
        matches!(self, Self::Running { server, .. } if *server == own)
    }
}

/// The transitions. Each returns what follows, or `None` where it does not apply.
impl Progress {
    #[cfg(test)]
    pub fn parked(run: i64) -> Self {
        Self {
            state: State::Waiting,
            run,
            taken_in: 0,
            attempts: 0,
            failure: None,
            failed_in: 0,
        }
    }

    /// A later run asks for the same call.
    pub fn move_to_run(&self, run: i64) -> Self {
        Self {
            run,
            ..self.clone()
        }
    }

    pub fn claim(&self, worker: &str, now: Time, until: Time) -> Option<Self> {
        self.state.is_free(now).then(|| {
            self.in_state(State::Claimed {
                worker: worker.into(),
                until,
            })
        })
    }

    /// The answerer begins. If that changes `taken_in`, the caller adds one to the run's `taken`.
    pub fn take(&self, taker: Taker, allowance: Allowance, now: Time, until: Time) -> Option<Self> {
        let taken_in = match allowance.room() {
            Some(0) if self.taken_in != allowance.run => return None,
            Some(_) => allowance.run,
            None => self.taken_in,
        };
        let state = State::Running {
            server: taker.server,
            until,
        };
        self.is_open_to(taker, now).then_some(Self {
            state,
            taken_in,
            attempts: 1,
            failure: None,
            ..*self
        })
    }

    /// The answerer is asked again, after an answer that was rejected.
    pub fn rerun(&self, server: Generation, attempt: u32, until: Time) -> Option<Self> {
        let state = State::Running { server, until };
        self.state.is_run_by(server).then_some(Self {
            state,
            attempts: attempt,
            ..*self
        })
    }

    /// The run was cancelled, and any answerer may take the call again.
    pub fn release(&self, server: Generation) -> Option<Self> {
        self.state
            .is_run_by(server)
            .then(|| self.in_state(State::Waiting))
    }

    /// `newest` is the last server that has started. The failure is noted even if somebody else
    /// has the call by now.
    pub fn fail(&self, server: Generation, newest: Generation, failure: Failure) -> Option<Self> {
        let released = self.release(server).unwrap_or_else(|| self.clone());
        self.state.entry().is_none().then_some(Self {
            failure: Some(failure),
            failed_in: newest,
            ..released
        })
    }

    /// The answerer will not begin, so nothing is counted. `newest` is as for [`Self::fail`].
    pub fn refuse(&self, newest: Generation, failure: Failure) -> Self {
        Self {
            state: State::Waiting,
            attempts: 0,
            failure: Some(failure),
            failed_in: newest,
            ..*self
        }
    }

    /// The upstream's budget or dry run keeps the call unsent. It is not taken again until somebody
    /// asks for it, or a new budget would be spent on calls that nobody waits for.
    pub fn hold_back(&self, failure: Failure) -> Self {
        self.refuse(Generation::MAX, failure)
    }

    pub fn is_held_back(&self) -> bool {
        self.failed_in == Generation::MAX
    }

    /// Somebody asks for another try, in this run. Whoever has the call keeps it.
    pub fn forgive(&self, run: i64) -> Self {
        Self {
            failure: None,
            failed_in: 0,
            ..self.move_to_run(run)
        }
    }

    /// Every earlier server is known to be gone.
    pub fn restart(&self) -> Option<Self> {
        matches!(self.state, State::Running { .. }).then(|| self.in_state(State::Waiting))
    }

    /// A claim is advice: anyone may answer, but only once.
    pub fn answer(&self, entry: Id) -> Option<Self> {
        self.state
            .entry()
            .is_none()
            .then(|| self.in_state(State::Answered { entry }))
    }

    fn in_state(&self, state: State) -> Self {
        Self { state, ..*self }
    }

    fn is_open_to(&self, taker: Taker, now: Time) -> bool {
        self.state.is_free(now) && self.failed_in < taker.server && self.run >= taker.from_run
    }
}

/// What keeps the answerer from calls of a project that it serves.
#[derive(Clone, Copy, Default)]
pub struct Brakes {
    pub ceiling: Ceiling,
    pub pause: Option<Pause>,
}

impl Pending {
    /// `taker` is `None` where this server's answerer does not serve the project.
    pub fn answerer_state(
        &self,
        taker: Option<Taker>,
        Brakes { ceiling, pause }: Brakes,
        now: Time,
    ) -> Option<AnswererState> {
        let progress = &self.progress;
        let taker = taker.filter(|taker| taker.routes.source_for(self.api).is_some());
        match progress.state {
            State::Running { until, .. } if until > now => Some(AnswererState::Running { until }),
            _ if !taker.is_some_and(|taker| progress.is_open_to(taker, now)) => {
                progress.failure.map(AnswererState::Failed)
            }
            _ if ceiling.excludes(self.id, progress.taken_in) => Some(AnswererState::OverCeiling),
            _ => Some(match (pause, progress.failure) {
                (None, _) => AnswererState::Queued,
                // A restart would have it tried again, but not in a pause.
                (Some(_), Some(failure)) => AnswererState::Failed(failure),
                (Some(pause), None) => AnswererState::Paused(pause),
            }),
        }
    }
}
