//! A token that is bound to a project learns nothing of the others.

use serde_json::{Value, json};

use crate::support::{Client, Server, Setup, chat, column, id};

struct Neighbours {
    server: Server,
    /// An admin of `mine`.
    tenant: Client,
    /// These two are in `default`.
    entry: String,
    call: String,
}

fn neighbours() -> Neighbours {
    let server = Setup::recording().hosted().start();
    server.create_project("mine");
    let entry = id(&server.add_entry(&chat("their prompt"), "their answer")).into();
    let call = id(&server.park(&chat("their parked prompt"))).into();
    server.ask("their prompt").expect(200);
    Neighbours {
        tenant: server.with_role("admin", Some("mine")),
        server,
        entry,
        call,
    }
}

#[test]
fn another_project_looks_exactly_like_one_that_does_not_exist() {
    let Neighbours {
        server,
        tenant,
        entry,
        call,
    } = neighbours();
    let events = server.events("");
    let new_entry = json!({"request": chat("q"), "response": {"content": "a"}});
    let attempts = [
        (
            "POST",
            "/v1/projects/{p}/chat/completions",
            chat("their prompt"),
        ),
        ("GET", "/v1/projects/{p}/models", Value::Null),
        ("GET", "/api/v1/projects/{p}", Value::Null),
        ("PATCH", "/api/v1/projects/{p}", json!({"name": "mine now"})),
        (
            "PATCH",
            "/api/v1/projects/{p}",
            json!({"settings": {"answerer": false}}),
        ),
        ("DELETE", "/api/v1/projects/{p}", Value::Null),
        ("GET", "/api/v1/projects/{p}/export", Value::Null),
        ("POST", "/api/v1/projects/{p}/runs", Value::Null),
        ("POST", "/api/v1/projects/{p}/scopes/s/reset", Value::Null),
        ("POST", "/v1/projects/{p}/scopes/s/responses", json!({})),
        ("GET", "/api/v1/projects/{p}/upstream", Value::Null),
        ("GET", "/api/v1/projects/{p}/entries", Value::Null),
        ("POST", "/api/v1/projects/{p}/entries", new_entry),
        (
            "POST",
            "/api/v1/projects/{p}/test-match",
            json!({"prompt": "their prompt"}),
        ),
        ("GET", "/api/v1/mode?project={p}", Value::Null),
        ("PUT", "/api/v1/mode?project={p}", json!({"mode": "replay"})),
        ("GET", "/api/v1/pending?project={p}", Value::Null),
        ("POST", "/api/v1/pending/claim?project={p}", Value::Null),
        ("GET", "/api/v1/log?project={p}", Value::Null),
        ("GET", "/api/v1/log/stats?project={p}", Value::Null),
        ("GET", "/api/v1/audit?project={p}", Value::Null),
        ("GET", "/api/v1/spend?project={p}", Value::Null),
        ("GET", "/api/v1/pending/{c}", Value::Null),
        ("DELETE", "/api/v1/pending/{c}", Value::Null),
        ("POST", "/api/v1/pending/{c}/retry", Value::Null),
        (
            "POST",
            "/api/v1/pending/{c}/answer",
            json!({"content": "a"}),
        ),
        ("GET", "/api/v1/entries/{e}", Value::Null),
        ("GET", "/api/v1/entries/{e}/history", Value::Null),
        (
            "PUT",
            "/api/v1/entries/{e}",
            json!({"version": 1, "pinned": true}),
        ),
        ("DELETE", "/api/v1/entries/{e}?version=1", Value::Null),
    ];
    for (method, path, body) in attempts {
        let send = |p, e, c| {
            tenant.send(
                method,
                &path.replace("{p}", p).replace("{e}", e).replace("{c}", c),
                &body,
            )
        };
        let unused = "01K5Z8Q4M7V2X9C3B6N1D0F8GH";
        let (theirs, absent) = (
            send("default", &entry, &call),
            send("absent", unused, unused),
        );
        assert_eq!(
            (theirs.status, &theirs.text),
            (404, &absent.text),
            "{method} {path}"
        );
    }
    tenant
        .in_project("default")
        .ask("their prompt")
        .refused(404, "project_not_found");
    assert_eq!(server.events(""), events);
}

