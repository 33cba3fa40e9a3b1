//! One run: a supervised process, or a request to the webhook or the upstream. Bytes go in, and
//! text or a failure comes out.

mod children;
mod client;
mod directory;
mod failure;
mod host;
mod launch;
mod lifeline;
mod output;
mod platform;
mod post;
mod probe;
mod process;
mod rehearsal;
mod retry_after;
mod start_error;
mod supervisor;
mod upstream;
mod webhook;

#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use client::http_client;
pub use failure::{Failure, Reason};
pub use host::{Host, Hosting, become_host};
pub use output::{Printed, Reply};
pub use platform::{hide_own_memory, is_ignored, own_executable};
pub use probe::{Cause, Reach, promised, stand_in_if_asked};
pub use rehearsal::{Rehearsal, UpstreamRehearsal, probe_aloud};
pub use start_error::StartError;
pub use supervisor::supervise_if_asked;
pub use upstream::{Endpoint, Posted, Upstream};

use crate::policy::{Answerer, Approved, Command, Confinement, Target};
use crate::secret::Secret;
use crate::secret::tripwire::Tripwire;
use failure::Stop;
use lifeline::Plan;
use process::{Kept, Process, Ran};
use webhook::Webhook;

/// How a run ended.
#[derive(Debug)]
pub enum Outcome {
    Printed(Printed),
    Failed(Failure),
    Cancelled,
}

pub struct Runner {
    answerer: Answerer,
    tripwire: Tripwire,
    means: Means,
}

enum Means {
    Process(Arc<Process>),
    Webhook(Webhook),
}

impl Runner {
    /// `None` when no answerer is approved.
    pub async fn new(
        approved: &Approved,
        host: Host,
        more_secrets: Vec<Secret>,
    ) -> Result<Option<Self>, StartError> {
        let Some(answerer) = approved.answerer() else {
            return Ok(None);
        };
        Self::build(answerer, host, more_secrets, false)
            .await
            .map(Some)
    }

    /// The only way to a runner, so there is none for a profile that was not seen to hold.
    async fn build(
        answerer: &Answerer,
        host: Host,
        more: Vec<Secret>,
        keep_stderr: bool,
    ) -> Result<Self, StartError> {
        let means = match answerer.target() {
            Target::Command(command) => {
                let host = host.adopting().map_err(StartError::NoSubreaper)?;
                require_profile_to_hold(&host, command).await?;
                let plan = Plan {
                    keep_stderr,
                    ..Process::plan(command, answerer.timeout())
                };
                let process = Process::new(host, plan, answerer.output_cap());
                process.begin_sweep();
                Means::Process(process)
            }
            Target::Webhook(webhook) => Means::Webhook(Webhook::new(answerer, webhook)?),
        };
        let tripwire = Tripwire::new(answerer.tripwire().iter().cloned().chain(more));
        Ok(Self {
            answerer: answerer.clone(),
            tripwire,
            means,
        })
    }

    pub fn answerer(&self) -> &Answerer {
        &self.answerer
    }

    /// Returns when the run's processes are dead. Dropping the future kills them too.
    pub async fn run(&self, input: Vec<u8>, cancel: impl Future<Output = ()> + Send) -> Outcome {
        self.read(self.execute(input, cancel).await.stdout)
    }

    /// Waits a short while for the directories of finished runs to be removed.
    pub async fn drain(&self) {
        if let Means::Process(process) = &self.means {
            process.drain().await;
        }
    }

    async fn execute(&self, input: Vec<u8>, cancel: impl Future<Output = ()> + Send) -> Ran {
        match &self.means {
            Means::Process(process) => process.run(input, cancel).await,
            Means::Webhook(webhook) => Ran {
                stdout: webhook.run(input, cancel).await,
                kept: Kept::default(),
            },
        }
    }

    fn read(&self, stdout: Result<Vec<u8>, Stop>) -> Outcome {
        #[cfg(debug_assertions)]
        crate::secret::drill::panic_if_asked(stdout.as_deref().unwrap_or_default());
        match stdout.and_then(|bytes| Ok(Printed::new(&bytes)?)) {
            Ok(printed) if printed.trips(&self.tripwire) => {
                Outcome::Failed(Reason::SecretInOutput.into())
            }
            Ok(printed) => Outcome::Printed(printed),
            Err(Stop::Failed(failure)) => Outcome::Failed(failure),
            Err(Stop::Cancelled) => Outcome::Cancelled,
        }
    }
}

async fn require_profile_to_hold(host: &Arc<Host>, command: &Command) -> Result<(), StartError> {
    if !matches!(command.confinement, Confinement::Profile(_)) {
        return Ok(());
    }
    let measured = probe::measure(host, command).await;
    let reach = measured.map_err(|failure| StartError::Unmeasured(failure.cause))?;
    match reach.intersection(&promised(command)).next() {
        Some(thing) => Err(StartError::InReach(thing.name())),
        None => Ok(()),
    }
}
