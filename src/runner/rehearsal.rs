//! The runs whose output a person may see, because their input holds no user's text: the made-up
//! call of `semula answerer try`, and the probe.

use secrecy::ExposeSecret;

use super::process::Ran;
use super::{Cause, Host, Outcome, Printed, Reach, Runner, StartError, lifeline, probe};
use crate::policy::{Answerer, Approved, Command, Target};
use crate::secret::Secret;
use crate::secret::tripwire::Tripwire;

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
    pub async fn new(
        approved: &Approved,
        host: Host,
        more_secrets: Vec<Secret>,
    ) -> Result<Option<Self>, StartError> {
        let Some(answerer) = approved.answerer() else {
            return Ok(None);
        };
        Ok(Some(Self {
            masked: masks(answerer, &more_secrets),
            runner: Runner::build(answerer, host, more_secrets, true).await?,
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

/// Runs the probe by itself. If that fails, it also gives bubblewrap's words, masked and escaped.
/// Like a [`Rehearsal`], it uses up the [`Host`].
pub async fn probe_aloud(
    answerer: &Answerer,
    command: &Command,
    host: Host,
) -> Result<Result<Reach, (Cause, String)>, StartError> {
    let host = host.adopting().map_err(StartError::NoSubreaper)?;
    let measured = probe::measure(&host, command).await;
    Ok(measured.map_err(|failure| {
        let words = masks(answerer, &[]).mask(&failure.stderr, false);
        (failure.cause, words)
    }))
}

fn masks(answerer: &Answerer, more_secrets: &[Secret]) -> Tripwire {
    let mut masked = [answerer.tripwire(), more_secrets].concat();
    if let Target::Command(command) = answerer.target() {
        let arguments = command.args.iter().map(ExposeSecret::expose_secret);
        masked.extend(arguments.filter_map(value_of).map(Secret::from));
    }
    Tripwire::new(masked)
}

/// The part of an argument that could be a credential. A flag's name stays readable: errors are
/// often about one.
pub(super) fn value_of(argument: &str) -> Option<&str> {
    let value = if argument.starts_with('-') {
        argument.split_once('=')?.1
    } else {
        argument
    };
    (value.len() >= 8).then_some(value)
}
