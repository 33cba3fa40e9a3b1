//! Parses the command line and runs the command that it names.

mod adapter;
mod allocator;
mod answerer;
mod check;
mod client;
mod data_dir;
mod exit;
mod init;
mod policy;
mod probe;
mod recordings;
mod report;
mod run;
mod serve;
mod server;
mod shell;
mod tried;
mod try_upstream;

#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[cfg(any(test, feature = "fuzzing"))]
pub use report::ReportText;

use crate::runner;
use crate::secret::log;
use exit::{Done, Exit};

/// A fake LLM server. A call with no recording is answered by one fresh process of your choosing,
/// then replayed from then on.
#[derive(Parser)]
#[command(
    name = "semula",
    version,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    check: check::Check,
}

#[derive(Subcommand)]
enum Command {
    /// Run an app or eval against a server of its own, recording what is new
    Run(run::Run),
    /// Start a server
    Serve(serve::Serve),
    /// List, compare, review, view, prune or upgrade a directory of recordings
    #[command(subcommand)]
    Recordings(recordings::RecordingsCommand),
    /// Set up the answerer, try it without a server, or measure what it can reach
    #[command(subcommand)]
    Answerer(answerer::AnswererCommand),
    /// Be the answerer, by way of a model CLI. For SEMULA_ANSWERER_COMMAND
    #[command(subcommand)]
    Adapter(adapter::AdapterCommand),
    /// Read the rules that settings are judged by
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    #[command(flatten)]
    Client(client::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  semula completions bash > \
                      ~/.local/share/bash-completion/completions/semula")]
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    log::hide_panic_messages();
    if let Some(status) = runner::supervise_if_asked().or_else(runner::stand_in_if_asked) {
        return status;
    }
    exit::finish(run_command())
}

fn run_command() -> Done {
    // Any command may have keys in its environment, and a run may be reading `/proc` right now.
    if let Err(error) = runner::hide_own_memory() {
        return Err(Exit::failed(format!(
            "cannot hide this process's memory from others: {error}"
        )));
    }
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(usage) => return Ok(exit::print_usage(&usage)),
    };
    match arguments.command {
        Some(Command::Run(run)) => run.run(),
        Some(Command::Serve(serve)) => serve.run(),
        Some(Command::Client(command)) => command.run(),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "semula", &mut script);
            exit::print(&String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
        Some(Command::Recordings(command)) => command.run(),
        Some(Command::Answerer(command)) => command.run(),
        Some(Command::Adapter(command)) => command.run(),
        Some(Command::Policy(command)) => command.run(),
        None if arguments.check.check => arguments.check.run(),
        None => Err(Exit::new(
            exit::USAGE,
            "name a command or --check; `semula --help` lists them",
        )),
    }
}
