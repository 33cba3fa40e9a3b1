//! `semula pending`, `show`, `claim` and `answer`

use std::time::{Duration, Instant};

use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::exchange::{Outgoing, Reply};
use super::input::AnswerSource;
use super::lists::{Extent, List};
use super::render::{self, cell, pairs, shortened, table, time};
use super::{Client, conversation};
use crate::cli::exit::{Done, Exit};
use crate::model::Status;
use crate::wire::field;
use crate::wire::replies::{
    Answered, AnswererReport, Claimed, PendingCall, PendingList, PendingSummary, Stage,
};
use crate::wire::requests::{ClaimNext, ListPending, Shown};

const LONGEST_POLL: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula pending
  semula pending --project evals --wait 60 --json")]
pub struct Pending {
    /// Include calls that have been answered
    #[arg(long)]
    all: bool,
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// While there are none, wait up to this long for one
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    wait: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .trim_end_matches('s')
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 30")
}

/// Asks until the reply has a call or `wait` has passed. The server waits for a minute at most.
fn poll<T: DeserializeOwned>(
    wait: Duration,
    ask: impl Fn(f64) -> Result<Reply<T>, Exit>,
    has_a_call: impl Fn(T) -> bool,
) -> Result<Reply<T>, Exit> {
    let start = Instant::now();
    loop {
        let reply = ask(wait
            .saturating_sub(start.elapsed())
            .min(LONGEST_POLL)
            .as_secs_f64())?;
        if start.elapsed() >= wait || has_a_call(reply.read()?) {
            return Ok(reply);
        }
    }
}

impl Pending {
    pub fn run(self, client: &Client) -> Done {
        let path = &["pending"];
        if let Some(wait) = self.wait {
            let ask = |wait| client.query(path, &self.query(Some(1), Some(wait))?);
            poll(wait, ask, |list: PendingList| !list.pending.is_empty())?;
        }
        let query = self.query(None, None)?;
        let list = List {
            path,
            query,
            rows: field!(PendingList.pending),
            id: field!(PendingSummary.id),
        };
        list.show(client, &Extent::ALL, in_brief)
    }

    fn query(&self, limit: Option<u32>, wait: Option<f64>) -> Result<Outgoing, Exit> {
        let status = self.all.then_some(Shown::All);
        let request = ListPending {
            status,
            limit,
            wait,
            ..ListPending::default()
        };
        Outgoing::of(request)?.with(field!(ListPending.project), self.project.as_ref())
    }
}

fn in_brief(list: PendingList) -> String {
    let headings = ["ID", "PROJECT", "PARKED", "STATE", "LAST MESSAGE"];
    table(&list.pending, "No calls are parked.", headings, |call| {
        [
            cell(call.id),
            cell(&call.project),
            time(call.created_at),
            state(call),
            shortened(cell(&call.last_message)),
        ]
    })
}

