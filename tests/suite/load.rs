//! The limits of docs/operations.md at their edges, on a server whose memory is capped.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{
    BIN, PATIENCE, Server, Setup, chat, command_with_clean_environment, wait_until, with,
};

/// `limits` are options of `ulimit`, which the server cannot raise. The cap on data counts what is
/// only reserved too, such as 8 MiB of stack for each thread.
fn capped(setup: Setup, limits: &str) -> Server {
    let mut shell = setup.apply_to(command_with_clean_environment("/bin/sh"));
    let script = format!("ulimit -d 1300000 && {limits} && exec \"$0\" serve");
    setup.start_with(shell.args(["-c", &script, BIN]))
}

fn status(server: &Server, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let (_, rest) = status.split_once(&format!("{field}:")).unwrap();
    rest.split_whitespace().next().unwrap().parse().unwrap()
}

fn bytes_written(server: &Server) -> u64 {
    let files = fs::read_dir(server.setup.data_dir()).unwrap();
    files
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum()
}

fn reply_on(mut socket: TcpStream) -> String {
    let mut reply = Vec::new();
    let _ = socket.read_to_end(&mut reply);
    String::from_utf8_lossy(&reply).into()
}

#[test]
fn bodies_that_grow_when_they_are_parsed_take_turns() {
    let server = capped(Setup::on_sqlite(), "true");
    // 2 MB each, and some 150 MB when parsed. The last value makes it invalid.
    let body = format!(r#"{{"messages": [{}}}"#, r#"{"":0},"#.repeat(300_000));
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                let reply = server.try_send("POST", "/v1/chat/completions", body.as_bytes());
                reply.unwrap().refused(400, "invalid_json");
            });
        }
    });
    assert!(status(&server, "VmHWM") < 1 << 20);
}

#[test]
fn a_burst_of_large_calls_stays_within_64_threads() {
    let server = capped(Setup::on_sqlite(), "true");
    server.create_project("patterns");
    let patterns = json!({"redact_patterns": ["card-\\d+"]});
    server.patch_settings("patterns", patterns).expect(200);
    let calls: Vec<_> = (0..200)
        .map(|number| {
            let client = server.in_project(["default", "patterns"][number % 2]);
            client.ask_in_background(&"Some words. ".repeat(20_000))
        })
        .collect();
    let mut most = 0;
    while !calls.iter().all(|call| call.is_finished()) {
        most = most.max(status(&server, "Threads"));
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    for call in calls {
        call.join().unwrap().refused(424, "semula_no_match");
    }
    assert!((3..=64).contains(&most), "{most}");
}

#[test]
fn a_call_for_128_samples_is_refused_before_any_write_and_else_stored_once() {
    let server = capped(Setup::on_sqlite().env("SEMULA_MODE", "record"), "true");
    server.configure(json!({"max_misses": 5}));
    let request = with(chat(&"x ".repeat(500_000)), json!({"n": 128}));
    let before = bytes_written(&server);
    server.call(&request).refused(424, "semula_miss_ceiling");
    assert!(bytes_written(&server) < before + 500_000);

    server.configure(json!({"max_misses": 128}));
    let _held = server.open_call(&request);
    server.wait_for_pending(128);
    assert!(bytes_written(&server) < before + 3_000_000);
    let too_many = with(request, json!({"n": 129}));
    server.call(&too_many).refused(400, "invalid_request");
}

#[test]
fn held_calls_cannot_take_the_last_connections_from_the_admin_api() {
    let setup = Setup::on_sqlite().env("SEMULA_MODE", "record");
    let server = capped(setup, "ulimit -n 256");
    let mut sockets: Vec<_> = (0..300)
        .map(|number| server.open_call(&chat(&format!("Question {number}"))))
        .collect();
    let parked = server.wait_for_pending(300);
    let held = server.metric("semula_held");
    assert!((100.0..192.0).contains(&held), "{held}");
    let turned_away = reply_on(sockets.pop().unwrap());
    assert!(
        turned_away.starts_with("HTTP/1.1 503") && turned_away.contains("stays parked"),
        "{turned_away}"
    );

    let last = parked
        .iter()
        .find(|it| it["last_message"] == "Question 299");
    let answer = json!({"content": "Late."});
    server.answer(last.unwrap(), &answer).expect(200);
    assert_eq!(server.ask("Question 299").content(), "Late.");
    drop(sockets);
    server.wait_until_held(0);
    wait_until("a place for a new call", || {
        let _socket = server.open_call(&chat("Question 0"));
        (0..20).any(|_| server.metric("semula_held") == 1.0)
    });
}

#[test]
fn a_head_may_be_64_kib_and_no_more() {
    let server = capped(Setup::on_sqlite(), "true");
    for (bytes, status) in [(65_536, 200), (65_537, 431), (100 << 10, 431)] {
        let start = "GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nx: ";
        let head = format!("{start}{}\r\n\r\n", "x".repeat(bytes - start.len() - 4));
        let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let _ = socket.write_all(head.as_bytes());
        let reply = reply_on(socket);
        assert!(
            reply.starts_with(&format!("HTTP/1.1 {status}")),
            "{bytes}: {reply}"
        );
    }
}

#[test]
fn a_page_of_large_entries_ends_at_16_mib() {
    let server = capped(Setup::on_sqlite(), "true");
    for number in 0..18 {
        server.add_entry(&chat(&number.to_string()), &"x".repeat(1_000_000));
    }
    let page = server.get("/api/v1/projects/default/entries?limit=1000");
    assert_eq!(page.expect(200)["next_offset"], 16);
    let over = server.get("/api/v1/projects/default/entries?limit=1001");
    over.refused(400, "invalid_request");
    let search = format!("/api/v1/projects/default/entries?q={}", "x".repeat(201));
    server.send("GET", &search, &Value::Null).expect(400);
}
