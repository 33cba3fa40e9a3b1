//! Signals reach only children of this process.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};

use crate::runner::children;

/// A shell in a group of its own, and the first line that it prints. It ends when its stdin closes.
fn shell(script: &str) -> (Child, String) {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    (child, line)
}

#[test]
fn a_process_that_is_not_our_child_is_never_signalled() {
    let (mut parent, line) = shell("sh -c 'echo $$; read -r word; echo $word'; true");
    let grandchild = Pid::from_raw(line.trim().parse().unwrap()).unwrap();
    assert!(!children::kill(grandchild) && !children::signal(grandchild, Signal::KILL));
    assert!(!children::is_running(grandchild) && children::reap(grandchild).is_none());
    parent.stdin.take().unwrap().write_all(b"alive\n").unwrap();
    assert_eq!(parent.wait_with_output().unwrap().stdout, b"alive\n");
}

#[test]
fn a_group_whose_founder_is_not_our_child_is_never_signalled() {
    if cfg!(target_os = "linux") {
        let (mut parent, line) = shell("setsid sh -c 'echo $$; read -r word; echo $word'; true");
        assert!(!children::kill(
            Pid::from_raw(line.trim().parse().unwrap()).unwrap()
        ));
        parent.stdin.take().unwrap().write_all(b"alive\n").unwrap();
        assert_eq!(parent.wait_with_output().unwrap().stdout, b"alive\n");
    }
}

#[test]
fn a_child_is_killed_with_its_group() {
    let (mut child, _) = shell("sh -c 'echo started; read -r word; echo survived'; true");
    let pid = Pid::from_child(&child);
    assert!(children::any() && children::is_running(pid) && children::reap(pid).is_none());
    assert!(children::kill(pid));
    drop(child.stdin.take());
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.signal(), ended.stdout), (Some(9), Vec::new()));
}