fn state(call: &PendingSummary) -> String {
    match (&call.answerer, &call.claimed_by) {
        _ if call.status == Status::Answered => "answered".into(),
        (
            Some(AnswererReport {
                state: Stage::Running,
                ..
            }),
            _,
        ) => "running".into(),
        (_, Some(worker)) => format!("claimed by {}", shortened(cell(worker))),
        (
            Some(AnswererReport {
                state: Stage::Failed,
                reason,
                status,
                ..
            }),
            _,
        ) => {
            let status = status
                .map(|status| format!(" {status}"))
                .unwrap_or_default();
            format!("failed: {}{status}", cell(reason))
        }
        (Some(report), _) => cell(report.state),
        (None, _) => "waiting".into(),
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula show 01K5Z8Q4M7V2X9C3B6N1D0F8GH
  semula show 01K5Z8Q4M7V2X9C3B6N1D0F8GH --json | jq .shape.skeleton > answer.json")]
pub struct Show {
    /// From `semula pending`
    id: String,
}

impl Show {
    pub fn run(self, client: &Client) -> Done {
        client.show(&client.get(&["pending", &self.id])?, in_full)
    }
}

fn in_full(call: PendingCall) -> String {
    let summary = &call.summary;
    let mut facts = vec![
        ("id", cell(summary.id)),
        ("project", cell(&summary.project)),
        ("parked", time(summary.created_at)),
        ("state", state(summary)),
    ];
    facts.extend(
        summary
            .claimed_until
            .map(|until| ("claimed until", time(until))),
    );
    let next = match summary.entry_id {
        None => how_to_answer(&call),
        Some(entry) => format!("The answer: semula entry show {entry}"),
    };
    format!(
        "{}\n{}\n{next}",
        pairs(&facts),
        conversation::request(&call.request)
    )
}

fn how_to_answer(call: &PendingCall) -> String {
    let (id, skeleton) = (call.summary.id, &call.shape.skeleton);
    let mut text = if *skeleton == json!({"content": ""}) {
        format!("To answer: semula answer {id} --text '…'\n")
    } else {
        format!(
            "To answer: semula answer {id} --file F, where F is like\n{}",
            render::block(&render::json(skeleton))
        )
    };
    let choice = conversation::at(&call.request, "/params/tool_choice");
    let may_call = choice.is_null() || choice == "auto" || choice == "required";
    for tool in call
        .shape
        .tools
        .iter()
        .filter(|tool| may_call && tool.skeleton != *skeleton)
    {
        text += &format!(
            "To call {}, give --file a payload like\n    {}\n",
            cell(&tool.name),
            cell(&tool.skeleton)
        );
    }
    text
}

#[derive(clap::Args)]
#[command(
    after_help = "A claim keeps other workers and the answerer away until it lapses. Anyone may still answer.

Example:
  id=$(semula claim --worker ada --wait 60 --json | jq -r '.pending.id // empty')"
)]
pub struct Claim {
    /// Only from this project
    #[arg(long)]
    project: Option<String>,
    /// How long the claim lasts [default: 300]
    #[arg(long, value_name = "SECONDS")]
    lease: Option<u32>,
    /// The name that others see [default: the key's id]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// While none is free, wait up to this long for one
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    wait: Option<Duration>,
}

impl Claim {
    pub fn run(self, client: &Client) -> Done {
        let ask = |wait| {
            let (lease_seconds, worker) = (self.lease, self.worker.clone());
            let body = Outgoing::of(ClaimNext {
                project: None,
                lease_seconds,
                worker,
                wait: Some(wait),
            })?;
            let body = body.with(field!(ClaimNext.project), self.project.as_ref())?;
            client.send(Method::POST, &["pending", "claim"], body)
        };
        let reply = poll(self.wait.unwrap_or_default(), ask, |claimed: Claimed| {
            claimed.pending.is_some()
        })?;
        client.show(&reply, |claimed| match claimed.pending {
            None => "No call is free to claim.".into(),
            Some(claimed) => in_full(claimed.call),
        })
    }
}

#[derive(clap::Args)]
#[command(mut_group("answer", |group| group.required(true)))]
#[command(after_help = r#"Examples:
  semula answer 01K5Z8Q4M7V2X9C3B6N1D0F8GH --text 'It ships on Monday.'
  echo '{"tool_calls": [{"function": {"name": "track", "arguments": {"order": 7}}}]}' |
    semula answer 01K5Z8Q4M7V2X9C3B6N1D0F8GH --stdin"#)]
pub struct Answer {
    /// From `semula pending`
    id: String,
    #[command(flatten)]
    source: AnswerSource,
}

impl Answer {
    pub fn run(self, client: &Client) -> Done {
        let reply = client.send(
            Method::POST,
            &["pending", &self.id, "answer"],
            self.source.read()?,
        )?;
        client.show(&reply, |answered: Answered| {
            format!("Answered, and stored as entry {}.", answered.entry_id)
        })
    }
}
