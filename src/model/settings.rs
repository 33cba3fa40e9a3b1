//! A project's settings. None of them can name a command or a URL: `answerer` and
//! `record_through` are only switches.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Responses, SourceKind, is_name, shortened};
use crate::call::{ALL_PARAMS, Invalid, Keying, MatchSettings, Matching, Scrub};
use crate::policy::Mode;
use crate::secret::redact::Redactor;

const LONGEST_TIMEOUT_SECONDS: f64 = 86_400.0;
const MOST_NAMES: usize = 100;
/// What every JSON reader holds exactly.
const MOST_TOKENS: u64 = (1 << 53) - 1;

/// docs/configuration.md says what each means. `None` leaves the choice to the server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub mode: Option<Mode>,
    pub answerer: bool,
    pub max_misses: Option<u32>,
    pub max_failures: Option<u32>,
    pub fail_fast: bool,
    pub samples: u32,
    pub include_params: Vec<String>,
    pub scrub: Vec<Scrub>,
    pub scrub_patterns: Vec<String>,
    pub tail_n: Option<u32>,
    pub legacy_match: bool,
    pub redact_defaults: bool,
    pub redact_patterns: Vec<String>,
    pub record_timeout: Option<serde_json::Number>,
    pub models: Option<Vec<String>>,
    pub record_through: bool,
    pub upstream_model: Option<String>,
    pub upstream_max_calls: u32,
    pub upstream_max_tokens: Option<u64>,
    pub upstream_dry_run: bool,
}

/// Each setting, and what it must be.
const KNOWN: [(&str, &str); 20] = [
    ("mode", "\"record\" or \"replay\""),
    (
        "answerer",
        "true or false; the command itself is set on the server only",
    ),
    ("max_misses", "a whole number, 0 or more"),
    ("max_failures", "a whole number, 1 or more"),
    ("fail_fast", "true or false"),
    ("samples", "a whole number from 1 to 128"),
    (
        "include_params",
        "a list of at most 100 parameter names, where \"*\" is all that can shape an answer",
    ),
    (
        "scrub",
        "a list of any of \"timestamps\", \"uuids\", \"paths\" and \"whitespace\"",
    ),
    ("scrub_patterns", "a list of regular expressions"),
    ("tail_n", "a whole number, 1 or more"),
    ("legacy_match", "true or false"),
    ("redact_defaults", "true or false"),
    ("redact_patterns", "a list of regular expressions"),
    (
        "record_timeout",
        "a number of seconds above 0 and at most 86400",
    ),
    ("models", "a list of at most 100 model ids"),
    (
        "record_through",
        "true or false; the upstream's URL is set on the server only",
    ),
    ("upstream_model", "a model's id"),
    ("upstream_max_calls", "a whole number, 0 or more"),
    ("upstream_max_tokens", "a whole number, 0 or more"),
    ("upstream_dry_run", "true or false"),
];

impl Default for Settings {
    fn default() -> Self {
        Self {
            mode: None,
            answerer: false,
            max_misses: None,
            max_failures: None,
            fail_fast: false,
            samples: 1,
            include_params: vec!["model".into()],
            scrub: Vec::new(),
            scrub_patterns: Vec::new(),
            tail_n: None,
            legacy_match: false,
            redact_defaults: true,
            redact_patterns: Vec::new(),
            record_timeout: None,
            models: None,
            record_through: false,
            upstream_model: None,
            upstream_max_calls: 100,
            upstream_max_tokens: None,
            upstream_dry_run: false,
        }
    }
}

