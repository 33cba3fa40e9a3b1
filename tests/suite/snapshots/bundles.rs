//! Export and import, over HTTP and as files.

use std::fs;

use serde_json::{Value, json};

use super::client_commands::client_of;
use super::transcript::Transcript;
use super::{chat_with_tool, tool_call};
use crate::support::{Server, Setup, chat, id};

const EXPORT: &str = "/api/v1/projects/default/export";
const IMPORT: &str = "/api/v1/import";

fn with_recordings() -> Server {
    let server = Setup::recording().start();
    server.add_entry(&chat("Where is order 7?"), "In transit.");
    server
        .answer(
            &server.park(&chat_with_tool("Track 7")),
            &tool_call(json!(7)),
        )
        .expect(200);
    server
}

#[test]
fn over_http() {
    let (source, target) = (with_recordings(), Setup::new().start());
    let mut t = Transcript::of(&source);
    t.get(EXPORT);
    let mut bundle = t.get(&format!("{EXPORT}?format=2"));
    t.wrong_fields("GET", EXPORT, Value::Null, "format");
    source.configure(json!({"include_params": ["*"]}));
    t.get(&format!("{EXPORT}?format=1"));

    t.caller("the operator of another server", &target);
    let mut import = |what: &str, query: &str, bundle: &Value| {
        let path = format!("{IMPORT}{query}");
        let reply = target.post(&path, &json!({"bundle": bundle}));
        t.exchange(&format!("POST {path} ({what})"), reply);
    };
    import("the export", "?project=shop", &bundle);
    import("into a second project", "", &bundle);
    bundle["entries"][0]["responses"][0]["message"]["content"] = json!("Delivered.");
    bundle["project"]["settings"]["tail_n"] = json!(2);
    bundle["project"]["settings"]["unknown"] = json!(1);
    import(
        "with another answer and other settings",
        "?project=shop&force=true",
        &bundle,
    );
    bundle["entries"][0]["responses"][0]["message"]["content"] = json!(1);
    import("with an invalid answer", "?project=shop", &bundle);
    t.get(&format!("/api/v1/entries/{}", id(&bundle["entries"][0])));
    t.get(&format!(
        "/api/v1/entries/{}/history",
        id(&bundle["entries"][0])
    ));

    t.heading("Errors");
    let empty = json!({"format": "semula/2", "project": {"id": "shop"}, "entries": []});
    t.wrong_fields(
        "POST",
        IMPORT,
        json!({"bundle": empty}),
        "bundle project force",
    );
    t.post(IMPORT, json!({}));
    t.post(IMPORT, json!({"bundle": {"format": "semula/9"}}));
    t.send_text("POST", IMPORT, "{");
    t.assert_snapshot("bundle_http");
}

#[test]
fn as_files() {
    let (source, target) = (with_recordings(), Setup::new().start());
    let client = client_of(&source);
    let mut t = Transcript::default();
    t.run(&client, "export default --dir one");
    t.files(&client, "one");
    t.run(&client, "export default --dir two --format 2");
    t.files(&client, "two");
    t.run(&client, "export default --dir two --format 2 --json");
    t.run(&client, "export absent --dir three");

    t.heading("On another server");
    let client = client
        .env("SEMULA_URL", &target.url)
        .env("SEMULA_API_KEY", &target.key);
    t.run(&client, "import one --project shop");
    t.run(&client, "import two --project shop --json");
    t.run(&client, "import two");
    t.run(&client, "import absent");
    fs::write(client.dir().join("one/semula.json"), "{").unwrap();
    t.run(&client, "import one");
    t.assert_snapshot("bundle_files");
}
