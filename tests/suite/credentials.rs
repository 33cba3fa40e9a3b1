//! Keys, tokens, and the guards against web pages.

use std::fs;

use serde_json::{Value, json};

use crate::support::{OPERATOR_KEY, Setup, StandIn, chat, id, wait_for, wait_until};

#[test]
fn a_token_is_shown_once_and_stored_only_as_a_hash() {
    let server = Setup::on_sqlite().start();
    let token = server.token("record", None);
    let random = token.strip_prefix("smla_live_").unwrap();
    assert!(
        random.len() == 32 && random.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        "{token}"
    );

    server
        .anonymous()
        .with_header("x-api-key", &token)
        .get("/api/v1/pending")
        .expect(200);
    server
        .anonymous()
        .with_header("authorization", &format!("bearer {token}"))
        .get("/api/v1/pending")
        .expect(200);
    let mut seen = vec![
        server.get("/api/v1/tokens").text,
        server.get("/api/v1/audit").text,
        server.log(),
    ];
    let files = fs::read_dir(server.setup.data_dir()).unwrap();
    seen.extend(files.map(|file| {
        String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).into_owned()
    }));
    assert!(seen.iter().all(|text| !text.contains(random)));
}

#[test]
fn a_revoked_token_stops_working_at_once_and_for_good() {
    let server = Setup::new().start();
    server.add_entry(&chat("q"), "a");
    let created = server
        .post("/api/v1/tokens", &json!({"name": "ci", "scope": "record"}))
        .expect(201);
    let token = created["token"].as_str().unwrap();
    server.with_key(token).ask("q").expect(200);

    server
        .post(
            &format!("/api/v1/tokens/{}/revoke", id(&created)),
            &Value::Null,
        )
        .expect(200);
    // Also where /v1 needs no key at all.
    let refusal = server
        .with_key(token)
        .ask("q")
        .refused(401, "invalid_api_key");
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .contains("revoked")
    );
    server
        .restart()
        .with_key(token)
        .get("/api/v1/pending")
        .refused(401, "invalid_api_key");
}

#[test]
fn a_token_that_is_revoked_while_it_waits_is_shown_nothing_more() {
    let server = Setup::recording().start();
    let created = server
        .post(
            "/api/v1/tokens",
            &json!({"name": "agent", "scope": "record"}),
        )
        .expect(201);
    let agent = server.with_key(created["token"].as_str().unwrap());
    let claim = agent.post_in_background("/api/v1/pending/claim", &json!({"wait": 60}));
    let list = std::thread::spawn(move || agent.get("/api/v1/pending?wait=60"));
    // Gives the two time to start waiting. They are refused if they are late, too.
    server.get("/api/v1/pending?wait=0.3").expect(200);

    server
        .post(
            &format!("/api/v1/tokens/{}/revoke", id(&created)),
            &Value::Null,
        )
        .expect(200);
    assert_eq!(server.park(&chat("q"))["claimed_by"], Value::Null);
    for waiting in [claim, list] {
        waiting.join().unwrap().refused(401, "invalid_api_key");
    }
}

#[test]
fn a_token_expires_even_while_it_is_in_use() {
    let server = Setup::new().start();
    // A loaded machine may let a token run out before its first use.
    let caller = wait_for("a token that works", || {
        let created = server.cli(&[
            "token",
            "create",
            "brief",
            "--scope",
            "record",
            "--expires",
            "1s",
        ]);
        Some(server.with_key(created.stdout.trim()))
            .filter(|caller| caller.get("/api/v1/status").status == 200)
    });
    wait_until("the token to expire", || {
        caller.get("/api/v1/status").status != 200
    });
    let refusal = caller.get("/api/v1/status").refused(401, "invalid_api_key");
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .contains("expired")
    );
    assert!(
        server
            .cli(&["token", "list"])
            .exits(0)
            .stdout
            .contains("expired")
    );
}

