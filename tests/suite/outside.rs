//! What semula is started with: streams that are full or unread, and signals that are ignored.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use crate::support::{
    BIN, Client, OPERATOR_KEY, PATIENCE, Setup, StandIn, chat, command_with_clean_environment, id,
    run, signal, wait_for, wait_until,
};

/// Killed if its test fails.
struct Process(Child);

impl Process {
    #[track_caller]
    fn code(&mut self) -> Option<i32> {
        wait_for("the process to exit", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A pipe that is full of empty lines.
fn full_pipe(blocks: bool) -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = io::pipe().unwrap();
    ioctl_fionbio(&writer, true).unwrap();
    while writer.write(&[b'\n'; 4096]).is_ok() {}
    ioctl_fionbio(&writer, !blocks).unwrap();
    (reader, writer)
}

/// The lines that are not empty, as they come.
fn lines_of(pipe: impl Read + Send + 'static) -> impl Iterator<Item = String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(pipe).lines().map(Result::unwrap);
        lines.try_for_each(|line| sender.send(line))
    });
    std::iter::from_fn(move || lines.recv_timeout(PATIENCE).ok()).filter(|line| !line.is_empty())
}

/// A server that is found by the address that it notes, as its log cannot be read.
fn serve(setup: &Setup, stderr: impl Into<Stdio>) -> (Process, Client) {
    let mut command = setup.command();
    command.arg("serve").env("SEMULA_API_KEY", OPERATOR_KEY);
    let server = Process(command.stderr(stderr).spawn().unwrap());
    let url = wait_for("the server to listen", || {
        fs::read_to_string(setup.data_dir().join("address")).ok()
    });
    (server, Client::new(url.trim()).with_key(OPERATOR_KEY))
}

/// Asks for a recording many times on one connection, and waits for every reply.
fn replay(client: &Client, times: usize) {
    let (host, body) = (client.url.trim_start_matches("http://"), chat("hello"));
    let request = format!(
        "POST /v1/chat/completions HTTP/1.1\r\nhost: {host}\r\n\
         authorization: Bearer {OPERATOR_KEY}\r\ncontent-length: {}\r\n\r\n{body}",
        body.to_string().len()
    );
    let socket = TcpStream::connect(host).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut sending = socket.try_clone().unwrap();
    std::thread::spawn(move || sending.write_all(request.repeat(times).as_bytes()));
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    let hits = lines.filter(|line| line == "x-semula-outcome: hit");
    assert_eq!(hits.take(times).count(), times);
}

#[test]
fn a_server_whose_log_is_unread_serves_and_then_says_how_many_lines_it_dropped() {
    const CALLS: usize = 11_000;
    let setup = Setup::on_sqlite()
        .env("SEMULA_LOG", "debug")
        .env("SEMULA_LOG_FORMAT", "json");
    let (reader, writer) = full_pipe(true);
    let (mut server, client) = serve(&setup, writer);
    client.add_entry(&chat("hello"), "recorded");
    replay(&client, CALLS);

    let mut lines = lines_of(reader).map(|line| serde_json::from_str::<Value>(&line).unwrap());
    let mut kept = 0;
    let dropped = lines.find_map(|line| {
        kept += usize::from(line["message"] == "call");
        line["dropped"].as_u64()
    });
    assert!(kept > 9_900, "{kept}");
    assert_eq!(dropped, Some((CALLS - kept) as u64));
    let counted = client.metric("semula_log_lines_dropped_total");
    assert_eq!(dropped, Some(counted as u64));

    replay(&client, 1);
    signal(&mut server.0, Signal::TERM);
    let rest: Value = lines.map(|line| line["message"].clone()).collect();
    assert_eq!(rest, json!(["call", "stopping"]));
}

