//! The two sources of answers.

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
