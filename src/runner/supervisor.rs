//! The small process between the server and one command. Its descriptors 0 and 1 are the command's,
//! and 2 is the lifeline. It has no runtime, no environment and none of the server's memory, and it
//! outlives a killed server.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Instant;

use nix::sys::signal::SigSet;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Pid;
use signal_hook::consts::{FORBIDDEN, SIGCHLD, SIGPIPE};

use super::directory::{self, RunDirectory};
use super::launch::launch;
use super::lifeline::{self, End, Order, Plan, Report, STDERR_CAP, SUPERVISOR};
use super::{children, platform};

/// The first call in `main`, before any thread. `Some` means that this process was a supervisor,
/// and is done.
pub fn supervise_if_asked() -> Option<ExitCode> {
    (std::env::args_os().next()? == SUPERVISOR).then(supervise)
}

/// Success tells the server that nothing is left for it to kill.
fn supervise() -> ExitCode {
    if obey().is_ok() && !children::any() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn obey() -> io::Result<()> {
    platform::hide_own_memory()?;
    rustix::process::setsid()?;
    platform::adopt_orphans()?;
    let mut lifeline = UnixStream::from(io::stderr().as_fd().try_clone_to_owned()?);
    let mut line = Vec::new();
    BufReader::new(&lifeline).read_until(b'\n', &mut line)?;
    match serde_json::from_slice(&line)? {
        Order::Sweep { temp_root } => directory::sweep(temp_root.as_ref()),
        Order::Run(plan) => {
            let parts: &[&str] = if plan.fresh_home {
                &["work", "tmp", "home"]
            } else {
                &["work", "tmp"]
            };
            let directory = RunDirectory::create(plan.temp_root.as_ref(), parts);
            let report = directory
                .as_ref()
                .ok()
                .and_then(|directory| run(&plan, directory, &lifeline).ok());
            let report = report.unwrap_or(Report {
                end: End::NotStarted,
                stderr: Vec::new(),
            });
            // The server may be gone; the directory goes all the same.
            let _ = lifeline.write_all(&lifeline::encode(&report));
            directory?.remove();
        }
    }
    Ok(())
}

/// An error means that nothing was started.
fn run(plan: &Plan, directory: &RunDirectory, lifeline: &UnixStream) -> io::Result<Report> {
    close_fds::set_fds_cloexec(3, &[]);
    reset_signals()?;
    let (child_ended, notifier) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(SIGCHLD, notifier)?;

    let deadline = Instant::now() + plan.timeout;
    let mut launched = launch(plan, directory)?;
    let command = Pid::from_child(&launched.child);
    let stderr = launched
        .child
        .stderr
        .take()
        .and_then(|pipe| thread::Builder::new().spawn(|| first_part(pipe)).ok());
    let cut_short = wait(command, deadline, lifeline, &child_ended);

    children::kill(command);
    let status = children::reap(command);
    while children::any() && children::kill_all_but(&[]) {
        thread::sleep(children::PAUSE);
    }
    let exit = status.and_then(|status| {
        status
            .code()
            .map(End::Exited)
            .or(status.signal().map(End::Signalled))
    });
    let exit = exit.map(|end| launched.end_of_command(end));
    let end = cut_short.or(exit).unwrap_or(End::Abandoned);
    Ok(Report {
        end,
        stderr: stderr
            .and_then(|reader| reader.join().ok())
            .unwrap_or_default(),
    })
}

/// An ignored signal stays ignored across exec, and a handled one returns to its default.
/// The standard library resets SIGPIPE itself; the C library refuses handlers for the signals that
/// it reserves.
fn reset_signals() -> io::Result<()> {
    // If the kernel does not say which are ignored, any may be.
    let ignored = platform::ignored_signals().unwrap_or(u128::MAX);
    for signal in (1..=128).filter(|signal| platform::has_signal(ignored, *signal)) {
        if signal != SIGPIPE && !FORBIDDEN.contains(&signal) {
            let _ = signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)));
        }
    }
    Ok(SigSet::empty().thread_set_mask()?)
}

/// Sleeps until the command ends (`None`) or the run is cut short. Leaves the command unreaped.
fn wait(
    command: Pid,
    deadline: Instant,
    lifeline: &UnixStream,
    mut child_ended: &UnixStream,
) -> Option<End> {
    while children::is_running(command) {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            return Some(End::TimedOut);
        };
        let mut watched = [
            PollFd::new(lifeline, PollFlags::IN),
            PollFd::new(&child_ended, PollFlags::IN),
        ];
        let _ = poll(&mut watched, left.try_into().ok().as_ref());
        let [closed, woken] = watched.map(|descriptor| !descriptor.revents().is_empty());
        if closed {
            return Some(End::Abandoned);
        }
        if woken && children::is_running(command) {
            let _ = child_ended.read(&mut [0; 256]);
            children::reap_all_but(command);
        }
    }
    None
}

/// Reads to the end, so that the command never blocks on a full pipe.
fn first_part(mut pipe: impl Read) -> Vec<u8> {
    let mut kept = Vec::new();
    let _ = pipe.by_ref().take(STDERR_CAP as u64).read_to_end(&mut kept);
    let _ = io::copy(&mut pipe, &mut io::sink());
    kept
}
