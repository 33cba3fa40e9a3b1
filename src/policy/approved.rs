//! The settings once they have passed every rule. Only `policy` can make an [`Approved`], an
//! [`Answerer`] or an [`Upstream`].

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tracing::field::{Value, display};

use super::{Access, Digest, Private, SecretBytes, UNCONFINED};
use crate::secret::Secret;
use crate::secret::log::{self, Loggable};

pub struct Approved {
    pub(super) server: ServerSettings,
    pub(super) answerer: Option<Answerer>,
    pub(super) upstream: Option<Upstream>,
    pub(super) access: Access,
    pub(super) digest: Digest,
}

impl Approved {
    pub fn server(&self) -> &ServerSettings {
        &self.server
    }

    /// `None` when there is no command or URL, and always when hosted.
    pub fn answerer(&self) -> Option<&Answerer> {
        self.answerer.as_ref()
    }

    /// `None` when there is no upstream's URL, and always when hosted.
    pub fn upstream(&self) -> Option<&Upstream> {
        self.upstream.as_ref()
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

#[derive(Clone)]
pub struct ServerSettings {
    pub host: IpAddr,
    pub port: u16,
    /// Absolute.
    pub data_dir: PathBuf,
    /// With what the `PG*` variables say of TLS worked in.
    pub database_url: Option<Secret>,
    /// The variables, other than `SEMULA_*`, from which the server takes a credential.
    pub secret_variables: Vec<&'static str>,
    pub mode: Option<Mode>,
    pub record_timeout: Duration,
    pub models: Vec<String>,
    pub api_key: Option<Secret>,
    pub hosted: bool,
    pub quotas: Quotas,
    pub log_level: log::Level,
    pub log_format: log::Format,
    pub cache_bytes: u64,
}

/// Per project. `None` is no limit; a limit always fits an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quotas {
    pub entries: Option<u64>,
    pub bytes: Option<u64>,
    pub parked_per_project: Option<u64>,
    pub body_bytes: Option<u64>,
    /// The body of an import.
    pub import_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Record,
    Replay,
}

/// How what the answerer prints is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// JSON is a payload, and plain text is the reply.
    Auto,
    /// For commands that print their errors and exit 0.
    Payload,
    /// All that is printed is the reply, JSON or not.
    Text,
}

#[derive(Clone)]
pub struct Answerer {
    pub(super) target: Target,
    pub(super) name: AnswererName,
    pub(super) label: Option<String>,
    pub(super) timeout: Duration,
    pub(super) concurrency: usize,
    pub(super) output_cap: usize,
    pub(super) attempts: u32,
    pub(super) claim_margin: Duration,
    pub(super) output: Output,
    pub(super) tripwire: Vec<Secret>,
}

impl Answerer {
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn name(&self) -> AnswererName {
        self.name.clone()
    }

    /// The operator's name for it, which its answers keep.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub fn output_cap(&self) -> usize {
        self.output_cap
    }

    /// Runs for one call, the rerun after a rejection included.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub fn claim_margin(&self) -> Duration {
        self.claim_margin
    }

    pub fn output(&self) -> Output {
        self.output
    }

    /// Output that contains one of these secrets is a failure. No secret here is the empty string.
    pub fn tripwire(&self) -> &[Secret] {
        &self.tripwire
    }
}

/// The executable's basename with control characters escaped, or `webhook`.
#[derive(Clone, Debug)]
pub struct AnswererName(pub(super) String);

impl AnswererName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Loggable for AnswererName {
    fn field(&self) -> impl Value {
        display(self.as_str())
    }
}

#[derive(Clone)]
pub enum Target {
    Command(Box<Command>),
    Webhook(Webhook),
}

#[derive(Clone)]
pub struct Command {
    /// Absolute, with symlinks unresolved.
    pub program: Secret,
    pub args: Vec<Secret>,
    /// The allowlist and the operator's names, with their values.
    pub env: Vec<(String, SecretBytes)>,
    pub fresh_home: bool,
    /// Absolute. Each run makes its directories here.
    pub temp_root: PathBuf,
    /// It is a model CLI that hands its model the input as text, images and all.
    pub text_only: bool,
    /// For each process of a run.
    pub memory_bytes: Option<u64>,
    pub file_bytes: Option<u64>,
    pub confinement: Confinement,
    /// Where the probe looks.
    pub private: Private,
}

#[derive(Clone)]
pub enum Confinement {
    None,
    /// No profile, but the program is bubblewrap, and this many of `args` are its options.
    ByHand(usize),
    Profile(Sandbox),
}

impl Confinement {
    /// The profile's. A command's own bubblewrap is not vouched for.
    pub fn name(&self) -> &str {
        match self {
            Self::Profile(sandbox) => &sandbox.profile,
            Self::None | Self::ByHand(_) => UNCONFINED,
        }
    }
}

/// A profile, made ready for one command.
#[derive(Clone)]
pub struct Sandbox {
    pub profile: String,
    pub has_network: bool,
    /// Absolute.
    pub bubblewrap: PathBuf,
    /// They hold the command's paths, and so are as secret as it is.
    pub options: Vec<SecretBytes>,
}

#[derive(Clone)]
pub struct Webhook {
    pub url: Secret,
    pub bearer: Option<Secret>,
}

/// A server that speaks Chat Completions.
#[derive(Clone)]
pub struct Upstream {
    pub(super) url: Secret,
    pub(super) chat_url: Secret,
    pub(super) embeddings_url: Secret,
    pub(super) key: Option<Secret>,
    pub(super) timeout: Duration,
    pub(super) concurrency: usize,
    pub(super) reply_cap: usize,
    pub(super) attempts: u32,
    pub(super) claim_margin: Duration,
    pub(super) tripwire: Vec<Secret>,
}

impl Upstream {
    /// The base URL.
    pub fn url(&self) -> &Secret {
        &self.url
    }

    pub fn chat_url(&self) -> &Secret {
        &self.chat_url
    }

    pub fn embeddings_url(&self) -> &Secret {
        &self.embeddings_url
    }

    pub fn key(&self) -> Option<&Secret> {
        self.key.as_ref()
    }

    /// For one call, with its wait and second request after a 429.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub fn reply_cap(&self) -> usize {
        self.reply_cap
    }

    /// Requests for one call, the one after a 429 included.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub fn claim_margin(&self) -> Duration {
        self.claim_margin
    }

    /// A reply that contains one of these secrets is a failure.
    pub fn tripwire(&self) -> &[Secret] {
        &self.tripwire
    }
}
