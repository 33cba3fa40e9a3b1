//! The audit log.

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat, column, id};

#[test]
fn each_change_of_the_switch_is_one_event_that_names_who_made_it() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start();
    let token = server
        .post("/api/v1/tokens", &json!({"name": "n", "scope": "admin"}))
        .expect(201);
    let admin = server.with_key(token["token"].as_str().unwrap());

    admin
        .patch_settings("default", json!({"answerer": true, "samples": 0}))
        .refused(422, "invalid_settings");
    assert_eq!(
        admin.configure(json!({"answerer": true}))["warnings"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    admin.configure(json!({"answerer": true}));
    server.configure(json!({"answerer": null}));

    let events = server.restart().events("action=project.answerer");
    assert_eq!(
        column(&events, "detail"),
        json!([{"enabled": false}, {"enabled": true}])
    );
    assert_eq!(
        column(&events, "principal_kind"),
        json!(["operator", "token"])
    );
    assert_eq!(
        column(&events, "principal_id"),
        json!(["operator", id(&token)])
    );
    assert_eq!(column(&events, "target"), json!(["default", "default"]));
}

#[test]
fn every_change_is_audited_with_none_of_the_callers_text() {
    let server = Setup::recording().start();
    server
        .post(
            "/api/v1/projects",
            &json!({"id": "evals", "name": "MARK name"}),
        )
        .expect(201);
    server
        .patch_settings("evals", json!({"redact_patterns": ["MARK pattern"]}))
        .expect(200);
    server
        .post("/api/v1/projects/evals/runs", &Value::Null)
        .expect(200);
    server
        .answer(
            &server.park(&chat("MARK prompt")),
            &json!({"content": "MARK answer"}),
        )
        .expect(200);
    let entry = format!(
        "/api/v1/entries/{}",
        id(&server.add_entry(&chat("MARK other"), "MARK"))
    );
    server
        .send(
            "PUT",
            &entry,
            &json!({"version": 1, "response": {"content": "MARK edit"}}),
        )
        .expect(200);
    server
        .send("DELETE", &entry, &json!({"version": 2}))
        .expect(200);
    let token = server
        .post(
            "/api/v1/tokens",
            &json!({"name": "MARK token", "scope": "admin"}),
        )
        .expect(201);
    server
        .post(
            &format!("/api/v1/tokens/{}/revoke", id(&token)),
            &Value::Null,
        )
        .expect(200);
    server
        .send("DELETE", "/api/v1/projects/evals", &Value::Null)
        .expect(200);

    let events = server.events("");
    let newest_first = "project.delete token.revoke token.create entry.delete entry.update entry.create \
                        pending.answer project.run project.update project.create server.start";
    assert_eq!(
        column(&events, "action"),
        newest_first.split(' ').collect::<Value>()
    );
    assert!(
        !events.to_string().contains("MARK") && !events.to_string().contains("smla_"),
        "{events}"
    );

    assert_eq!(
        server.events(&format!("limit=2&before_id={}", id(&events[1]))),
        json!([events[2], events[3]])
    );
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        server
            .send(method, "/api/v1/audit", &json!({}))
            .refused(405, "method_not_allowed");
    }
}

#[test]
fn a_deleted_projects_events_stay_in_reach_of_the_operator() {
    let server = Setup::new().start();
    server.create_project("evals");
    server
        .send("DELETE", "/api/v1/projects/evals", &Value::Null)
        .expect(200);
    server.create_project("evals");
    let actions = json!(["project.create", "project.delete", "project.create"]);
    assert_eq!(column(&server.events("project=evals"), "action"), actions);
}
