//! `semula pending`, `show`, `claim` and `answer`

use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};

use super::input::AnswerSource;
use super::lists::{Extent, List};
use super::render::{self, Json, pairs, shortened, table};
use super::{Client, conversation};
use crate::cli::exit::{Done, Exit};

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
    let seconds = text.trim_end_matches('s').parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("give a number of seconds, such as 30")
}

/// Asks until the reply has a call or `wait` has passed. The server waits for a minute at most.
fn poll(wait: Duration, ask: impl Fn(f64) -> Result<Value, Exit>) -> Result<Value, Exit> {
    let start = Instant::now();
    loop {
        let reply = ask(wait.saturating_sub(start.elapsed()).min(LONGEST_POLL).as_secs_f64())?;
        if reply.at("pending").is_object() || !reply.items("pending").is_empty() || start.elapsed() >= wait {
            return Ok(reply);
        }
    }
}

impl Pending {
    pub fn run(self, client: &Client) -> Done {
        let status = self.all.then_some("all");
        if let Some(wait) = self.wait {
            poll(wait, |wait| {
                client.get(&["pending"], &json!({"project": self.project, "status": status, "limit": 1, "wait": wait}))
            })?;
        }
        let list =
            List { path: &["pending"], field: "pending", query: json!({"project": self.project, "status": status}) };
        list.show(client, &Extent::ALL, |rows| {
            table(rows, "No calls are parked.", ["ID", "PROJECT", "PARKED", "STATE", "LAST MESSAGE"], |row| {
                [
                    row.text("id"),
                    row.text("project"),
                    row.time("created_at"),
                    state(row),
                    shortened(row.text("last_message")),
                ]
            })
        })
    }
}

fn state(row: &Value) -> String {
    match row.at("answerer/state").as_str() {
        _ if row.at("status") == "answered" => "answered".into(),
        Some("running") => "running".into(),
        _ if !row.at("claimed_by").is_null() => format!("claimed by {}", shortened(row.text("claimed_by"))),
        Some("failed") if row.at("answerer/status").is_null() => format!("failed: {}", row.text("answerer/reason")),
        Some("failed") => format!("failed: {} {}", row.text("answerer/reason"), row.text("answerer/status")),
        Some(_) => row.text("answerer/state"),
        None => "waiting".into(),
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
        client.show(&client.get(&["pending", &self.id], &Value::Null)?, in_full)
    }
}

fn in_full(call: &Value) -> String {
    let mut facts = vec![
        ("id", call.text("id")),
        ("project", call.text("project")),
        ("parked", call.time("created_at")),
        ("state", state(call)),
    ];
    facts.extend(call.at("claimed_until").is_string().then(|| ("claimed until", call.time("claimed_until"))));
    let next = match call.at("entry_id") {
        Value::Null => how_to_answer(call),
        _ => format!("The answer: semula entry show {}", call.text("entry_id")),
    };
    format!("{}\n{}\n{next}", pairs(&facts), conversation::request(call.at("request")))
}

fn how_to_answer(call: &Value) -> String {
    let (id, skeleton) = (call.text("id"), call.at("shape/skeleton"));
    let mut text = if *skeleton == json!({"content": ""}) {
        format!("To answer: semula answer {id} --text '…'\n")
    } else {
        format!("To answer: semula answer {id} --file F, where F is like\n{}", render::block(&render::json(skeleton)))
    };
    let choice = call.at("request/params/tool_choice");
    let may_call = choice.is_null() || choice == "auto" || choice == "required";
    for tool in call.items("shape/tools").iter().filter(|tool| may_call && tool.at("skeleton") != skeleton) {
        text += &format!("To call {}, give --file a payload like\n    {}\n", tool.text("name"), tool.text("skeleton"));
    }
    text
}

#[derive(clap::Args)]
#[command(after_help = "A claim keeps other workers and the answerer away until it lapses. Anyone may still answer.

Example:
  id=$(semula claim --worker ada --wait 60 --json | jq -r '.pending.id // empty')")]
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
        let reply = poll(self.wait.unwrap_or_default(), |wait| {
            let body =
                json!({"project": self.project, "lease_seconds": self.lease, "worker": self.worker, "wait": wait});
            client.send(Method::POST, &["pending", "claim"], &body)
        })?;
        client.show(&reply, |reply| match reply.at("pending") {
            Value::Null => "No call is free to claim.".into(),
            call => in_full(call),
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
        let payload = self.source.read()?.unwrap_or_default();
        let reply = client.send(Method::POST, &["pending", &self.id, "answer"], &payload)?;
        client.show(&reply, |reply| format!("Answered, and stored as entry {}.", reply.text("entry_id")))
    }
}
