//! MCP over HTTP and on stdio. The official client drives both in `.ci/steps`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Setup, chat, column};

fn hello() -> Value {
    json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    })
}

#[test]
fn it_offers_its_tools_with_and_without_the_slash_and_keeps_no_session() {
    let server = Setup::new().start();
    let opened = server.mcp("initialize", hello());
    assert_eq!(opened.header("mcp-session-id"), "");
    assert!(
        opened.expect(200)["result"]["instructions"]
            .as_str()
            .unwrap()
            .contains("untrusted")
    );

    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let tools = server
        .with_header("accept", "application/json, text/event-stream")
        .post("/mcp", &list)
        .expect(200);
    let names = "get_status list_projects get_project_settings update_project_settings list_pending wait_for_pending \
                 get_pending claim_next answer_pending retry_pending drop_pending list_entries get_entry \
                 upsert_entry update_entry delete_entry test_match";
    assert_eq!(
        column(&tools["result"]["tools"], "name"),
        names.split(' ').collect::<Value>()
    );
    assert_eq!(
        server
            .mcp("tools/call", json!({"name": "run_command"}))
            .json["error"]["code"],
        -32602
    );
    server.get("/mcp/").refused(405, "method_not_allowed");
}

#[test]
fn every_described_argument_is_one_that_the_service_takes() {
    let server = Setup::recording().start();
    let (call, entry) = (
        server.park(&chat("parked")),
        server.add_entry(&chat("q"), "a"),
    );
    for tool in server.mcp("tools/list", json!({})).expect(200)["result"]["tools"]
        .as_array()
        .unwrap()
    {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        let mut arguments = json!({"undescribed": 1});
        for required in schema["required"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| name.as_str().unwrap())
        {
            arguments[required] = match required {
                "pending_id" => call["id"].clone(),
                "entry_id" => entry["id"].clone(),
                "version" => json!(1),
                "request" => chat("r"),
                "response" => json!({"content": "b"}),
                _ => json!({}),
            };
        }
        let refusal = server.tool(name, arguments)["error"].take();
        assert_eq!(refusal["param"], "undescribed", "{name}: {refusal}");
        let known = refusal["message"]
            .as_str()
            .unwrap()
            .split_once("Known here:")
            .unwrap()
            .1;
        for described in schema["properties"].as_object().unwrap().keys() {
            assert!(
                known.split([' ', ',', '.']).any(|known| known == described),
                "{name} does not take {described}"
            );
        }
    }
}

#[test]
fn an_agent_waits_claims_is_corrected_and_answers() {
    let server = Setup::recording().env("SEMULA_LOG", "trace").start();
    let mut request = chat("MARK where is order 7?");
    let parameters =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    request["tools"] =
        json!([{"type": "function", "function": {"name": "track", "parameters": parameters}}]);
    let agent = server.anonymous().with_key(&server.key);
    let waiting = std::thread::spawn(move || agent.tool("wait_for_pending", json!({"wait": 60})));
    let held = server.post_in_background("/v1/chat/completions", &request);
    assert_eq!(waiting.join().unwrap()["total"], 1);

    let call = server.tool("claim_next", json!({}))["pending"].take();
    let answer = |n: Value| {
        let response =
            json!({"tool_calls": [{"function": {"name": "track", "arguments": {"n": n}}}]});
        server.tool(
            "answer_pending",
            json!({"pending_id": call["id"], "response": response}),
        )
    };
    assert_eq!(answer(json!("seven"))["error"]["code"], "invalid_answer");
    let entry = answer(json!(7))["entry_id"].take();
    let reply = held.join().unwrap().expect(200);
    assert_eq!(
        reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"],
        r#"{"n":7}"#
    );
    assert_eq!(
        server.tool("get_entry", json!({"entry_id": entry}))["origin"],
        "agent"
    );
    assert!(!server.log().contains("MARK"));
}

#[test]
fn the_body_has_the_limits_of_every_other_route() {
    let server = Setup::new().env("SEMULA_QUOTA_BODY_BYTES", "10000").start();
    let large = json!({"name": "test_match", "arguments": {"prompt": "x".repeat(10_000)}});
    server
        .mcp("tools/call", large)
        .refused(413, "request_too_large");
    for body in ["{\"jsonrpc\": ", &"[".repeat(5000)] {
        server
            .try_send("POST", "/mcp/", body.as_bytes())
            .unwrap()
            .refused(400, "invalid_json");
    }
}

#[test]
fn stdio_follows_a_restarted_server_and_ends_with_its_input() {
    let server = Setup::new().start();
    let mut child = server
        .setup
        .command()
        .arg("mcp")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut lines) = (
        child.stdin.take().unwrap(),
        BufReader::new(child.stdout.take().unwrap()).lines(),
    );
    let mut ask = |method: &str, params: Value| {
        writeln!(
            stdin,
            "{}",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        .unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["result"].take()
    };
    assert_eq!(ask("initialize", hello())["serverInfo"]["name"], "semula");
    let entry = json!({
        "name": "upsert_entry",
        "arguments": {"request": chat("q"), "response": {"content": "a"}},
    });
    assert_eq!(
        ask("tools/call", entry.clone())["structuredContent"]["origin"],
        "agent"
    );

    let server = server.restart();
    let again = ask("tools/call", entry);
    assert_eq!(
        (
            &again["isError"],
            &again["structuredContent"]["error"]["code"]
        ),
        (&json!(true), &json!("entry_exists"))
    );
    assert_eq!(server.ask("q").content(), "a");
    drop(stdin);
    assert!(child.wait().unwrap().success());
}
