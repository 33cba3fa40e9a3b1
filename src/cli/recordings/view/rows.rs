//! What the page lists, and what it says about the whole. `assets/data.js` has the same types.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::blocks::{self, AnswerFacts, Block, Kind, StoredAnswer};
use super::pool::{Index, Pool};
use super::reports::{Failure, Miss, Reports, Summary};
use crate::bundle::Collection;
use crate::bundle::format::{BundledAlias, BundledEntry};
use crate::call::{Id, KeyVersion, Keying, Request, Time};
use crate::model::{ProjectId, Selection};
use crate::wire::replies::CallError;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Row<'a> {
    Entry {
        id: Id,
        request: Asked,
        answers: Vec<Answered>,
        pinned: bool,
        unused: bool,
        selection: Selection,
        version: i64,
        key_version: KeyVersion,
        created_at: Option<Time>,
        updated_at: Option<Time>,
    },
    Alias {
        id: Id,
        request: Asked,
        entry: Id,
        key_version: KeyVersion,
        created_at: Option<Time>,
    },
    Miss {
        id: &'a str,
        request: Option<Asked>,
        calls: u64,
        /// The nearest, or its own where only a sample is missing.
        entry: Option<Id>,
        lacks_sample: bool,
        score: Option<f64>,
        differs_at: Option<&'a str>,
        report: &'a str,
        command: Option<&'a str>,
    },
    Failure {
        id: &'a str,
        /// Holds the error, since a report has nothing else of the call.
        request: Asked,
        error: &'a CallError,
        refused: bool,
        calls: u64,
        report: &'a str,
    },
}

#[derive(Serialize)]
pub struct Asked {
    /// A link.
    messages: Option<Index>,
    /// A turn, as `params` is.
    tools: Index,
    params: Index,
    /// A text.
    model: Index,
}

#[derive(Serialize)]
pub struct Answered {
    sample: u32,
    turn: Index,
    /// Whether replay fills in a template.
    varies: bool,
    #[serde(flatten)]
    facts: AnswerFacts,
}

impl<'a> Row<'a> {
    pub fn entry(
        pool: &mut Pool,
        id: Id,
        entry: &BundledEntry,
        unused: bool,
    ) -> serde_json::Result<Self> {
        let request = Asked::new(pool, &entry.request);
        let stored: Vec<StoredAnswer> =
            serde_json::from_value(serde_json::to_value(&entry.responses)?)?;
        let answers = (entry.responses.iter().zip(stored)).map(|(response, stored)| Answered {
            sample: response.sample,
            turn: pool.turn("assistant", "", blocks::of_answer(&stored)),
            varies: matches!(response.answer.expand(""), Cow::Owned(_)),
            facts: stored.facts,
        });
        Ok(Self::Entry {
            id,
            request,
            answers: answers.collect(),
            pinned: entry.pinned,
            unused,
            selection: entry.selection,
            version: entry.version,
            key_version: entry.keys.version,
            created_at: entry.created_at,
            updated_at: entry.updated_at,
        })
    }

    pub fn alias(pool: &mut Pool, id: Id, alias: &BundledAlias) -> Self {
        Self::Alias {
            id,
            request: Asked::new(pool, &alias.request),
            entry: alias.entry,
            key_version: alias.keys.version,
            created_at: alias.created_at,
        }
    }

    pub fn miss(pool: &mut Pool, miss: &'a Miss, keying: &Keying) -> Self {
        let (request, nearest) = (&miss.call.request, miss.call.nearest.as_ref());
        Self::Miss {
            id: &miss.call.id,
            request: (!request.is_null()).then(|| Asked::reported(pool, request, keying)),
            calls: miss.call.calls,
            entry: nearest.map(|it| it.entry_id).or(miss.call.entry_id),
            lacks_sample: nearest.is_none() && miss.call.entry_id.is_some(),
            score: nearest.map(|it| it.score),
            differs_at: nearest.map(|it| &*it.differs_at),
            report: &miss.report,
            command: miss.command.as_deref(),
        }
    }

    pub fn failure(pool: &mut Pool, failure: &'a Failure) -> Self {
        Self::Failure {
            id: &failure.id,
            request: Asked::only_json(pool, "error", &failure.call.error),
            error: &failure.call.error,
            refused: failure.is_refused,
            calls: failure.call.calls,
            report: &failure.report,
        }
    }
}

impl Asked {
    fn new(pool: &mut Pool, request: &Request) -> Self {
        let Request {
            messages,
            tools,
            params,
        } = request;
        let messages = messages.iter().fold(None, |before, message| {
            let role = json!(message.role);
            let turn = pool.turn(
                role.as_str().unwrap_or_default(),
                message.tool_call_id.as_deref().unwrap_or_default(),
                blocks::of_message(message),
            );
            Some(pool.link(before, turn))
        });
        Self {
            messages,
            tools: pool.turn("tools", "", blocks::of_tools(tools)),
            params: pool.turn("parameters", "", blocks::of_params(params)),
            model: pool.text(request.model().unwrap_or_default()),
        }
    }

    /// What cannot be read as a request is shown as it stands.
    fn reported(pool: &mut Pool, request: &Value, keying: &Keying) -> Self {
        match Request::from_stored(&request.to_string()) {
            Ok(mut request) => {
                // The directory may have gained a pattern since the run.
                keying.admit(&mut request);
                Self::new(pool, &request)
            }
            Err(_) => Self::only_json(pool, "unreadable request", request),
        }
    }

    fn only_json(pool: &mut Pool, role: &str, value: impl Serialize) -> Self {
        let turn = pool.turn(role, "", vec![Block::json(Kind::Json, "", value)]);
        Self {
            messages: Some(pool.link(None, turn)),
            tools: pool.turn("tools", "", Vec::new()),
            params: pool.turn("parameters", "", Vec::new()),
            model: pool.text(""),
        }
    }
}

#[derive(Serialize)]
pub struct About<'a> {
    project: &'a ProjectId,
    name: Option<&'a str>,
    format: &'static str,
    /// As JSON text.
    settings: String,
    notices: &'a [String],
    reports: &'a [Summary],
}

impl<'a> About<'a> {
    pub fn new(collection: &'a Collection, reports: &'a Reports) -> Self {
        let manifest = &collection.manifest;
        let mut settings: Map<_, _> = manifest.settings.clone();
        // A pattern may spell out the secret that it hides.
        if let Some(Value::Array(patterns)) = settings.get_mut("redact_patterns") {
            patterns.fill("(not shown)".into());
        }
        Self {
            project: &manifest.id,
            name: manifest.name.as_deref(),
            format: manifest.label.name(),
            settings: Value::from(settings).to_string(),
            notices: &collection.notices,
            reports: reports.summaries(),
        }
    }
}
