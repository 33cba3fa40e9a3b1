//! `semula --check`: judges the settings and prints the report, without starting anything.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use super::exit::{self, Done};
use super::report::ReportText;
use crate::policy::{self, Environment, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Checking the settings")]
pub struct Check {
    /// Judge the settings as a start would, and report every finding. Runs nothing, prints no
    /// secret; exits 0 or 78
    #[arg(long)]
    pub check: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// Pass without a command, a webhook or an upstream, as a start does
    #[arg(long)]
    allow_unconfigured: bool,
    #[command(flatten)]
    sources: Sources,
}

/// Where settings come from, besides the environment.
#[derive(Clone, clap::Args)]
pub struct Sources {
    /// Read settings from this file too; the environment wins
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// A site policy file, on top of SEMULA_POLICY
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
}

impl Sources {
    pub fn read(&self) -> (Environment, Options) {
        let mut environment = Environment::from_process();
        self.env_file
            .iter()
            .for_each(|file| environment.load_env_file(file));
        (
            environment,
            Options {
                policy_files: self.policy.clone(),
                ..Options::default()
            },
        )
    }

    /// For a command that has nothing to do without one.
    pub fn read_for_an_answerer(&self) -> (Environment, Options) {
        let (environment, mut options) = self.read();
        options.require_answerer = true;
        (environment, options)
    }
}

impl Check {
    pub fn run(self) -> Done {
        let (environment, options) = self.sources.read();
        let options = Options {
            deny_warnings: self.deny_warnings,
            is_check: true,
            require_answerer: !self.allow_unconfigured,
            ..options
        };
        let report = policy::evaluate(&environment, &options).report;
        if self.json {
            exit::print(&format!("{:#}\n", report.json()));
        } else {
            exit::print(&report.text(wants_colour(&std::io::stdout(), &environment)));
        }
        Ok(if report.ok() {
            ExitCode::SUCCESS
        } else {
            ExitCode::from(exit::CONFIGURATION)
        })
    }
}

pub fn wants_colour(stream: &impl IsTerminal, environment: &Environment) -> bool {
    stream.is_terminal()
        && environment.plain("NO_COLOR").is_none()
        && environment.plain("TERM").as_deref() != Some("dumb")
}
