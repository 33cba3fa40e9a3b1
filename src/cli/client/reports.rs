//! `semula test-match`, `log` and `audit`

use std::path::PathBuf;

use clap::ArgGroup;
use reqwest::Method;
use serde_json::{Value, json};

use super::lists::{Extent, List};
use super::render::{Json, line, pairs, table};
use super::{Client, input, project};
use crate::cli::exit::Done;
use crate::model::CallOutcome;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("call").args(["prompt", "request"]).required(true))]
#[command(after_help = "Examples:
  semula test-match 'Where is order 7?'
  semula test-match --project evals --request request.json")]
pub struct TestMatch {
    /// The request is this one user message
    prompt: Option<String>,
    /// The model that the prompt is for [default: that of the nearest entry]
    #[arg(long, conflicts_with = "request")]
    model: Option<String>,
    /// The request is in this file, as a Chat Completions body
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// [default: the token's project, else default]
    #[arg(long)]
    project: Option<String>,
}

impl TestMatch {
    pub fn run(self, client: &Client) -> Done {
        let request = self.request.as_deref().map(input::json_file).transpose()?;
        let project = project::chosen(client, self.project)?;
        let body = json!({"prompt": self.prompt, "model": self.model, "request": request});
        client.show(&client.send(Method::POST, &["projects", &project, "test-match"], &body)?, verdict)
    }
}

fn verdict(reply: &Value) -> String {
    if reply.at("would") == "replay" {
        return format!("A hit: entry {} would be replayed.", reply.text("entry_id"));
    }
    let fate = if reply.at("would") == "park" { "parked" } else { "refused" };
    let nearest = match reply.at("nearest") {
        Value::Null if reply.at("matched") == true => {
            format!("Entry {} matches, but lacks a sample that the call needs.", reply.text("entry_id"))
        }
        Value::Null => "The project has no entries to compare it with.".into(),
        nearest => pairs(&[
            ("nearest entry", nearest.text("entry_id")),
            ("its last message", nearest.text("last_message")),
            ("first differs at", nearest.text("differs_at")),
            ("score", nearest.text("score")),
        ]),
    };
    format!("A miss: the call would be {fate}.\n{nearest}")
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula log --outcome miss
  semula log --project evals --stats")]
pub struct Log {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only calls that ended so
    #[arg(long, value_parser = CallOutcome::ALL.map(CallOutcome::as_str))]
    outcome: Option<String>,
    /// Counts and latencies, instead of the calls
    #[arg(long, conflicts_with_all = ["outcome", "limit", "all"])]
    stats: bool,
    #[command(flatten)]
    extent: Extent,
}

impl Log {
    pub fn run(self, client: &Client) -> Done {
        let query = json!({"project": self.project, "outcome": self.outcome});
        if self.stats {
            return client.show(&client.get(&["log", "stats"], &query)?, statistics);
        }
        List { path: &["log"], field: "calls", query }.show(client, &self.extent, |rows| {
            table(
                rows,
                "No calls were found.",
                ["TIME", "PROJECT", "OUTCOME", "LATENCY", "ENTRY", "PARKED AS"],
                |row| {
                    let latency = milliseconds(row.at("latency_ms"));
                    [
                        row.time("ts"),
                        row.text("project"),
                        row.text("outcome"),
                        latency,
                        row.text("entry_id"),
                        row.text("pending_id"),
                    ]
                },
            )
        })
    }
}

fn milliseconds(value: &Value) -> String {
    value.as_f64().map_or("-".into(), |milliseconds| format!("{milliseconds:.1} ms"))
}

fn statistics(stats: &Value) -> String {
    let Some(hit_rate) = stats.at("hit_rate").as_f64() else { return "No calls were found.".into() };
    let mut facts = vec![("calls".to_owned(), stats.text("total")), ("since".into(), stats.time("since"))];
    let outcomes = stats.at("outcomes").as_object().into_iter().flatten().filter(|(_, count)| **count != 0);
    facts.extend(outcomes.map(|(name, count)| (line(name), line(&count.to_string()))));
    facts.push(("hit rate".into(), format!("{:.1}%", hit_rate * 100.0)));
    facts.extend(["p50", "p95"].map(|name| (format!("latency {name}"), milliseconds(stats.at("latency_ms").at(name)))));
    pairs(&facts)
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula audit --action project.answerer
  semula audit --all --json > audit.json")]
pub struct Audit {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only this action, such as project.answerer or entry.delete
    #[arg(long)]
    action: Option<String>,
    #[command(flatten)]
    extent: Extent,
}

impl Audit {
    pub fn run(self, client: &Client) -> Done {
        let query = json!({"project": self.project, "action": self.action});
        List { path: &["audit"], field: "events", query }.show(client, &self.extent, |rows| {
            table(rows, "No events were found.", ["TIME", "BY", "ACTION", "TARGET", "DETAIL"], |row| {
                let (kind, id) = (row.text("principal_kind"), row.text("principal_id"));
                let by = if kind == id { kind } else { format!("{kind}:{id}") };
                let detail = Some(row.text("detail")).filter(|detail| detail != "{}").unwrap_or_default();
                [row.time("ts"), by, row.text("action"), row.text("target"), detail]
            })
        })
    }
}
