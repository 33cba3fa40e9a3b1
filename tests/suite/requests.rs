//! No part of a request is passed over, and nothing is lost when its sender changes or goes away.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Client, PATIENCE, Setup, StandIn, chat, column, id, with};

/// Sends a request's head, and returns once the server has taken it and asks for the body.
fn begin(client: &Client, line: &str, key: &str, length: usize) -> TcpStream {
    let host = client.url.trim_start_matches("http://");
    let mut socket = TcpStream::connect(host).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let headers = format!(
        "host: {host}\r\nx-api-key: {key}\r\naccept: application/json, text/event-stream\r\nconnection: close"
    );
    write!(
        socket,
        "{line} HTTP/1.1\r\n{headers}\r\nexpect: 100-continue\r\ncontent-length: {length}\r\n\r\n"
    )
    .unwrap();
    let mut go_on = [0; "HTTP/1.1 100 Continue\r\n\r\n".len()];
    socket.read_exact(&mut go_on).unwrap();
    assert!(go_on.starts_with(b"HTTP/1.1 100"));
    socket
}

fn finish(mut socket: TcpStream, body: &str) -> String {
    socket.write_all(body.as_bytes()).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

#[test]
fn a_token_that_is_revoked_while_its_body_arrives_is_refused() {
    let server = Setup::recording().start();
    server.add_entry(&chat("Hello"), "Hi.");
    let parked = server.park(&chat("Parked"));
    for (line, body) in [
        ("POST /v1/chat/completions".to_owned(), chat("Hello")),
        ("POST /api/v1/projects".into(), json!({"id": "shop"})),
        (
            format!("POST /api/v1/pending/{}/answer", id(&parked)),
            json!({"content": "x"}),
        ),
        (
            "POST /api/v1/import".into(),
            json!({"bundle": {"format": "semula/2", "project": {"id": "shop"}}}),
        ),
    ] {
        let (token, body) = (
            server
                .post("/api/v1/tokens", &json!({"name": "t", "scope": "admin"}))
                .expect(201),
            body.to_string(),
        );
        let socket = begin(&server, &line, token["token"].as_str().unwrap(), body.len());
        server
            .post(
                &format!("/api/v1/tokens/{}/revoke", id(&token)),
                &Value::Null,
            )
            .expect(200);
        let reply = finish(socket, &body);
        assert!(
            reply.starts_with("HTTP/1.1 401") && reply.contains("revoked"),
            "{line}: {reply}"
        );
    }
    server.get("/api/v1/projects/shop").expect(404);
}

#[test]
fn a_compressed_body_is_refused_by_its_encoding() {
    let server = Setup::new().start();
    for path in [
        "/v1/chat/completions",
        "/v1/messages",
        "/api/v1/projects",
        "/api/v1/import",
    ] {
        for (client, body, name) in [
            (
                server.with_header("content-encoding", "br"),
                &b"\x0b\x02\x80{}\x03"[..],
                "\"br\"",
            ),
            (
                Client::clone(&server),
                b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xab\xae\x05\0C\xbf\xa6\xa3\x02\0\0\0",
                "\"gzip\"",
            ),
        ] {
            let refusal = client
                .try_send("POST", path, body)
                .unwrap()
                .refused(415, "unsupported_encoding");
            assert!(
                refusal["error"]["message"].as_str().unwrap().contains(name),
                "{refusal}"
            );
        }
    }
    server.add_entry(&chat("Hello"), "Hi.");
    assert_eq!(
        server
            .with_header("content-encoding", "utf-8")
            .ask("Hello")
            .content(),
        "Hi."
    );
}

#[test]
fn state_that_the_provider_keeps_is_refused_by_its_field() {
    let server = Setup::new().start();
    server.add_entry(&chat("Hello"), "Hi.");
    let send = |field: &str, value: Value| {
        server.post("/v1/messages", &with(chat("Hello"), json!({field: value})))
    };
    for (field, value) in [
        (
            "thread",
            json!({"type": "continue", "previous_message_id": "msg_1"}),
        ),
        ("thread", json!({"type": "fork"})),
        ("compaction", json!({"type": "summarize"})),
    ] {
        assert_eq!(
            send(field, value).refused(400, "invalid_request")["error"]["param"],
            field
        );
    }
    send("thread", json!({"type": "create"})).expect(200);
}

#[test]
fn a_query_string_is_obeyed_by_an_import_and_a_delete() {
    let server = Setup::new().start();
    let bundle = |content: &str| {
        let entry = json!({
            "id": "01K00000000000000000000001",
            "pinned": true,
            "request": chat("q"),
            "responses": [{"content": content}],
        });
        json!({
            "bundle": {"format": "semula/2", "project": {"id": "default"}, "entries": [entry]},
            "force": null,
        })
    };
    assert_eq!(
        server
            .post("/api/v1/import?project=shop", &bundle("old"))
            .expect(200)["project"],
        "shop"
    );
    assert_eq!(
        server
            .post("/api/v1/import?project=shop&force=true", &bundle("new"))
            .expect(200)["updated"],
        1
    );
    for (method, path, body) in [
        ("POST", "/api/v1/import?projcet=shop", bundle("x")),
        ("DELETE", "/api/v1/projects/shop?dry_run=true", Value::Null),
    ] {
        server
            .send(method, path, &body)
            .refused(400, "invalid_request");
    }
    assert_eq!(server.in_project("shop").ask("q").content(), "new");
    server
        .send(
            "DELETE",
            "/api/v1/entries/01K00000000000000000000001?version=2&force=true",
            &Value::Null,
        )
        .expect(200);
}

#[test]
fn a_wait_for_answered_calls_ends_with_the_answer() {
    let server = Setup::recording().start();
    let parked = server.park(&chat("Parked"));
    let socket = begin(
        &server,
        "GET /api/v1/pending?status=answered&wait=60",
        &server.key,
        2,
    );
    let waiting = std::thread::spawn(|| finish(socket, "{}"));
    // Round trips that give the wait time to begin. Were it to begin late, it would find the answer
    // at once.
    (0..20).for_each(|_| drop(server.pending()));
    server.answer(&parked, &json!({"content": "x"})).expect(200);
    assert!(waiting.join().unwrap().contains(id(&parked)));
}

#[test]
fn readers_who_hang_up_lose_no_hit_and_no_row_of_the_log() {
    let server = Setup::new().start();
    server.add_entry(&chat("Hello"), "Hi.");
    let host = server.url.trim_start_matches("http://");
    std::thread::scope(|scope| {
        // Writers, so that a reader has to wait for the database with its batch in hand.
        let busy = [0, 1].map(|writer| {
            let server = &server;
            scope.spawn(move || {
                (0..100).for_each(|number| server.create_project(&format!("p{writer}-{number}")))
            })
        });
        for round in 0..200 {
            server.ask("Hello").expect(200);
            let path = ["/api/v1/log", "/api/v1/projects/default/entries"][round % 2];
            let head = format!(
                "GET {path} HTTP/1.1\r\nhost: {host}\r\nx-api-key: {}\r\n\r\n",
                server.key
            );
            let mut socket = TcpStream::connect(host).unwrap();
            socket.write_all(head.as_bytes()).unwrap();
            server.get("/v1/models");
        }
        busy.into_iter().for_each(|writer| writer.join().unwrap());
    });
    assert_eq!(server.get("/api/v1/log/stats").expect(200)["total"], 200);
    assert_eq!(
        server.get("/api/v1/projects/default/entries").expect(200)["entries"][0]["hit_count"],
        200
    );
}

#[test]
fn a_search_does_not_find_what_a_later_pattern_hides() {
    let server = Setup::new().start();
    (0..70).for_each(|number| {
        drop(server.add_entry(&chat(&format!("Order {number} of card-4242")), "Noted."))
    });
    let told = server.add_entry(&chat("Which?"), "It is card-4242.");
    let search = |query: &str| {
        server
            .get(&format!("/api/v1/projects/default/entries?{query}"))
            .expect(200)
    };
    assert_eq!(search("q=card-42")["total"], 71);
    server.configure(json!({"redact_patterns": ["card-\\d+"]}));
    let found = search("q=card-42");
    assert_eq!(
        (&found["total"], column(&found["entries"], "id")),
        (&json!(1), json!([told["id"]]))
    );
    let page = search("q=ORDER&offset=63&limit=3");
    assert_eq!(
        (&page["total"], &page["next_offset"]),
        (&json!(70), &json!(66))
    );
    assert_eq!(
        column(&page["entries"], "last_message"),
        json!([63, 64, 65].map(|n| format!("Order {n} of [REDACTED]")))
    );
}

#[test]
fn more_choices_do_not_change_what_a_pinned_entry_serves() {
    for selection in ["cycle", "sequence", "first"] {
        let stand_in = StandIn::unique();
        let server = Setup::new().answerer(&stand_in).start_answering();
        let entry = server.add_entry(&chat("q"), "Pinned.");
        let pin = json!({"version": 1, "pinned": true, "selection": selection});
        server
            .send("PUT", &format!("/api/v1/entries/{}", id(&entry)), &pin)
            .expect(200);
        let two = server
            .with_role("record", None)
            .call(&with(chat("q"), json!({"n": 2})))
            .expect(200);
        assert_ne!(two["choices"][0]["message"], two["choices"][1]["message"]);

        let bundle = server.get("/api/v1/projects/default/export").expect(200);
        let copy = Setup::new().start();
        copy.post("/api/v1/import", &json!({"bundle": bundle}))
            .expect(200);
        for server in [&server, &copy] {
            assert_eq!(
                [0; 3].map(|_| server.ask("q").content().to_owned()),
                ["Pinned."; 3]
            );
        }
        assert_eq!(
            copy.call(&with(chat("q"), json!({"n": 2}))).expect(200)["choices"],
            two["choices"]
        );
    }
}