impl Settings {
    /// Null resets a setting.
    pub fn merged(&self, patch: &Map<String, Value>) -> Result<Self, Invalid> {
        let mut merged = self.clone();
        for (name, value) in patch {
            let Some((name, expected)) = KNOWN.iter().find(|(known, _)| known == name) else {
                let (name, known) = (shortened(name), KNOWN.map(|(name, _)| name).join(", "));
                return Err(invalid(
                    &name,
                    format!("Unknown setting {name:?}. The settings are: {known}."),
                ));
            };
            let mut fields = merged.to_map();
            match value {
                Value::Null => fields.remove(*name),
                _ => fields.insert((*name).into(), value.clone()),
            };
            let parsed = Self::deserialize(Value::Object(fields))
                .ok()
                .filter(Self::is_within_bounds);
            merged =
                parsed.ok_or_else(|| invalid(name, format!("`{name}` must be {expected}.")))?;
        }
        Ok(merged)
    }

    fn is_within_bounds(&self) -> bool {
        let names_fit =
            |names: &[String]| names.len() <= MOST_NAMES && names.iter().all(|name| is_name(name));
        let timeout_fits = |seconds: f64| seconds > 0.0 && seconds <= LONGEST_TIMEOUT_SECONDS;
        (1..=Responses::MOST).contains(&self.samples)
            && self.max_failures != Some(0)
            && self.tail_n != Some(0)
            && self.scrub.len() <= MOST_NAMES
            && self
                .record_timeout
                .as_ref()
                .is_none_or(|seconds| seconds.as_f64().is_some_and(timeout_fits))
            && names_fit(&self.include_params)
            && self.models.as_deref().is_none_or(names_fit)
            && self.upstream_model.as_deref().is_none_or(is_name)
            && self.upstream_max_tokens <= Some(MOST_TOKENS)
    }

    pub fn is_on(&self, source: SourceKind) -> bool {
        match source {
            SourceKind::Answerer => self.answerer,
            SourceKind::Upstream => self.record_through,
        }
    }

    pub fn has_a_switch_on(&self) -> bool {
        self.answerer || self.record_through
    }

    pub fn to_map(&self) -> Map<String, Value> {
        match json!(self) {
            Value::Object(fields) => fields,
            _ => Map::new(),
        }
    }

    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let (ours, theirs) = (self.to_map(), other.to_map());
        KNOWN
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| ours.get(*name) != theirs.get(*name))
            .collect()
    }

    /// What `semula run` starts a project with, so that no two calls share an answer in silence.
    pub fn with_all_params(self) -> Self {
        Self {
            include_params: vec![ALL_PARAMS.into()],
            ..self
        }
    }

    pub fn record_timeout(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.record_timeout.as_ref()?.as_f64()?).ok()
    }

    fn match_settings(&self) -> MatchSettings {
        MatchSettings {
            include_params: self.include_params.clone(),
            scrub: self.scrub.clone(),
            scrub_patterns: self.scrub_patterns.clone(),
            tail_n: self.tail_n,
            legacy_match: self.legacy_match,
        }
    }

    pub fn makes_the_same_keys_as(&self, other: &Self) -> bool {
        self.match_settings() == other.match_settings()
            && (self.redact_defaults, &self.redact_patterns)
                == (other.redact_defaults, &other.redact_patterns)
    }

    /// Whether a tenant's own patterns apply, which can be slow to compile and to run.
    pub fn has_patterns(&self) -> bool {
        !self.redact_patterns.is_empty() || !self.scrub_patterns.is_empty()
    }

    pub fn compile(&self) -> Result<Keying, Invalid> {
        let redactor =
            Redactor::new(self.redact_defaults, &self.redact_patterns).map_err(|bad| {
                invalid(
                    "redact_patterns",
                    format!(
                        "Pattern {} of `redact_patterns` cannot be used: {}.",
                        bad.position, bad.cause
                    ),
                )
            })?;
        let matching = Matching::new(&self.match_settings())
            .map_err(|bad| invalid(&bad.param, bad.message))?;
        Ok(Keying::new(
            redactor,
            !self.redact_patterns.is_empty(),
            matching,
        ))
    }
}

fn invalid(name: &str, message: String) -> Invalid {
    Invalid {
        param: format!("settings.{name}"),
        message,
    }
}
