//! Tokens, the guards, and which refusal wins when a request deserves several.

use serde_json::{Value, json};

use super::NO_SUCH_ID;
use super::transcript::Transcript;
use crate::support::{Setup, chat, id};

const TOKENS: &str = "/api/v1/tokens";

/// Every route, where `{p}` is a project, `{e}` an entry, `{c}` a parked call and `{t}` a token.
const ROUTES: [(&str, &str); 27] = [
    ("GET", "status"),
    ("GET", "mode?project={p}"),
    ("PUT", "mode?project={p}"),
    ("GET", "projects"),
    ("POST", "projects"),
    ("GET", "projects/{p}"),
    ("PATCH", "projects/{p}"),
    ("DELETE", "projects/{p}"),
    ("POST", "projects/{p}/runs"),
    ("GET", "projects/{p}/entries"),
    ("POST", "projects/{p}/entries"),
    ("POST", "projects/{p}/test-match"),
    ("GET", "projects/{p}/export"),
    ("POST", "import?project={p}"),
    ("GET", "entries/{e}"),
    ("PUT", "entries/{e}"),
    ("DELETE", "entries/{e}"),
    ("GET", "entries/{e}/history"),
    ("GET", "pending?project={p}"),
    ("POST", "pending/claim?project={p}"),
    ("GET", "pending/{c}"),
    ("POST", "pending/{c}/answer"),
    ("GET", "log?project={p}"),
    ("GET", "log/stats?project={p}"),
    ("GET", "audit?project={p}"),
    ("GET", "tokens"),
    ("POST", "tokens/{t}/revoke"),
];

/// Asks, with an unknown field, each route that names something.
fn ask_about(t: &mut Transcript, project: &str, entry: &str, call: &str) {
    for (method, route) in ROUTES.into_iter().filter(|(_, route)| route.contains('{')) {
        let route = route
            .replace("{p}", project)
            .replace("{e}", entry)
            .replace("{c}", call);
        let route = route.replace("{t}", NO_SUCH_ID);
        let joint = if route.contains('?') { '&' } else { '?' };
        let body = if method == "GET" {
            Value::Null
        } else {
            json!({})
        };
        t.send(method, &format!("/api/v1/{route}{joint}unknown=1"), body);
    }
}

#[test]
fn tokens() {
    let server = Setup::new().start();
    let mut t = Transcript::of(&server);
    t.get(TOKENS);
    let token = t.post(TOKENS, json!({"name": "ci", "scope": "replay"}));
    let expiry = "2999-01-01T00:00:00Z";
    t.post(
        TOKENS,
        json!({"name": "a", "scope": "admin", "project": "default", "expires_at": expiry}),
    );
    let revoke = format!("{TOKENS}/{}/revoke", id(&token));
    t.post(&revoke, Value::Null);
    t.post(&revoke, json!({"unknown": 1}));
    t.get(TOKENS);

    t.heading("Errors");
    t.wrong_fields("GET", TOKENS, Value::Null, "limit offset");
    let valid = json!({"name": "ci", "scope": "replay"});
    t.wrong_fields("POST", TOKENS, valid, "name scope project expires_at");
    t.post(TOKENS, json!({}));
    t.post(TOKENS, json!({"name": "ci"}));
    t.post(TOKENS, json!({"name": "ci", "scope": "operator"}));
    t.post(
        TOKENS,
        json!({"name": "ci", "scope": "admin", "expires_at": "2001-01-01T00:00:00Z"}),
    );
    t.post(
        TOKENS,
        json!({"name": "ci", "scope": "admin", "project": "absent"}),
    );
    t.post(
        TOKENS,
        json!({"name": "ci", "scope": "admin", "project": "absent", "unknown": 1}),
    );
    t.caller(
        "the revoked token",
        &server.with_key(token["token"].as_str().unwrap()),
    );
    t.get("/api/v1/status");
    t.assert_snapshot("admin_tokens");
}

