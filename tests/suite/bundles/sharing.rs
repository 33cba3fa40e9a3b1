//! Long requests share what they repeat: in a directory, over HTTP, and in an upgrade.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    RECORD, STRICT, Tree, bundle, checkout, export, files, id, import, plant, python_bundle, tree,
};
use crate::support::{Client, Eval, Setup, StandIn, chat, run, with};

const TURN_BYTES: usize = 4000;

fn turn(name: &str, number: usize) -> String {
    format!("<<{name}{number}>> {}", "word ".repeat(TURN_BYTES / 5))
}

/// It is long from its ninth turn on. Those before the tenth are the same under any name.
pub fn conversation(name: &str, turns: usize) -> Value {
    let messages = (0..turns).flat_map(|number| {
        let text = turn(if number < 9 { "start" } else { name }, number);
        [
            json!({"role": "assistant", "content": "Go on."}),
            json!({"role": "user", "content": text}),
        ]
    });
    with(
        chat(""),
        json!({"messages": Vec::from_iter(messages.skip(1))}),
    )
}

/// An entry for each of these lengths, whose answer is that length.
pub fn entries(name: &str, turns: impl Iterator<Item = usize>) -> Vec<Value> {
    let entry = |turns: usize| {
        let (request, answer) = (conversation(name, turns), turns.to_string());
        json!({"id": id(turns), "request": request, "responses": [{"content": answer}]})
    };
    turns.map(entry).collect()
}

fn talk(client: &Client, name: &str, turns: impl Iterator<Item = usize>) -> Vec<String> {
    let ask = |turns| client.call(&conversation(name, turns)).content().into();
    turns.map(ask).collect()
}

/// What a strict run of these files answers, and says at its end.
fn replayed(files: &Tree, name: &str, turns: impl Iterator<Item = usize>) -> (Vec<String>, String) {
    let setup = checkout(files);
    let eval = Eval::start(&setup, &STRICT);
    (talk(&eval, name, turns), eval.finish().exits(0).stderr)
}

fn recorded(base: &Tree, name: &str, turns: impl Iterator<Item = usize>) -> (Tree, Vec<String>) {
    let stand_in = StandIn::unique();
    let setup = checkout(base).answerer(&stand_in);
    let eval = Eval::start(&setup, &RECORD);
    let answers = talk(&eval, name, turns);
    eval.finish().exits(0);
    (files(&setup), answers)
}

fn bytes(files: &Tree) -> usize {
    files.values().map(Vec::len).sum()
}

fn holding(files: &Tree, text: &str) -> Vec<String> {
    let holds = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let found = files.iter().filter(|(_, bytes)| holds(bytes));
    found.map(|(name, _)| name.clone()).collect()
}

fn parsed(files: &Tree, name: &str) -> Value {
    serde_json::from_slice(&files[name]).unwrap()
}

/// A reader that knows only what docs/bundles.md says.
fn expanded(files: &Tree, items: &Value) -> Vec<Value> {
    let expand = |item: &Value| match item["shared"].as_str() {
        Some(hash) if item.as_object().unwrap().len() == 1 => {
            let part = parsed(files, &format!("shared/{hash}.json"));
            // The fixture has one whole number that is spelt as a float.
            let digest = Sha256::digest(part.to_string().replace(":1.0,", ":1,"));
            assert_eq!(
                String::from_iter(digest.iter().map(|it| format!("{it:02x}"))),
                hash
            );
            expanded(files, &part)
        }
        _ => vec![item.clone()],
    };
    items.as_array().unwrap().iter().flat_map(expand).collect()
}

#[test]
fn a_conversation_grows_with_its_text_and_each_entry_shows_its_new_turn() {
    let (files, answers) = recorded(&Tree::new(), "a", 9..40);
    assert!(bytes(&files) < 3 * 40 * TURN_BYTES, "{}", bytes(&files));
    assert_eq!(holding(&files, "<<start0>>").len(), 1);

    let [last] = &holding(&files, "<<a38>>")[..] else {
        panic!("the last turn is in one file");
    };
    let messages = expanded(&files, &parsed(&files, last)["request"]["messages"]);
    assert_eq!(json!(messages), conversation("a", 39)["messages"]);
    assert_eq!(replayed(&files, "a", 9..40).0, answers);
}

