//! Where answers come from. The worker asks a [`Source`], and does not know whether a command, a
//! webhook or the upstream is behind it.

use std::time::Duration;

use tokio::time::Instant;

use super::answerer::Answerer;
use super::offer::{Rejection, Reply};
use super::upstream;
use crate::model::SourceKind;
use crate::runner::{Reason, Runner, Upstream};
use crate::service::Job;
use crate::wire::Result;

pub enum Source {
    Answerer(Box<Answerer>),
    Upstream(Box<Upstream>),
}

impl From<Runner> for Source {
    fn from(runner: Runner) -> Self {
        Self::Answerer(Answerer::new(runner).into())
    }
}

impl From<Upstream> for Source {
    fn from(upstream: Upstream) -> Self {
        Self::Upstream(upstream.into())
    }
}

impl Source {
    pub fn kind(&self) -> SourceKind {
        match self {
            Self::Answerer(_) => SourceKind::Answerer,
            Self::Upstream(_) => SourceKind::Upstream,
        }
    }

    /// How many calls it may work on at once.
    pub fn slots(&self) -> usize {
        match self {
            Self::Answerer(answerer) => answerer.settings().concurrency(),
            Self::Upstream(upstream) => upstream.settings().concurrency(),
        }
    }

    /// How often it may be asked about one call.
    pub fn attempts(&self) -> u32 {
        match self {
            Self::Answerer(answerer) => answerer.settings().attempts(),
            Self::Upstream(upstream) => upstream.settings().attempts(),
        }
    }

    /// How long a call is kept from others for one attempt.
    pub fn lease(&self) -> Duration {
        match self {
            Self::Answerer(it) => it.settings().timeout() + it.settings().claim_margin(),
            Self::Upstream(it) => it.settings().timeout() + it.settings().claim_margin(),
        }
    }

    /// Why a call fails when the answer of this attempt is rejected. `None` if it is asked again.
    pub fn gives_up_after_rejection(&self, attempt: u32) -> Option<Reason> {
        match self {
            Self::Answerer(_) => (attempt >= self.attempts()).then_some(Reason::RejectedTwice),
            // It cannot be told what was wrong.
            Self::Upstream(_) => Some(Reason::UpstreamNoAnswer),
        }
    }

    /// One fresh process, or one request, for a job that began at `began`. It ends early when
    /// `unwanted` does.
    pub async fn ask(
        &self,
        job: &Job,
        began: Instant,
        rejected: Option<&Rejection>,
        unwanted: impl Future<Output = ()> + Send,
    ) -> Result<Reply> {
        match self {
            Self::Answerer(answerer) => answerer.ask(job, rejected, unwanted).await,
            Self::Upstream(upstream) => upstream::ask(upstream, job, began, unwanted).await,
        }
    }

    /// Waits a short while for what finished runs have left to be removed.
    pub async fn drain(&self) {
        if let Self::Answerer(answerer) = self {
            answerer.drain().await;
        }
    }
}
