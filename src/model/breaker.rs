//! `max_failures`, which stops a broken answerer from being paid for call after call. Failures
//! first slow the queue, so that a short outage costs few calls, and then pause it.

use std::fmt;
use std::time::Duration;

use super::SourceKind;
use crate::call::Time;
use crate::runner::{Failure, Reason};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// Its answer was rejected, and it may be asked again.
    Rejected,
    Failed(Failure),
    /// Nobody needed its answer any more.
    Cancelled,
}

/// A project's runs in a row that gave no answer. They are counted only under `max_failures`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breaker {
    pub failures: u32,
    /// How the last of them failed. `None` is a rejected answer.
    pub last: Option<Failure>,
    /// No call is taken before this.
    pub resumes_at: Time,
}

/// Why the answerer takes no call until a person steps in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub failures: u32,
    last: Option<Failure>,
}

impl Breaker {
    pub const CLEAR: Self = Self {
        failures: 0,
        last: None,
        resumes_at: Time(0),
    };

    pub fn pause(self, max_failures: Option<u32>) -> Option<Pause> {
        let Self { failures, last, .. } = self;
        max_failures
            .filter(|most| failures >= *most)
            .map(|_| Pause { failures, last })
    }

    /// While runs are failing: how many may be under way at once, so that all of them failing does
    /// not pass `max_failures`.
    pub fn room(self, max_failures: Option<u32>) -> Option<u32> {
        max_failures
            .filter(|_| self.failures > 0)
            .map(|most| most.saturating_sub(self.failures))
    }

    /// Whose run failed last. Only the answerer's answers are rejected.
    pub fn failing_source(self) -> Option<SourceKind> {
        (self.failures > 0).then(|| source_of(self.last))
    }

    pub fn after(self, ending: Ending, max_failures: Option<u32>, now: Time) -> Self {
        let failures = self.failures.saturating_add(1);
        match ending {
            _ if max_failures.is_none() => self,
            Ending::Cancelled => self,
            // Callers have been told of a pause, so a run that was still under way does not end it.
            Ending::Answered if self.pause(max_failures).is_some() => self,
            Ending::Answered => Self::CLEAR,
            Ending::Rejected => Self {
                failures,
                last: None,
                ..self
            },
            Ending::Failed(failure) => {
                let doubled = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(self.failures));
                Self {
                    failures,
                    last: Some(failure),
                    resumes_at: now.plus(doubled.min(LONGEST_DELAY)),
                }
            }
        }
    }
}

fn source_of(last: Option<Failure>) -> SourceKind {
    last.map_or(SourceKind::Answerer, |it| {
        SourceKind::failing_with(it.reason)
    })
}

/// What failed, and where to look.
impl fmt::Display for Pause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.last.map_or("rejected".into(), described);
        let (source, hint) = match source_of(self.last) {
            SourceKind::Answerer => ("answerer", "--show-stderr"),
            SourceKind::Upstream => ("upstream", "--upstream"),
        };
        write!(out, "The {source} is paused: ")?;
        match self.failures {
            1 => write!(out, "a run gave no answer ({last}). ")?,
            runs => write!(
                out,
                "{runs} runs in a row gave no answer (the last: {last}). "
            )?,
        }
        match self.last.map(|failure| failure.reason) {
            Some(Reason::Refused) => {
                out.write_str("Its answer could not be kept, as when a quota is spent.")
            }
            _ => write!(out, "To see why, run `semula answerer try {hint}`."),
        }
    }
}

/// Such as `exit_status 1`.
pub fn described(Failure { reason, status }: Failure) -> String {
    match status {
        Some(status) => format!("{} {status}", reason.code()),
        None => reason.code().into(),
    }
}