#[test]
fn a_short_request_keeps_every_field() {
    let (files, _) = recorded(&Tree::new(), "a", 8..9);
    let names = Vec::from_iter(files.keys());
    let request = &parsed(&files, names[0])["request"];
    assert_eq!(request["messages"], conversation("a", 8)["messages"]);
    assert_eq!(names.len(), 2);
}

#[test]
fn deleting_an_entry_breaks_no_other_and_what_it_alone_had_is_named() {
    let (mut files, answers) = recorded(&Tree::new(), "a", 9..15);
    let names = Vec::from_iter(files.keys().take(6).cloned());
    for name in [&names[0], &names[2], &names[5]] {
        files.remove(name);
    }
    let (served, told) = replayed(&files, "a", [10, 12, 13].into_iter());
    assert_eq!(served, [1, 3, 4].map(|index| answers[index].clone()));
    assert!(told.contains("that no recording uses any more"), "{told}");
}

#[test]
fn two_branches_write_the_same_parts_and_so_merge_without_a_conflict() {
    let (base, _) = recorded(&Tree::new(), "a", 1..2);
    let (ours, our_answers) = recorded(&base, "a", 10..14);
    let (theirs, their_answers) = recorded(&base, "b", 10..14);
    let in_both = Vec::from_iter(ours.keys().filter(|name| theirs.contains_key(*name)));
    assert!(in_both.len() > base.len() + 8);
    assert!(in_both.iter().all(|name| ours[*name] == theirs[*name]));

    let merged = ours.into_iter().chain(theirs).collect();
    assert_eq!(replayed(&merged, "a", 10..14).0, our_answers);
    assert_eq!(replayed(&merged, "b", 10..14).0, their_answers);
}

#[test]
fn a_part_that_is_missing_or_altered_is_refused_by_name_and_one_saved_anew_is_read() {
    let (files, answers) = recorded(&Tree::new(), "a", 9..11);
    let part = &holding(&files, "<<start3>>")[0];
    let text = String::from_utf8(files[part].clone()).unwrap();
    let with_part = |bytes: Option<Vec<u8>>| {
        let mut files = files.clone();
        files.remove(part);
        files.extend(bytes.map(|bytes| (part.clone(), bytes)));
        files
    };
    let faults = [
        (None, "is missing"),
        (Some(text.replacen("word", "ward", 1)), "has been altered"),
        (Some(text[..100].into()), "is not valid JSON"),
        (Some(format!("<<<<<<< ours\n{text}")), "has a git conflict"),
    ];
    for (text, cause) in faults {
        let setup = checkout(&with_part(text.map(String::into_bytes)));
        let commands: [&[&str]; 2] = [
            &[
                "run",
                "--recordings",
                "rec",
                "--mode",
                "strict",
                "--",
                "true",
            ],
            &["recordings", "upgrade", "rec"],
        ];
        for command in commands {
            let told = setup.run(command).exits(4).stderr;
            assert!(told.contains(&format!("{part} {cause}")), "{told}");
        }
    }

    let message = &parsed(&files, part)[0];
    let reordered = json!([{"role": message["role"], "content": message["content"]}]);
    let saved = format!("\u{feff}{reordered:#}")
        .replace('\n', "\r\n")
        .replace('<', "\\u003c");
    let utf16 = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(replayed(&with_part(Some(utf16)), "a", 9..11).0, answers);
}

#[test]
fn an_unused_part_that_was_altered_is_written_again_when_it_is_needed() {
    let (mut files, _) = recorded(&Tree::new(), "a", 9..10);
    files.retain(|name, _| !name.starts_with("entries/"));
    let part = holding(&files, "<<start3>>").remove(0);
    files.insert(part, b"[1]".into());
    let (files, answers) = recorded(&files, "a", 9..10);
    assert_eq!(replayed(&files, "a", 9..10).0, answers);
}

