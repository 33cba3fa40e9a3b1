//! Where an answer came from: its `source`, but for the time, which `--rerecord` needs on replay.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{SourceKind, is_name};
use crate::call::Time;

/// Who gave an answer. An entry's is that of its first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Answerer,
    Upstream,
    Agent,
    Human,
    Import,
}

impl From<SourceKind> for Origin {
    fn from(source: SourceKind) -> Self {
        match source {
            SourceKind::Answerer => Self::Answerer,
            SourceKind::Upstream => Self::Upstream,
        }
    }
}

/// What is not known, or does not apply, is `None`.
#[derive(Clone, Default, PartialEq)]
pub struct Provenance {
    /// `answerer`, `upstream`, `agent`, `human`, or a kind of a later release.
    pub kind: Option<String>,
    /// `SEMULA_ANSWERER_LABEL`.
    pub label: Option<String>,
    /// The one that answered, which need not be the one that the app named.
    pub model: Option<String>,
    /// Of the run or the request that gave the answer.
    pub seconds: Option<f64>,
    /// A command's profile, or `none`.
    pub confinement: Option<String>,
}

impl Provenance {
    pub fn of(origin: Origin) -> Self {
        Self {
            kind: json!(origin).as_str().map(Into::into),
            ..Self::default()
        }
    }

    /// With what a run showed. A model that is no short name is not kept.
    pub fn after_run(self, reported_model: Option<String>, time: Duration) -> Self {
        let mut models = reported_model.into_iter().chain(self.model);
        Self {
            model: models.find(|model| is_name(model)),
            seconds: Some(time.as_millis() as f64 / 1000.0),
            ..self
        }
    }

    /// From a stored `source`. It only describes an answer, so what cannot be read is passed over.
    pub fn read(source: &Value) -> Option<Self> {
        let name = |key| Some(source.get(key)?.as_str().filter(|it| is_name(it))?.into());
        let seconds = source.get("seconds").and_then(Value::as_f64);
        let read = Self {
            kind: name("kind"),
            label: name("label"),
            model: name("model"),
            seconds: seconds.filter(|seconds| *seconds >= 0.0),
            confinement: name("confinement"),
        };
        (read != Self::default()).then_some(read)
    }

    /// As it is stored and shown.
    pub(super) fn source(&self, recorded_at: Option<Time>) -> Value {
        json!({
            "kind": self.kind,
            "label": self.label,
            "model": self.model,
            "recorded_at": recorded_at,
            "seconds": self.seconds,
            "confinement": self.confinement,
        })
    }
}