#[test]
fn a_bad_token_request_names_its_field_and_makes_nothing() {
    let server = Setup::new().start();
    for (body, status, param) in [
        (json!({"scope": "record"}), 400, "name"),
        (json!({"name": "a\u{1b}b", "scope": "record"}), 400, "name"),
        (json!({"name": "n", "scope": "operator"}), 400, "scope"),
        (
            json!({"name": "n", "scope": "record", "expires_at": "2001-01-01T00:00:00Z"}),
            400,
            "expires_at",
        ),
        (
            json!({"name": "n", "scope": "record", "expires_at": "tomorrow"}),
            400,
            "expires_at",
        ),
        (
            json!({"name": "n", "scope": "record", "project_id": "default"}),
            400,
            "project_id",
        ),
        (
            json!({"name": "n", "scope": "record", "project": ""}),
            400,
            "project",
        ),
        (
            json!({"name": "n", "scope": "record", "project": "absent"}),
            404,
            "project",
        ),
    ] {
        assert_eq!(
            server.post("/api/v1/tokens", &body).expect(status)["error"]["param"],
            param,
            "{body}"
        );
    }
    assert_eq!(
        server.get("/api/v1/tokens").expect(200)["tokens"],
        json!([])
    );
}

#[test]
fn only_v1_and_health_are_open_on_a_keyless_loopback_server() {
    let server = Setup::new().start();
    server.add_entry(&chat("q"), "a");
    for caller in [
        server.anonymous(),
        server.with_key("sk-the-apps-own-provider-key"),
    ] {
        assert_eq!(caller.ask("q").content(), "a");
        caller.get("/health").expect(200);
        for path in [
            "/api/v1/pending",
            "/metrics",
            "/mcp",
            "/mcp/",
            "/api/v1/no-such-route",
            "//api/v1/pending",
        ] {
            caller.get(path).refused(401, "invalid_api_key");
        }
        caller
            .get("/v1/../api/v1/pending")
            .refused(404, "not_found");
    }
    server
        .with_key(&format!("smla_live_{}", "x".repeat(32)))
        .ask("q")
        .refused(401, "invalid_api_key");
}

#[test]
fn with_an_operator_key_v1_needs_a_key_too_and_takes_any_host() {
    let server = Setup::new().env("SEMULA_API_KEY", OPERATOR_KEY).start();
    server.add_entry(&chat("q"), "a");
    for caller in [
        server.anonymous(),
        server.with_key("sk-other"),
        server.with_key(&OPERATOR_KEY[1..]),
    ] {
        caller.ask("q").refused(401, "invalid_api_key");
    }
    assert_eq!(
        server
            .with_header("host", "semula.example")
            .ask("q")
            .content(),
        "a"
    );
    assert!(!server.setup.data_dir().join("operator.key").exists());
}

#[test]
fn no_web_page_can_start_the_command() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    for origin in ["https://page.example", "null", "", &server.url] {
        for caller in [
            server.anonymous().with_header("origin", origin),
            server.with_header("origin", origin),
        ] {
            caller.ask("run").refused(403, "origin_not_allowed");
            caller
                .mcp("tools/list", json!({}))
                .refused(403, "origin_not_allowed");
            caller
                .get("/api/v1/projects")
                .refused(403, "origin_not_allowed");
            let preflight = caller.send("OPTIONS", "/v1/chat/completions", &Value::Null);
            assert_eq!(
                (
                    preflight.status,
                    preflight.header("access-control-allow-origin")
                ),
                (403, "")
            );
        }
    }
    for host in [
        "page.example",
        "page.example:8080",
        "localhost.page.example",
        "127.0.0.1.page.example",
        "0.0.0.0",
    ] {
        server
            .anonymous()
            .with_header("host", host)
            .ask("run")
            .refused(403, "host_not_allowed");
    }
    assert_eq!((stand_in.runs(), server.pending().len()), (0, 0));

    for host in ["localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080"] {
        server
            .anonymous()
            .with_header("host", host)
            .ask("run")
            .expect(200);
    }
    assert_eq!(stand_in.runs(), 1);
}

#[test]
fn hosted_mode_does_not_start_without_an_operator_key() {
    let refused = Setup::new()
        .env("SEMULA_HOSTED", "1")
        .run(&["serve"])
        .exits(78);
    assert!(
        refused.stderr.contains("SEMULA_API_KEY"),
        "{}",
        refused.stderr
    );
}