#[test]
fn every_list_holds_only_the_tokens_project() {
    let Neighbours {
        server: _server,
        tenant,
        ..
    } = neighbours();
    assert_eq!(
        column(
            &tenant.get("/api/v1/projects").expect(200)["projects"],
            "id"
        ),
        json!(["mine"])
    );
    assert_eq!(
        tenant.get("/api/v1/pending?status=all").expect(200),
        json!({"pending": [], "total": 0})
    );
    assert_eq!(
        tenant.post("/api/v1/pending/claim", &json!({})).expect(200),
        json!({"pending": null})
    );
    assert_eq!(tenant.get("/api/v1/log").expect(200)["calls"], json!([]));
    assert_eq!(tenant.get("/api/v1/log/stats").expect(200)["total"], 0);
    assert_eq!(
        column(&tenant.events(""), "project"),
        json!(["mine", "mine"])
    );
    let status = tenant.get("/api/v1/status").expect(200);
    assert_eq!(
        (&status["project"], &status["pending"]),
        (&json!("mine"), &json!(0))
    );

    tenant
        .send("PUT", "/api/v1/mode", &json!({"mode": "replay"}))
        .expect(200);
    assert_eq!(
        tenant.ask("their prompt").refused(424, "semula_no_match")["nearest"],
        Value::Null
    );
}

#[test]
fn what_reaches_beyond_one_project_is_refused() {
    let Neighbours {
        server: _server,
        tenant,
        ..
    } = neighbours();
    tenant
        .post("/api/v1/projects", &json!({"id": "another"}))
        .refused(403, "insufficient_scope");
    tenant.get("/metrics").refused(403, "insufficient_scope");
    tenant
        .get("/api/v1/tokens")
        .refused(403, "insufficient_scope");
}

#[cfg(feature = "mcp")]
#[test]
fn mcp_is_bound_in_the_same_way() {
    let Neighbours {
        server: _server,
        tenant,
        entry,
        call,
    } = neighbours();
    let (theirs, answer) = (json!({"project": "default"}), json!({"content": "a"}));
    let attempts = [
        ("get_project_settings", theirs.clone(), "project"),
        (
            "update_project_settings",
            json!({"project": "default", "settings": {"samples": 2}}),
            "project",
        ),
        ("list_pending", theirs.clone(), "project"),
        ("wait_for_pending", theirs.clone(), "project"),
        ("claim_next", theirs.clone(), "project"),
        ("list_entries", theirs, "project"),
        (
            "upsert_entry",
            json!({"project": "default", "request": chat("q"), "response": answer}),
            "project",
        ),
        (
            "test_match",
            json!({"project": "default", "prompt": "q"}),
            "project",
        ),
        ("get_pending", json!({"pending_id": call}), "pending"),
        (
            "answer_pending",
            json!({"pending_id": call, "response": answer}),
            "pending",
        ),
        ("get_entry", json!({"entry_id": entry}), "entry"),
        (
            "update_entry",
            json!({"entry_id": entry, "version": 1, "response": answer}),
            "entry",
        ),
        (
            "delete_entry",
            json!({"entry_id": entry, "version": 1}),
            "entry",
        ),
    ];
    for (tool, arguments, thing) in attempts {
        assert_eq!(
            tenant.tool(tool, arguments)["error"]["code"],
            format!("{thing}_not_found"),
            "{tool}"
        );
    }
    assert_eq!(
        column(&tenant.tool("list_projects", json!({}))["projects"], "id"),
        json!(["mine"])
    );
    assert_eq!(tenant.tool("list_pending", json!({}))["total"], 0);
    assert_eq!(tenant.tool("get_project_settings", json!({}))["id"], "mine");
}

#[test]
fn a_project_id_that_is_used_again_inherits_nothing() {
    let Neighbours { server, tenant, .. } = neighbours();
    tenant
        .post(
            "/api/v1/projects/mine/entries",
            &json!({"request": chat("q"), "response": {"content": "a"}}),
        )
        .expect(201);
    tenant.ask("q").expect(200);
    server
        .send("DELETE", "/api/v1/projects/mine", &Value::Null)
        .expect(200);
    server.create_project("mine");

    tenant
        .get("/api/v1/projects/mine")
        .refused(401, "invalid_api_key");
    let heir = server.with_role("admin", Some("mine"));
    assert_eq!(
        column(&heir.events(""), "action"),
        json!(["token.create", "project.create"])
    );
    assert_eq!(heir.get("/api/v1/log").expect(200)["calls"], json!([]));
    assert_eq!(
        heir.post(
            "/api/v1/projects/mine/test-match",
            &json!({"request": chat("q")})
        )
        .expect(200)["matched"],
        false
    );
}
