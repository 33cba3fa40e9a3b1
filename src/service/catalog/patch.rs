//! The settings that a request changes, and what changing them takes.

use serde_json::{Map, Value};

use crate::model::{Settings, SourceKind};
use crate::service::session::Session;
use crate::wire::{Code, Problem, Result, field};

pub struct Patch(pub Map<String, Value>);

impl Patch {
    /// The sources whose switch it puts there. Null is off, and any other value is refused later.
    pub fn switches(&self, on: bool) -> impl Iterator<Item = SourceKind> {
        SourceKind::BOTH.into_iter().filter(move |source| {
            let value = self.0.get(source.switch());
            value.is_some_and(|value| *value == on || (value.is_null() && !on))
        })
    }

    pub fn switches_on(&self) -> bool {
        self.switches(true).next().is_some()
    }

    pub fn only_switches_off(&self) -> bool {
        !self.0.is_empty() && self.switches(false).count() == self.0.len()
    }

    /// Setting the ceiling begins a run, even with the value that it had.
    pub fn starts_run(&self) -> bool {
        self.0.contains_key(field!(Settings.max_misses))
    }

    /// Refuses a switch that this server cannot honour. `settings` are those after the patch.
    pub fn check_switches(&self, session: &Session, settings: &Settings) -> Result<()> {
        if let Some(source) = self.switches(true).find(|it| !session.has(*it)) {
            let (code, message) = match source {
                SourceKind::Answerer => (
                    Code::ANSWERER_NOT_CONFIGURED,
                    "This server has no answerer. Start it with SEMULA_ANSWERER_COMMAND or \
                     SEMULA_ANSWERER_URL set.",
                ),
                SourceKind::Upstream => (
                    Code::UPSTREAM_NOT_CONFIGURED,
                    "This server has no upstream. Start it with SEMULA_UPSTREAM_URL set.",
                ),
            };
            return Err(Problem::new(code, message).at(format!("settings.{}", source.switch())));
        }
        let spends = self.switches_on() || (settings.has_a_switch_on() && self.starts_run());
        if spends && session.requires_max_misses && settings.max_misses.is_none() {
            let message = "This server's policy needs `max_misses` set while `answerer` or \
                           `record_through` is on.";
            return Err(Problem::new(Code::INVALID_SETTINGS, message).at("settings.max_misses"));
        }
        Ok(())
    }
}

/// Whether they differ in what the upstream may cost. Sending a value back unchanged does not.
pub fn changes_upstream_spending(before: &Settings, after: &Settings) -> bool {
    let changed = before.differences(after);
    changed.iter().any(|name| name.starts_with("upstream_"))
}
