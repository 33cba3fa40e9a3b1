//! Who may do what, over REST and MCP, hosted or not. The expectations are written here, not read
//! from the policy.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::support::{Client, Eval, OPERATOR_KEY, Server, Setup, StandIn, chat, column, id};

const ROLES: [&str; 6] = ["nobody", "replay", "app", "record", "admin", "operator"];

/// The least role, the REST call and its body, and the MCP tool and its further arguments.
/// `{p}`, `{e}`, `{c}` and `{t}` stand for a fresh project, entry, parked call and token.
#[rustfmt::skip]
const ACTIONS: [(&str, &str, &str, &str, &str); 40] = [
    ("replay",   "GET /v1/models",                        "",                                   "", ""),
    ("app",      "POST /api/v1/projects/{p}/scopes/s/reset", "",                                "", ""),
    ("record",   "GET /api/v1/status",                    "",                                   "get_status", ""),
    ("record",   "GET /api/v1/mode",                      "",                                   "", ""),
    ("record",   "GET /api/v1/projects",                  "",                                   "list_projects", ""),
    ("record",   "GET /api/v1/projects/default",          "",                                   "get_project_settings", ""),
    ("record",   "GET /api/v1/pending",                   "",                                   "list_pending", ""),
    ("record",   "GET /api/v1/pending?wait=0.01",         "",                                   "wait_for_pending", r#"{"wait": 0.01}"#),
    ("record",   "GET /api/v1/pending/{c}",               "",                                   "get_pending", r#"{"pending_id": "{c}"}"#),
    ("record",   "POST /api/v1/pending/claim",            "",                                   "claim_next", ""),
    ("record",   "POST /api/v1/pending/{c}/answer",       r#"{"content": "a"}"#,                "answer_pending", r#"{"pending_id": "{c}", "response": {"content": "a"}}"#),
    ("record",   "GET /api/v1/projects/default/entries",  "",                                   "list_entries", ""),
    ("record",   "POST /api/v1/projects/{p}/entries",     NEW_ENTRY,                            "upsert_entry", NEW_ENTRY_IN_PROJECT),
    ("record",   "GET /api/v1/entries/{e}",               "",                                   "get_entry", r#"{"entry_id": "{e}"}"#),
    ("record",   "GET /api/v1/entries/{e}/history",       "",                                   "", ""),
    ("record",   "PUT /api/v1/entries/{e}",               r#"{"version": 1, "response": {"content": "b"}}"#, "update_entry", r#"{"entry_id": "{e}", "version": 1, "response": {"content": "b"}}"#),
    ("record",   "POST /api/v1/projects/default/test-match", r#"{"prompt": "x"}"#,              "test_match", r#"{"prompt": "x"}"#),
    ("record",   "GET /api/v1/log",                       "",                                   "", ""),
    ("record",   "GET /api/v1/log/stats",                 "",                                   "", ""),
    ("record",   "GET /api/v1/spend",                     "",                                   "", ""),
    ("record",   "GET /metrics",                          "",                                   "", ""),
    ("admin",    "POST /api/v1/projects",                 r#"{"id": "{p}-too"}"#,               "", ""),
    ("admin",    "PATCH /api/v1/projects/{p}",            r#"{"settings": {"samples": 2}}"#,    "update_project_settings", r#"{"project": "{p}", "settings": {"samples": 2}}"#),
    ("admin",    "PATCH /api/v1/projects/{p}",            r#"{"settings": {"answerer": false}}"#, "update_project_settings", r#"{"project": "{p}", "settings": {"answerer": false}}"#),
    ("admin",    "PATCH /api/v1/projects/{p}",            r#"{"name": "Other"}"#,               "update_project_settings", r#"{"project": "{p}", "settings": {}, "name": "Other"}"#),
    ("admin",    "PUT /api/v1/mode",                      r#"{"project": "{p}", "mode": "replay"}"#, "", ""),
    ("record",   "GET /api/v1/projects/{p}/upstream",     "",                                   "", ""),
    ("admin",    "POST /api/v1/projects/{p}/runs",        "",                                   "", ""),
    ("admin",    "POST /api/v1/pending/{c}/retry",        "",                                   "retry_pending", r#"{"pending_id": "{c}"}"#),
    ("admin",    "DELETE /api/v1/pending/{c}",            "",                                   "drop_pending", r#"{"pending_id": "{c}"}"#),
    ("admin",    "DELETE /api/v1/projects/{p}",           "",                                   "", ""),
    ("admin",    "PUT /api/v1/entries/{e}",               r#"{"version": 1, "pinned": true}"#,  "update_entry", r#"{"entry_id": "{e}", "version": 1, "pinned": true}"#),
    ("admin",    "PUT /api/v1/entries/{e}",               r#"{"version": 1, "selection": "cycle", "force": true}"#, "update_entry", r#"{"entry_id": "{e}", "version": 1, "selection": "cycle", "force": true}"#),
    ("admin",    "DELETE /api/v1/entries/{e}?version=1",  "",                                   "delete_entry", r#"{"entry_id": "{e}", "version": 1}"#),
    ("admin",    "GET /api/v1/projects/{p}/export",       "",                                   "", ""),
    ("admin",    "POST /api/v1/import",                   r#"{"bundle": {"format": "semula/1", "project": {"id": "{p}"}, "entries": []}}"#, "", ""),
    ("admin",    "GET /api/v1/audit",                     "",                                   "", ""),
    ("operator", "GET /api/v1/tokens",                    "",                                   "", ""),
    ("operator", "POST /api/v1/tokens",                   r#"{"name": "n", "scope": "replay"}"#, "", ""),
    ("operator", "POST /api/v1/tokens/{t}/revoke",        "",                                   "", ""),
];
const NEW_ENTRY: &str = r#"{"request": {"messages": [{"role": "user", "content": "q"}]}, "response": {"content": "a"}}"#;
const NEW_ENTRY_IN_PROJECT: &str = r#"{"project": "{p}", "request": {"messages": [{"role": "user", "content": "q"}]}, "response": {"content": "a"}}"#;

fn callers(server: &Server) -> impl Iterator<Item = (&'static str, Client)> {
    ROLES.into_iter().map(|role| match role {
        "nobody" => (role, server.anonymous()),
        "operator" => (role, Client::clone(server)),
        scope => (role, server.with_role(scope, None)),
    })
}

/// Makes what the placeholders stand for, and fills them in.
fn filled(server: &Server, made: &Cell<u32>, template: &str) -> String {
    let name = format!("n{}", made.replace(made.get() + 1));
    let make = |placeholder| match placeholder {
        "{p}" => server
            .post("/api/v1/projects", &json!({"id": name}))
            .expect(201),
        "{e}" => server.add_entry(&chat(&name), "a"),
        "{c}" => server.park(&chat(&name)),
        _ => server
            .post("/api/v1/tokens", &json!({"name": name, "scope": "replay"}))
            .expect(201),
    };
    let placeholder = ["{p}", "{e}", "{c}", "{t}"]
        .into_iter()
        .find(|placeholder| template.contains(placeholder));
    placeholder.map_or(template.into(), |placeholder| {
        template.replace(placeholder, id(&make(placeholder)))
    })
}

fn expected(role: &str, least: &str) -> &'static str {
    let rank = |role| ROLES.iter().position(|known| *known == role).unwrap();
    match role {
        "nobody" => "invalid_api_key",
        _ if rank(role) < rank(least) => "insufficient_scope",
        _ => "allowed",
    }
}

fn walk_every_role_and_action(setup: Setup) {
    let (server, made) = (setup.start(), Cell::new(0));
    let last_event = || {
        let latest = server.events("limit=5");
        let mut latest = latest.as_array().unwrap().iter();
        latest
            .find(|event| event["action"] != "access.refused")
            .cloned()
    };
    for (role, caller) in callers(&server) {
        for (least, call, body, tool, arguments) in ACTIONS {
            let expected = expected(role, least);
            let line = filled(&server, &made, &format!("{call} {body}"));
            let [method, path, body] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let before = last_event();
            let reply = caller.try_send(method, path, body.as_bytes()).unwrap();
            let got = match (reply.status, reply.json["error"]["code"].as_str()) {
                (200 | 201, None) => "allowed",
                (401, Some(code @ "invalid_api_key"))
                | (403, Some(code @ "insufficient_scope")) => code,
                _ => &reply.text,
            };
            assert_eq!(got, expected, "{role}: {line}");
            assert!(
                expected == "allowed" || last_event() == before,
                "{role} changed something with {line}"
            );

            if cfg!(feature = "mcp") && !tool.is_empty() {
                let arguments =
                    serde_json::from_str(&filled(&server, &made, arguments)).unwrap_or(json!({}));
                let result = match role {
                    "nobody" => caller
                        .mcp("tools/call", json!({"name": tool, "arguments": arguments}))
                        .expect(401),
                    _ => caller.tool(tool, arguments),
                };
                assert_eq!(
                    result["error"]["code"].as_str().unwrap_or("allowed"),
                    expected,
                    "{role}: {tool}: {result}"
                );
            }
        }
    }
}

#[test]
fn each_role_may_do_its_own_actions_and_no_others() {
    walk_every_role_and_action(Setup::recording().env("SEMULA_API_KEY", OPERATOR_KEY));
}

#[test]
fn hosted_roles_may_do_the_same() {
    walk_every_role_and_action(Setup::recording().hosted());
}

#[cfg(feature = "mcp")]
#[test]
fn the_walk_covers_every_tool() {
    let tools = Setup::new()
        .start()
        .mcp("tools/list", json!({}))
        .expect(200);
    for name in column(&tools["result"]["tools"], "name")
        .as_array()
        .unwrap()
    {
        assert!(
            ACTIONS.iter().any(|(.., tool, _)| name == tool),
            "{name} is not in ACTIONS"
        );
    }
}

/// What each of [`ROLES`] gets for switching the answerer on.
fn switching_on_gives(setup: Setup, expected: [(u16, &str); 6]) {
    let server = setup.start();
    for ((role, caller), (status, code)) in callers(&server).zip(expected) {
        let is_on =
            || server.get("/api/v1/projects/default").expect(200)["settings"]["answerer"] == true;
        let reply = caller.patch_settings("default", json!({"answerer": true}));
        assert_eq!(
            (
                reply.status,
                reply.json["error"]["code"].as_str().unwrap_or("on")
            ),
            (status, code),
            "{role}"
        );
        assert_eq!(is_on(), code == "on", "{role}");
        server.configure(json!({"answerer": false}));

        if cfg!(feature = "mcp") && role != "nobody" {
            let result = caller.tool(
                "update_project_settings",
                json!({"settings": {"answerer": true}}),
            );
            assert_eq!(
                result["error"]["code"].as_str().unwrap_or("on"),
                code,
                "{role} over MCP"
            );
            assert_eq!(is_on(), code == "on", "{role} over MCP");
            server.configure(json!({"answerer": false}));
        }
    }
}

#[test]
fn switching_the_answerer_on_needs_the_admin_role() {
    let stand_in = StandIn::unique();
    switching_on_gives(
        Setup::new().answerer(&stand_in),
        [
            (401, "invalid_api_key"),
            (403, "insufficient_scope"),
            (403, "insufficient_scope"),
            (403, "insufficient_scope"),
            (200, "on"),
            (200, "on"),
        ],
    );
}

#[test]
fn switching_on_without_a_command_is_422_but_only_after_the_role() {
    let unconfigured = (422, "answerer_not_configured");
    switching_on_gives(
        Setup::new(),
        [
            (401, "invalid_api_key"),
            (403, "insufficient_scope"),
            (403, "insufficient_scope"),
            (403, "insufficient_scope"),
            unconfigured,
            unconfigured,
        ],
    );
}

#[test]
fn switching_on_is_403_for_every_role_when_hosted() {
    let (stand_in, forbidden) = (StandIn::unique(), (403, "forbidden"));
    for setup in [Setup::new(), Setup::new().answerer(&stand_in)] {
        switching_on_gives(
            setup.hosted(),
            [
                (401, "invalid_api_key"),
                forbidden,
                forbidden,
                forbidden,
                forbidden,
                forbidden,
            ],
        );
    }
}

#[test]
fn a_hosted_server_runs_nothing_even_with_the_switch_on_in_its_database() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    setup
        .start_answering()
        .configure(json!({"record_timeout": 0.5}));
    let server = setup.hosted().start();

    server
        .ask("anyone there?")
        .refused(504, "semula_record_timeout");
    assert_eq!(server.pending()[0]["answerer"], Value::Null);
    assert_eq!(
        server.get("/api/v1/status").expect(200)["answerer_configured"],
        false
    );
    assert_eq!(stand_in.runs(), 0);
    server
        .with_role("admin", Some("default"))
        .patch_settings("default", json!({"answerer": false}))
        .expect(200);
}

#[test]
fn a_replay_token_never_parks_and_is_shown_no_stored_text() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.add_entry(&chat("the launch is on Monday"), "noted");
    let replay = server.with_role("replay", None);

    assert_eq!(replay.ask("the launch is on Monday").content(), "noted");
    let miss = replay.ask("the launch is on Friday");
    assert!(
        !miss.text.contains("Monday") && !miss.text.contains("character"),
        "{}",
        miss.text
    );
    assert_eq!(
        miss.refused(424, "semula_no_match")["nearest"]["last_message"],
        Value::Null
    );
    assert_eq!((server.pending().len(), stand_in.runs()), (0, 0));
}

#[test]
fn an_app_token_has_its_misses_answered_and_learns_of_no_other_recording() {
    let stand_in = StandIn::new("echo fresh");
    let server = Setup::new().answerer(&stand_in).start_answering();
    let entry = server.add_entry(&chat("the launch is on Monday"), "noted");
    let app = server.with_role("app", Some("default"));
    assert_eq!(app.ask("the launch is on Monday").content(), "noted");
    assert_eq!(app.ask("something new").content(), "fresh");

    server.configure(json!({"mode": "replay"}));
    let miss = app.ask("the launch is on Friday");
    assert!(!miss.text.contains("Monday") && !miss.text.contains(id(&entry)));
    miss.refused(424, "semula_no_match");
}

#[test]
fn a_site_that_asks_the_record_role_for_parking_still_gets_it() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    std::fs::write(setup.dir().join("site.toml"), "roles.park = 'record'").unwrap();
    let server = setup.env("SEMULA_POLICY", "site.toml").start_answering();
    let miss = server.with_role("app", None).ask("new");
    miss.refused(424, "semula_no_match");
    assert_eq!(stand_in.runs(), 0);
}

#[test]
fn a_run_gives_its_app_the_role_that_is_asked_for() {
    let stand_in = StandIn::new("echo fresh");
    for (flags, status) in [(&[][..], 200), (&["--role", "app"], 403)] {
        let eval = Eval::start(&Setup::new().answerer(&stand_in), flags);
        assert_eq!(eval.ask("something new").content(), "fresh");
        eval.get("/api/v1/projects/default/entries").expect(status);
        eval.finish().exits(0);
    }
}

#[test]
fn a_miss_on_an_open_v1_quotes_no_stored_text() {
    let server = Setup::new().start();
    server.add_entry(&chat("the launch is on Monday"), "noted");
    let miss = server.anonymous().ask("the launch is on Friday").text;
    assert!(
        !miss.contains("Monday") && !miss.contains("character"),
        "{miss}"
    );
    assert!(miss.contains("semula mode record"), "{miss}");
    assert!(
        server
            .ask("the launch is on Friday")
            .text
            .contains("Monday")
    );
}
