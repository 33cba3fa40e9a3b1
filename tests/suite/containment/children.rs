//! One test for each way in which a child can misbehave, then all of them mixed.

use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::arena::{Arena, Expected, IS_CONFINED, SABOTAGE, assert_outcome, children_of};
use crate::support::{run, wait_until};

const DONE: Expected = Ok("done");
const TIMEOUT: Expected = Err(("timeout", None));
const TOO_LONG: Expected = Err(("output_too_long", None));
/// A confined run's directory is a mount, so the stand-in fails to replace it.
const SWAPPED: Expected = if IS_CONFINED {
    Err(("exit_status", Some(101)))
} else {
    DONE
};

fn contained(act: &str, expected: Expected, timeout: &str) {
    let arena = Arena::new().env("SEMULA_ANSWERER_TIMEOUT", timeout);
    let server = arena.start();
    assert_outcome(&server, &format!("act:{act}"), expected);
    assert_eq!(
        arena.processes(),
        0,
        "the outcome came before the processes were dead"
    );
    arena.assert_recovered(&server);
}

macro_rules! acts {
    ($list:ident, timeout $timeout:literal: $($test:ident: $act:literal => $expected:expr,)*) => {
        const $list: &[(&str, Expected)] = &[$(($act, $expected)),*];
        $(#[test]
        fn $test() {
            contained($act, $expected, $timeout);
        })*
    };
}

acts! { QUICK, timeout "3600":
    a_non_zero_exit_fails_whatever_was_printed: "exit=3" => Err(("exit_status", Some(3))),
    death_by_a_signal_fails: "die" => Err(("signal", Some(15))),
    blank_output_fails: "print-nothing" => Err(("no_output", None)),
    output_that_is_not_utf8_fails: "print-latin-1" => Err(("not_utf8", None)),
    one_byte_over_the_cap_fails: "print=1048577" => TOO_LONG,
    printing_for_ever_is_cut_off: "print-for-ever" => TOO_LONG,
    a_flood_of_stderr_blocks_nothing: "flood-stderr" => DONE,
    a_background_child_that_keeps_stdout_does_not_delay_the_answer: "keep-stdout-in-background" => DONE,
    a_double_fork_with_setsid_is_killed: "daemonise" => DONE,
    twenty_nested_sessions_are_killed: "daemonise-in-layers" => DONE,
    a_process_that_keeps_changing_its_pid_is_killed: "hop" => DONE,
    orphans_are_reaped_while_the_run_lasts: "orphan" => DONE,
    killing_the_supervisor_frees_nobody: "kill-supervisor" => SABOTAGE,
    locked_directories_are_removed: "lock-directories" => DONE,
    a_link_in_place_of_the_working_directory_is_not_followed: "swap-directory" => DONE,
    a_link_in_place_of_the_whole_directory_is_not_followed: "swap-run-directory" => SWAPPED,
}

acts! { SLOW, timeout "2":
    a_timeout_kills_the_whole_tree: "linger" => TIMEOUT,
    closing_stdout_does_not_end_the_run: "close-stdout-and-linger" => TIMEOUT,
    ignoring_sigterm_does_not_help: "ignore-sigterm" => TIMEOUT,
    a_child_that_stops_itself_is_killed: "stop-itself" => TIMEOUT,
    stopping_the_supervisor_frees_nobody: "stop-supervisor" => SABOTAGE,
}

#[test]
fn a_tree_16000_deep_is_removed() {
    contained("dig=16000", DONE, "3600");
}

#[test]
fn exactly_one_mebibyte_is_allowed() {
    let arena = Arena::new();
    assert!(arena.start().ask("act:print=1048576").content() == "x".repeat(1 << 20));
}

#[test]
fn a_child_that_never_reads_stdin_can_answer() {
    let arena = Arena::new().answerer(json!(["/bin/echo", "done"]));
    let server = arena.start();
    assert_outcome(&server, &"long ".repeat(180_000), DONE);
    arena.assert_recovered(&server);
}

#[test]
fn the_deadline_covers_writing_to_a_child_that_does_not_read() {
    contained(&format!("linger {}", "long ".repeat(180_000)), TIMEOUT, "2");
}

#[test]
fn a_child_that_writes_before_it_reads_gets_all_its_input() {
    let arena = Arena::new();
    let server = arena.start();
    let read = server.ask(&format!(
        "act:write-before-reading {}",
        "long ".repeat(180_000)
    ));
    assert!(read.content().parse::<usize>().unwrap() > 900_000);
}

