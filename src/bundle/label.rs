//! `semula/1` or `semula/2`. The first holds only what release 0.1 reads the same way, so that
//! teams can upgrade one machine at a time. The second is the same layout, with more in it.

use crate::call::ALL_PARAMS;
use crate::model::{Alias, Entry, Settings};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Label {
    One,
    Two,
}

impl Label {
    pub const BOTH: [Self; 2] = [Self::One, Self::Two];

    pub fn name(self) -> &'static str {
        match self {
            Self::One => "semula/1",
            Self::Two => "semula/2",
        }
    }

    /// From `1` or `semula/1`.
    pub fn parse(given: &str) -> Option<Self> {
        Self::BOTH
            .into_iter()
            .find(|label| label.name() == given || label.name() == format!("semula/{given}"))
    }

    fn one_if(is_enough: bool) -> Self {
        if is_enough { Self::One } else { Self::Two }
    }

    pub fn for_settings(settings: &Settings) -> Self {
        Self::one_if(
            !settings
                .include_params
                .iter()
                .any(|name| name == ALL_PARAMS),
        )
    }

    /// Slow: it checks the answers against their schemas.
    pub fn for_entry(entry: &Entry, settings: &Settings) -> Self {
        let (request, responses) = (&entry.request, &entry.recording.responses);
        Self::one_if(
            responses.iter().all(|response| !response.is_spare)
                && request.is_keyed_alike_by_0_1(entry.recording.keys.version)
                && request
                    .as_asked(settings.legacy_match)
                    .is_answered_alike_by_0_1(responses.iter().map(|it| &*it.answer)),
        )
    }

    pub fn for_alias(alias: &Alias) -> Self {
        Self::one_if(alias.request.is_keyed_alike_by_0_1(alias.keys.version))
    }
}
