//! `semula entry`

use std::path::PathBuf;

use clap::ArgGroup;
use reqwest::Method;
use serde_json::{Value, json};

use super::input::{self, AnswerSource};
use super::lists::{Extent, List};
use super::render::{Json, pairs, shortened, table};
use super::{Client, conversation, project};
use crate::cli::exit::{self, Done, Exit};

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
    #[arg(long, value_parser = ["answerer", "agent", "human", "import"])]
    origin: Option<String>,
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
    #[arg(long, value_name = "TEXT", requires = "model", allow_hyphen_values = true)]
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
#[command(group = ArgGroup::new("change").args(["text", "file", "stdin", "selection", "pin", "unpin"]).multiple(true).required(true))]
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
    #[arg(long, value_parser = ["first", "sequence", "cycle"])]
    selection: Option<String>,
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
    fn read(&self, client: &Client) -> Result<Value, Exit> {
        client.get(&["entries", &self.id], &Value::Null)
    }

    fn version(&self, entry: &Value) -> Option<u64> {
        self.version.or(entry.at("version").as_u64())
    }
}

impl Entry {
    pub fn run(self, client: &Client) -> Done {
        match self.action {
            Action::List(listing) => listing.run(client),
            Action::Show { id } => client.show(&client.get(&["entries", &id], &Value::Null)?, in_full),
            Action::History { id } => client.show(&client.get(&["entries", &id, "history"], &Value::Null)?, history),
            Action::Add(add) => add.run(client),
            Action::Set(set) => set.run(client),
            Action::Delete(target) => {
                let body = json!({"version": target.version(&target.read(client)?), "force": target.force});
                let reply = client.send(Method::DELETE, &["entries", &target.id], &body)?;
                client.show(&reply, |reply| format!("Deleted entry {}.", reply.text("id")))
            }
        }
    }
}

impl Listing {
    fn run(self, client: &Client) -> Done {
        let pinned = (self.pinned || self.unpinned).then_some(self.pinned);
        let query = json!({"q": self.search, "origin": self.origin, "pinned": pinned, "never_hit": self.never_hit.then_some(true)});
        let project = project::chosen(client, self.project)?;
        List { path: &["projects", &project, "entries"], field: "entries", query }.show(client, &self.extent, |rows| {
            table(rows, "No entries were found.", ["ID", "ORIGIN", "PINNED", "HITS", "LAST MESSAGE", "ANSWER"], |row| {
                ["id", "origin", "pinned", "hit_count", "last_message", "preview"]
                    .map(|field| shortened(row.text(field)))
            })
        })
    }
}

impl Add {
    fn run(self, client: &Client) -> Done {
        let request = match &self.request {
            Some(path) => input::json_file(path)?,
            None => json!({"model": self.model, "messages": [{"role": "user", "content": self.prompt}]}),
        };
        let body = input::body_with(&json!({"request": request}), "response", self.source.read()?.as_deref());
        let entry = client.send(Method::POST, &["projects", &self.project, "entries"], &body)?;
        client.show(&entry, |entry| format!("Stored as entry {}.", entry.text("id")))
    }
}

impl Set {
    fn run(self, client: &Client) -> Done {
        let (answer, entry) = (self.source.read()?, self.target.read(client)?);
        let count = entry.items("responses").len();
        if answer.is_some() && count > 1 && !(self.add || self.sample.is_some() || self.replace_all) {
            let message = format!("this entry has {count} answers. Choose --sample N, --add or --replace-all.");
            return Err(Exit::new(exit::USAGE, message));
        }
        let fields = json!({
            "version": self.target.version(&entry),
            "sample": self.sample,
            "selection": self.selection,
            "pinned": (self.pin || self.unpin).then_some(self.pin),
            "force": self.target.force,
        });
        let body = input::body_with(&fields, if self.add { "add_response" } else { "response" }, answer.as_deref());
        client.show(&client.send(Method::PUT, &["entries", &self.target.id], &body)?, |entry| {
            let pinned = if entry.at("pinned") == true { ", and pinned" } else { "" };
            format!("Entry {} is at version {}{pinned}.", entry.text("id"), entry.text("version"))
        })
    }
}

fn in_full(entry: &Value) -> String {
    let mut facts =
        ["id", "project", "version", "origin", "pinned", "selection"].map(|name| (name, entry.text(name))).to_vec();
    facts.extend([
        ("hits", entry.text("hit_count")),
        ("created", entry.time("created_at")),
        ("updated", entry.time("updated_at")),
    ]);
    let mut text = format!("{}\n{}", pairs(&facts), conversation::request(entry.at("request")));
    let mut next = 0;
    for answer in entry.items("responses") {
        // Only an answer after a gap says which sample it is.
        let sample = answer.at("sample").as_u64().unwrap_or(next);
        next = sample.saturating_add(1);
        text += &format!(
            "\n[answer {sample}: {}]\n{}",
            answer.text("finish_reason"),
            conversation::message(answer.at("message"))
        );
    }
    text
}

fn history(history: &Value) -> String {
    table(history.items("revisions"), "It has no history.", ["VERSION", "TIME", "BY", "FORCED", "CHANGE"], |row| {
        [row.text("version"), row.time("ts"), row.text("actor"), row.text("forced"), row.text("summary")]
    })
}
