//! The upstream's budgets.

use std::fmt;

use super::Settings;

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
