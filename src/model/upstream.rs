//! Which source takes which calls, and the upstream's budgets.

use std::fmt;

use super::Settings;
use crate::call::Api;
use crate::runner::Reason;

/// Where the server itself gets answers. A project has a switch for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceKind {
    Answerer,
    Upstream,
}

impl SourceKind {
    pub const BOTH: [Self; 2] = [Self::Answerer, Self::Upstream];

    /// The name of its switch among a project's settings.
    pub fn switch(self) -> &'static str {
        match self {
            Self::Answerer => "answerer",
            Self::Upstream => "record_through",
        }
    }

    pub fn failing_with(reason: Reason) -> Self {
        match reason.is_upstreams() {
            true => Self::Upstream,
            false => Self::Answerer,
        }
    }
}

/// Who takes a project's parked calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Routes {
    pub conversations: Option<SourceKind>,
    /// Never the answerer, which could only invent them.
    pub embeddings: Option<SourceKind>,
}

impl Routes {
    /// With both switches on, the upstream has only the embeddings, even if the answerer is gone.
    pub fn of(settings: &Settings, is_configured: impl Fn(SourceKind) -> bool) -> Self {
        let first_on = SourceKind::BOTH.into_iter().find(|it| settings.is_on(*it));
        let upstream = settings.record_through.then_some(SourceKind::Upstream);
        Self {
            conversations: first_on.filter(|it| is_configured(*it)),
            embeddings: upstream.filter(|it| is_configured(*it)),
        }
    }

    pub fn source_for(self, api: Api) -> Option<SourceKind> {
        match api {
            Api::Embeddings => self.embeddings,
            Api::Chat | Api::Responses | Api::Messages => self.conversations,
        }
    }

    pub fn goes_upstream(self, api: Api) -> bool {
        self.source_for(api) == Some(SourceKind::Upstream)
    }

    pub fn only(self, source: SourceKind) -> Self {
        Self {
            conversations: self.conversations.filter(|it| *it == source),
            embeddings: self.embeddings.filter(|it| *it == source),
        }
    }

    pub fn has(self, source: SourceKind) -> bool {
        !self.only(source).is_empty()
    }

    /// What both send the same way.
    pub fn within(self, other: Self) -> Self {
        Self {
            conversations: self
                .conversations
                .filter(|_| self.conversations == other.conversations),
            embeddings: self
                .embeddings
                .filter(|_| self.embeddings == other.embeddings),
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// What a project has asked of the upstream since the last reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UpstreamUse {
    /// Counted before they are sent, so failures are among them.
    pub calls: u64,
    /// As the upstream reported them.
    pub tokens: u64,
}

/// The budget that leaves no room for another call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpentBudget {
    Calls(u32),
    Tokens(u64),
}

impl UpstreamUse {
    pub fn spent_budget(self, settings: &Settings) -> Option<SpentBudget> {
        let calls = Some(settings.upstream_max_calls).filter(|most| self.calls >= (*most).into());
        let tokens = settings
            .upstream_max_tokens
            .filter(|most| self.tokens >= *most);
        calls
            .map(SpentBudget::Calls)
            .or(tokens.map(SpentBudget::Tokens))
    }
}

impl fmt::Display for SpentBudget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls(most) => write!(out, "upstream_max_calls is {most}"),
            Self::Tokens(most) => write!(out, "upstream_max_tokens is {most}"),
        }
    }
}