#[test]
fn a_server_whose_stderr_is_blocked_starts_survives_a_panic_and_stops_in_time() {
    let stand_in = StandIn::new("grep -o drill \"$INPUT\" || echo fine");
    let setup = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_DRILL_PANIC_ON", "drill")
        .env("SEMULA_ANSWERER_CONCURRENCY", "1")
        // Gets a note at the start.
        .env("SEMULA_MODLES", "m");
    let (_unread, writer) = full_pipe(true);
    let (mut server, client) = serve(&setup, writer);
    client.configure(json!({"answerer": true}));
    let _held = client.open_call(&chat("drill"));
    stand_in.wait_for_runs(1);
    assert_eq!(client.ask("next").content(), "fine");

    let told = Instant::now();
    signal(&mut server.0, Signal::TERM);
    assert_eq!(server.code(), Some(0));
    assert!(told.elapsed() < Duration::from_secs(5));
}

#[test]
fn a_last_error_follows_the_log_and_does_not_wait_for_a_reader() {
    let taken = Setup::on_sqlite().start();
    let setup = Setup::on_sqlite()
        .env("SEMULA_PORT", taken.url.rsplit(':').next().unwrap())
        .env("SEMULA_LOG_FORMAT", "json")
        .env("SEMULA_MODLES", "m");
    let said = setup.run(&["serve"]).exits(1).stderr;
    let [logged, last] = said.lines().collect::<Vec<_>>()[..] else {
        panic!("not two lines: {said}")
    };
    assert!(logged.contains("the settings have warnings"), "{said}");
    assert!(last.starts_with("semula: cannot listen on"), "{said}");

    let (_unread, writer) = full_pipe(true);
    let server = setup.command().arg("serve").stderr(writer).spawn();
    assert_eq!(Process(server.unwrap()).code(), Some(1));
}

#[test]
fn a_stderr_that_is_not_blocking_loses_no_line_while_it_is_full() {
    let (reader, writer) = full_pipe(false);
    let setup = Setup::on_sqlite().env("SEMULA_LOG", "debug");
    let (mut server, client) = serve(&setup, writer);
    client.add_entry(&chat("hello"), "recorded");
    replay(&client, 100);
    let lines = lines_of(reader);
    signal(&mut server.0, Signal::TERM);
    let calls = lines.filter(|line| line.contains(" DEBUG call "));
    assert_eq!(calls.count(), 100);
}

/// With these signals ignored, in a process group of its own, and as `$0` of `script`.
fn ignoring(setup: &Setup, signals: &str, script: &str) -> Command {
    let mut shell = setup.apply_to(command_with_clean_environment("/bin/sh"));
    let script = format!("trap '' {signals}; {script}");
    shell.args(["-c", &script, BIN]).process_group(0);
    shell
}

/// As a terminal does. The leader is not reaped, so the group is still the one that it founded.
fn signal_group(leader: &mut Child, signal: Signal) {
    assert_eq!(leader.try_wait().unwrap(), None);
    kill_process_group(Pid::from_child(leader), signal).unwrap();
}

const IGNORED: [Signal; 2] = [Signal::HUP, Signal::QUIT];
/// With a child that it did not start, a server works in a fresh process.
const DELEGATING: &str = "(while [ -d \"$PWD\" ]; do sleep 0.05; done) & exec \"$0\" serve";

#[test]
fn a_run_and_its_app_go_on_after_ignored_signals_but_for_those_that_ask_for_a_stop() {
    // The answerer has default handling all the same: each of these shells dies of its signal.
    let stand_in =
        StandIn::new("for s in HUP INT TERM; do sh -c \"kill -$s \\$\\$\"; printf '%s ' $?; done");
    let setup = Setup::new().answerer(&stand_in);
    let script = r#"exec "$0" run -- sh -c 'echo "$SEMULA_URL $SEMULA_API_KEY"; exec cat'"#;
    let mut command = ignoring(&setup, "HUP INT QUIT TERM", script);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut eval = Process(command.stderr(Stdio::null()).spawn().unwrap());
    let line = lines_of(eval.0.stdout.take().unwrap()).next().unwrap();
    let (url, key) = line.split_once(' ').unwrap();
    for ignored in IGNORED {
        signal_group(&mut eval.0, ignored);
    }
    let reply = Client::new(url).with_key(key).ask("hello");
    assert_eq!(reply.content(), "129 130 143");
    signal(&mut eval.0, Signal::INT);
    assert_eq!(eval.code(), Some(130));
}

