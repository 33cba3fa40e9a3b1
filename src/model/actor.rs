//! Who did something, as the audit log and an entry's history name them.

use std::fmt;

use crate::call::Id;

/// Only a name. What someone may do is a `Principal`, which the gate makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Actor {
    /// Whoever has the operator key.
    Operator,
    Token(Id),
    /// An app that calls `/v1` where no key is needed.
    Open,
    /// The server's own worker.
    Answerer,
    /// `semula run`, or the app that it started.
    Run,
    /// The server itself, which starts and refuses callers.
    Server,
}

impl Actor {
    pub fn kind(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Token(_) => "token",
            Self::Open => "open",
            Self::Answerer => "answerer",
            Self::Run => "run",
            Self::Server => "server",
        }
    }

    /// A token's id. The others go by the name of their kind.
    pub fn id(self) -> String {
        match self {
            Self::Token(id) => id.to_string(),
            other => other.kind().into(),
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Token(id) => write!(formatter, "token:{id}"),
            other => formatter.write_str(other.kind()),
        }
    }
}
