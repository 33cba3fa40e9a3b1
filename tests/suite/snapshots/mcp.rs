//! MCP: the handshake, the tools' schemas, and each tool's reply and errors.

use serde_json::{Value, json};

use super::transcript::Transcript;
use super::{NO_SUCH_ID, text};
use crate::support::{Client, Setup, chat, with};

fn rpc(t: &mut Transcript, client: &Client, method: &str, params: Value) {
    t.exchange(&format!("{method} {params}"), client.mcp(method, params));
}

/// Only the structured content: `Client::tool` checks that the rest agrees with it.
fn call(t: &mut Transcript, client: &Client, name: &str, arguments: Value) -> Value {
    t.write(&format!("> {name} {arguments}\n"));
    let content = client.tool(name, arguments);
    t.body(&content.to_string());
    content
}

#[test]
fn protocol() {
    let server = Setup::new().start();
    let mut t = Transcript::of(&server);
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    rpc(&mut t, &server, "initialize", hello);
    rpc(&mut t, &server, "tools/call", json!({"name": "get_status"}));
    rpc(
        &mut t,
        &server,
        "tools/call",
        json!({"name": "get_entry", "arguments": {}}),
    );
    rpc(&mut t, &server, "tools/call", json!({"name": "absent"}));
    t.get("/mcp");
    rpc(&mut t, &server, "tools/list", json!({}));
    t.assert_snapshot("mcp_protocol");
}

#[test]
fn replies() {
    let server = Setup::recording().start();
    let parked = server.park(&chat("Hello"));
    let mut t = Transcript::default();
    let mut tool = |name, arguments| call(&mut t, &server, name, arguments);
    tool("get_status", json!({}));
    tool("list_projects", json!({}));
    tool("get_project_settings", json!({}));
    tool(
        "update_project_settings",
        json!({"settings": {"tail_n": 9}, "name": "Renamed"}),
    );
    tool("list_pending", json!({}));
    tool("wait_for_pending", json!({}));
    tool("get_pending", json!({"pending_id": parked["id"]}));
    tool("claim_next", json!({"worker": "ada"}));
    tool("claim_next", json!({}));
    let answer = json!({"pending_id": parked["id"], "response": text("Hi.")});
    tool("answer_pending", answer.clone());
    tool("answer_pending", answer);
    tool("list_entries", json!({}));
    let new = json!({"request": chat("q"), "response": text("a")});
    let entry = tool("upsert_entry", new.clone())["id"].take();
    tool("upsert_entry", new);
    tool("get_entry", json!({"entry_id": entry}));
    tool(
        "update_entry",
        json!({"entry_id": entry, "version": 1, "response": text("b")}),
    );
    tool("test_match", json!({"prompt": "q"}));
    tool("delete_entry", json!({"entry_id": entry, "version": 1}));
    tool("delete_entry", json!({"entry_id": entry, "version": 2}));
    t.assert_snapshot("mcp_tools");
}

#[test]
fn errors() {
    let server = Setup::recording().start();
    let (parked, entry) = (
        server.park(&chat("parked")),
        server.add_entry(&chat("q"), "a"),
    );
    let examples = json!({
        "pending_id": parked["id"], "entry_id": entry["id"], "version": 1, "settings": {},
        "request": chat("new"), "response": text("b"),
    });
    let replay = server.with_role("replay", None);
    let tools = server.mcp("tools/list", json!({})).expect(200)["result"]["tools"].take();
    let mut t = Transcript::default();
    for tool in tools.as_array().unwrap() {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        let required = schema["required"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Value::as_str);
        let valid: Value = required
            .clone()
            .map(|it| (it, examples[it].clone()))
            .collect();
        let unknown = with(valid.clone(), json!({"unknown": 1}));
        t.heading(name);
        call(&mut t, &server, name, unknown.clone());
        for field in required {
            call(
                &mut t,
                &server,
                name,
                with(valid.clone(), json!({field: null})),
            );
        }
        for field in schema["properties"].as_object().unwrap().keys() {
            call(
                &mut t,
                &server,
                name,
                with(valid.clone(), json!({field: []})),
            );
            let absent = match field.as_str() {
                "project" => "absent",
                "pending_id" | "entry_id" => NO_SUCH_ID,
                _ => continue,
            };
            call(
                &mut t,
                &server,
                name,
                with(unknown.clone(), json!({field: absent})),
            );
        }
        t.write("With a replay token:\n");
        call(&mut t, &replay, name, json!({"unknown": 1}));
    }
    t.assert_snapshot("mcp_errors");
}
