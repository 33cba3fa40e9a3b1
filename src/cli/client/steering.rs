//! `semula retry` and `drop`

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;

use clap::ArgGroup;
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Client;
use super::exchange::{Outgoing, Reply};
use super::lists::List;
use crate::call::Id;
use crate::cli::exit::{self, Done, Exit};
use crate::wire::replies::{Deleted, PendingList, PendingSummary, Retried, Stage};
use crate::wire::requests::{ListPending, RetryPending};
use crate::wire::{Code, field};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("calls").args(["ids", "all"]).required(true))]
#[command(
    after_help = "Each call is run once more, which can cost money. Fix the cause first: `semula answerer try`.

Examples:
  semula retry 01K5Z8Q4M7V2X9C3B6N1D0F8GH
  semula retry --all --project evals"
)]
pub struct Retry {
    /// From `semula pending`
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every call that has failed, or that waits in a paused project
    #[arg(long)]
    all: bool,
    /// With --all, only this project's
    #[arg(long, conflicts_with = "ids")]
    project: Option<String>,
}

impl Retry {
    pub fn run(self, client: &Client) -> Done {
        let parked = parked_calls(client, self.project)?;
        let ids = if self.all {
            to_retry(&parked)
        } else {
            self.ids
        };
        let project_of: HashMap<_, _> =
            parked.iter().map(|call| (call.id, &call.project)).collect();
        let (mut batch, mut resumed) = (Batch::new(client, self.all), HashSet::new());
        for id in &ids {
            // A pause that comes after the first retry is news, and must hold.
            let project = Id::parse(id).and_then(|id| project_of.get(&id));
            let resume = Some(project.is_none_or(|project| resumed.insert(project)));
            let body = Outgoing::of(RetryPending { resume })?;
            batch.send(Method::POST, &["pending", id, "retry"], body, retried)?;
        }
        batch.finish("retried", &ids)
    }
}

/// The calls that have failed. In a paused project that has none, one that waits stands for all.
fn to_retry(parked: &[PendingSummary]) -> Vec<String> {
    let failed = || in_stage(parked, Stage::Failed);
    let mut resumed: HashSet<_> = failed().map(|call| &call.project).collect();
    let first_paused = in_stage(parked, Stage::Paused).filter(|call| resumed.insert(&call.project));
    failed()
        .chain(first_paused)
        .map(|call| call.id.to_string())
        .collect()
}

fn retried(call: Retried) -> String {
    let Retried { id, project, .. } = &call;
    if !call.answerer_on {
        format!("{id} will be tried once the answerer of project {project} is on.")
    } else if call.paused {
        format!("{id} waits: project {project} is paused again.")
    } else if call.ended_pause {
        format!("Retrying {id}. Project {project} is no longer paused.")
    } else {
        format!("Retrying {id}.")
    }
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("calls").args(["ids", "failed"]).required(true))]
#[command(
    after_help = "A call's run is killed, an app that waits for it gets an error, and its text is erased.

Examples:
  semula drop 01K5Z8Q4M7V2X9C3B6N1D0F8GH
  semula drop --failed --project evals"
)]
pub struct Drop {
    /// From `semula pending`
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every call that has failed
    #[arg(long)]
    failed: bool,
    /// With --failed, only this project's
    #[arg(long, conflicts_with = "ids")]
    project: Option<String>,
}

impl Drop {
    pub fn run(self, client: &Client) -> Done {
        let ids = if self.failed {
            let parked = parked_calls(client, self.project)?;
            let failed = in_stage(&parked, Stage::Failed);
            failed.map(|call| call.id.to_string()).collect()
        } else {
            self.ids
        };
        let mut batch = Batch::new(client, self.failed);
        for id in &ids {
            let dropped = |call: Deleted<Id>| format!("Dropped {}.", call.id);
            batch.send(
                Method::DELETE,
                &["pending", id],
                Outgoing::default(),
                dropped,
            )?;
        }
        batch.finish("dropped", &ids)
    }
}

fn parked_calls(client: &Client, project: Option<String>) -> Result<Vec<PendingSummary>, Exit> {
    let list = List {
        path: &["pending"],
        query: Outgoing::default().with(field!(ListPending.project), project)?,
        rows: field!(PendingList.pending),
        id: field!(PendingSummary.id),
    };
    list.all(client)
}

fn in_stage(calls: &[PendingSummary], stage: Stage) -> impl Iterator<Item = &PendingSummary> {
    let stage_of = |call: &PendingSummary| call.answerer.as_ref().map(|report| report.state);
    calls
        .iter()
        .filter(move |call| stage_of(call) == Some(stage))
}

/// One request for each of several calls. One that is gone or answered does not stop the rest.
struct Batch<'a> {
    client: &'a Client,
    /// The ids are from a list, so a call that has gone since is no error.
    was_listed: bool,
    replies: Vec<Value>,
    status: ExitCode,
}

impl<'a> Batch<'a> {
    fn new(client: &'a Client, was_listed: bool) -> Self {
        Self {
            client,
            was_listed,
            replies: Vec::new(),
            status: ExitCode::SUCCESS,
        }
    }

    /// The call's id is the second part of `path`.
    fn send<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &[&str],
        body: Outgoing,
        for_people: impl Fn(T) -> String,
    ) -> Result<(), Exit> {
        let expected = [Code::PENDING_NOT_FOUND, Code::ALREADY_ANSWERED];
        match self.client.send_one::<T>(method, path, body, &expected)? {
            Ok(reply) if self.client.json => self.replies.push(reply.json),
            Ok(reply) => exit::print(&(for_people(reply.read()?) + "\n")),
            Err(_) if self.was_listed => {}
            Err((code, mut cause)) => {
                cause.message = format!("{}: {}", path.get(1).unwrap_or(&""), cause.message);
                self.status = self.client.refusal(code.0, &cause).report();
            }
        }
        Ok(())
    }

    /// `--json` has the replies under the name `rows`.
    fn finish(self, rows: &str, ids: &[String]) -> Done {
        if self.client.json || ids.is_empty() {
            let reply = Reply::<Value>::from(json!({rows: self.replies}));
            self.client.show(&reply, |_| "No call has failed.".into())?;
        }
        Ok(self.status)
    }
}
