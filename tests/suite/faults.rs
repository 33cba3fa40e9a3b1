//! Crashes, foreign databases and hostile connections.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{PATIENCE, Server, Setup, chat, wait_until};

#[test]
fn a_hundred_kills_under_load_lose_no_answer_that_an_app_saw() {
    let setup = Setup::new().env(
        "SEMULA_ANSWERER_COMMAND",
        r#"["/bin/sh", "-c", "echo answer $$"]"#,
    );
    let setup = setup
        .env("SEMULA_ANSWERER_TIMEOUT", "10")
        .env("SEMULA_ANSWERER_CONCURRENCY", "4");
    drop(setup.start_answering());
    let seen = Mutex::new(HashMap::new());
    for round in 0..100_u64 {
        let mut server = setup.start();
        let before = seen.lock().unwrap().len();
        std::thread::scope(|scope| {
            for caller in 0..3 {
                let (client, seen) = (server.anonymous(), &seen);
                scope.spawn(move || {
                    for prompt in
                        (0..).map(|number| format!("round {round}, caller {caller}, call {number}"))
                    {
                        let body = chat(&prompt).to_string();
                        let Ok(reply) =
                            client.try_send("POST", "/v1/chat/completions", body.as_bytes())
                        else {
                            break;
                        };
                        seen.lock()
                            .unwrap()
                            .insert(prompt, reply.content().to_owned());
                    }
                });
            }
            // Every other kill comes after an answer, the rest in the midst of the first calls.
            wait_until("an answer", || {
                round % 2 == 0 || seen.lock().unwrap().len() > before
            });
            std::thread::sleep(Duration::from_micros(round * 7919 % 25_000));
            server.stop_with(Signal::KILL);
        });
    }
    let server = setup.start();
    server.wait_for_pending(0);
    server.configure(json!({"mode": "replay"}));
    let seen = seen.into_inner().unwrap();
    assert!(seen.len() >= 50);
    for (prompt, answer) in seen {
        assert_eq!(server.ask(&prompt).content(), answer, "{prompt}");
    }
}

#[test]
fn a_database_from_a_newer_release_is_refused_untouched() {
    let setup = Setup::on_sqlite();
    assert!(setup.start().stop_with(Signal::TERM).success());
    setup.sql("UPDATE meta SET value = value + 1 WHERE name = 'schema_version'");
    let file = setup.data_dir().join("semula.db");
    let before = fs::read(&file).unwrap();
    assert!(
        setup
            .run(&["serve"])
            .exits(1)
            .stderr
            .contains("newer release")
    );
    assert!(fs::read(&file).unwrap() == before);
}

#[test]
fn a_file_that_is_no_database_is_refused_untouched() {
    let setup = Setup::on_sqlite();
    let (file, text) = (
        setup.data_dir().join("semula.db"),
        "somebody's notes\n".repeat(500),
    );
    fs::create_dir(setup.data_dir()).unwrap();
    fs::write(&file, &text).unwrap();
    assert!(
        setup
            .run(&["serve"])
            .exits(1)
            .stderr
            .contains("damaged or is not semula's")
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), text);
}

#[test]
fn keys_made_by_an_earlier_release_are_made_again() {
    let setup = Setup::new();
    let mut server = setup.start();
    server.add_entry(&chat("hello"), "Hi.");
    server.stop_with(Signal::TERM);
    setup.sql(&format!(
        "UPDATE meta SET value = 0 WHERE name = 'key_version'; UPDATE entries SET match_key = '{}'; DELETE FROM probes",
        "0".repeat(64)
    ));
    let server = setup.start();
    assert_eq!(server.ask("hello").content(), "Hi.");
    assert_eq!(
        server.ask("hallo").refused(424, "semula_no_match")["nearest"]["last_message"],
        "hello"
    );
}

