//! The arguments of `semula run`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::call::Time;
use crate::cli::check::Sources;
use crate::model::ProjectId;
use crate::policy::Role;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RunMode {
    /// Replay what is recorded, and have the rest answered
    Record,
    /// A call with no recording gets an error
    Replay,
    /// Replay, and exit 1 after any miss, even if the command swallowed the error
    Strict,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum AppRole {
    /// It may call, and have its misses answered
    App,
    /// It may also read, answer and edit the project's recordings
    Record,
}

impl From<AppRole> for Role {
    fn from(role: AppRole) -> Role {
        match role {
            AppRole::App => Role::App,
            AppRole::Record => Role::Record,
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  SEMULA_ANSWERER_COMMAND='["/path/to/answerer"]' semula run --samples 3 -- python eval.py
  semula run --recordings recordings --mode strict --deny-refused -- pytest"#)]
pub struct Run {
    /// [default: record if an answerer is configured, else replay]
    #[arg(long, value_enum)]
    pub(super) mode: Option<RunMode>,
    /// Keep the recordings as files in this directory, for git, instead of in the data directory
    #[arg(long, value_name = "DIR")]
    pub(super) recordings: Option<PathBuf>,
    /// The project that holds the recordings; created if need be [default: that of --recordings,
    /// else default]
    #[arg(long, value_parser = |id: &str| ProjectId::parse(id).ok_or(ProjectId::RULE))]
    pub(super) project: Option<ProjectId>,
    /// Independent answers per request, for evals with epochs [default: the project's setting]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=128))]
    pub(super) samples: Option<u32>,
    /// The most new calls that this run may have answered [default: the project's setting, else
    /// 200]
    #[arg(long, value_name = "N")]
    pub(super) max_misses: Option<u32>,
    /// Pause the answerer after this many runs in a row without an answer [default: the project's
    /// setting, else 10]
    #[arg(long, value_name = "N|none", value_parser = limit)]
    pub(super) max_failures: Option<Limit>,
    /// Replace the unpinned answers that this run asks for
    #[arg(long)]
    rerecord: bool,
    /// Like --rerecord, but only answers recorded before this time, such as 2027-01-05T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    rerecord_before: Option<Time>,
    /// Exit 1 after any call that was refused as invalid, even if the command swallowed the error
    #[arg(long)]
    pub(super) deny_refused: bool,
    /// The role of the token that CMD gets
    #[arg(long, value_enum, default_value = "record")]
    pub(super) role: AppRole,
    #[command(flatten)]
    pub(super) sources: Sources,
    #[arg(long, hide = true)]
    pub(super) as_server: bool,
    /// The app or eval to run, after `--`
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    pub(super) command: Vec<OsString>,
}

impl Run {
    /// Plain `--rerecord` replaces even an answer whose time lies in the future.
    pub(super) fn replaces_before(&self) -> Option<Time> {
        self.rerecord_before
            .or(self.rerecord.then_some(Time(i64::MAX)))
    }

    pub(super) fn is_strict(&self) -> bool {
        self.mode == Some(RunMode::Strict)
    }
}

#[derive(Clone, Copy)]
pub struct Limit(pub Option<u32>);

fn limit(text: &str) -> Result<Limit, &'static str> {
    match text.parse() {
        Ok(most @ 1..) => Ok(Limit(Some(most))),
        _ if text == "none" => Ok(Limit(None)),
        _ => Err("give a whole number, 1 or more, or `none`"),
    }
}

fn time(text: &str) -> Result<Time, &'static str> {
    Time::parse(text).ok_or("write a date and a time with its zone, such as 2027-01-05T09:00:00Z")
}
