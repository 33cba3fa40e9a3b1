//! `semula entry`

use std::path::PathBuf;

use clap::ArgGroup;
use reqwest::Method;
use serde_json::json;

use super::exchange::Outgoing;
use super::input::{self, AnswerSource, one_of};
use super::lists::{Extent, List};
use super::render::{cell, pairs, shortened, source, table, time};
use super::{Client, conversation, project};
use crate::call::Id;
use crate::cli::exit::{self, Done, Exit};
use crate::model::{Origin, Selection};
use crate::wire::field;
use crate::wire::replies::{self, Deleted, Entries, History};
use crate::wire::requests::{DeleteEntry, ListEntries, UpdateEntry, UpsertEntry};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula entry list default --origin answerer
  semula entry show 01K5Z8Q4M7V2X9C3B6N1D0F8GH
  semula entry set 01K5Z8Q4M7V2X9C3B6N1D0F8GH --text 'It ships on Monday.' --pin")]
pub struct Entry {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a project's entries, oldest first
    List(Listing),
    /// Show an entry's request and answers
    #[command(after_help = "Example:\n  semula entry show 01K5Z8Q4M7V2X9C3B6N1D0F8GH")]
    Show {
        /// From `semula entry list`
        id: String,
    },
    /// Show who changed an entry, and when
    #[command(after_help = "Example:\n  semula entry history 01K5Z8Q4M7V2X9C3B6N1D0F8GH")]
    History {
        /// From `semula entry list`
        id: String,
    },
    /// Store an answer for a request before any app has sent it
    Add(Add),
    /// Change an entry's answers, or pin it
    Set(Set),
    /// Delete an entry, so that its call is answered afresh
    #[command(after_help = "Example:\n  semula entry delete 01K5Z8Q4M7V2X9C3B6N1D0F8GH")]
    Delete(Target),
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula entry list default --origin answerer --unpinned
  semula entry list evals --search refund --all --json")]
struct Listing {
    /// [default: the token's project, else default]
    project: Option<String>,
    /// Only those with this text in the request or an answer
    #[arg(long, short = 'q', value_name = "TEXT")]
    search: Option<String>,
    /// Only those first written by this kind of author
    #[arg(long, value_parser = one_of::<Origin, _>(["answerer", "upstream", "agent", "human", "import"]))]
    origin: Option<Origin>,
    /// Only pinned ones
    #[arg(long)]
    pinned: bool,
    /// Only those that are not pinned
    #[arg(long, conflicts_with = "pinned")]
    unpinned: bool,
    /// Only those that have never been replayed
    #[arg(long)]
    never_hit: bool,
    #[command(flatten)]
    extent: Extent,
}

#[derive(clap::Args)]
#[command(mut_group("answer", |group| group.required(true)))]
#[command(group = ArgGroup::new("call").args(["prompt", "request"]).required(true))]
#[command(after_help = "Examples:
  semula entry add default --prompt 'Where is order 7?' --model gpt-5 --text 'It ships on Monday.'
  semula entry add evals --request request.json --file answer.json")]
struct Add {
    /// From `semula project list`
    project: String,
    /// The request is this one user message
    #[arg(
        long,
        value_name = "TEXT",
        requires = "model",
        allow_hyphen_values = true
    )]
    prompt: Option<String>,
    /// The model that the app will name, with --prompt
    #[arg(long, conflicts_with = "request")]
    model: Option<String>,
    /// The request is in this file, as a Chat Completions body
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    #[command(flatten)]
    source: AnswerSource,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("change")
    .args(["text", "file", "stdin", "selection", "pin", "unpin"])
    .multiple(true)
    .required(true))]
#[command(after_help = "Examples:
  semula entry set 01K5Z8Q4M7V2X9C3B6N1D0F8GH --text 'It ships on Monday.' --version 1
  semula entry set 01K5Z8Q4M7V2X9C3B6N1D0F8GH --add --file second.json --selection cycle
  semula entry set 01K5Z8Q4M7V2X9C3B6N1D0F8GH --pin")]
struct Set {
    #[command(flatten)]
    source: AnswerSource,
    /// Add the answer to those that the entry has
    #[arg(long, requires = "answer")]
    add: bool,
    /// Replace only this one of the entry's answers, counting from 0
    #[arg(long, value_name = "N", requires = "answer", conflicts_with = "add")]
    sample: Option<u32>,
    /// Replace all of them, where there are several
    #[arg(long, requires = "answer", conflicts_with_all = ["add", "sample"])]
    replace_all: bool,
    /// Which answer repeated calls get
    #[arg(long, value_parser = one_of::<Selection, _>(Selection::ALL.map(Selection::as_str)))]
    selection: Option<Selection>,
    /// Protect the entry from edits, imports and --rerecord
    #[arg(long)]
    pin: bool,
    /// Lift that protection
    #[arg(long, conflicts_with = "pin")]
    unpin: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct Target {
    /// From `semula entry list`
    id: String,
    /// Refuse if the entry is no longer at this version [default: whichever it is at]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Even if the entry is pinned
    #[arg(long)]
    force: bool,
}

impl Target {
    fn read(&self, client: &Client) -> Result<replies::Entry, Exit> {
        client.get(&["entries", &self.id])?.read()
    }

