//! `semula run`: a server and an app, side by side. They are siblings, because the server kills
//! every orphan that it adopts, and the app's own daemons must not be among them.

mod app;
mod arguments;
mod events;
mod progress;
mod server;
mod status_line;
mod summary;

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
use crate::service::Tally;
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
        let (sender, events) = mpsc::channel();
        let server = ServerProcess::start(sender.clone())?;
        let Ok(Event::Server(Report::Ready(ready))) = events.recv() else {
            // It has said why.
            return Ok(server.finish().map_or(ExitCode::FAILURE, exit_code));
        };
        let mut app = match watch_signals(sender).and_then(|()| app::start(&self.command, &ready)) {
            Ok(app) => app,
            Err(exit) => {
                server.finish();
                return Err(exit);
            }
        };

        let (mut progress, mut tally) = (Progress::new(), Tally::default());
        let (mut server_died, mut was_signalled) = (false, false);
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
                Ok(Event::ServerGone) => server_died = true,
                Ok(_) => {}
                Err(_) => break app.wait(),
            }
        };
        drop(progress);
        let server_is_fine = server.finish().is_some_and(|status| status.success()) && !server_died;
        for event in events.try_iter() {
            if let Event::Server(Report::Tally(latest)) = event {
                tally = *latest;
            }
        }

        let ended_well =
            !was_signalled && server_is_fine && status.as_ref().is_ok_and(ExitStatus::success);
        exit::eprint(&summary::text(&self, &ready, &tally, ended_well));
        let status = status.map_err(Exit::failed)?;
        if (self.is_strict() && tally.misses > 0)
            || (self.deny_refused && tally.details.refused > 0)
        {
            Ok(ExitCode::FAILURE)
        } else if !server_is_fine && status.success() {
            Err(Exit::failed(
                "the server stopped before the command did, so later calls were not served",
            ))
        } else {
            Ok(exit_code(status))
        }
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
