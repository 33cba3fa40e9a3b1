//! `semula run`: a server and an app, side by side. They are siblings, because the server kills
//! every orphan that it adopts, and the app's own daemons must not be among them.

mod app;
mod arguments;
mod events;
mod progress;
mod report;
mod server;
mod status_line;
mod summary;
mod unused;

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

pub use arguments::Run;

use super::exit::{self, Done, Exit};
use crate::runner;
use crate::service::{Findings, Tally};
use crate::wire::RunReport;
use arguments::RunMode;
use events::{Event, Report};
use progress::Progress;
use server::ServerProcess;

/// Linux's `SI_KERNEL`: the terminal sent the signal, and so the app has it already.
const FROM_THE_TERMINAL: i32 = 0x80;

impl Run {
    pub fn run(self) -> Done {
        if self.replaces_before().is_some()
            && matches!(self.mode, Some(RunMode::Replay | RunMode::Strict))
        {
            return Err(Exit::new(exit::USAGE, "--rerecord needs --mode record"));
        }
        if self.as_server {
            return server::serve(&self);
        }
        self.report.as_deref().map_or(Ok(()), report::check)?;
        let (sender, events) = mpsc::channel();
        let mut server = ServerProcess::start(sender.clone())?;
        let Ok(Event::Server(Report::Ready(ready))) = events.recv() else {
            // It has said why.
            return Ok(server.finish().map_or(ExitCode::FAILURE, exit_code));
        };
        let earlier = self.report.as_deref();
        let started = earlier
            .map_or(Ok(()), report::remove_earlier)
            .and_then(|()| watch_signals(sender))
            .and_then(|()| app::start(&self.command, &ready));
        let mut app = match started {
            Ok(app) => app,
            Err(exit) => {
                server.finish();
                let _ = self.write_report(&Tally::default(), None);
                return Err(exit);
            }
        };

        let (mut progress, mut tally) = (Progress::new(), Tally::default());
        let (mut server_died, mut was_signalled) = (false, false);
        let mut findings = None;
        let status = loop {
            match events.recv() {
                Ok(Event::Signal {
                    number: SIGCHLD, ..
                }) => match app.try_wait() {
                    Ok(None) => {}
                    Ok(Some(status)) => break Ok(status),
                    Err(error) => break Err(error),
                },
                // The app is not reaped yet, so its id is still its own.
                Ok(Event::Signal {
                    number,
                    from_the_terminal,
                }) => {
                    was_signalled = true;
                    let signal = Signal::from_named_raw(number).filter(|_| !from_the_terminal);
                    let _ = signal.map(|signal| kill_process(Pid::from_child(&app), signal));
                }
                Ok(Event::Server(Report::Tally(latest))) => {
                    progress.show(&latest);
                    tally = *latest;
                }
                Ok(Event::Server(Report::Findings(last))) => findings = Some(*last),
                Ok(Event::ServerGone) => server_died = true,
                Ok(_) => {}
                Err(_) => break app.wait(),
            }
        };
        drop(progress);
        let app_succeeded = status.as_ref().is_ok_and(ExitStatus::success);
        if app_succeeded && !was_signalled {
            server.tell_of_success();
        }
        let server_is_fine = server.finish().is_some_and(|status| status.success()) && !server_died;
        for event in events.try_iter() {
            match event {
                Event::Server(Report::Tally(latest)) => tally = *latest,
                Event::Server(Report::Findings(last)) => findings = Some(*last),
                _ => {}
            }
        }

        let ending = match (was_signalled, server_is_fine, app_succeeded) {
            (true, ..) => Some("the run was interrupted"),
            (_, false, _) => Some("the server stopped early"),
            (.., false) => Some("the command failed"),
            _ => None,
        };
        let mut of_unused = Vec::new();
        if let Some(findings) = &mut findings {
            findings.report.complete &= ending.is_none();
            if let Some(directory) = &self.recordings
                && unused::is_to_prune(&self, findings)
            {
                unused::prune_directory(directory, findings);
            }
            of_unused = unused::lines(&self, findings, ending);
        }
        let fails_for_unused = findings.as_ref().is_some_and(|it| unused::fails(&self, it));
        let lacks_findings = self.needs_findings() && findings.is_none();
        // Before the summary, so that a stderr which nobody reads cannot cost the report.
        let written = self.write_report(&tally, findings);
        let summary = summary::text(&self, &ready, &tally, ending.is_none(), of_unused);
        exit::eprint(&summary);
        let is_unwritten = written.map_err(Exit::report).is_err();

        let status = status.map_err(Exit::failed)?;
        if (self.is_strict() && tally.misses > 0)
            || (self.deny_refused && tally.details.refused > 0)
        {
            Ok(ExitCode::FAILURE)
        } else if !app_succeeded {
            Ok(exit_code(status))
        } else if !server_is_fine {
            Err(Exit::failed(
                "the server stopped before the command did, so later calls were not served",
            ))
        } else if lacks_findings {
            Err(Exit::failed(
                "the server did not say which recordings were used",
            ))
        } else if fails_for_unused || is_unwritten {
            Ok(ExitCode::FAILURE)
        } else {
            Ok(ExitCode::SUCCESS)
        }
    }

    /// With no findings, the report lists nothing and is not `complete`.
    fn write_report(&self, tally: &Tally, findings: Option<Findings>) -> Result<(), Exit> {
        let Some(path) = &self.report else {
            return Ok(());
        };
        let whole = RunReport {
            hits: tally.hits,
            recorded: tally.recorded,
            ..findings.unwrap_or_default().report
        };
        report::write(path, &whole)
    }
}

fn watch_signals(events: mpsc::Sender<Event>) -> Result<(), Exit> {
    // One that is ignored, as under `nohup`, is left so, and the app inherits that. But a shell has
    // its background jobs ignore SIGINT, and scripts still send that to stop them.
    let watched = [SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2]
        .into_iter()
        .filter(|signal| !runner::is_ignored(*signal))
        .chain([SIGCHLD, SIGINT, SIGTERM]);
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(watched).map_err(Exit::failed)?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let from_the_terminal =
                signal.si_code == FROM_THE_TERMINAL && signal.si_signo != SIGHUP;
            let _ = events.send(Event::Signal {
                number: signal.si_signo,
                from_the_terminal,
            });
        }
    });
    Ok(())
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| u8::try_from(code).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from)
}