    fn version(&self, entry: &replies::Entry) -> i64 {
        self.version
            .map_or(entry.version, |given| given.try_into().unwrap_or(i64::MAX))
    }

    fn delete(self, client: &Client) -> Done {
        let request = DeleteEntry {
            version: self.version(&self.read(client)?),
            force: Some(self.force),
        };
        let reply = client.send(
            Method::DELETE,
            &["entries", &self.id],
            Outgoing::of(request)?,
        )?;
        client.show(&reply, |deleted: Deleted<Id>| {
            format!("Deleted entry {}.", deleted.id)
        })
    }
}

impl Entry {
    pub fn run(self, client: &Client) -> Done {
        match self.action {
            Action::List(listing) => listing.run(client),
            Action::Show { id } => client.show(&client.get(&["entries", &id])?, in_full),
            Action::History { id } => {
                client.show(&client.get(&["entries", &id, "history"])?, history)
            }
            Action::Add(add) => add.run(client),
            Action::Set(set) => set.run(client),
            Action::Delete(target) => target.delete(client),
        }
    }
}

impl Listing {
    fn run(self, client: &Client) -> Done {
        let query = Outgoing::of(ListEntries {
            q: self.search,
            origin: self.origin,
            pinned: (self.pinned || self.unpinned).then_some(self.pinned),
            never_hit: self.never_hit.then_some(true),
            ..ListEntries::default()
        })?;
        let project = project::chosen(client, self.project)?;
        let path = &["projects", &project, "entries"];
        let list = List {
            path,
            query,
            rows: field!(Entries.entries),
            id: field!(replies::Entry.id),
        };
        list.show(client, &self.extent, in_brief)
    }
}

impl Add {
    fn run(self, client: &Client) -> Done {
        let request = match &self.request {
            Some(path) => input::json_file(path)?,
            None => {
                json!({"model": self.model, "messages": [{"role": "user", "content": self.prompt}]})
            }
        };
        let body = Outgoing::of(UpsertEntry {
            request,
            response: self.source.read()?,
            version: None,
        })?;
        let reply = client.send(Method::POST, &["projects", &self.project, "entries"], body)?;
        client.show(&reply, |entry: replies::Entry| {
            format!("Stored as entry {}.", entry.id)
        })
    }
}

impl Set {
    fn run(self, client: &Client) -> Done {
        let (answer, entry) = (self.source.read()?, self.target.read(client)?);
        let count = entry.responses.iter().len();
        if answer.is_some() && count > 1 && !(self.add || self.sample.is_some() || self.replace_all)
        {
            let message = format!(
                "this entry has {count} answers. Choose --sample N, --add or --replace-all."
            );
            return Err(Exit::new(exit::USAGE, message));
        }
        let (response, add_response) = if self.add {
            (None, answer)
        } else {
            (answer, None)
        };
        let body = Outgoing::of(UpdateEntry {
            version: self.target.version(&entry),
            response,
            add_response,
            sample: self.sample,
            selection: self.selection,
            pinned: (self.pin || self.unpin).then_some(self.pin),
            force: Some(self.target.force),
        })?;
        let reply = client.send(Method::PUT, &["entries", &self.target.id], body)?;
        client.show(&reply, |entry: replies::Entry| {
            let pinned = if entry.pinned { ", and pinned" } else { "" };
            format!(
                "Entry {} is at version {}{pinned}.",
                entry.id, entry.version
            )
        })
    }
}

fn in_brief(list: Entries) -> String {
    let headings = ["ID", "ORIGIN", "PINNED", "HITS", "LAST MESSAGE", "ANSWER"];
    table(&list.entries, "No entries were found.", headings, |entry| {
        [
            cell(entry.id),
            cell(entry.origin),
            cell(entry.pinned),
            cell(entry.hit_count),
            shortened(cell(&entry.last_message)),
            shortened(cell(&entry.preview)),
        ]
    })
}

fn in_full(entry: replies::Entry) -> String {
    let facts = pairs(&[
        ("id", cell(entry.id)),
        ("project", cell(&entry.project)),
        ("version", cell(entry.version)),
        ("origin", cell(entry.origin)),
        ("pinned", cell(entry.pinned)),
        ("selection", cell(entry.selection)),
        ("hits", cell(entry.hit_count)),
        ("created", time(entry.created_at)),
        ("updated", time(entry.updated_at)),
    ]);
    let mut text = format!("{facts}\n{}", conversation::request(&entry.request));
    for response in entry.responses.iter() {
        let ending = cell(response.answer.finish_reason());
        text += &format!("\n[answer {}: {ending}]\n", response.sample);
        text += &conversation::answer(&response.answer);
        text.extend(source(response).map(|source| format!("  ({source})\n")));
    }
    text
}

fn history(history: History) -> String {
    let headings = ["VERSION", "TIME", "BY", "FORCED", "CHANGE"];
    table(&history.revisions, "It has no history.", headings, |row| {
        [
            cell(row.version),
            time(row.ts),
            cell(&row.actor),
            cell(row.forced),
            cell(&row.summary),
        ]
    })
}
