//! One run of the answerer: a supervised process or a webhook request. Bytes go in, and text or a
//! failure comes out.

mod children;
mod client;
mod directory;
mod failure;
mod host;
mod lifeline;
mod output;
mod platform;
mod process;
mod supervisor;
mod webhook;

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use secrecy::ExposeSecret;

pub use client::http_client;
pub use failure::{Failure, Reason};
pub use host::{Host, Hosting, become_host};
pub use output::{Printed, Reply};
pub use platform::{hide_own_memory, own_executable};
pub use supervisor::supervise_if_asked;
pub use webhook::StartError;

use crate::policy::{Answerer, Approved, Target};
use crate::secret::Secret;
use crate::secret::tripwire::Tripwire;
use failure::Stop;
use process::{Kept, Process, Ran};
use webhook::Webhook;

/// How long a shutdown waits for directories to go. Their supervisors finish the job without the
/// server.
const DRAIN: Duration = Duration::from_millis(1500);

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
    /// `None` when no answerer is approved. Call it inside tokio.
    pub fn new(
        approved: &Approved,
        host: Host,
        more_secrets: Vec<Secret>,
    ) -> Result<Option<Self>, StartError> {
        approved
            .answerer()
            .map(|answerer| Self::build(answerer, host, more_secrets, false))
            .transpose()
    }

    fn build(
        answerer: &Answerer,
        host: Host,
        more: Vec<Secret>,
        is_rehearsal: bool,
    ) -> Result<Self, StartError> {
        let means = match answerer.target() {
            Target::Command(command) => {
                Means::Process(Process::new(host, answerer, command, is_rehearsal))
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
            let _ = tokio::time::timeout(DRAIN, process.idle()).await;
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

/// The start of what a command wrote for a made-up call, with known secrets masked and control
/// characters escaped.
pub struct Transcript {
    pub stdout: String,
    pub stderr: String,
}

/// Runs the made-up call of `semula answerer try`. It is the only way to see a command's stderr, or
/// the stdout of a run that failed. Making one uses up the process's only [`Host`], so a server,
/// whose [`Runner`] has that host, cannot.
pub struct Rehearsal {
    runner: Runner,
    masked: Tripwire,
}

impl Rehearsal {
    pub fn new(
        approved: &Approved,
        host: Host,
        more_secrets: Vec<Secret>,
    ) -> Result<Option<Self>, StartError> {
        let Some(answerer) = approved.answerer() else {
            return Ok(None);
        };
        let mut masked = [answerer.tripwire(), &more_secrets].concat();
        if let Target::Command(command) = answerer.target() {
            masked.extend(
                command
                    .args
                    .iter()
                    .filter_map(|arg| value_of(arg.expose_secret()))
                    .map(Secret::from),
            );
        }
        Ok(Some(Self {
            runner: Runner::build(answerer, host, more_secrets, true)?,
            masked: Tripwire::new(masked),
        }))
    }

    pub async fn run(
        &self,
        input: Vec<u8>,
        cancel: impl Future<Output = ()> + Send,
    ) -> (Outcome, Transcript) {
        let Ran { stdout, kept } = self.runner.execute(input, cancel).await;
        let transcript = Transcript {
            stdout: self.shown_stdout(&kept.stdout),
            stderr: self.shown(&kept.stderr),
        };
        (self.runner.read(stdout), transcript)
    }

    fn shown_stdout(&self, bytes: &[u8]) -> String {
        let shown = self.shown(bytes);
        // Masking does not see a secret that is split over the chunks of a payload, which the cap
        // may have cut.
        let trips = |text: &[u8]| {
            Printed::new(text).is_ok_and(|printed| printed.trips(&self.runner.tripwire))
        };
        let is_split =
            trips(shown.as_bytes()) || (bytes.len() > lifeline::STDERR_CAP && trips(bytes));
        if is_split {
            "(not shown: it holds a secret)\n".to_owned()
        } else {
            shown
        }
    }

    fn shown(&self, bytes: &[u8]) -> String {
        let start = bytes.get(..lifeline::STDERR_CAP);
        self.masked.mask(start.unwrap_or(bytes), start.is_some())
    }

    pub async fn drain(&self) {
        self.runner.drain().await;
    }
}

/// The part of an argument that could be a credential. A flag's name stays readable: errors are
/// often about one.
fn value_of(argument: &str) -> Option<&str> {
    let value = if argument.starts_with('-') {
        argument.split_once('=')?.1
    } else {
        argument
    };
    (value.len() >= 8).then_some(value)
}
