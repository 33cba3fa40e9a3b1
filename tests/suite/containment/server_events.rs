//! What becomes of a run when something happens to the server, and what must not be touched.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::arena::{Arena, IS_CONFINED, SABOTAGE, assert_outcome, children_of, signal_children_of};
use crate::support::{Client, Server, chat, run, signal, wait_for, wait_until};

/// Starts a run with a daemon of its own, and returns the app's connection.
fn begin_a_run(arena: &Arena, server: &Server) -> TcpStream {
    let call = server.open_call(&chat("act:wait-for-gate"));
    arena.wait_until_at_the_gate();
    assert!(arena.processes() >= 2 && arena.directories() == 1);
    call
}

#[test]
fn kill_9_of_the_server_ends_its_runs() {
    let arena = Arena::new();
    let mut server = arena.start();
    let _call = begin_a_run(&arena, &server);
    server.stop_with(Signal::KILL);
    arena.wait_until_clean();
}

#[test]
fn a_shutdown_leaves_nothing_when_the_server_exits() {
    let arena = Arena::new();
    let mut server = arena.start();
    let _call = begin_a_run(&arena, &server);
    assert!(server.stop_with(Signal::TERM).success());
    assert_eq!(arena.processes(), 0);
    arena.wait_until_clean();
}

#[test]
fn a_signal_to_the_servers_group_as_from_ctrl_c_ends_its_runs() {
    for how in [Signal::INT, Signal::KILL] {
        let arena = Arena::new();
        let server = arena.start_with(arena.command("semula").arg("serve").process_group(0));
        let _call = begin_a_run(&arena, &server);
        // The group is the server's own, and the server is our unreaped child.
        kill_process_group(Pid::from_child(&server.child), how).unwrap();
        arena.wait_until_clean();
    }
}

#[test]
fn the_deadline_holds_while_the_server_is_suspended() {
    let arena = Arena::new().env("SEMULA_ANSWERER_TIMEOUT", "3");
    let mut server = arena.start();
    let _call = begin_a_run(&arena, &server);
    signal(&mut server.child, Signal::STOP);
    arena.wait_until_clean();
}

#[test]
fn an_answer_by_hand_cancels_the_run_even_if_its_supervisor_is_stopped() {
    for is_stopped in [false, true] {
        let arena = Arena::new();
        let server = arena.start();
        let held = server.ask_in_background("act:wait-for-gate");
        arena.wait_until_at_the_gate();
        if is_stopped {
            signal_children_of(server.child.id(), "semula-supervisor", Signal::STOP);
        }
        server
            .answer(
                &server.wait_for_pending(1)[0],
                &json!({"content": "by hand"}),
            )
            .expect(200);
        assert_eq!(held.join().unwrap().content(), "by hand");
        arena.assert_recovered(&server);
    }
}

#[test]
fn a_supervisor_that_is_killed_from_outside_takes_its_run_with_it() {
    let arena = Arena::new();
    let server = arena.start();
    let held = server.ask_in_background("act:wait-for-gate");
    arena.wait_until_at_the_gate();
    signal_children_of(server.child.id(), "semula-supervisor", Signal::KILL);
    held.join().unwrap().refused(424, "semula_answerer_failed");
    assert_eq!(server.pending()[0]["answerer"]["reason"], "supervisor_lost");
    arena.assert_recovered(&server);
}

#[test]
fn runs_go_on_after_the_binary_is_replaced() {
    let arena = Arena::new();
    let server = arena.start();
    fs::write(arena.path("upgrade"), "not the program that is running").unwrap();
    fs::rename(arena.path("upgrade"), arena.path("semula")).unwrap();
    assert_outcome(&server, "act:daemonise", Ok("done"));
    arena.assert_recovered(&server);
}

#[test]
fn a_start_sweeps_the_directories_of_dead_runs() {
    let arena = Arena::new();
    run(arena
        .command("/bin/mkdir")
        .args(["-p", "tmp/semula-child-0123456789abcdef/work/left"]))
    .exits(0);
    let server = arena.start();
    arena.assert_recovered(&server);
}