#[test]
fn guards() {
    let server = Setup::new().env("SEMULA_QUOTA_BODY_BYTES", "100").start();
    let mut t = Transcript::of(&server);
    t.get("/api/v1/absent");
    t.get("/");
    t.send("DELETE", "/api/v1/status", Value::Null);
    t.post("/health", Value::Null);
    for body in [
        "{",
        "[]",
        r#"{"id": "a", "id": "b"}"#,
        &format!("\"{}\"", "x".repeat(100)),
    ] {
        t.send_text("POST", "/api/v1/projects", body);
    }
    t.heading("The body wins over the query, unless it says null");
    t.send("PUT", "/api/v1/mode?mode=replay", json!({"mode": "record"}));
    t.send(
        "PUT",
        "/api/v1/mode?mode=replay&project=",
        json!({"mode": null}),
    );
    t.send(
        "PUT",
        "/api/v1/mode",
        json!({"mode": "replay", "unknown": null}),
    );

    t.caller(
        "a client that compresses",
        &server.with_header("content-encoding", "gzip"),
    );
    t.send_text("POST", "/api/v1/projects", "compressed");
    t.caller(
        "a web page",
        &server.with_header("origin", "http://page.example"),
    );
    t.get("/api/v1/status");
    t.caller(
        "a client of another host",
        &server.with_header("host", "other.example"),
    );
    t.get("/api/v1/status");
    t.caller("an unknown key", &server.with_key("unknown"));
    t.get("/api/v1/status");
    t.caller("nobody", &server.anonymous());
    for path in ["/health", "/metrics", "/api/v1/status", "/api/v1/absent"] {
        t.get(path);
    }
    t.assert_snapshot("admin_guards");
}

#[test]
fn a_low_role_and_a_bad_request() {
    let (server, hosted) = (Setup::new().start(), Setup::new().hosted().start());
    let entry = format!("/api/v1/entries/{}", id(&server.add_entry(&chat("q"), "a")));
    let mut t = Transcript::default();
    t.caller("a replay token", &server.with_role("replay", None));
    for (method, route) in ROUTES.into_iter().chain([("POST", "tokens")]) {
        let route = route.replace("{p}", "absent").replace(['{', '}'], "");
        t.send_text(method, &format!("/api/v1/{route}"), "{");
    }
    t.get("/metrics");

    t.caller("a record token", &server.with_role("record", None));
    ask_about(&mut t, "absent", NO_SUCH_ID, NO_SUCH_ID);
    t.send("PUT", &entry, json!({"pinned": true, "version": []}));
    t.send("PUT", &entry, json!({"force": true, "version": []}));
    t.send("PUT", &entry, json!({"pinned": true, "force": []}));
    let project = "/api/v1/projects/default";
    for answerer in [true, false] {
        t.send(
            "PATCH",
            project,
            json!({"settings": {"answerer": answerer}, "unknown": 1}),
        );
        t.send(
            "PATCH",
            project,
            json!({"settings": {"answerer": answerer}, "name": []}),
        );
    }
    t.send("PATCH", project, json!({"settings": []}));

    t.caller(
        "an admin token bound to default",
        &server.with_role("admin", Some("default")),
    );
    t.post("/api/v1/projects", json!({"unknown": 1}));
    t.post(TOKENS, json!({"unknown": 1}));
    t.get("/metrics");

    t.caller("the operator of a hosted server", &hosted);
    t.send(
        "PATCH",
        project,
        json!({"settings": {"answerer": true}, "unknown": 1}),
    );
    t.assert_snapshot("admin_403_or_400");
}

#[test]
fn a_missing_thing_and_a_bad_request() {
    let server = Setup::recording().start();
    server.create_project("shop");
    let (entry, call) = (
        server.add_entry(&chat("q"), "a"),
        server.park(&chat("parked")),
    );
    let mut t = Transcript::of(&server);
    t.heading("Ids that name nothing");
    ask_about(&mut t, "absent", NO_SUCH_ID, NO_SUCH_ID);
    t.heading("Malformed ids");
    ask_about(&mut t, "NOT_VALID", "x", "x");
    t.heading("With no unknown field");
    t.get("/api/v1/mode?project=absent");
    t.send(
        "PUT",
        "/api/v1/mode",
        json!({"project": "absent", "mode": "record"}),
    );
    t.send(
        "PATCH",
        "/api/v1/projects/absent",
        json!({"settings": {"unknown": 1}}),
    );
    t.send("DELETE", "/api/v1/projects/absent", Value::Null);
    t.get("/api/v1/audit?project=absent");
    t.heading("With a field that is read early, or a body that is no JSON");
    let absent = format!("/api/v1/entries/{NO_SUCH_ID}");
    t.send("PUT", &absent, json!({"pinned": []}));
    t.send("DELETE", &absent, json!({"force": []}));
    t.send_text("PUT", &absent, "{");
    t.send_text("POST", &format!("/api/v1/pending/{NO_SUCH_ID}/answer"), "{");

    t.caller(
        "an admin token bound to shop",
        &server.with_role("admin", Some("shop")),
    );
    ask_about(&mut t, "default", id(&entry), id(&call));
    t.assert_snapshot("admin_404_or_400");
}
