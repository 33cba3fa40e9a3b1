//! Recordings in git: export, import, the files on disk, and `semula run --recordings`.

mod export;
mod files;
mod import;
mod labels;
mod loading;
mod recordings;
pub mod sharing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Client, Setup, chat};

/// Paths within a directory, and their bytes.
pub type Tree = BTreeMap<String, Vec<u8>>;

const FIRST: &str = "entries/01J80000000000000000000001.json";
const PINNED: &str = "entries/01J80000000000000000000002.json";
const ALIAS: &str = "aliases/01J8000000000000000000000A.json";

const RECORD: [&str; 2] = ["--recordings", "rec"];
const STRICT: [&str; 4] = ["--recordings", "rec", "--mode", "strict"];

fn files(setup: &Setup) -> Tree {
    tree(&setup.dir().join("rec"))
}

/// Another machine, with the files and no answerer.
fn checkout(files: &Tree) -> Setup {
    let setup = Setup::on_sqlite();
    plant(setup.dir().join("rec"), files);
    setup
}

fn python_bundle() -> Tree {
    tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/python-bundle"))
}

pub fn tree(root: &Path) -> Tree {
    let (mut files, mut folders) = (Tree::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|found| found.unwrap().path())
        {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.insert(
                    path.strip_prefix(root).unwrap().to_str().unwrap().into(),
                    fs::read(&path).unwrap(),
                );
            }
        }
    }
    files
}

/// Makes `root` hold these files and no others.
pub fn plant(root: PathBuf, files: &Tree) -> PathBuf {
    let _ = fs::remove_dir_all(&root);
    for (name, bytes) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), bytes).unwrap();
    }
    root
}

pub fn id(number: usize) -> String {
    format!("01J9{number:022}")
}

fn entry(number: usize, prompt: &str, content: &str) -> Value {
    json!({"id": id(number), "request": chat(prompt), "responses": [{"content": content}]})
}

/// With exact matching.
pub fn bundle(project: &str, entries: impl Into<Value>) -> Value {
    json!({
        "format": "semula/1",
        "project": {"id": project, "settings": {"scrub": []}},
        "entries": entries.into(),
    })
}

pub fn import(client: &Client, bundle: &Value) -> crate::support::Reply {
    client.post("/api/v1/import", &json!({"bundle": bundle}))
}

#[track_caller]
pub fn export(client: &Client, project: &str) -> Value {
    client
        .get(&format!("/api/v1/projects/{project}/export"))
        .expect(200)
}

/// What the fixture answers under the Python tool's matching.
fn assert_replays_python_bundle(client: &Client) {
    let other_time_card_and_model = "It is 2027-02-01T08:30:00Z.   What has card-977 borrowed?";
    assert_eq!(
        client.ask(other_time_card_and_model).content(),
        "Les Misérables."
    );

    let parameters = json!({
        "type": "object",
        "properties": {"book": {"type": "integer"}},
        "required": ["book"],
    });
    for prompt in ["Renew book 4.", "Can I keep book 4 longer?"] {
        let mut request = chat(prompt);
        request["tools"] =
            json!([{"type": "function", "function": {"name": "renew", "parameters": parameters}}]);
        request["tool_choice"] = json!("required");
        let call = &client.call(&request).expect(200)["choices"][0]["message"]["tool_calls"][0];
        assert_eq!(
            (&call["id"], &call["function"]["arguments"]),
            (&json!("call_4444"), &json!(r#"{"book": 4}"#))
        );
    }

    let mut streamed = chat("Suggest a book.");
    streamed["stream"] = json!(true);
    let events = client.call(&streamed).events();
    let pieces = events
        .iter()
        .filter_map(|event| event["choices"][0]["delta"]["content"].as_str());
    assert_eq!(
        pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>(),
        ["Try ", "Emma."]
    );
    assert_eq!(client.ask("Suggest a book.").content(), "Try Kim.");
    assert_eq!(client.ask("Suggest a book.").content(), "Try Emma.");
}