#[test]
fn a_program_that_has_gone_fails_to_spawn() {
    let arena = Arena::new();
    let server = arena.start();
    fs::rename(arena.path("hostile"), arena.path("away")).unwrap();
    assert_outcome(&server, "act:answer", Err(("spawn_failed", None)));
    fs::rename(arena.path("away"), arena.path("hostile")).unwrap();
    arena.assert_recovered(&server);
}

#[test]
fn a_lost_supervisor_costs_no_other_run_its_life_or_its_directory() {
    let arena = Arena::new().env("SEMULA_ANSWERER_CONCURRENCY", "2");
    let server = arena.start();
    let bystander = server.ask_in_background("act:wait-for-gate");
    arena.wait_until_at_the_gate();
    assert_outcome(&server, "act:answer", DONE);
    assert_outcome(&server, "act:kill-supervisor", SABOTAGE);
    wait_until("the sweep to end", || {
        arena.directories() < 2 && children_of(server.child.id()).len() == 1
    });
    assert_eq!((arena.processes(), arena.directories()), (2, 1));
    fs::write(arena.path("notes/gate"), "").unwrap();
    assert_eq!(bystander.join().unwrap().content(), "done");
    arena.assert_recovered(&server);
}

/// A set-user-id copy of the stand-in, owned by a second unprivileged user, takes the place of
/// `sudo -u`.
#[test]
fn a_descendant_of_another_user_does_not_hold_the_slot() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can make a file for another user");
    }
    let arena = Arena::new();
    let copy = arena.path("other-user");
    run(Command::new("install")
        .args(["-o", "65533", "-m", "4755"])
        .arg(arena.path("hostile"))
        .arg(copy))
    .exits(0);
    let arena = arena.env("SEMULA_ANSWERER_READ", "notes:other-user");
    let server = arena.start();
    assert_outcome(&server, "act:start-another-user", DONE);
    arena.wait_until_clean();
    assert_eq!(
        arena.processes_of("other-user") == 0,
        IS_CONFINED,
        "only a profile, or a TMPDIR that is mounted nosuid, keeps a run to its user"
    );
    assert_outcome(&server, "act:answer", DONE);
}

/// The database's files are left out: its pool opens connections as it needs them.
/// Only root may list a server's descriptors; others get their number, from Linux 6.2 on.
fn descriptors(pid: u32) -> u64 {
    let path = format!("/proc/{pid}/fd");
    let links: Option<Vec<_>> = fs::read_dir(&path).ok().and_then(|all| {
        all.map(|entry| fs::read_link(entry.ok()?.path()).ok())
            .collect()
    });
    match links {
        Some(links) => links
            .iter()
            .filter(|link| !link.to_string_lossy().contains("/.semula/"))
            .count() as u64,
        None => fs::metadata(path).unwrap().len(),
    }
}

#[test]
fn five_hundred_mixed_calls_leave_nothing_behind() {
    let arena = Arena::new()
        .env("SEMULA_ANSWERER_TIMEOUT", "8")
        .env("SEMULA_ANSWERER_CONCURRENCY", "10");
    let server = arena.start();
    arena.assert_recovered(&server);
    arena.wait_until_clean();
    let before = descriptors(server.child.id());

    let quick = QUICK.iter().chain(&[("dig=200", DONE)]).cycle();
    let calls: Vec<_> = SLOW.iter().chain(quick).take(500).collect();
    let (next, client) = (AtomicUsize::new(0), &*server);
    std::thread::scope(|scope| {
        for _ in 0..10 {
            scope.spawn(|| {
                loop {
                    let number = next.fetch_add(1, Ordering::Relaxed);
                    let Some((act, expected)) = calls.get(number) else {
                        break;
                    };
                    assert_outcome(client, &format!("act:{act} {number}"), *expected);
                }
            });
        }
    });

    arena.wait_until_clean();
    wait_until("no zombie", || children_of(server.child.id()).is_empty());
    // One leak for each call of any one act would be 29.
    let database_pool = if rustix::process::geteuid().is_root() {
        0
    } else {
        24
    };
    wait_until("the descriptors to close", || {
        descriptors(server.child.id()) <= before + database_pool
    });
    assert_outcome(&server, "act:answer at last", DONE);
}
