//! What an auditor can learn without trusting the machine's database: the log's events, the cursor,
//! starts, and refused callers.

use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{OPERATOR_KEY, Server, Setup, chat, column, id};

fn logged_events(server: &Server) -> Vec<Value> {
    let lines = server.log();
    let lines = lines.lines().filter_map(|line| line.parse::<Value>().ok());
    lines.filter(|line| line["message"] == "audit").collect()
}

#[test]
fn each_event_is_a_log_line_and_a_change_that_is_undone_is_none() {
    let mut server = Setup::new()
        .env("SEMULA_LOG_FORMAT", "json")
        .env("SEMULA_QUOTA_ENTRIES", "1")
        .start();
    server.create_project("evals");
    server.add_entry(&chat("a"), "b");
    server.configure(json!({"samples": 2, "max_misses": 3}));
    server
        .patch_settings("evals", json!({"max_misses": 1, "redact_patterns": ["("]}))
        .refused(422, "invalid_settings");
    server
        .with_role("replay", None)
        .get("/api/v1/audit")
        .expect(403);
    server.get("/api/v1/projects/default/export").expect(200);
    let events = server.events("after_id=0");
    server.stop_with(Signal::TERM);

    let lines = logged_events(&server);
    assert_eq!((lines.len(), events.as_array().unwrap().len()), (8, 8));
    for (line, event) in lines.iter().zip(events.as_array().unwrap()) {
        for field in ["id", "action", "principal_kind", "principal_id", "project"] {
            assert_eq!(line[field], event[field], "{line}");
        }
        assert_eq!(line["target"].as_str().unwrap_or(""), event["target"]);
        assert_eq!(line["detail"], event["detail"].to_string());
    }
}

#[test]
fn a_reader_that_follows_the_cursor_while_others_write_gets_each_event_once() {
    let server = Setup::new().start();
    let mut read = Vec::<Value>::new();
    thread::scope(|scope| {
        let server = &server;
        let write = |writer| (0..20).for_each(|n| server.create_project(&format!("p{writer}-{n}")));
        let writers: Vec<_> = (0..4).map(|it| scope.spawn(move || write(it))).collect();
        loop {
            let is_over = writers.iter().all(|writer| writer.is_finished());
            let page = server.events(&format!("limit=7&after_id={}", read.last().map_or("", id)));
            read.extend(page.as_array().unwrap().clone());
            if is_over && page == json!([]) {
                break;
            }
        }
    });
    assert_eq!(
        (read.len(), &read[0]["action"]),
        (81, &json!("server.start"))
    );
    let rest = server.cli(&["audit", "--after", id(&read[78]), "--json"]);
    assert_eq!(rest.exits(0).json()["events"], json!(read[79..]));
    read.reverse();
    assert_eq!(server.events(""), json!(read));
    for lost in ["01K00000000000000000000001", "nonsense"] {
        let refusal = server.get(&format!("/api/v1/audit?after_id={lost}"));
        assert_eq!(refusal.expect(400)["error"]["param"], "after_id");
    }
}

#[test]
fn a_start_tells_whether_the_answerer_has_changed_and_nothing_else_of_it() {
    let setup = Setup::new();
    let command = |argv: &str| setup.clone().env("SEMULA_ANSWERER_COMMAND", argv);
    let url = |url: &str| setup.clone().env("SEMULA_ANSWERER_URL", url);
    for (start, changed) in [
        (command(r#"["/bin/echo", "a b"]"#), false),
        (
            command(r#"[ "/bin/echo","a b" ]"#).env("SEMULA_ANSWERER_TIMEOUT", "9"),
            false,
        ),
        (command(r#"["/bin/echo", "a", "b"]"#), true),
        (url("http://127.0.0.1:9/one"), true),
        (url("http://127.0.0.1:9/one"), false),
        (url("http://127.0.0.1:9/two"), true),
        (setup.clone(), true),
        (setup.clone(), false),
    ] {
        let digest = start.run(&["--check", "--json"]).json()["policy_digest"].take();
        let event = &start.start().events("limit=1")[0];
        assert_eq!(
            [&event["action"], &event["principal_kind"]],
            ["server.start", "server"]
        );
        assert_eq!(
            event["detail"],
            json!({
                "version": env!("CARGO_PKG_VERSION"),
                "policy_digest": digest,
                "confinement": "none",
                "answerer_changed": changed,
            })
        );
    }
}

#[test]
fn the_first_refusal_is_an_event_at_once_and_a_flood_is_one_more() {
    let server = Setup::new().hosted().start();
    let made = json!({"name": "n", "scope": "replay"});
    let token = server.post("/api/v1/tokens", &made).expect(201);
    let holder = server.with_key(token["token"].as_str().unwrap());
    let refusals = |server: &Server| column(&server.events("action=access.refused"), "detail");

    server.with_key("a guess").ask("a").expect(401);
    let first = json!({"counts": {"invalid_api_key": 1}, "tokens": {}});
    assert_eq!(refusals(&server), json!([first]));

    (0..30).for_each(|_| drop(server.anonymous().get("/api/v1/audit").expect(401)));
    holder.get("/api/v1/audit").expect(403);
    server.with_header("origin", "null").ask("a").expect(403);
    let on = json!({"answerer": true});
    server.patch_settings("default", on).expect(403);
    let by_mcp = u64::from(cfg!(feature = "mcp"));
    if cfg!(feature = "mcp") {
        holder.tool("list_pending", json!({}));
    }
    let revoke = format!("/api/v1/tokens/{}/revoke", id(&token));
    server.post(&revoke, &Value::Null).expect(200);
    holder.ask("a").expect(401);
    // These are about the request, and not about who sent it.
    server.ask("a").expect(424);
    server.get("/api/v1/projects/none").expect(404);

    for (reason, count) in [
        ("invalid_api_key", 32),
        ("insufficient_scope", 1 + by_mcp),
        ("forbidden", 1),
        ("origin_not_allowed", 1),
        ("host_not_allowed", 0),
    ] {
        let series = format!("semula_refused_total{{reason=\"{reason}\"}}");
        assert_eq!(server.metric(&series), count as f64, "{reason}");
    }
    assert_eq!(refusals(&server), json!([first]));

    let server = server.restart();
    let counts = json!({
        "forbidden": 1,
        "insufficient_scope": 1 + by_mcp,
        "invalid_api_key": 31,
        "origin_not_allowed": 1,
    });
    let rest = json!({"counts": counts, "tokens": {id(&token): 2 + by_mcp}});
    assert_eq!(refusals(&server), json!([rest, first]));
    assert!(!server.log().contains(OPERATOR_KEY));
}
