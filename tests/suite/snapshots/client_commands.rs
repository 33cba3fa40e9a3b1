//! What the client commands print, and how they exit.

use std::fs;

use serde_json::json;

use super::logs::wait_until_logged;
use super::transcript::Transcript;
use super::{NO_SUCH_ID, chat_with_tool, tool_call};
use crate::support::{Server, Setup, Webhook, chat, id};

/// An empty directory, with settings that lead to this server.
pub fn client_of(server: &Server) -> Setup {
    Setup::on_sqlite()
        .env("SEMULA_URL", &server.url)
        .env("SEMULA_API_KEY", &server.key)
}

#[test]
fn parked_calls() {
    let server = Setup::recording().start();
    let client = client_of(&server);
    let mut t = Transcript::default();
    let mut run = |line: &str| t.run(&client, line);
    run("pending");
    run("claim");
    let mut conversation = chat_with_tool("Track 7");
    let function = json!({"name": "track", "arguments": "{\"order\":6}"});
    let call = json!({"id": "c", "type": "function", "function": function});
    conversation["messages"] = json!([
        {"role": "system", "content": "Be brief.\nBe kind."},
        {"role": "user", "content": "Track 6"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Delivered."},
        {"role": "user", "content": "And now a very long question. ".repeat(4)},
    ]);
    let first = server.park(&conversation);
    let second = server.park(&chat("Clear\u{1b}[2J\r\nuser\tflip\u{202e}\u{9b}\u{7}"));
    let (first, second) = (id(&first), id(&second));
    run("pending");
    run(&format!("show {first}"));
    run(&format!("show {second}"));
    run(&format!("show {second} --json"));
    run("claim --worker ada --lease 600");
    run("pending --json");
    fs::write(
        client.dir().join("bad.json"),
        tool_call(json!("seven")).to_string(),
    )
    .unwrap();
    fs::write(client.dir().join("broken.json"), "{\"content\": ").unwrap();
    fs::write(
        client.dir().join("good.json"),
        tool_call(json!(7)).to_string(),
    )
    .unwrap();
    for file in ["absent", "broken", "bad", "good", "good"] {
        run(&format!("answer {first} --file {file}.json"));
    }
    run(&format!("answer {second} --text Done. --json"));
    run("pending --all --project default");
    run("entry list");
    t.assert_snapshot("cli_pending");
}

#[test]
fn projects_and_tokens() {
    let server = Setup::new().start();
    let client = client_of(&server);
    let mut t = Transcript::default();
    let mut run = |line: &str| t.run(&client, line);
    run("mode");
    run("project create shop --name 'The shop'");
    run("project create shop");
    run("mode record --project shop");
    run("project list");
    run("project list --json");
    run("project settings shop");
    run(r#"project settings shop --set '{"max_misses": 5, "scrub": ["uuids"]}'"#);
    run(r#"project settings shop --set '{"samples": 0}'"#);
    run("project settings shop --set {");
    run("project new-run shop");
    run("token list");
    let secret = run("token create ci --scope replay --project shop --expires 90d").stdout;
    let token = run("token create agent --scope record --json").json();
    run(&format!("token revoke {}", id(&token)));
    run(&format!("token revoke {}", secret.trim()));
    run("token list");
    run("audit --project shop --limit 2");
    run("audit --action absent");
    run("project delete shop");
    run("project delete default");
    t.assert_snapshot("cli_projects_and_tokens");
}

#[test]
fn entries_and_the_log() {
    let server = Setup::new().start();
    let client = client_of(&server);
    let mut t = Transcript::default();
    let mut run = |line: &str| t.run(&client, line);
    for line in ["entry list", "log", "log --stats", "test-match Hello"] {
        run(line);
    }
    let add = "entry add default --prompt 'Where is order 7?' --model m --text 'In transit.'";
    run(add);
    run(add);
    fs::write(
        client.dir().join("request.json"),
        chat_with_tool("Track 7").to_string(),
    )
    .unwrap();
    fs::write(
        client.dir().join("answer.json"),
        tool_call(json!(7)).to_string(),
    )
    .unwrap();
    let other = run("entry add default --request request.json --file answer.json --json").json();
    let entries = server.get("/api/v1/projects/default/entries").expect(200);
    let entry = id(&entries["entries"][0]);
    server.ask("Where is order 7?").expect(200);
    wait_until_logged(&server, 1);
    server.ask("Where is order 8?").expect(424);
    wait_until_logged(&server, 2);
    for change in [
        "--text Lost. --add --selection cycle",
        "--text Found.",
        "--text Found. --sample 1 --pin",
        "--text Late. --replace-all",
        "--unpin --version 1",
    ] {
        run(&format!("entry set {entry} {change}"));
    }
    run("entry list default");
    run("entry list --limit 1");
    run("entry list --search track --origin human --unpinned --never-hit");
    run(&format!("entry show {entry}"));
    run(&format!("entry show {}", id(&other)));
    run(&format!("entry history {entry}"));
    run("test-match 'Where is order 8?'");
    run("test-match --request request.json");
    run("log");
    run("log --outcome miss --json");
    run("log --stats");
    run(&format!("entry delete {entry}"));
    run(&format!("entry delete {entry} --force"));
    t.assert_snapshot("cli_entries_and_log");
}

#[test]
fn failures() {
    let server = Setup::new().start();
    let client = client_of(&server);
    let mut t = Transcript::default();
    for line in [
        "pending --unknown",
        "show",
        "mode sideways",
        "answer x",
        "entry set x",
    ] {
        t.run(&client, line);
    }
    for command in [
        "show",
        "entry show",
        "entry history",
        "entry delete",
        "token revoke",
    ] {
        t.run(&client, &format!("{command} {NO_SUCH_ID}"));
    }
    t.run(&client, "pending --project absent");
    t.run(&client, "pending --project absent --json");

    let gateway = Webhook::replying(502, "<html>");
    for (heading, name, value) in [
        (
            "A role that is too low",
            "SEMULA_API_KEY",
            server.token("replay", None).as_str(),
        ),
        (
            "An unknown key",
            "SEMULA_API_KEY",
            "a-key-that-nobody-issued",
        ),
        ("No key", "SEMULA_API_KEY", ""),
        (
            "An address that cannot be used",
            "SEMULA_URL",
            &format!("{}?query", server.url),
        ),
        ("A gateway that fails", "SEMULA_URL", &gateway.url),
    ] {
        t.heading(heading);
        t.run(&client.clone().env(name, value), "pending");
    }
    t.assert_snapshot("cli_failures");
}