#[test]
fn the_data_directory_is_private_and_has_one_server_at_a_time() {
    let setup = Setup::on_sqlite().env("SEMULA_DATA_DIR", "odd ?#%20 näme/data");
    let server = setup.start();
    let mode = |name: &str| {
        fs::metadata(setup.data_dir().join(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        [".", "operator.key", "semula.db", "semula.db-wal"].map(mode),
        [0o700, 0o600, 0o600, 0o600]
    );
    assert_eq!(
        fs::read_to_string(setup.data_dir().join(".gitignore")).unwrap(),
        "*\n"
    );
    let second = setup.run(&["serve"]).exits(1).stderr;
    assert!(
        second.contains("another server") && second.contains(&server.url),
        "{second}"
    );
    let key = server.key.clone();
    assert_eq!(server.restart().key, key);
}

#[test]
fn a_port_in_use_is_named() {
    let first = Setup::on_sqlite().start();
    let port = first.url.rsplit(':').next().unwrap();
    let stderr = Setup::on_sqlite()
        .run(&["serve", "--port", port])
        .exits(1)
        .stderr;
    assert!(
        stderr.contains(&format!("cannot listen on 127.0.0.1:{port}")),
        "{stderr}"
    );
}

#[test]
fn replay_is_right_when_the_cache_is_too_small() {
    let server = Setup::new().env("SEMULA_CACHE_BYTES", "4096").start();
    for number in 0..40 {
        server.add_entry(
            &chat(&format!("Question {number}")),
            &format!("Answer {number}"),
        );
    }
    for number in (0..40).cycle().take(120) {
        assert_eq!(
            server.ask(&format!("Question {number}")).content(),
            format!("Answer {number}")
        );
    }
}

fn connect_and_send(server: &Server, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.set_write_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

fn rest_until_closed(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn slow_and_idle_connections_are_cut_off_while_others_are_served() {
    let server = Setup::on_sqlite().start();
    server.add_entry(&chat("long"), &"x".repeat(1_000_000));
    let post = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\n";
    let silent = connect_and_send(&server, "");
    let half_a_head = connect_and_send(&server, post);
    let half_a_body = connect_and_send(&server, &format!("{post}content-length: 100\r\n\r\n{{"));
    let idle_after_a_reply =
        connect_and_send(&server, "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let body = chat("long").to_string();
    let mut never_reads = connect_and_send(
        &server,
        &format!("{post}content-length: {}\r\n\r\n{body}", body.len()).repeat(64),
    );
    server.get("/health").expect(200);

    assert!(rest_until_closed(half_a_body).starts_with("HTTP/1.1 408"));
    assert!(rest_until_closed(idle_after_a_reply).starts_with("HTTP/1.1 200"));
    assert!(
        !rest_until_closed(silent).contains("200")
            && !rest_until_closed(half_a_head).contains("200")
    );
    wait_until("the reader who stalls to be cut off", || {
        never_reads.write_all(b"\n").is_err()
    });
}

#[test]
fn a_body_that_trickles_is_cut_off_and_frees_its_memory_for_others() {
    let server = Setup::on_sqlite()
        .env("SEMULA_QUOTA_BODY_BYTES", "none")
        .start();
    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 268435456\r\n\r\n";
    let mut trickle = connect_and_send(&server, &format!("{head}{}", " ".repeat(200_000)));
    wait_until("the trickle to be cut off", || {
        trickle.write_all(b" ").is_err()
    });
    server
        .ask(&"x".repeat(200_000))
        .refused(424, "semula_no_match");
}

#[test]
fn a_body_without_a_length_is_cut_off_at_the_limit() {
    let server = Setup::on_sqlite()
        .env("SEMULA_QUOTA_BODY_BYTES", "100000")
        .start();
    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n";
    let chunks = format!("1000\r\n{}\r\n", " ".repeat(4096)).repeat(30);
    let reply = rest_until_closed(connect_and_send(&server, &format!("{head}{chunks}")));
    assert!(
        reply.starts_with("HTTP/1.1 413") && reply.contains("request_too_large"),
        "{reply}"
    );
}

#[test]
fn hostile_schemas_do_not_hold_up_other_calls() {
    let server = Setup::on_sqlite()
        .env("SEMULA_MODE", "record")
        .env("SEMULA_RECORD_TIMEOUT", "0.01")
        .start();
    server.add_entry(&chat("hello"), "Hi.");
    // Each level refers to the next twice: 2^60 paths.
    let level = |n: u32| {
        json!({
            "allOf": [{"$ref": format!("#/$defs/d{}", n + 1)}, {"$ref": format!("#/$defs/d{}", n + 1)}],
        })
    };
    let mut defs: serde_json::Map<_, _> = (0..60).map(|n| (format!("d{n}"), level(n))).collect();
    defs.insert("d60".into(), json!({"type": "object"}));
    let mut request = chat("hostile");
    request["tools"] = json!([{"type": "function", "function": {"name": "f", "parameters": {"$ref": "#/$defs/d0", "$defs": defs}}}]);
    let hostile: Vec<_> = (0..64)
        .map(|_| server.post_in_background("/v1/chat/completions", &request))
        .collect();
    assert_eq!(server.ask("hello").content(), "Hi.");
    server
        .ask("an ordinary miss")
        .refused(504, "semula_record_timeout");
    for call in hostile {
        call.join().unwrap().refused(400, "invalid_request");
    }
}

#[test]
fn a_held_call_times_out_once_the_claim_of_a_dead_replica_has_lapsed() {
    let setup = Setup::new()
        .env("SEMULA_MODE", "record")
        .env("SEMULA_RECORD_TIMEOUT", "0.01");
    let server = setup.start();
    server.ask("hello").refused(504, "semula_record_timeout");
    let lapses = jiff::Timestamp::now().as_millisecond() + 2000;
    setup.sql(&format!(
        "UPDATE pending SET claimed_by = 'answerer', runner = 99, claimed_until = {lapses}"
    ));
    server.ask("hello").refused(504, "semula_record_timeout");
    assert!(jiff::Timestamp::now().as_millisecond() >= lapses);
}

#[test]
fn the_slow_patterns_of_one_project_do_not_hold_up_another() {
    // No automaton can keep up with this pattern on text that never repeats, so one such call takes
    // minutes.
    let patterns = vec!["(?-u)[01]*1[01]{9000}2"; 16];
    let text: String = (0..5000)
        .map(|number| format!("{number:b}"))
        .chain(["2".into()])
        .collect();
    for setting in ["redact_patterns", "scrub_patterns"] {
        let server = Setup::on_sqlite().env("TOKIO_WORKER_THREADS", "1").start();
        server.add_entry(&chat("hello"), "Hi.");
        server.create_project("slow");
        server
            .patch_settings("slow", json!({setting: patterns}))
            .expect(200);
        let _slow = server
            .with_key(&server.token("replay", Some("slow")))
            .open_call(&chat(&text));
        for _ in 0..50 {
            assert_eq!(server.ask("hello").content(), "Hi.");
        }
    }
}
