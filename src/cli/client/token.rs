//! `semula token`

use reqwest::Method;

use super::Client;
use super::exchange::Outgoing;
use super::input::one_of;
use super::lists::{Extent, List};
use super::render::{cell, table, time};
use crate::call::Time;
use crate::cli::exit::{self, Done, Exit};
use crate::policy::Role;
use crate::service::looks_like_ours;
use crate::wire::field;
use crate::wire::replies::{self, NewToken, Tokens};
use crate::wire::requests::CreateToken;

const MILLISECONDS_IN: [(char, i64); 4] = [
    ('s', 1000),
    ('m', 60_000),
    ('h', 3_600_000),
    ('d', 86_400_000),
];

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
        after_help = "Example:\n  key=$(semula token create reviewer --scope record --project \
                      evals --expires 12h)"
    )]
    Create {
        /// What it is for
        name: String,
        /// Its role: replay only calls /v1; app also has its misses answered; record also reads,
        /// answers and edits; admin also manages projects
        #[arg(long, value_parser = one_of::<Role, _>(["replay", "app", "record", "admin"]))]
        scope: Role,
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
    let time = MILLISECONDS_IN
        .into_iter()
        .find_map(from_now)
        .or_else(|| Time::parse(text));
    time.ok_or(
        "give up to 65535 of one unit, such as 30m, 12h or 90d, or a time such as \
         2030-01-05T09:00:00Z",
    )
}

impl Token {
    pub fn run(self, client: &Client) -> Done {
        match self.action {
            Action::Create {
                name,
                scope,
                project,
                expires,
            } => {
                let body = Outgoing::of(CreateToken {
                    name,
                    scope,
                    project: None,
                    expires_at: expires,
                })?;
                let body = body.with(field!(CreateToken.project), project)?;
                let reply = client.send::<NewToken>(Method::POST, &["tokens"], body)?;
                let id = reply.read()?.record.id;
                exit::eprint(&format!(
                    "Created token {id}. Keep it now: it cannot be shown again.\n"
                ));
                client.show(&reply, |new| cell(new.token))
            }
            Action::List => {
                let (rows, id) = (field!(Tokens.tokens), field!(replies::Token.id));
                let list = List {
                    path: &["tokens"],
                    query: Outgoing::default(),
                    rows,
                    id,
                };
                list.show(client, &Extent::ALL, in_brief)
            }
            // It would travel in a URL, which proxies log.
            Action::Revoke { id } if looks_like_ours(id.trim().as_bytes()) => Err(Exit::new(
                exit::USAGE,
                "that is the token itself. Give its id, which `semula token list` shows.",
            )),
            Action::Revoke { id } => {
                let reply = client.send(
                    Method::POST,
                    &["tokens", &id, "revoke"],
                    Outgoing::default(),
                )?;
                client.show(&reply, |token: replies::Token| {
                    format!("Revoked token {} ({}).", token.id, cell(token.name))
                })
            }
        }
    }
}

fn in_brief(list: Tokens) -> String {
    let headings = ["ID", "SCOPE", "PROJECT", "STATE", "EXPIRES", "NAME"];
    table(&list.tokens, "There are no tokens.", headings, |token| {
        [
            cell(token.id),
            cell(token.scope),
            cell(&token.project),
            state(token).into(),
            time(token.expires_at),
            cell(&token.name),
        ]
    })
}

fn state(token: &replies::Token) -> &'static str {
    match token.expires_at {
        _ if token.revoked_at.is_some() => "revoked",
        Some(end) if end <= Time::now() => "expired",
        _ => "active",
    }
}
