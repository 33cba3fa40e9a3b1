//! The server of a run, and the link to it: it reports on its stdout, and stops when its stdin
//! closes. A byte before that says that the app has succeeded.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::sync::mpsc::Sender;
use std::thread::JoinHandle;
use std::time::Duration;

use secrecy::ExposeSecret;
use tokio::io::AsyncReadExt;

use super::arguments::{Run, RunMode};
use super::events::{Event, Ready, Report};
use super::unused;
use crate::bundle::{Loaded, Recordings};
use crate::cli::allocator;
use crate::cli::exit::{self, Done, Exit};
use crate::cli::server::{self, Running};
use crate::model::SourceKind;
use crate::policy::{Mode, Options};
use crate::runner;
use crate::service::{self, RunFlags, RunSetup, new_key};
use crate::wire::Problem;

const REPORT_INTERVAL: Duration = Duration::from_millis(250);
const HOW_TO_RECORD: &str = "To record from a model, set SEMULA_ANSWERER_COMMAND, or set \
    SEMULA_UPSTREAM_URL and add --record-through.";

pub struct ServerProcess {
    child: Child,
    reader: JoinHandle<()>,
}

impl ServerProcess {
    /// Runs this same command line again, as the server.
    pub fn start(events: Sender<Event>) -> Result<Self, Exit> {
        let cannot = |error| Exit::failed(format!("cannot start the server: {error}"));
        let mut command = Command::new(runner::own_executable());
        command
            .arg0("semula")
            .args(["run", "--as-server"])
            .args(std::env::args_os().skip(2));
        // In a group of its own, so that it serves on while the app handles Ctrl-C.
        let mut child = command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot)?;
        let stdout = child.stdout.take();
        let reader = std::thread::spawn(move || {
            let lines = stdout
                .into_iter()
                .flat_map(|stdout| BufReader::new(stdout).lines().map_while(Result::ok));
            for report in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
                let _ = events.send(Event::Server(report));
            }
            let _ = events.send(Event::ServerGone);
        });
        Ok(Self { child, reader })
    }

    pub fn tell_of_success(&mut self) {
        if let Some(stdin) = &mut self.child.stdin {
            let _ = stdin.write_all(b"0");
        }
    }

    /// Returns once its last report has been passed on.
    pub fn finish(mut self) -> Option<ExitStatus> {
        let status = self.child.wait().ok();
        self.reader.join().ok().and(status)
    }
}

pub fn serve(run: &Run) -> Done {
    allocator::restart_tuned();
    let settings = || {
        let (mut environment, options) = run.sources.read();
        environment.set("SEMULA_HOST", "127.0.0.1");
        environment.set("SEMULA_PORT", "0");
        if environment.plain("SEMULA_LOG").is_none() {
            environment.set("SEMULA_LOG", "warn");
        }
        (
            environment,
            Options {
                recordings: run.recordings.clone(),
                ..options
            },
        )
    };
    server::host(settings, async |approved, host| {
        let has_answerer = approved.answerer().is_some();
        let (routes, has_upstream) = (run.routes(has_answerer), approved.upstream().is_some());
        let records = run.mode == Some(RunMode::Record) || !routes.is_empty();
        if routes.has(SourceKind::Upstream) && !has_upstream {
            return Err(Exit::new(
                exit::USAGE,
                "--record-through needs an upstream: set SEMULA_UPSTREAM_URL to a base URL such \
                 as http://127.0.0.1:8081/v1, on a server that is not hosted",
            ));
        }
        if run.replaces_before().is_some() && !records {
            return Err(Exit::new(
                exit::USAGE,
                "--rerecord needs an answerer: set SEMULA_ANSWERER_COMMAND, or use --record-through",
            ));
        }
        if records && routes.is_empty() && run.record_with.is_none() {
            exit::tell([format!(
                "No model is asked, so a new call waits for a person or an agent. {HOW_TO_RECORD}"
            )]);
        }
        let (recordings, loaded) = match &run.recordings {
            Some(dir) if records => Some(Recordings::open(dir, run.project.as_ref())?).unzip(),
            Some(dir) => (None, Some(run.read_to_replay(dir)?)),
            None => (None, None),
        };
        let project = loaded
            .as_ref()
            .map(|loaded| &loaded.project)
            .or(run.project.as_ref())
            .cloned()
            .unwrap_or_default();
        let flags = RunFlags {
            project: project.clone(),
            mode: if records { Mode::Record } else { Mode::Replay },
            routes,
            upstream_model: run.upstream_model.clone(),
            samples: run.samples,
            max_misses: run.max_misses,
            max_failures: run.max_failures.map(|limit| limit.0),
            rerecord_before: run.replaces_before(),
            takes_notes: run.needs_findings(),
        };
        let key = new_key().map_err(Exit::failed)?;
        let token = key.expose_secret().into();
        let mut server = Running::start(
            &approved,
            host,
            Some(RunSetup {
                flags,
                key,
                role: run.role.into(),
                recordings,
            }),
            loaded,
        )
        .await?;
        let started = server
            .run
            .clone()
            .ok_or_else(|| Exit::failed("the run did not begin"))?;
        let (url, is_hosted, began) = (
            server.url.clone(),
            approved.server().hosted,
            started.began(),
        );
        let secret_variables = approved.server().secret_variables.iter();
        report(&Report::Ready(Ready {
            url,
            project,
            token,
            secret_variables: secret_variables.map(|name| (*name).into()).collect(),
            has_answerer,
            has_upstream,
            is_hosted,
            began,
        }));

        let reporting = async {
            loop {
                tokio::time::sleep(REPORT_INTERVAL).await;
                report(&Report::Tally(started.tally().await.into()));
            }
        };
        let mut lifeline = tokio::io::stdin();
        let (told, app_succeeded) = tokio::select! {
            told = server.told_to_stop() => (told, false),
            read = lifeline.read_u8() => (Ok(()), read.is_ok()),
            never = reporting => never,
        };
        server.end_work().await;
        report(&Report::Tally(started.last_tally().await.into()));
        let reported = report_findings(run, &started, app_succeeded).await;
        server.close().await;
        told.and(reported).map(|()| ExitCode::SUCCESS)
    })
}

impl Run {
    fn read_to_replay(&self, directory: &Path) -> Result<Loaded, Problem> {
        Loaded::read(directory, self.project.as_ref()).map_err(|mut problem| {
            // With no mode given, this may well be a first run that was meant to record.
            if self.mode.is_none() && self.record_with.is_none() && !directory.exists() {
                problem.message = format!("{} {HOW_TO_RECORD}", problem.message);
            }
            problem
        })
    }
}

async fn report_findings(
    run: &Run,
    started: &service::Run,
    app_succeeded: bool,
) -> Result<(), Exit> {
    if let Some(mut findings) = started.findings(app_succeeded).await? {
        // A directory is pruned by the parent, once this process has let go of it.
        if run.recordings.is_none() && unused::is_to_prune(run, &findings) {
            started.prune(&mut findings).await;
        }
        report(&Report::Findings(findings.into()));
    }
    Ok(())
}

fn report(report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        exit::print(&(line + "\n"));
    }
}
