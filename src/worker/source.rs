//! Where answers come from. The worker asks a [`Source`], and does not know whether a command or a
//! webhook is behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::call::message::Part;
use crate::call::{Invalid, Tokens, answerer_input};
use crate::model::Spent;
use crate::policy::{Output, Target};
use crate::runner::{Failure, Outcome, Printed, Runner};
use crate::secret::log::log;
use crate::service::{Job, Payload, slow_work};
use crate::wire::Result;

pub struct Source {
    runner: Runner,
    /// A model CLI that can give an image or a file to its model only as base64 text.
    is_text_only: bool,
    calls_with_media: AtomicU64,
}

pub enum Reply {
    Offered(Offer),
    Failed(Failure),
    Cancelled,
}

/// An answer that has not been judged yet.
pub struct Offer {
    printed: Arc<Printed>,
    output: Output,
}

impl Offer {
    pub fn payload(&self, spent: &Spent) -> Payload {
        Payload::Output {
            printed: self.printed.clone(),
            output: self.output,
            spent: spent.clone(),
        }
    }

    /// What it says that it cost, whether or not it is a valid answer.
    pub async fn tokens(&self) -> Result<Tokens> {
        slow_work(|| Tokens::in_output(&self.printed, self.output)).await
    }
}

/// What the source is told when it is asked again.
pub struct Rejection {
    pub offer: Offer,
    pub reason: Invalid,
}

impl Source {
    pub fn new(runner: Runner) -> Self {
        let is_text_only =
            matches!(runner.answerer().target(), Target::Command(command) if command.text_only);
        Self {
            runner,
            is_text_only,
            calls_with_media: AtomicU64::new(0),
        }
    }

    /// How many calls it may work on at once.
    pub fn slots(&self) -> usize {
        self.runner.answerer().concurrency()
    }

    /// How often it may be asked about one call.
    pub fn attempts(&self) -> u32 {
        self.runner.answerer().attempts()
    }

    /// How long a call is kept from others for one attempt.
    pub fn lease(&self) -> Duration {
        self.runner.answerer().timeout() + self.runner.answerer().claim_margin()
    }

    /// One fresh process, or one request. It ends early when `unwanted` does.
    pub async fn ask(
        &self,
        job: &Job,
        rejected: Option<&Rejection>,
        unwanted: impl Future<Output = ()> + Send,
    ) -> Result<Reply> {
        if rejected.is_none() {
            self.warn_of_media(job);
        }
        let retry = rejected.map(|rejected| (&rejected.reason, rejected.offer.printed.text()));
        let input = slow_work(|| {
            answerer_input(
                &job.request,
                &job.request.shape(),
                job.run.project.as_str(),
                job.run.call,
                retry,
            )
        });
        Ok(match self.runner.run(input.await?, unwanted).await {
            Outcome::Printed(printed) => Reply::Offered(Offer {
                printed: Arc::new(printed),
                output: self.runner.answerer().output(),
            }),
            Outcome::Failed(failure) => Reply::Failed(failure),
            Outcome::Cancelled => Reply::Cancelled,
        })
    }

    /// Waits a short while for what finished runs have left to be removed.
    pub async fn drain(&self) {
        self.runner.drain().await;
    }

    /// Warns of the 1st, 10th, 100th such call and so on, so that an eval of images does not drown
    /// its own output.
    fn warn_of_media(&self, job: &Job) {
        let mut parts = job
            .request
            .messages
            .iter()
            .flat_map(|message| &message.content);
        if !self.is_text_only || parts.all(|part| matches!(part, Part::Text(_))) {
            return;
        }
        let calls = self.calls_with_media.fetch_add(1, Ordering::Relaxed) + 1;
        if calls == 10_u64.pow(calls.ilog10()) {
            log!(
                WARN,
                "the model cannot see this call's image or file: the answerer gives it base64 or \
                 a URL as text",
                pending = job.run.call,
                such_calls = calls,
                rule = "images-as-text",
            );
        }
    }
}
