//! The runs whose output a person may see, because their input holds no user's text: the made-up
//! call of `semula answerer try`, and the probe.

use std::future::pending;

use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::process::Ran;
use super::{
    Cause, Endpoint, Host, Outcome, Posted, Printed, Reach, Runner, StartError, Upstream, lifeline,
    probe,
};
use crate::policy::{self, Answerer, Approved, Command, Target};
use crate::secret::Secret;
use crate::secret::redact::Redactor;
use crate::secret::tripwire::Tripwire;

/// Masking anything shorter would garble the text around it.
const SHORTEST_KEY: usize = 4;
const SHORTEST_VALUE: usize = 8;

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
            stdout: shown_output(&kept.stdout, &self.masked, &self.runner.tripwire),
            stderr: shown(&kept.stderr, &self.masked),
        };
        (self.runner.read(stdout), transcript)
    }

    pub async fn drain(&self) {
        self.runner.drain().await;
    }
}

/// Sends the upstream the made-up call of `semula answerer try`. It is the only way to see a
/// provider's error. Like a [`Rehearsal`], it uses up the [`Host`].
pub struct UpstreamRehearsal {
    upstream: Upstream,
    masked: Tripwire,
}

impl UpstreamRehearsal {
    pub fn new(
        approved: &Approved,
        _: Host,
        more_secrets: Vec<Secret>,
    ) -> Result<Option<Self>, StartError> {
        let upstream = Upstream::new(approved, more_secrets.clone())?;
        Ok(upstream.map(|upstream| Self {
            masked: upstream_masks(upstream.settings(), more_secrets),
            upstream,
        }))
    }

    /// Also gives the start of what the provider sent, masked and escaped, unless a 2xx failed.
    pub async fn post(&self, endpoint: Endpoint, body: Vec<u8>) -> (Posted, String) {
        let (upstream, mut complaint) = (&self.upstream, Vec::new());
        let deadline = Instant::now() + upstream.settings().timeout();
        let posted = upstream
            .post_keeping(endpoint, body, deadline, pending(), Some(&mut complaint))
            .await;
        let sent = match &posted {
            Posted::Replied(printed) => printed.text().as_bytes(),
            _ => &complaint,
        };
        let words = shown_output(sent, &self.masked, &upstream.tripwire);
        // A gateway's error may quote the key that it holds for the provider behind it.
        let redacted = Redactor::new(true, &[]).map(|it| it.redact(&words).into_owned());
        (posted, redacted.unwrap_or_default())
    }
}

fn shown_output(bytes: &[u8], masked: &Tripwire, tripwire: &Tripwire) -> String {
    let shown = shown(bytes, masked);
    // Masking does not see a secret that is split over the chunks of a payload, which the cap may
    // have cut.
    let trips = |text: &[u8]| Printed::new(text).is_ok_and(|printed| printed.trips(tripwire));
    let is_split = trips(shown.as_bytes()) || (bytes.len() > lifeline::STDERR_CAP && trips(bytes));
    if is_split {
        "(not shown: it holds a secret)\n".to_owned()
    } else {
        shown
    }
}

fn shown(bytes: &[u8], masked: &Tripwire) -> String {
    let start = bytes.get(..lifeline::STDERR_CAP);
    masked.mask(start.unwrap_or(bytes), start.is_some())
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

/// More than the tripwire looks for, since masking a word too many refuses no answer.
fn upstream_masks(upstream: &policy::Upstream, mut masked: Vec<Secret>) -> Tripwire {
    masked.extend_from_slice(upstream.tripwire());
    let key = upstream.key().map(ExposeSecret::expose_secret);
    masked.extend(key.filter(|it| it.len() >= SHORTEST_KEY).map(Secret::from));
    masked.extend(parts_of(upstream.url().expose_secret()).map(Secret::from));
    Tripwire::new(masked)
}

/// The parts of a URL that could be a credential, such as a 404 quotes. A parameter's name stays
/// readable.
pub(super) fn parts_of(url: &str) -> impl Iterator<Item = &str> {
    let parts = url.split(['/', '?', '&', '@', ':']);
    let values = parts.map(|part| match part.split_once('=') {
        Some((_, value)) if !value.trim_matches('=').is_empty() => value,
        _ => part,
    });
    values.filter(|value| value.len() >= SHORTEST_VALUE)
}

/// The part of an argument that could be a credential. A flag's name stays readable: errors are
/// often about one.
pub(super) fn value_of(argument: &str) -> Option<&str> {
    let value = if argument.starts_with('-') {
        argument.split_once('=')?.1
    } else {
        argument
    };
    (value.len() >= SHORTEST_VALUE).then_some(value)
}