/// Its hashes were made by another program, over every kind of number and escape.
#[test]
fn a_bundle_that_another_writer_cut_in_its_own_way_is_read() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut files = tree(&root.join("tests/fixtures/shared-bundle"));
    let first = parsed(&files, "entries/01K00000000000000000000001.json");
    let mut messages = expanded(&files, &first["request"]["messages"]);
    messages[1]["content"] = json!(expanded(&files, &messages[1]["content"]));
    let tools = expanded(&files, &first["request"]["tools"]);
    let ask = |eval: &Eval, messages: &[Value]| {
        let request = json!({"model": "m", "messages": messages, "tools": tools});
        eval.call(&request).content().to_owned()
    };
    let setup = checkout(&files);
    let eval = Eval::start(&setup, &STRICT);
    assert_eq!(ask(&eval, &messages), "A dot.");
    messages.push(json!({"role": "assistant", "content": "A dot."}));
    messages.push(json!({"role": "user", "content": "Which colour?"}));
    assert_eq!(ask(&eval, &messages), "Black.");

    let manifest = with(parsed(&files, "semula.json"), json!({"format": "semula/1"}));
    files.insert("semula.json".into(), manifest.to_string().into());
    let told = checkout(&files).run(&["recordings", "upgrade", "rec"]);
    assert!(
        told.exits(4)
            .stderr
            .contains(r#"Set `format` to "semula/2""#)
    );
}

#[test]
fn an_export_shares_only_as_semula_2_and_both_forms_come_back_whole() {
    let server = Setup::new().start();
    import(&server, &bundle("default", entries("a", 9..30))).expect(200);
    let whole = export(&server, "default");
    assert_eq!(whole["format"], "semula/1");
    let last = &whole["entries"][20]["request"]["messages"];
    assert_eq!(*last, conversation("a", 29)["messages"]);

    let shared = server.get("/api/v1/projects/default/export?format=2");
    let shared = shared.expect(200);
    assert_eq!(shared.to_string().matches("<<start0>>").count(), 1);
    assert_eq!(import(&server, &shared).expect(200)["unchanged"], 21);
    let other = Setup::new().start();
    let mut torn = shared.clone();
    torn["entries"].as_array_mut().unwrap().remove(0);
    let refusal = import(&other, &torn).refused(422, "invalid_bundle");
    assert_eq!(refusal["error"]["param"], "entries[0].request");
    let altered = shared.to_string().replace("<<start0>>", "<<other0>>");
    let refusal = import(&other, &serde_json::from_str(&altered).unwrap());
    assert!(
        refusal
            .refused(422, "invalid_bundle")
            .to_string()
            .contains("has been altered")
    );
    import(&other, &shared).expect(200);
    assert_eq!(export(&other, "default"), whole);
}

