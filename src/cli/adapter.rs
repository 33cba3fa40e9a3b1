//! `semula adapter claude`: reads one call on stdin and prints the adapter's answer.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use super::exit::{self, Done, Exit};
use super::init::model_name;
use crate::adapter::{self, Claude, Error};
use crate::policy::{Adapter, Environment};
use crate::secret::terminal::printable;

/// A real call's stderr is never shown, so the status is all that tells an operator which of these
/// it was.
const CANNOT_PASS_ON: u8 = 65;
const CANNOT_START: u8 = 127;

#[derive(clap::Subcommand)]
pub enum AdapterCommand {
    /// Read one call on stdin, have claude answer it, and print the payload
    #[command(after_help = r#"Example:
  SEMULA_ANSWERER_COMMAND='["semula", "adapter", "claude", "--model", "sonnet"]' semula answerer try

Exits 1 if claude or its provider fails, 65 if the call cannot be passed on whole, 127 if claude does not start."#)]
    Claude {
        /// The model that answers [default: claude's]
        #[arg(long, value_parser = model_name)]
        model: Option<String>,
        /// The policy adds this, to name the file that it judged.
        #[arg(long, hide = true, default_value = "claude")]
        program: PathBuf,
    },
}

impl AdapterCommand {
    pub fn run(self) -> Done {
        let Self::Claude { model, program } = self;
        if std::io::stdin().is_terminal() {
            return Err(Exit::new(
                exit::USAGE,
                "an adapter is for semula to run: see `semula answerer init claude`",
            ));
        }
        let mut input = Vec::new();
        std::io::stdin()
            .read_to_end(&mut input)
            .map_err(Exit::failed)?;
        let has_api_key = Environment::from_process()
            .plain(Adapter::API_KEY)
            .is_some();
        let output = adapter::answer(
            &input,
            &Claude {
                program,
                model,
                has_api_key,
            },
        )
        .map_err(|error| {
            let code = match error {
                Error::CannotPassOn(_) => CANNOT_PASS_ON,
                Error::CannotStart(_) => CANNOT_START,
                Error::Failed(_) => exit::FAILED,
            };
            Exit::new(code, printable(&error.to_string()))
        })?;
        exit::print(&(output + "\n"));
        Ok(ExitCode::SUCCESS)
    }
}