#[test]
fn a_server_goes_on_after_ignored_signals_but_for_those_that_ask_for_a_stop() {
    let stand_in = StandIn::unique();
    for script in ["exec \"$0\" serve", DELEGATING] {
        let setup = Setup::new().answerer(&stand_in);
        let mut server = setup.start_with(&mut ignoring(&setup, "HUP INT QUIT", script));
        for ignored in IGNORED {
            signal_group(&mut server.child, ignored);
        }
        server.configure(json!({"answerer": true}));
        server.ask("hello").expect(200);
        assert!(!server.log().contains("stopping"));
        assert!(server.stop_with(Signal::INT).success());
    }
}

#[test]
fn a_server_in_a_fresh_child_dies_with_its_pid_though_sigterm_is_ignored() {
    let setup = Setup::new();
    let mut server = setup.start_with(&mut ignoring(&setup, "TERM", DELEGATING));
    server.stop_with(Signal::KILL);
    wait_until("the port to close", || {
        server.try_send("GET", "/health", b"").is_err()
    });
}

/// Answers any call with "hi".
const CLAUDE: &str = r#"#!/bin/sh
cat > /dev/null
echo '{"type":"assistant","message":{"model":"m","content":[{"type":"text","text":"hi"}]}}'
echo '{"type":"stream_event","event":{"delta":{"stop_reason":"end_turn"}}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"hi"}'
"#;

#[test]
fn output_that_is_lost_is_an_error_unless_its_reader_has_gone() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let (claude, input) = (setup.dir().join("claude"), setup.dir().join("input"));
    fs::write(&claude, CLAUDE).unwrap();
    fs::set_permissions(&claude, fs::Permissions::from_mode(0o755)).unwrap();
    let server = setup.start_answering();
    server.ask("hello").expect(200);
    fs::write(&input, stand_in.inputs()[0].to_string()).unwrap();
    let print = |line: &str, stdout: Stdio| {
        let mut command = setup.command();
        command.args(line.split(' ')).stdout(stdout);
        run(command.stdin(File::open(&input).unwrap()))
    };
    let full = || File::create("/dev/full").unwrap().into();
    let cause = "semula: cannot write to stdout: No space left on device";
    for line in [
        "--help",
        "--version",
        "help run",
        "entry list -h",
        "completions bash",
        "--check",
        "--check --json",
        "policy show",
        "answerer init claude --confine none",
        "answerer try",
        "answerer probe",
        &format!("adapter claude --program {}", claude.display()),
        "token create ci --scope record",
        "project list",
        "entry list --json",
    ] {
        let lost = print(line, full());
        assert_eq!(
            (lost.code, lost.stderr.matches(cause).count()),
            (Some(1), 1),
            "{line}: {lost:?}"
        );
        let (_, gone) = io::pipe().unwrap();
        let unwanted = print(line, gone.into()).exits(0);
        assert!(!unwanted.stderr.contains("stdout"), "{line}: {unwanted:?}");
    }
    let failed = print("project settings absent --json", full()).exits(3);
    assert!(failed.stderr.contains(cause), "{failed:?}");
    server.configure(json!({"answerer": false, "mode": "record"}));
    let call = server.park(&chat("parked"));
    let partly = print(&format!("drop {} absent gone", id(&call)), full()).exits(3);
    assert_eq!(partly.stderr.matches(cause).count(), 1, "{partly:?}");
}

#[test]
fn a_server_that_cannot_restart_itself_serves_and_survives_a_closed_log() {
    let setup = Setup::on_sqlite();
    let mut shell = setup.apply_to(command_with_clean_environment("/bin/sh"));
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    shell.args([
        "-c",
        "cp \"$0\" copy; exec 7<copy; rm copy; exec /proc/self/fd/7 serve",
        BIN,
    ]);
    let mut server = Process(shell.stderr(writer).spawn().unwrap());
    wait_until("the server", || {
        assert_eq!(server.0.try_wait().unwrap(), None);
        setup.data_dir().join("address").exists()
    });
    setup.run(&["project", "create", "evals"]).exits(0);
    signal(&mut server.0, Signal::TERM);
    assert_eq!(server.code(), Some(0));
}