#[test]
fn an_export_that_javascript_has_read_and_written_is_the_same() {
    let mut entry = entries("a", 9..10).remove(0);
    let schema = json!({"description": turn("tool", 0), "minimum": 0.0, "maximum": 0.5});
    let function = json!({"name": "f", "parameters": schema});
    entry["request"]["tools"] = json!([{"type": "function", "function": function}]);
    let server = Setup::new().start();
    import(&server, &bundle("default", [entry])).expect(200);
    let shared = server.get("/api/v1/projects/default/export?format=2").text;
    assert!(shared.contains(r#""minimum":0}"#));
    for text in [
        &shared,
        &shared.replace(r#""minimum":0}"#, r#""minimum":0.0}"#),
    ] {
        let imported = import(&server, &serde_json::from_str(text).unwrap());
        assert_eq!(imported.expect(200)["unchanged"], 1);
    }
}

#[test]
fn an_exported_directory_stays_semula_2_and_loses_the_parts_of_what_was_deleted() {
    let server = Setup::new().start();
    import(&server, &bundle("default", entries("a", 9..14))).expect(200);
    let exported = |flags: &[&str]| {
        let command = [&["export", "default", "--dir", "rec", "--json"], flags].concat();
        server.cli(&command).exits(0).json()
    };
    exported(&["--format", "2"]);
    let before = files(&server.setup);
    assert_eq!(exported(&[])["unchanged"], before.len());
    let imported = server.cli(&["import", "rec", "--json"]).exits(0).json();
    assert_eq!(imported["unchanged"], 5);

    let path = format!("/api/v1/entries/{}?version=1", id(13));
    server.send("DELETE", &path, &Value::Null).expect(200);
    exported(&[]);
    let after = files(&server.setup);
    assert_eq!(holding(&before, "<<a11>>").len(), 2);
    assert_eq!(
        holding(&after, "<<a11>>"),
        [format!("entries/{}.json", id(12))]
    );
    assert_eq!(replayed(&after, "a", 9..13).0, ["9", "10", "11", "12"]);

    let theirs = format!("shared/{}.json", "0".repeat(64));
    fs::write(server.setup.dir().join("rec").join(&theirs), "[1]").unwrap();
    exported(&["--format", "1"]);
    let left = files(&server.setup);
    assert_eq!((left.len(), left.contains_key(&theirs)), (6, true));
}

#[test]
fn an_export_names_every_entry_whose_shared_text_holds_a_credential() {
    let server = Setup::new().start();
    let key = format!("hf_{}", "aB3dE9xYz7".repeat(4).split_at(34).0);
    let all = json!(entries("a", [9, 20].into_iter().chain([3]))).to_string();
    let all: Value = serde_json::from_str(&all.replace("<<start4>>", &key)).unwrap();
    import(&server, &bundle("default", all)).expect(200);
    let command = [
        "export", "default", "--dir", "rec", "--format", "2", "--json",
    ];
    let named = server.cli(&command).exits(0).json()["credentials"].take();
    assert_eq!(named, json!([id(9), id(20)]));
}

#[test]
fn a_few_parts_that_stand_for_a_vast_request_are_refused_unjoined() {
    let (mut parts, mut below) = (
        serde_json::Map::new(),
        json!({"content": "a", "role": "user"}),
    );
    for _ in 0..30 {
        let part = json!([below, below, below]);
        let digest = Sha256::digest(part.to_string());
        let hash = String::from_iter(digest.iter().map(|it| format!("{it:02x}")));
        below = json!({"shared": hash});
        parts.insert(hash, part);
    }
    let (request, responses) = (json!({"messages": [below]}), json!([{"content": "a"}]));
    let entry = json!({"id": id(1), "request": request, "responses": responses, "shared": parts});
    let bundle = with(bundle("p", [entry]), json!({"format": "semula/2"}));
    let refusal = import(&Setup::new().start(), &bundle).refused(422, "invalid_bundle");
    assert!(
        refusal.to_string().contains("more than 64 MiB"),
        "{refusal}"
    );
}

#[test]
fn an_import_may_be_larger_than_a_call_unless_the_operator_set_a_size() {
    let mut body = json!({"bundle": bundle("default", entries("a", 9..11))}).to_string();
    // White space, since a debug build takes long over so much text.
    body.insert_str(body.find(r#""id":"01J9"#).unwrap(), &" ".repeat(33 << 20));
    let status = |setup: Setup| {
        let sent = setup
            .start()
            .try_send("POST", "/api/v1/import", body.as_bytes());
        sent.unwrap().status
    };
    assert_eq!(status(Setup::new()), 200);
    assert_eq!(
        status(Setup::new().env("SEMULA_QUOTA_BODY_BYTES", "32MiB")),
        413
    );
    assert_eq!(status(Setup::new().env("SEMULA_QUOTA_BYTES", "1MB")), 413);
}

#[test]
fn an_upgrade_changes_the_label_and_long_requests_and_nothing_else() {
    let mut before = python_bundle();
    for entry in entries("a", 8..20) {
        let name = format!("entries/{}.json", entry["id"].as_str().unwrap());
        before.insert(name, entry.to_string().into());
    }
    before.insert("shared/notes.txt".into(), b"Mine.".into());
    let setup = checkout(&before);
    let upgrade = || setup.run(&["recordings", "upgrade", "rec"]).exits(0).stdout;
    let told = upgrade();
    assert!(
        told.contains("is now semula/2") && told.contains("repeat: 11."),
        "{told}"
    );

    let after = files(&setup);
    assert!(bytes(&after) < bytes(&before) / 3);
    let changed = before
        .iter()
        .filter(|(name, bytes)| after[*name] != **bytes);
    assert_eq!(changed.count(), 11 + 1);
    let eval = Eval::start(&setup, &STRICT);
    super::assert_replays_python_bundle(&eval);
    assert_eq!(talk(&eval, "a", [8, 9, 19].into_iter()), ["8", "9", "19"]);

    assert!(upgrade().contains("No entry had to change."));
    assert!(files(&setup) == after);
}

#[test]
fn an_upgrade_leaves_a_directory_with_a_bad_file_as_it_is() {
    let mut files = python_bundle();
    let bad = with(super::entry(1, "q", "a"), json!({"responses": []}));
    files.insert(format!("entries/{}.json", id(1)), bad.to_string().into());
    let setup = checkout(&files);
    setup.run(&["recordings", "upgrade", "rec"]).exits(4);
    assert!(self::files(&setup) == files);
    setup.run(&["recordings", "upgrade", "absent"]).exits(3);
    assert!(!setup.dir().join("absent").exists());
}

#[test]
fn a_semula_1_directory_takes_long_requests_whole_and_says_what_would_help() {
    let stand_in = StandIn::unique();
    let setup = checkout(&python_bundle()).answerer(&stand_in);
    let eval = Eval::start(&setup, &RECORD);
    talk(&eval, "a", 9..11);
    let told = eval.finish().exits(0).stderr;
    assert_eq!(
        told.matches("semula recordings upgrade").count(),
        1,
        "{told}"
    );
    assert_eq!(parsed(&files(&setup), "semula.json")["format"], "semula/1");
    assert_eq!(holding(&files(&setup), "<<start0>>").len(), 2);
}

#[test]
fn a_run_refuses_a_directory_of_a_gigabyte_without_reading_it() {
    let setup = checkout(&python_bundle());
    for number in 0..10 {
        let file = fs::File::create(setup.dir().join(format!("rec/entries/{}.json", id(number))));
        file.unwrap().set_len(100 << 20).unwrap();
    }
    let told = setup.run(&["run", "--recordings", "rec", "--", "true"]);
    let told = told.exits(4).stderr;
    assert!(
        told.contains("1001 MiB of recordings, past a run's limit of 512 MiB"),
        "{told}"
    );
}

#[test]
fn a_long_import_that_is_refused_at_once_says_why() {
    let server = Setup::new().start();
    let entries = (0..12).map(|number| super::entry(number, "q", &"a".repeat(1 << 20)));
    let manifest = json!({"format": "semula/2", "project": {"id": "default"}});
    let file = |it: Value| (format!("entries/{}.json", it["id"].as_str().unwrap()), it);
    let files = entries.map(file).chain([("semula.json".into(), manifest)]);
    let files = files.map(|(name, json)| (name, json.to_string().into()));
    plant(server.setup.dir().join("rec"), &files.collect());
    let token = server.token("record", None);
    for (key, status, code) in [
        ("wrong", 5, "invalid_api_key"),
        (&token, 4, "insufficient_scope"),
    ] {
        let mut import = server.setup.command();
        import.env("SEMULA_API_KEY", key).args(["import", "rec"]);
        assert!(run(&mut import).exits(status).stderr.contains(code));
    }
}

#[test]
fn a_small_bundle_cannot_fill_the_server_with_short_requests_that_share_a_part() {
    let part = json!([{"content": "!".repeat(31_000), "role": "user"}]);
    let digest = Sha256::digest(part.to_string());
    let hash = String::from_iter(digest.iter().map(|it| format!("{it:02x}")));
    let request = json!({"request": {"messages": [{"shared": hash}]}});
    let entry = |number| with(super::entry(number, "", "a"), request.clone());
    let mut entries = Vec::from_iter((0..700).map(entry));
    entries[0]["shared"] = json!({hash: part});
    let bundle = with(bundle("p", entries), json!({"format": "semula/2"}));
    let refusal = import(&Setup::new().start(), &bundle).refused(422, "invalid_bundle");
    assert!(
        refusal.to_string().contains("Write those requests whole"),
        "{refusal}"
    );
}
