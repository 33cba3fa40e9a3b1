//! The admin routes for the status, the mode and projects.

use serde_json::{Value, json};

use super::transcript::Transcript;
use crate::support::{Setup, StandIn, chat};

const PROJECTS: &str = "/api/v1/projects";
const SHOP: &str = "/api/v1/projects/shop";

#[test]
fn replies() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start();
    let mut t = Transcript::of(&server);
    t.get("/health");
    t.get("/api/v1/status");
    t.get("/api/v1/mode");
    t.post(PROJECTS, json!({"id": "shop", "name": "The shop"}));
    t.send(
        "PUT",
        "/api/v1/mode",
        json!({"project": "shop", "mode": "record"}),
    );
    t.get("/api/v1/mode?project=shop");
    t.get(PROJECTS);
    t.get("/api/v1/projects?limit=1&offset=1");
    let settings = json!({
        "mode": null, "answerer": true, "fail_fast": true, "samples": 2, "include_params": ["*"],
        "scrub": ["uuids"], "scrub_patterns": ["a+"], "tail_n": 3, "legacy_match": true,
        "redact_defaults": false, "redact_patterns": ["b+"], "record_timeout": 1.5, "models": ["m"],
    });
    t.send(
        "PATCH",
        SHOP,
        json!({"name": "Renamed", "settings": settings}),
    );
    t.send(
        "PATCH",
        SHOP,
        json!({"settings": {"max_misses": 5, "scrub": null}}),
    );
    t.post("/api/v1/projects/shop/runs", Value::Null);
    t.get("/api/v1/projects/default");

    t.caller(
        "a token bound to shop",
        &server.with_role("record", Some("shop")),
    );
    t.get("/api/v1/status");
    t.get("/api/v1/mode");
    t.get(PROJECTS);

    t.caller("the operator", &server);
    t.send("DELETE", SHOP, Value::Null);
    t.assert_snapshot("admin_projects");
}

#[test]
fn scopes() {
    let server = Setup::new().start();
    server.add_entry(&chat("Where is order 7?"), "In transit.");
    let mut t = Transcript::of(&server);
    for (name, caller) in [
        ("the key that called", server.clone()),
        ("an app token", server.with_role("app", None)),
    ] {
        let scoped = server.in_scope("test_order");
        scoped.ask("Where is order 8?").expect(424);
        scoped.call(&json!({"model": "m"})).expect(400);
        t.caller(name, &caller);
        t.post(
            "/api/v1/projects/default/scopes/test_order/reset",
            Value::Null,
        );
    }
    t.post("/api/v1/projects/default/scopes/%0A/reset", Value::Null);
    t.assert_snapshot("admin_scopes");
}

#[test]
fn errors() {
    let server = Setup::new().start();
    server.create_project("shop");
    let mut t = Transcript::of(&server);
    t.heading("Fields");
    t.wrong_fields("GET", "/api/v1/mode", Value::Null, "project");
    t.wrong_fields(
        "PUT",
        "/api/v1/mode",
        json!({"mode": "record"}),
        "project mode",
    );
    t.send("PUT", "/api/v1/mode", json!({}));
    t.wrong_fields("GET", PROJECTS, Value::Null, "limit offset");
    t.get("/api/v1/projects?limit=1001");
    t.wrong_fields("POST", PROJECTS, json!({"id": "new"}), "id name");
    t.post(PROJECTS, json!({}));
    t.post(PROJECTS, json!({"id": null}));
    t.post(PROJECTS, json!({"id": "Not Valid"}));
    t.wrong_fields("PATCH", SHOP, json!({}), "name settings");
    t.wrong_fields("DELETE", SHOP, json!({}), "");

    t.heading("Settings");
    let known = server.get(SHOP).expect(200)["settings"].take();
    for name in known
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .chain(["unknown"])
    {
        t.send("PATCH", SHOP, json!({"settings": {name: {}}}));
    }
    t.send(
        "PATCH",
        SHOP,
        json!({"settings": {"scrub_patterns": ["("]}}),
    );
    t.send(
        "PATCH",
        SHOP,
        json!({"settings": {"redact_patterns": ["("]}}),
    );
    t.send("PATCH", SHOP, json!({"settings": {"answerer": true}}));

    t.heading("Conflicts");
    t.post(PROJECTS, json!({"id": "shop"}));
    t.send("DELETE", "/api/v1/projects/default", Value::Null);

    t.heading("Routes that read no fields");
    t.get("/api/v1/status?unknown=1");
    t.get("/api/v1/projects/shop?unknown=1");
    t.post("/api/v1/projects/shop/runs", json!({"unknown": 1}));
    t.assert_snapshot("admin_projects_errors");
}
