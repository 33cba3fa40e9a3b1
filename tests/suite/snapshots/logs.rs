//! The call log, the audit log and the metrics.

use serde_json::{Value, json};

use super::client_commands::client_of;
use super::text;
use super::transcript::Transcript;
use crate::support::{Server, Setup, StandIn, chat, id, wait_until};

/// A call is logged when its handler is dropped, which the caller cannot see.
pub fn wait_until_logged(server: &Server, calls: u32) {
    wait_until("the log", || {
        server.get("/api/v1/log/stats").json["total"] == calls
    });
}

#[test]
fn calls_and_metrics() {
    let stand_in = StandIn::new("grep -q Fails \"$INPUT\" && exit 3; echo Done.");
    let server = Setup::new().answerer(&stand_in).start();
    let mut t = Transcript::of(&server);
    t.get("/api/v1/log");
    t.get("/api/v1/log/stats");

    let mut calls = 0;
    let mut ask = |settings: Value, prompt: &str, status: u16| {
        server.configure(settings);
        server.ask(prompt).expect(status);
        calls += 1;
        wait_until_logged(&server, calls);
    };
    ask(json!({}), "Hello", 424);
    ask(
        json!({"answerer": true, "fail_fast": true, "max_misses": 2}),
        "Hello",
        200,
    );
    ask(json!({}), "Hello", 200);
    ask(json!({}), "Fails", 424);
    ask(json!({}), "Is one too many", 424);
    let by_hand = json!({"answerer": false, "mode": "record", "max_misses": null});
    server.configure(by_hand);
    ask(json!({"record_timeout": 0.01}), "Times out", 504);
    server.configure(json!({"record_timeout": null}));
    let socket = server.open_call(&chat("Hangs up"));
    server.wait_until_held(1);
    drop(socket);
    wait_until_logged(&server, 7);
    t.get("/api/v1/log");
    t.get("/api/v1/log?project=default&outcome=hit&limit=1&offset=0");
    t.get("/api/v1/log/stats?project=default");

    let timed = "semula_run_duration_seconds_count";
    wait_until("both runs to be counted", || server.metric(timed) == 2.0);
    let mut metrics = server.get("/metrics");
    metrics.text = steady(&metrics.text);
    t.exchange("GET /metrics", metrics);

    t.heading("Errors");
    t.wrong_fields(
        "GET",
        "/api/v1/log",
        Value::Null,
        "project outcome limit offset",
    );
    t.wrong_fields("GET", "/api/v1/log/stats", Value::Null, "project");
    t.assert_snapshot("admin_log_and_metrics");
}

/// Without timings, and with the series of a counter sorted: they come out of a hash map.
fn steady(metrics: &str) -> String {
    let mut lines: Vec<_> = metrics.lines().collect();
    let counters = lines.chunk_by_mut(|a, b| a.contains("_total{") && b.contains("_total{"));
    counters.for_each(<[_]>::sort_unstable);
    let masked = |line: &str| match line.rsplit_once(' ') {
        Some((series, _)) if series.contains("_bucket{") || series.ends_with("_sum") => {
            format!("{series} [timing]\n")
        }
        _ => format!("{line}\n"),
    };
    lines.into_iter().map(masked).collect()
}

#[test]
fn audit_events() {
    let stand_in = StandIn::unique();
    let server = Setup::recording().answerer(&stand_in).start();
    let admin = server.with_role("admin", None);
    admin
        .answer(&server.park(&chat("parked")), &text("a"))
        .expect(200);
    let entry = format!("/api/v1/entries/{}", id(&server.add_entry(&chat("q"), "a")));
    server
        .send("PUT", &entry, &json!({"version": 1, "pinned": true}))
        .expect(200);
    let bundle = server.get("/api/v1/projects/default/export").expect(200);
    server
        .send("DELETE", &entry, &json!({"version": 2, "force": true}))
        .expect(200);
    server.configure(json!({"answerer": true, "max_misses": 5, "samples": 2}));
    server
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    server.create_project("shop");
    server
        .post("/api/v1/projects/shop/runs", &Value::Null)
        .expect(200);
    let token = json!({"name": "ci", "scope": "replay", "project": "shop"});
    let token = server.post("/api/v1/tokens", &token).expect(201);
    server
        .post(
            &format!("/api/v1/tokens/{}/revoke", id(&token)),
            &Value::Null,
        )
        .expect(200);
    server
        .send("DELETE", "/api/v1/projects/shop", &Value::Null)
        .expect(200);

    let mut t = Transcript::of(&server);
    t.get("/api/v1/audit");
    t.get("/api/v1/audit?project=shop&action=project.run");
    t.get("/api/v1/audit?before_id=4&limit=1&offset=1");
    t.run(&client_of(&server), "audit");
    t.heading("Errors");
    t.wrong_fields(
        "GET",
        "/api/v1/audit",
        Value::Null,
        "project action before_id limit offset",
    );
    t.assert_snapshot("admin_audit");
}
