//! Asking the operator's command or webhook about a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::offer::{Offer, Rejection, Reply};
use crate::call::answerer_input;
use crate::call::message::Part;
use crate::model::{Origin, Provenance};
use crate::policy::{self, Target};
use crate::runner::{Outcome, Runner};
use crate::secret::log::log;
use crate::service::{Job, slow_work};
use crate::wire::Result;

pub struct Answerer {
    runner: Runner,
    /// A model CLI that can give an image or a file to its model only as base64 text.
    is_text_only: bool,
    calls_with_media: AtomicU64,
}

impl Answerer {
    pub fn new(runner: Runner) -> Self {
        let is_text_only =
            matches!(runner.answerer().target(), Target::Command(command) if command.text_only);
        Self {
            runner,
            is_text_only,
            calls_with_media: AtomicU64::new(0),
        }
    }

    pub fn settings(&self) -> &policy::Answerer {
        self.runner.answerer()
    }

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
                provenance: self.provenance(),
            }),
            Outcome::Failed(failure) => Reply::Failed(failure),
            Outcome::Cancelled => Reply::Cancelled,
        })
    }

    fn provenance(&self) -> Provenance {
        let confinement = match self.settings().target() {
            Target::Command(command) => Some(command.confinement.name().to_owned()),
            Target::Webhook(_) => None,
        };
        Provenance {
            label: self.settings().label().map(Into::into),
            confinement,
            ..Provenance::of(Origin::Answerer)
        }
    }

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
        if !self.is_text_only || !parts.any(Part::is_media) {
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
