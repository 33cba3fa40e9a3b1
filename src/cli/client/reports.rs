//! `semula test-match`, `log`, `spend` and `audit`

use std::path::PathBuf;

use clap::ArgGroup;
use reqwest::Method;

use super::exchange::Outgoing;
use super::input::{self, one_of};
use super::lists::{Extent, List};
use super::render::{cell, pairs, table, time};
use super::{Client, project};
use crate::cli::exit::Done;
use crate::model::CallOutcome;
use crate::wire::field;
use crate::wire::replies::{
    self, AuditEvent, AuditEvents, CallRecord, CallStats, Calls, Match, Would,
};
use crate::wire::requests::{self, AuditLog, CallLog, InProject, Ledger};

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
        let body = Outgoing::of(requests::TestMatch {
            prompt: self.prompt,
            model: self.model,
            request,
        })?;
        client.show(
            &client.send(Method::POST, &["projects", &project, "test-match"], body)?,
            verdict,
        )
    }
}

fn verdict(found: Match) -> String {
    let entry = cell(found.entry_id);
    let fate = match found.would {
        Would::Replay => return format!("A hit: entry {entry} would be replayed."),
        Would::Park => "parked",
        Would::Miss => "refused",
    };
    let nearest = match found.nearest {
        None if found.matched => {
            format!("Entry {entry} matches, but lacks a sample that the call needs.")
        }
        None => "The project has no entries to compare it with.".into(),
        Some(nearest) => pairs(&[
            ("nearest entry", cell(nearest.entry_id)),
            ("its last message", cell(nearest.last_message)),
            ("first differs at", cell(nearest.differs_at)),
            ("score", cell(nearest.score)),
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
    #[arg(long, value_parser = one_of::<CallOutcome, _>(CallOutcome::ALL.map(CallOutcome::as_str)))]
    outcome: Option<CallOutcome>,
    /// Counts and latencies, instead of the calls
    #[arg(long, conflicts_with_all = ["outcome", "limit", "all"])]
    stats: bool,
    #[command(flatten)]
    extent: Extent,
}

impl Log {
    pub fn run(self, client: &Client) -> Done {
        if self.stats {
            let query = Outgoing::default().with(field!(InProject.project), self.project)?;
            return client.show(&client.query(&["log", "stats"], &query)?, statistics);
        }
        let query = Outgoing::of(CallLog {
            outcome: self.outcome,
            ..CallLog::default()
        })?;
        let query = query.with(field!(CallLog.project), self.project)?;
        let list = List {
            path: &["log"],
            query,
            rows: field!(Calls.calls),
            id: field!(CallRecord.id),
        };
        list.show(client, &self.extent, calls)
    }
}

fn calls(list: Calls) -> String {
    let headings = [
        "TIME",
        "PROJECT",
        "OUTCOME",
        "LATENCY",
        "ENTRY",
        "PARKED AS",
    ];
    table(&list.calls, "No calls were found.", headings, |call| {
        [
            time(call.ts),
            cell(&call.project),
            cell(call.outcome),
            milliseconds(Some(call.latency_ms)),
            cell(call.entry_id),
            cell(call.pending_id),
        ]
    })
}

fn milliseconds(latency: Option<f64>) -> String {
    latency.map_or("-".into(), |milliseconds| format!("{milliseconds:.1} ms"))
}

fn statistics(stats: CallStats) -> String {
    let Some(hit_rate) = stats.hit_rate else {
        return "No calls were found.".into();
    };
    let mut facts = vec![("calls", cell(stats.total)), ("since", time(stats.since))];
    let outcomes = stats.outcomes.into_iter().filter(|(_, count)| *count != 0);
    facts.extend(outcomes.map(|(outcome, count)| (outcome.as_str(), cell(count))));
    facts.extend([
        ("hit rate", format!("{:.1}%", hit_rate * 100.0)),
        ("latency p50", milliseconds(stats.latency_ms.p50)),
        ("latency p95", milliseconds(stats.latency_ms.p95)),
    ]);
    pairs(&facts)
}

#[derive(clap::Args)]
#[command(
    after_help = "Tokens are those that the answerer reported, and are never estimated.

Examples:
  semula spend
  semula spend --project evals --since 2027-01-01T00:00:00Z --json"
)]
pub struct Spend {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only calls that were taken at this time or later, such as 2027-01-05T09:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
}

impl Spend {
    pub fn run(self, client: &Client) -> Done {
        let query = Outgoing::default().with(field!(Ledger.project), self.project)?;
        let query = query.with(field!(Ledger.since), self.since)?;
        client.show(&client.query(&["spend"], &query)?, totals)
    }
}

fn totals(spend: replies::Spend) -> String {
    let headings = [
        "PROJECT",
        "CALLS",
        "RUNS",
        "FAILURES",
        "SECONDS",
        "PROMPT TOKENS",
        "COMPLETION TOKENS",
    ];
    table(&spend.projects, "No runs were found.", headings, |row| {
        [
            cell(&row.project),
            cell(row.calls),
            cell(row.runs),
            cell(row.failures),
            format!("{:.1}", row.seconds),
            cell(row.prompt_tokens),
            cell(row.completion_tokens),
        ]
    })
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula audit --action project.answerer
  semula audit --after 01K5Z8Q4M7V2X9C3B6N1D0F8GH --all --json
  semula audit --all --json > audit.json")]
pub struct Audit {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only this action, such as project.answerer or entry.delete
    #[arg(long)]
    action: Option<String>,
    /// Only events after this one, oldest first; 0 is the start
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    #[command(flatten)]
    extent: Extent,
}

impl Audit {
    pub fn run(self, client: &Client) -> Done {
        let query = Outgoing::of(AuditLog {
            action: self.action,
            ..AuditLog::default()
        })?;
        let query = query.with(field!(AuditLog.project), self.project)?;
        let query = query.with(field!(AuditLog.after_id), self.after)?;
        let list = List {
            path: &["audit"],
            query,
            rows: field!(AuditEvents.events),
            id: field!(AuditEvent.id),
        };
        list.show(client, &self.extent, events)
    }
}

fn events(list: AuditEvents) -> String {
    let headings = ["TIME", "BY", "ACTION", "TARGET", "DETAIL"];
    table(&list.events, "No events were found.", headings, |event| {
        let (kind, id) = (cell(&event.principal_kind), cell(&event.principal_id));
        let by = if kind == id {
            kind
        } else {
            format!("{kind}:{id}")
        };
        let detail = Some(cell(&event.detail))
            .filter(|detail| detail != "{}")
            .unwrap_or_default();
        [
            time(event.ts),
            by,
            cell(&event.action),
            cell(&event.target),
            detail,
        ]
    })
}
