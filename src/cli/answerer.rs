//! `semula answerer`, and its `try`: one made-up call through the real runner and validation.
//! Nothing is stored.

use std::future::pending;
use std::process::ExitCode;
use std::time::Instant;

use super::check::Sources;
use super::exit::{self, Done, Exit};
use super::init::Init;
use super::probe::Probe;
use super::tried::{self, describe, labelled, margined};
use super::try_upstream::UpstreamFlags;
use super::{data_dir, server};
use crate::call::{self, Id, Invalid};
use crate::policy::{Answerer, Confinement, Target};
use crate::runner::{Failure, Outcome, Reason, Rehearsal};

#[derive(clap::Subcommand)]
pub enum AnswererCommand {
    /// Print an env file that makes a model CLI the answerer, with its tools, history and settings
    /// off
    Init(Init),
    /// Send the answerer or the upstream one made-up call, and report the outcome and the time.
    /// Needs no server
    #[command(after_help = r#"Examples:
  SEMULA_ANSWERER_COMMAND='["/path/to/answerer"]' semula answerer try --tools --show-stderr
  SEMULA_UPSTREAM_URL=http://127.0.0.1:11434/v1 semula answerer try --model llama3.2

Exits 0 for a valid answer, 1 for a failed run, 4 for a rejected answer, 78 for bad settings."#)]
    Try(Try),
    /// Measure what a run can reach, with a stand-in in the command's place. Calls no model
    Probe(Probe),
}

#[derive(clap::Args)]
pub struct Try {
    /// Make it a call that must be answered with a tool call
    #[arg(long, conflicts_with = "embeddings")]
    tools: bool,
    /// Print the command's stderr, with known secrets masked. A real call's is never shown
    #[arg(long)]
    show_stderr: bool,
    #[command(flatten)]
    upstream: UpstreamFlags,
    #[command(flatten)]
    sources: Sources,
}

impl AnswererCommand {
    pub fn run(self) -> Done {
        match self {
            Self::Init(init) => init.run(),
            Self::Try(flags) => flags.run(),
            Self::Probe(probe) => probe.run(),
        }
    }
}

impl Try {
    fn run(self) -> Done {
        let settings = || self.sources.read_for_an_answerer();
        server::host(settings, async |approved, host| {
            let operator_key = data_dir::noted_key(&approved.server().data_dir)
                .into_iter()
                .collect();
            if self.upstream.choose_it(&approved) {
                return self
                    .upstream
                    .call(&approved, host, operator_key, self.tools)
                    .await;
            }
            let rehearsal = Rehearsal::new(&approved, host, operator_key).await?;
            let Some((rehearsal, answerer)) = rehearsal.zip(approved.answerer()) else {
                return Err(Exit::new(
                    exit::CONFIGURATION,
                    "a hosted server has no answerer and no upstream; unset SEMULA_HOSTED",
                ));
            };
            let done = self.call(&rehearsal, answerer).await;
            rehearsal.drain().await;
            done
        })
    }

    async fn call(&self, rehearsal: &Rehearsal, answerer: &Answerer) -> Done {
        let request = tried::chat_request(tried::MODEL, self.tools)?;
        let (shape, id) = (request.shape(), Id::new());
        exit::print(&format!(
            "Asking {}: {}\n",
            answerer.name().as_str(),
            request.last_message()
        ));
        let mut rejected: Option<(Invalid, String)> = None;
        for attempt in 1..=answerer.attempts() {
            let retry = rejected
                .as_ref()
                .map(|(invalid, output)| (invalid, output.as_str()));
            let input = call::answerer_input(&request, &shape, "default", id, retry);
            let started = Instant::now();
            let (outcome, transcript) = rehearsal.run(input, pending()).await;
            let seconds = started.elapsed().as_secs_f64();
            if self.show_stderr {
                exit::eprint(&margined("stderr", &transcript.stderr));
            }
            let report = |verdict: &str, detail: String| {
                exit::print(&format!(
                    "{verdict} in {seconds:.2} s (attempt {attempt})\n{detail}"
                ));
            };
            let printed = match outcome {
                Outcome::Printed(printed) => printed,
                Outcome::Failed(failure) => {
                    // Some model CLIs print their errors on stdout.
                    let stdout = if failure.reason == Reason::SecretInOutput {
                        ""
                    } else {
                        &transcript.stdout
                    };
                    report(
                        "failed",
                        self.explain(failure, answerer) + &margined("stdout", stdout),
                    );
                    return Ok(ExitCode::from(exit::FAILED));
                }
                Outcome::Cancelled => return Err(Exit::failed("the run was cancelled")),
            };
            match call::judge_output(&request, &printed, answerer.output()) {
                Ok(answer) => {
                    report("answered", describe(&answer));
                    return Ok(ExitCode::SUCCESS);
                }
                Err(invalid) => {
                    report(
                        "rejected",
                        labelled("because", &invalid.message) + &labelled("output", printed.text()),
                    );
                    rejected = Some((invalid, printed.text().to_owned()));
                }
            }
        }
        exit::print(
            "A real call would stay parked. `shape.skeleton` in the input is an answer of the \
             right form.\n",
        );
        Ok(ExitCode::from(exit::REJECTED))
    }

    fn explain(&self, failure: Failure, answerer: &Answerer) -> String {
        let is_confined = matches!(answerer.target(), Target::Command(command)
            if matches!(command.confinement, Confinement::Profile(_)));
        let meaning = match failure.reason {
            Reason::SpawnFailed | Reason::ExitStatus if is_confined => {
                "The command failed under its profile. It sees only the system's files, its own, and \
                 those in SEMULA_ANSWERER_READ, and can write only in its HOME and TMPDIR."
            }
            reason => tried::meaning(reason),
        };
        let hides_stderr = matches!(answerer.target(), Target::Command(_)) && !self.show_stderr;
        let hint = if hides_stderr {
            "\nAdd --show-stderr to see the command's own errors."
        } else {
            ""
        };
        tried::reason(failure, &format!("{meaning}{hint}"))
    }
}
