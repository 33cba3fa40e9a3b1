//! The server as the parent of supervisors. If one dies, the server adopts and kills the processes
//! that it left. Nothing says whose an orphan was, so the server must have no descendants other
//! than its runs.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{Pid, Signal, getpid, getppid};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::lifeline::SUPERVISOR;
use super::{children, platform};

/// The `argv[0]` of a server that works for another process, whose pid follows.
const DELEGATE: &str = "semula-for-";

/// How long to wait for processes that do not die when killed, such as one stuck on a dead mount.
const PATIENCE: Duration = Duration::from_secs(1);

pub enum Hosting {
    Here(Host),
    /// A fresh child process did the work, and ended with this status.
    Delegated(ExitCode),
}

/// Proof that this process had no child when it became one. It must start no process except here,
/// and none before [`Host::adopting`].
pub struct Host {
    /// Every child that is not listed is a stray. Starting, signalling and reaping all happen under
    /// this lock.
    supervisors: Mutex<Vec<Pid>>,
}

/// Call before any thread starts, and before reading anything that can be read only once.
pub fn become_host() -> io::Result<Hosting> {
    platform::hide_own_memory()?;
    // With SIGCHLD ignored, the kernel would reap for us and free pids behind our back.
    signal_hook::flag::register(SIGCHLD as i32, Arc::new(AtomicBool::new(false)))?;
    if children::any() || getpid().is_init() {
        return delegate().map(Hosting::Delegated);
    }
    follow_delegator()?;
    SigSet::empty().thread_set_mask()?;
    Ok(Hosting::Here(Host {
        supervisors: Mutex::default(),
    }))
}

/// Runs this command line again in a child and passes signals on to it. Meanwhile it reaps orphans,
/// as process 1 must. The child inherits which signals are ignored.
fn delegate() -> io::Result<ExitCode> {
    let awaited = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    awaited.thread_block()?;
    let mut command = Command::new(platform::own_executable());
    command
        .arg0(format!("{DELEGATE}{}", getpid()))
        .args(std::env::args_os().skip(1));
    let server = Pid::from_child(&command.spawn()?);
    loop {
        match awaited.wait()? {
            SIGCHLD => children::reap_all_but(server),
            other => {
                _ = Signal::from_named_raw(other as i32)
                    .map(|signal| children::signal(server, signal))
            }
        }
        if let Some(status) = children::reap(server) {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(code
                .and_then(|code| u8::try_from(code).ok())
                .map_or(ExitCode::FAILURE, ExitCode::from));
        }
    }
}

/// The operator knows only the delegator's pid, so its death must stop this server too.
fn follow_delegator() -> io::Result<()> {
    let name = std::env::args_os().next().unwrap_or_default();
    let Some(delegator) = name.to_str().and_then(|name| name.strip_prefix(DELEGATE)) else {
        return Ok(());
    };
    platform::stop_when_parent_dies()?;
    let still_there = getppid().is_some_and(|parent| parent.to_string() == delegator);
    still_there
        .then_some(())
        .ok_or(io::ErrorKind::Interrupted.into())
}

impl Host {
    /// Only a command needs this, so a server without one starts on a kernel that lacks it.
    pub(super) fn adopting(self) -> Result<Arc<Self>, io::ErrorKind> {
        platform::adopt_orphans().map_err(|error| error.kind())?;
        Ok(Arc::new(self))
    }

    fn supervisors(&self) -> MutexGuard<'_, Vec<Pid>> {
        self.supervisors
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a supervisor, and returns its pid and our end of its lifeline.
    pub(super) fn start(&self, stdin: Stdio, stdout: Stdio) -> io::Result<(Pid, UnixStream)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let lifeline = UnixStream::from_std(ours)?;
        let mut command = Command::new(platform::own_executable());
        command
            .arg0(SUPERVISOR)
            .env_clear()
            .stdin(stdin)
            .stdout(stdout)
            .stderr(OwnedFd::from(theirs));
        let mut supervisors = self.supervisors();
        let pid = Pid::from_child(&command.spawn()?);
        supervisors.push(pid);
        Ok((pid, lifeline))
    }

    /// Waits for a supervisor to exit. True if it did so in time and in good order; else it and all
    /// it left are killed.
    pub(super) async fn finish(&self, supervisor: Pid, within: Duration) -> bool {
        match timeout(within, self.exit_of(supervisor)).await {
            Ok(Ok(status)) if status.success() => return true,
            Ok(Ok(_)) => self.kill_strays().await,
            _ => self.abandon(supervisor).await,
        }
        false
    }

    /// Makes an unreaped supervisor a stray, and kills the strays.
    pub(super) async fn abandon(&self, supervisor: Pid) {
        {
            let mut supervisors = self.supervisors();
            supervisors.retain(|pid| *pid != supervisor);
            children::kill(supervisor);
        }
        self.kill_strays().await;
    }

    async fn exit_of(&self, supervisor: Pid) -> io::Result<ExitStatus> {
        let mut child_ended = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.reap(supervisor) {
                return Ok(status);
            }
            child_ended.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
        }
    }

    fn reap(&self, supervisor: Pid) -> Option<ExitStatus> {
        let mut supervisors = self.supervisors();
        let status = children::reap(supervisor)?;
        supervisors.retain(|pid| *pid != supervisor);
        Some(status)
    }

    async fn kill_strays(&self) {
        let rounds = async {
            while children::kill_all_but(&self.supervisors()) {
                sleep(children::PAUSE).await;
            }
        };
        let _ = timeout(PATIENCE, rounds).await;
    }
}
