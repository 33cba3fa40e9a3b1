//! Every signal that the runner sends is sent here, and can reach only a descendant:
//!
//! 1. Just before each signal, the kernel confirms that the pid is an unreaped child of this
//!    process.
//! 2. A pid is not reused until it is reaped, and nothing reaps between the check and the signal: a
//!    supervisor does both on one thread, the server does both under the lock in `Host`, and
//!    `tokio::process`, which reaps by itself, is not used.
//! 3. A process group with a child's number was founded by that child, in a session that a
//!    supervisor or one of its descendants began, and a group can be joined only from within its
//!    session.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

use super::platform;

/// The pause between rounds of killing. A run that leaves nothing behind never waits for it.
pub const PAUSE: Duration = Duration::from_millis(1);

/// Looks without waiting and without reaping. `Err` means that there is no such child.
fn has_ended(child: WaitId<'_>) -> rustix::io::Result<bool> {
    let look = [
        WaitIdOptions::EXITED,
        WaitIdOptions::NOHANG,
        WaitIdOptions::NOWAIT,
    ];
    Ok(process::waitid(child, look.into_iter().collect())?.is_some())
}

pub fn any() -> bool {
    has_ended(WaitId::All).is_ok()
}

pub fn is_running(pid: Pid) -> bool {
    has_ended(WaitId::Pid(pid)) == Ok(false)
}

fn is_child(pid: Pid) -> bool {
    has_ended(WaitId::Pid(pid)).is_ok()
}

pub fn signal(pid: Pid, signal: Signal) -> bool {
    is_child(pid) && process::kill_process(pid, signal).is_ok()
}

/// Kills a child and the group that it founded. False if it is not ours, or may not be signalled
/// (`sudo`).
pub fn kill(pid: Pid) -> bool {
    if is_child(pid) {
        let _ = process::kill_process_group(pid, Signal::KILL);
    }
    signal(pid, Signal::KILL)
}

/// The status of a child that has ended. After this its pid means nothing.
pub fn reap(pid: Pid) -> Option<ExitStatus> {
    let (_, status) = process::waitpid(Some(pid), WaitOptions::NOHANG).ok()??;
    Some(ExitStatus::from_raw(status.as_raw()))
}

fn all_but(spared: &[Pid]) -> impl Iterator<Item = Pid> {
    platform::possible_children()
        .into_iter()
        .filter(|pid| !spared.contains(pid))
}

pub fn reap_all_but(spared: Pid) {
    for pid in all_but(&[spared]) {
        reap(pid);
    }
}

/// One round of killing and reaping. True if another is due, since the dead leave their own
/// children to us.
pub fn kill_all_but(spared: &[Pid]) -> bool {
    let mut again = false;
    for pid in all_but(spared) {
        again |= kill(pid);
        again |= reap(pid).is_some();
    }
    again
}
