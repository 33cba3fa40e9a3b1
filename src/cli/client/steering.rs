//! `semula retry` and `drop`

use std::collections::HashSet;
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
use crate::wire::requests::ListPending;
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
        let ids = if self.all {
            let (failed, paused) = stuck_calls(client, self.project)?;
            // One retry ends a pause, for all the calls that wait in that project.
            let mut resumed: HashSet<_> = failed.iter().map(|call| &call.project).collect();
            let first_paused = paused.iter().filter(|call| resumed.insert(&call.project));
            let calls = failed.iter().chain(first_paused);
            calls.map(|call| call.id.to_string()).collect()
        } else {
            self.ids
        };
        let batch = Batch {
            method: Method::POST,
            action: Some("retry"),
            was_listed: self.all,
        };
        batch.run(client, &ids, "retried", retried)
    }
}

fn retried(call: Retried) -> String {
    let Retried { id, project, .. } = &call;
    match (call.answerer_on, call.ended_pause) {
        (false, _) => format!("{id} will be tried once the answerer of project {project} is on."),
        (true, false) => format!("Retrying {id}."),
        (true, true) => format!("Retrying {id}. Project {project} is no longer paused."),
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
            let (failed, _) = stuck_calls(client, self.project)?;
            failed.iter().map(|call| call.id.to_string()).collect()
        } else {
            self.ids
        };
        let batch = Batch {
            method: Method::DELETE,
            action: None,
            was_listed: self.failed,
        };
        let dropped = |call: Deleted<Id>| format!("Dropped {}.", call.id);
        batch.run(client, &ids, "dropped", dropped)
    }
}

/// The calls that have failed, and those that wait for a pause to end.
fn stuck_calls(
    client: &Client,
    project: Option<String>,
) -> Result<(Vec<PendingSummary>, Vec<PendingSummary>), Exit> {
    let list = List {
        path: &["pending"],
        query: Outgoing::default().with(field!(ListPending.project), project)?,
        rows: field!(PendingList.pending),
        id: field!(PendingSummary.id),
    };
    let stage = |call: &PendingSummary| call.answerer.as_ref().map(|report| report.state);
    let calls = list.all::<PendingSummary>(client)?.into_iter();
    Ok(calls
        .filter(|call| matches!(stage(call), Some(Stage::Failed | Stage::Paused)))
        .partition(|call| stage(call) == Some(Stage::Failed)))
}

/// One request for each of several calls.
struct Batch {
    method: Method,
    action: Option<&'static str>,
    /// The ids are from a list, so a call that has gone since is no error.
    was_listed: bool,
}

impl Batch {
    /// A call that is gone or answered does not stop the rest.
    fn run<T: DeserializeOwned>(
        &self,
        client: &Client,
        ids: &[String],
        rows: &str,
        for_people: impl Fn(T) -> String,
    ) -> Done {
        let expected = [Code::PENDING_NOT_FOUND, Code::ALREADY_ANSWERED];
        let (mut replies, mut status) = (Vec::new(), ExitCode::SUCCESS);
        for id in ids {
            let path: Vec<_> = ["pending", id].into_iter().chain(self.action).collect();
            match client.send_one::<T>(self.method.clone(), &path, &expected)? {
                Ok(reply) if client.json => replies.push(reply.json),
                Ok(reply) => exit::print(&(for_people(reply.read()?) + "\n")),
                Err(_) if self.was_listed => {}
                Err((code, mut cause)) => {
                    cause.message = format!("{id}: {}", cause.message);
                    status = exit::finish(Err(client.refusal(code.0, &cause)));
                }
            }
        }
        if client.json || ids.is_empty() {
            let reply = Reply::<Value>::from(json!({rows: replies}));
            client.show(&reply, |_| "No call has failed.".into())?;
        }
        Ok(status)
    }
}
