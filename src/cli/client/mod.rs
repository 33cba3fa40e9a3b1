//! The commands that talk to a running server.

mod connection;
pub mod conversation;
mod entry;
mod exchange;
mod export;
mod import;
mod input;
mod lists;
mod pending;
mod project;
pub mod render;
mod reports;
#[cfg(feature = "mcp")]
mod stdio_mcp;
mod steering;
mod token;
mod transfer;

pub use connection::{Client, Connection};

use super::exit::Done;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the parked calls, oldest first
    Pending(Connected<pending::Pending>),
    /// Show a parked call, and the form that its answer needs
    Show(Connected<pending::Show>),
    /// Take the oldest parked call that nobody holds, and show it
    Claim(Connected<pending::Claim>),
    /// Answer a parked call
    Answer(Connected<pending::Answer>),
    /// Have the answerer try failed calls again, and end its pause
    Retry(Connected<steering::Retry>),
    /// Delete parked calls
    Drop(Connected<steering::Drop>),
    /// Show or set what a project does with a call that has no recording
    Mode(Connected<project::Mode>),
    /// List, create, configure and delete projects
    Project(Connected<project::Project>),
    /// Review, edit, pin and delete recordings
    Entry(Connected<entry::Entry>),
    /// Say which entry a request would get, or why none; changes nothing
    TestMatch(Connected<reports::TestMatch>),
    /// List the latest calls, newest first
    Log(Connected<reports::Log>),
    /// Show what the answerer has cost: calls, runs, time and tokens
    Spend(Connected<reports::Spend>),
    /// List who changed what, newest first
    Audit(Connected<reports::Audit>),
    /// Write a project's recordings to a directory, for git
    Export(Connected<export::Export>),
    /// Add a directory's recordings to a project; switches its answerer off
    Import(Connected<import::Import>),
    /// Create, list and revoke tokens
    Token(Connected<token::Token>),
    /// Offer the server's tools to an agent, as an MCP server on stdin and stdout
    #[cfg(feature = "mcp")]
    Mcp(stdio_mcp::Mcp),
}

/// A command's own arguments, with those that they all have.
#[derive(clap::Args)]
pub struct Connected<A: clap::Args> {
    #[command(flatten)]
    arguments: A,
    #[command(flatten)]
    connection: Connection,
}

impl<A: clap::Args> Connected<A> {
    pub fn run(self, command: impl FnOnce(A, &Client) -> Done) -> Done {
        command(self.arguments, &self.connection.open()?)
    }
}

impl Command {
    pub fn run(self) -> Done {
        match self {
            Self::Pending(it) => it.run(pending::Pending::run),
            Self::Show(it) => it.run(pending::Show::run),
            Self::Claim(it) => it.run(pending::Claim::run),
            Self::Answer(it) => it.run(pending::Answer::run),
            Self::Retry(it) => it.run(steering::Retry::run),
            Self::Drop(it) => it.run(steering::Drop::run),
            Self::Mode(it) => it.run(project::Mode::run),
            Self::Project(it) => it.run(project::Project::run),
            Self::Entry(it) => it.run(entry::Entry::run),
            Self::TestMatch(it) => it.run(reports::TestMatch::run),
            Self::Log(it) => it.run(reports::Log::run),
            Self::Spend(it) => it.run(reports::Spend::run),
            Self::Audit(it) => it.run(reports::Audit::run),
            Self::Export(it) => it.run(export::Export::run),
            Self::Import(it) => it.run(import::Import::run),
            Self::Token(it) => it.run(token::Token::run),
            #[cfg(feature = "mcp")]
            Self::Mcp(it) => it.run(),
        }
    }
}
