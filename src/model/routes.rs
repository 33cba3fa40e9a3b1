//! Which source takes which calls.

use super::{Settings, SourceKind};
use crate::call::Api;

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
