//! The arguments of `semula run`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::call::Time;
use crate::cli::check::Sources;
use crate::model::{ProjectId, Routes, SourceKind, is_name};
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RecordThrough {
    /// The upstream answers every call, in the answerer's place
    All,
    /// The upstream gives the embeddings, and the answerer all else
    Embeddings,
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

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Unused {
    /// List them in the summary
    Report,
    /// Delete those that are not pinned, if the command exited with 0 and every call was served
    Prune,
    /// List them, and exit 1 if one is not pinned
    Fail,
}

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  SEMULA_ANSWERER_COMMAND='["/path/to/answerer"]' semula run --samples 3 -- python eval.py
  SEMULA_UPSTREAM_URL=http://127.0.0.1:8081/v1 semula run --record-through -- python eval.py
  semula run --recordings recordings --mode strict --deny-refused -- pytest
  semula run --recordings recordings --unused prune -- pytest"#)]
pub struct Run {
    /// [default: record with an answerer or --record-through, else replay]
    #[arg(long, value_enum)]
    pub(super) mode: Option<RunMode>,
    /// Record from the model at SEMULA_UPSTREAM_URL, with --max-misses as the budget
    #[arg(long, value_enum, value_name = "WHAT", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "all")]
    pub(super) record_through: Option<RecordThrough>,
    /// The chat model to ask the upstream for [default: the project's setting, else the app's]
    #[arg(long, value_name = "MODEL", requires = "record_through", value_parser = model)]
    pub(super) upstream_model: Option<String>,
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
    /// Write the run's misses, refusals and failures, and the recordings that it used, as JSON
    #[arg(long, value_name = "FILE")]
    pub(super) report: Option<PathBuf>,
    /// What to do about the recordings that this run never served
    #[arg(long, value_enum, value_name = "ACTION")]
    pub(super) unused: Option<Unused>,
    /// The role of the token that CMD gets
    #[arg(long, value_enum, default_value = "record")]
    pub(super) role: AppRole,
    #[command(flatten)]
    pub(super) sources: Sources,
    #[arg(long, hide = true)]
    pub(super) as_server: bool,
    /// For a program that wraps this command: its own option that records, for the summary to name
    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub(super) record_with: Option<String>,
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

    /// Who answers the calls that have no recording.
    pub(super) fn routes(&self, has_answerer: bool) -> Routes {
        if matches!(self.mode, Some(RunMode::Replay | RunMode::Strict)) {
            return Routes::default();
        }
        Routes {
            conversations: match self.record_through {
                Some(RecordThrough::All) => Some(SourceKind::Upstream),
                _ => has_answerer.then_some(SourceKind::Answerer),
            },
            embeddings: self.record_through.map(|_| SourceKind::Upstream),
        }
    }

    pub(super) fn needs_findings(&self) -> bool {
        self.report.is_some() || self.unused.is_some()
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

fn model(text: &str) -> Result<String, &'static str> {
    is_name(text)
        .then(|| text.into())
        .ok_or("give a model's id")
}
