//! `semula recordings list`

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use super::wording::{self, excerpt};
use crate::bundle::Collection;
use crate::bundle::format::BundledEntry;
use crate::call::{Id, Time};
use crate::cli::client::render::{self, cell, table, time};
use crate::cli::exit::{self, Done};
use crate::model::{ProjectId, Response, Selection};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula recordings list recordings
  semula recordings list recordings --json | jq '.entries[].answers[].source.model'")]
pub struct List {
    /// The directory that holds semula.json
    dir: PathBuf,
    /// Print JSON, which has each answer's source
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'c> {
    project: &'c ProjectId,
    format: &'static str,
    entries: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    id: Id,
    version: i64,
    pinned: bool,
    selection: Selection,
    created_at: Option<Time>,
    updated_at: Option<Time>,
    /// The one that the app named.
    model: Option<String>,
    last_message: String,
    answers: Vec<Sample>,
    aliases: Vec<Id>,
}

#[derive(Serialize)]
struct Sample {
    sample: u32,
    preview: String,
    source: Option<Value>,
    #[serde(skip)]
    recorded_at: Option<Time>,
    /// The most telling part of its source.
    #[serde(skip)]
    author: Option<String>,
}

impl List {
    pub fn run(self) -> Done {
        let collection = Collection::open(&self.dir)?;
        exit::tell(&collection.notices);
        let mut aliases = HashMap::<Id, Vec<Id>>::new();
        for alias in collection.aliases() {
            let (id, alias) = alias?;
            aliases.entry(alias.entry).or_default().push(id);
        }
        let rows = collection.entries().map(|entry| {
            entry.map(|(id, entry)| Row::new(id, &entry, aliases.remove(&id).unwrap_or_default()))
        });
        let listing = Listing {
            project: &collection.manifest.id,
            format: collection.manifest.label.name(),
            entries: rows.collect::<Result<_, _>>()?,
        };
        let lost = aliases.into_values().flatten().collect::<BTreeSet<_>>();
        exit::tell(lost.iter().map(|id| {
            format!("aliases/{id}.json names no entry. Restore that entry, or delete the alias.")
        }));
        exit::print(&match self.json {
            true => render::json(&json!(listing)) + "\n",
            false => listing.text(),
        });
        Ok(ExitCode::SUCCESS)
    }
}

impl Listing<'_> {
    fn text(&self) -> String {
        let headings = [
            "ID",
            "ANSWERS",
            "PINNED",
            "RECORDED",
            "BY",
            "LAST MESSAGE",
            "ANSWER",
        ];
        let rows = self.entries.iter();
        let aliases = rows.map(|row| row.aliases.len()).sum();
        format!(
            "{}{} and {} of project {}, as {}.\n",
            table(&self.entries, "", headings, Row::cells),
            wording::entries(self.entries.len()),
            wording::aliases(aliases),
            self.project,
            self.format,
        )
    }
}

impl Row {
    fn new(id: Id, entry: &BundledEntry, aliases: Vec<Id>) -> Self {
        Self {
            id,
            version: entry.version,
            pinned: entry.pinned,
            selection: entry.selection,
            created_at: entry.created_at,
            updated_at: entry.updated_at,
            model: entry.request.model().map(Into::into),
            last_message: entry.request.last_message(),
            answers: entry.responses.iter().map(Sample::of).collect(),
            aliases,
        }
    }

    fn cells(&self) -> [String; 7] {
        let answers = self.answers.iter();
        let latest = answers.clone().filter_map(|it| it.recorded_at).max();
        let authors: BTreeSet<_> = answers
            .map(|it| it.author.as_deref().unwrap_or("-"))
            .collect();
        [
            cell(self.id),
            cell(self.answers.len()),
            cell(self.pinned),
            time(latest.or(self.updated_at)),
            excerpt(&Vec::from_iter(authors).join(", ")),
            excerpt(&self.last_message),
            excerpt(self.answers.first().map_or("", |first| &first.preview)),
        ]
    }
}

impl Sample {
    fn of(response: &Response) -> Self {
        let known = response.provenance.as_deref().cloned().unwrap_or_default();
        Self {
            sample: response.sample,
            preview: response.answer.preview(),
            source: response.source(),
            recorded_at: response.recorded_at,
            author: known.model.or(known.label).or(known.kind),
        }
    }
}