#[test]
fn a_supervisor_that_is_killed_while_it_tidies_up_leaves_no_directory() {
    let arena = Arena::new();
    let server = arena.start();
    assert_outcome(&server, "act:dig=4000", Ok("done"));
    signal_children_of(server.child.id(), "semula-supervisor", Signal::KILL);
    arena.assert_recovered(&server);
}

/// A shell that starts a bystander and then becomes the server, which so inherits a child.
fn start_with_an_inherited_child(arena: &Arena) -> Server {
    let script =
        "(while [ -d notes ]; do touch notes/alive; sleep 0.05; done) & exec ./semula serve";
    arena.start_with(arena.command("/bin/sh").args(["-c", script]))
}

fn assert_bystander_lives(arena: &Arena) {
    let _ = fs::remove_file(arena.path("notes/alive"));
    wait_until("a sign of life", || arena.path("notes/alive").exists());
}

#[test]
fn an_inherited_child_survives_the_backstop() {
    let arena = Arena::new();
    let mut server = start_with_an_inherited_child(&arena);
    assert_outcome(&server, "act:kill-supervisor", SABOTAGE);
    arena.wait_until_clean();
    assert_bystander_lives(&arena);
    assert!(server.stop_with(Signal::TERM).success());
    assert!(server.log().contains("stopping"));
}

#[test]
fn a_server_that_works_in_a_fresh_child_still_dies_with_its_pid() {
    let arena = Arena::new();
    let mut server = start_with_an_inherited_child(&arena);
    let _call = begin_a_run(&arena, &server);
    server.stop_with(Signal::KILL);
    arena.wait_until_clean();
    wait_until("the port to close", || {
        server.try_send("GET", "/health", b"").is_err()
    });
}

#[test]
fn a_server_that_works_in_a_fresh_child_reaps_and_passes_on_its_status() {
    let arena = Arena::new();
    let script =
        "(while [ -d notes ] && [ ! -e notes/gate ]; do sleep 0.02; done) & exec ./semula serve";
    let mut server = arena.start_with(arena.command("/bin/sh").args(["-c", script]));
    assert_eq!(children_of(server.child.id()).len(), 2);
    fs::write(arena.path("notes/gate"), "").unwrap();
    wait_until("the inherited child to be reaped", || {
        children_of(server.child.id()).len() == 1
    });

    let refused = arena
        .command("/bin/sh")
        .args(["-c", script])
        .env("SEMULA_ANSWERER_TIMEOUT", "0")
        .output()
        .unwrap();
    assert_eq!(refused.status.code(), Some(78));

    signal_children_of(server.child.id(), "semula-for-", Signal::KILL);
    assert_eq!(
        wait_for("its end", || server.child.try_wait().unwrap()).code(),
        Some(137)
    );
}

#[test]
fn the_daemon_of_an_app_under_semula_run_survives_every_child() {
    let arena = Arena::new();
    let app = "( (while [ -d notes ]; do touch notes/alive; sleep 0.05; done) <&- >&- 2>&- & )
        echo \"$OPENAI_BASE_URL $OPENAI_API_KEY\"; read -r finished";
    let mut command = arena.command("semula");
    command
        .args(["run", "--", "/bin/sh", "-c", app])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut eval = command.spawn().unwrap();
    let line = BufReader::new(eval.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    let (url, key) = line.split_once(' ').unwrap();
    let client = Client::new(url).with_key(key);

    for (act, status) in [
        ("daemonise", 200),
        ("kill-supervisor", if IS_CONFINED { 200 } else { 424 }),
        ("print-for-ever", 424),
        ("hop", 200),
    ] {
        client
            .post("/chat/completions", &chat(&format!("act:{act}")))
            .expect(status);
        arena.wait_until_clean();
        assert_bystander_lives(&arena);
    }
    eval.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert!(wait_for("the run to end", || eval.try_wait().unwrap()).success());
    assert_bystander_lives(&arena);
}
