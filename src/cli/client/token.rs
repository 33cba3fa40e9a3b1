//! `semula token`

use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::lists::{Extent, List};
use super::render::{Json, table};
use crate::call::Time;
use crate::cli::exit::{self, Done, Exit};
use crate::service::looks_like_ours;

const MILLISECONDS_IN: [(char, i64); 4] = [('s', 1000), ('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];

#[derive(clap::Args)]
#[command(after_help = "These need the operator key.

Examples:
  semula token create ci --scope replay --project evals --expires 90d
  semula token list")]
pub struct Token {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print it this once
    #[command(
        after_help = "Example:\n  key=$(semula token create reviewer --scope record --project evals --expires 12h)"
    )]
    Create {
        /// What it is for
        name: String,
        /// Its role: replay only calls /v1; record also parks, answers and edits; admin also manages projects
        #[arg(long, value_parser = ["replay", "record", "admin"])]
        scope: String,
        /// Bind it to this one project
        #[arg(long)]
        project: Option<String>,
        /// After how long (30m, 12h, 90d), or when (2030-01-05T09:00:00Z) [default: never]
        #[arg(long, value_name = "WHEN", value_parser = expiry)]
        expires: Option<Time>,
    },
    /// List the tokens, without their secrets
    #[command(after_help = "Example:\n  semula token list --json")]
    List,
    /// Make a token invalid from now on
    #[command(after_help = "Example:\n  semula token revoke 01K5Z8Q4M7V2X9C3B6N1D0F8GH")]
    Revoke {
        /// From `semula token list`
        id: String,
    },
}

fn expiry(text: &str) -> Result<Time, &'static str> {
    let from_now = |(unit, milliseconds): (char, i64)| {
        let count: u16 = text.strip_suffix(unit)?.parse().ok()?;
        Some(Time(Time::now().0 + i64::from(count) * milliseconds))
    };
    let time = MILLISECONDS_IN.into_iter().find_map(from_now).or_else(|| Time::parse(text));
    time.ok_or("give up to 65535 of one unit, such as 30m, 12h or 90d, or a time such as 2030-01-05T09:00:00Z")
}

impl Token {
    pub fn run(self, client: &Client) -> Done {
        match self.action {
            Action::Create { name, scope, project, expires } => {
                let body = json!({"name": name, "scope": scope, "project": project, "expires_at": expires});
                let token = client.send(Method::POST, &["tokens"], &body)?;
                exit::eprint(&format!("Created token {}. Keep it now: it cannot be shown again.\n", token.text("id")));
                client.show(&token, |token| token.text("token"))
            }
            Action::List => {
                List { path: &["tokens"], field: "tokens", query: json!({}) }.show(client, &Extent::ALL, |rows| {
                    table(rows, "There are no tokens.", ["ID", "SCOPE", "PROJECT", "STATE", "EXPIRES", "NAME"], |row| {
                        [
                            row.text("id"),
                            row.text("scope"),
                            row.text("project"),
                            state(row),
                            row.time("expires_at"),
                            row.text("name"),
                        ]
                    })
                })
            }
            // It would travel in a URL, which proxies log.
            Action::Revoke { id } if looks_like_ours(id.trim().as_bytes()) => {
                Err(Exit::new(exit::USAGE, "that is the token itself. Give its id, which `semula token list` shows."))
            }
            Action::Revoke { id } => {
                let token = client.send(Method::POST, &["tokens", &id, "revoke"], &json!({}))?;
                client.show(&token, |token| format!("Revoked token {} ({}).", token.text("id"), token.text("name")))
            }
        }
    }
}

fn state(token: &Value) -> String {
    match token.at("expires_at").as_str().and_then(Time::parse) {
        _ if !token.at("revoked_at").is_null() => "revoked",
        Some(end) if end <= Time::now() => "expired",
        _ => "active",
    }
    .into()
}
