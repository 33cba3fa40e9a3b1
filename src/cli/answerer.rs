//! `semula answerer`, and its `try`: one made-up call through the real runner and validation.
//! Nothing is stored.

use std::future::pending;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};

use super::check::Sources;
use super::exit::{self, Done, Exit};
use super::init::Init;
use super::probe::Probe;
use super::{data_dir, server};
use crate::call::{self, Answer, Id, Invalid, Request};
use crate::policy::{Answerer, Confinement, Target};
use crate::runner::{Failure, Outcome, Reason, Rehearsal};
use crate::secret::terminal::printable;

const SHOWN_CHARACTERS: usize = 2000;

#[derive(clap::Subcommand)]
pub enum AnswererCommand {
    /// Print an env file that makes a model CLI the answerer, with its tools, history and settings
    /// off
    Init(Init),
    /// Send the answerer one made-up call, and report the outcome and the time. Needs no server
    #[command(after_help = r#"Example:
  SEMULA_ANSWERER_COMMAND='["/path/to/answerer"]' semula answerer try --tools --show-stderr

Exits 0 for a valid answer, 1 for a failed run, 4 for a rejected answer, 78 for bad settings."#)]
    Try(Try),
    /// Measure what a run can reach, with a stand-in in the command's place. Calls no model
    Probe(Probe),
}

#[derive(clap::Args)]
pub struct Try {
    /// Make it a call that must be answered with a tool call
    #[arg(long)]
    tools: bool,
    /// Print the command's stderr, with known secrets masked. A real call's is never shown
    #[arg(long)]
    show_stderr: bool,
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
            let rehearsal = Rehearsal::new(&approved, host, operator_key).await?;
            let Some((rehearsal, answerer)) = rehearsal.zip(approved.answerer()) else {
                return Err(Exit::new(
                    exit::CONFIGURATION,
                    "a hosted server has no answerer; unset SEMULA_HOSTED",
                ));
            };
            let done = self.call(&rehearsal, answerer).await;
            rehearsal.drain().await;
            done
        })
    }

    async fn call(&self, rehearsal: &Rehearsal, answerer: &Answerer) -> Done {
        let request =
            Request::from_chat(self.request()).map_err(|invalid| Exit::failed(invalid.message))?;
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

    fn request(&self) -> Value {
        let ask = |prompt| json!([{"role": "user", "content": prompt}]);
        if !self.tools {
            return json!({
                "model": "semula",
                "messages": ask("In one word, what is the capital of France?"),
            });
        }
        let city = json!({
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
        });
        let tool = json!({
            "name": "get_weather",
            "description": "Today's weather in a city",
            "parameters": city,
        });
        json!({
            "model": "semula",
            "messages": ask("What is the weather in Paris?"),
            "tools": [{"type": "function", "function": tool}],
            "tool_choice": "required",
        })
    }

    fn explain(&self, Failure { reason, status }: Failure, answerer: &Answerer) -> String {
        let is_confined = matches!(answerer.target(), Target::Command(command)
            if matches!(command.confinement, Confinement::Profile(_)));
        let meaning = match reason {
            Reason::SpawnFailed | Reason::ExitStatus if is_confined => {
                "The command failed under its profile. It sees only the system's files, its own, and \
                 those in SEMULA_ANSWERER_READ, and can write only in its HOME and TMPDIR."
            }
            Reason::SpawnFailed => {
                "The program could not be started. Check that it is built for this machine."
            }
            Reason::ExitStatus => {
                "The command failed. It starts in an empty directory, with few variables."
            }
            Reason::Signal => "The command was killed by a signal.",
            Reason::Timeout => "It did not finish within SEMULA_ANSWERER_TIMEOUT.",
            Reason::NoOutput => {
                "It gave no answer. A command answers on stdout, a webhook in its response body."
            }
            Reason::OutputTooLong => {
                "The answer is longer than output_bytes in `semula policy show`."
            }
            Reason::NotUtf8 => "The answer is not UTF-8 text.",
            Reason::SecretInOutput => {
                "The answer contains a configured secret, so it is not shown."
            }
            Reason::HttpStatus => "The webhook's status was not 2xx. Redirects are not followed.",
            Reason::Unreachable => {
                "The connection or TLS failed. No proxy is used; SSL_CERT_FILE names other roots."
            }
            _ => "The run was ended from outside.",
        };
        let code = format!(
            "{}{}",
            reason.code(),
            status
                .map(|status| format!(" {status}"))
                .unwrap_or_default()
        );
        let hides_stderr = matches!(answerer.target(), Target::Command(_)) && !self.show_stderr;
        let hint = if hides_stderr {
            "\nAdd --show-stderr to see the command's own errors."
        } else {
            ""
        };
        labelled("reason", &format!("{code}\n{meaning}{hint}"))
    }
}

fn margined(stream: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("  {stream}| {line}\n"))
        .collect()
}

fn describe(answer: &Answer) -> String {
    let content = answer.content().map(|content| labelled("content", content));
    let calls = answer
        .tool_calls()
        .iter()
        .map(|call| format!("{} {}", call.function.name, call.function.arguments));
    let refusal = answer.refusal().map(|refusal| labelled("refusal", refusal));
    content
        .into_iter()
        .chain(refusal)
        .chain(calls.map(|call| labelled("call", &call)))
        .collect()
}

/// The answerer's text is untrusted, so it is escaped and kept short.
fn labelled(label: &str, text: &str) -> String {
    let lines: Vec<String> = call::shorten(text, SHOWN_CHARACTERS)
        .lines()
        .map(printable)
        .collect();
    format!("  {label:<9}{}\n", lines.join("\n           "))
}
