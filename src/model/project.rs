//! A project as it is stored: a set of recordings with its own settings.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Breaker, UpstreamUse};
use crate::call::Time;
use crate::secret::log::Loggable;

/// Matches `[a-z0-9][a-z0-9-]{0,62}`, so it is safe in a path, a header and a log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ProjectId(Arc<str>);

impl ProjectId {
    /// The project that always exists.
    pub const DEFAULT: &str = "default";
    pub const RULE: &str =
        "a project id is 1 to 63 lower-case letters, digits and hyphens, with no hyphen first";

    pub fn parse(text: &str) -> Option<Self> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        let fits =
            (1..=63).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(allowed);
        fits.then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for ProjectId {
    fn default() -> Self {
        Self(Self::DEFAULT.into())
    }
}

impl TryFrom<String> for ProjectId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or(Self::RULE)
    }
}

impl From<ProjectId> for String {
    fn from(id: ProjectId) -> Self {
        id.as_str().into()
    }
}

impl fmt::Display for ProjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Loggable for ProjectId {
    fn field(&self) -> impl tracing::field::Value {
        tracing::field::display(self.clone())
    }
}

pub struct StoredProject {
    pub id: ProjectId,
    pub name: String,
    pub created_at: Time,
    /// The number of the current run, which is the span that `max_misses` limits.
    pub run: i64,
    /// Calls parked in this run.
    pub misses: u64,
    /// Calls that were parked when this run began.
    pub carried: u64,
    /// Different calls that the answerer has taken in this run.
    pub taken: u64,
    pub breaker: Breaker,
    pub upstream: UpstreamUse,
    /// What would have been sent, with an estimate of its prompts' tokens.
    pub dry_run: UpstreamUse,
    /// Whether somebody set `include_params`, even to the default.
    pub chose_params: bool,
    /// As JSON, which is parsed only when it has changed.
    pub settings: String,
}
