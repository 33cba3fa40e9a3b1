//! `semula recordings review` with no terminal: showing misses, and `--accept`.

use std::fs;

use serde_json::{Value, json};

use super::{DIR, Desk, assert_has, entry, entry_for, id};
use crate::support::{Ran, chat, with};

fn show(desk: &Desk) -> String {
    desk.run("review kept --report report").exits(0).stdout
}

fn accept(desk: &Desk, ids: &[impl AsRef<str>]) -> Ran {
    let ids: Vec<_> = ids.iter().map(AsRef::as_ref).collect();
    desk.run(&format!(
        "review kept --report report --accept {}",
        ids.join(" ")
    ))
}

/// What is shown of one miss beside one recording.
fn shown(recorded: Value, asked: Value) -> String {
    let desk = Desk::with(&[]);
    let recorded = entry_for(1, recorded, json!({"content": "Fine."}));
    desk.plant(DIR, json!({"include_params": ["*"]}), &[recorded]);
    assert_eq!(desk.report("report", &[asked]).len(), 1);
    show(&desk)
}

fn with_tool(name: &str, parameters: Value) -> Value {
    let tool = json!({"type": "function", "function": {"name": name, "parameters": parameters}});
    with(chat("Where is it?"), json!({"tools": [tool]}))
}

#[test]
fn it_only_shows_however_near_the_miss_is() {
    let rules = "Work it out, and show no steps. ".repeat(200);
    let desk = Desk::with(&[entry(1, &format!("{rules}What is 5 + 3?"), "8")]);
    let ids = desk.report("report", &[chat(&format!("{rules}What is 5 - 3?"))]);
    let (files, text) = (desk.files(), show(&desk));
    assert_has(
        &text,
        &[
            &format!("Miss 1 of 1: {}", ids[0]),
            &id(1),
            " characters are the same\n",
            "What is 5 ⟦+⟧ 3?\n    + ",
            "What is 5 ⟦-⟧ 3?\n",
            "  answer 0\n    8\n",
            &format!("--accept {}", ids[0]),
            "1 miss: 1 to decide on.\nNothing was changed.",
        ],
    );
    assert!(text.len() < 1500 && !text.contains('\u{1b}'), "{text}");
    assert_has(
        &desk.run("review kept --report report --full").stdout,
        &[&rules],
    );
    assert_eq!(desk.files(), files);
}

#[test]
fn every_kind_of_difference_can_be_seen() {
    let image = |data: &str| {
        let url = format!("data:image/png;base64,{}{data}", "iVBORw0K".repeat(500));
        let part = json!({"type": "image_url", "image_url": {"url": url}});
        json!({"model": "m", "messages": [{"role": "user", "content": [part]}]})
    };
    let after = |earlier: Value| {
        let mut request = chat("Hi");
        request["messages"]
            .as_array_mut()
            .unwrap()
            .insert(0, earlier);
        request
    };
    let typed = |kind| json!({"type": "object", "properties": {"n": {"type": kind}}});
    let warm = |temperature| with(chat("Hi"), json!({"temperature": temperature}));
    for (recorded, asked, marks) in [
        (chat("a b"), chat("a  b"), &["⟦·⟧"][..]),
        (
            chat("a b"),
            chat("a\u{a0}b\u{200b}"),
            &[r"⟦\u{a0}⟧", r"⟦\u{200b}⟧"],
        ),
        (chat("a b"), chat("a\tb\r\n"), &["⟦→⟧", r"⟦\r↵⟧"]),
        (
            chat("今日は晴れ"),
            chat("今日は雨"),
            &["今日は⟦晴れ⟧", "今日は⟦雨⟧"],
        ),
        (
            warm(0),
            warm(1),
            &["param temperature\n    - ⟦0⟧\n    + ⟦1⟧"],
        ),
        (chat("Hi"), warm(1), &["param temperature (added)\n    + 1"]),
        (
            image("AAAA"),
            image("AAAB"),
            &["messages[0] user, image", "data:image/png", "sha256 ⟦"],
        ),
        (
            with_tool("track", typed("integer")),
            with_tool("track", typed("string")),
            &["tool track", "⟦string⟧"],
        ),
        (
            with_tool("track", typed("integer")),
            chat("Where is it?"),
            &["tool track (removed)"],
        ),
        (
            chat("Hi"),
            after(json!({"role": "system", "content": "Rhyme."})),
            &["messages[0] system (added)\n    + Rhyme.\n\n"],
        ),
    ] {
        let text = shown(recorded, asked);
        assert_has(&text, marks);
        assert!(text.len() < 1500, "{text}");
    }
}

#[test]
fn recorded_text_cannot_drive_the_terminal_or_pass_for_ours() {
    let hostile =
        |word: &str| format!("{word}\u{1b}[2J\u{9b}\u{202e}⟦x⟧\n1 miss: 1 accepted.\n{word}\u{7}");
    let mut recorded = entry(1, &hostile("old"), &hostile("answer"));
    recorded["responses"][0]["source"] = json!({"model": "\u{202e}"});
    recorded["request"][hostile("param")] = hostile("value").into();
    let desk = Desk::with(&[recorded]);
    desk.report("report", &[chat(&hostile("new\u{1b}"))]);
    let text = show(&desk);
    assert!(
        !text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}']),
        "{text}"
    );
    assert!(!text.contains("\n1 miss: 1 accepted"), "{text}");
    assert_has(&text, &[r"\u{27e6}x\u{27e7}"]);
}

#[test]
fn an_accepted_miss_is_replayed_and_accepting_it_twice_writes_one_alias() {
    let desk = Desk::with(&[
        entry(1, "Where is order 7?", "Here."),
        entry(2, "Say hello", "Hi."),
    ]);
    let asked = ["Where's order 7?", "Say hello!"].map(chat);
    let ids = desk.report("report", &asked);
    let accepted = accept(&desk, &[&ids[0], &ids[0]]).exits(0);
    assert_has(&accepted.stdout, &["1 accepted", &id(1)]);
    assert_eq!(desk.report("second", &asked), ids[1..]);

    let again = accept(&desk, &ids).exits(0);
    assert_has(
        &again.stdout,
        &[
            "is served already",
            "2 misses: 1 accepted, 1 served already.",
        ],
    );
    assert_eq!(desk.aliases(), 2);
    assert_has(&show(&desk), &["2 misses: 2 served already."]);
    let eval = desk.strict_run("third");
    assert_eq!(
        asked.map(|it| eval.call(&it).content().to_owned()),
        ["Here.", "Hi."]
    );
    eval.finish().exits(0);
    let nothing = desk.run("review kept --report third").exits(0);
    assert_eq!(nothing.stdout, "The report has no misses.\n");
}

#[test]
fn an_answer_that_the_new_request_does_not_allow_is_never_accepted() {
    let needing = |name| json!({"type": "object", "required": [name]});
    let call = json!({"tool_calls": [{"function": {"name": "track", "arguments": {"n": 7}}}]});
    let (tracking, text) = (
        with_tool("track", needing("n")),
        json!({"content": "Fine."}),
    );
    let format =
        json!({"type": "json_schema", "json_schema": {"name": "s", "schema": needing("n")}});
    let formatted = |prompt| with(chat(prompt), json!({"response_format": format}));
    let choosing = |choice| with(tracking.clone(), json!({"tool_choice": choice}));
    let input = json!({"model": "e", "messages": [{"role": "input", "content": "a cat"}]});
    let vector = json!({"embeddings": [[1, 2]]});
    let invalid = json!({"content": "Fine.", "valid": false});
    for (recorded, answer, asked, reason) in [
        (
            &tracking,
            &call,
            with_tool("trace", needing("n")),
            "does not fit",
        ),
        (
            &tracking,
            &call,
            with_tool("track", needing("id")),
            "arguments",
        ),
        (&tracking, &call, choosing("none"), "tool_choice"),
        (&tracking, &text, choosing("required"), "tool_choice"),
        (&chat("Hi"), &text, formatted("Hi"), "must be JSON"),
        (&formatted("Hi"), &invalid, formatted("Hi!"), "must be JSON"),
        (
            &chat("Hi"),
            &text,
            with(chat("Hi"), json!({"stop": "n"})),
            "`stop`",
        ),
        (
            &chat("Hi"),
            &text,
            with(chat("Hi"), json!({"logprobs": true})),
            "logprobs",
        ),
        (
            &chat("Hi"),
            &text,
            with(chat("Hi"), json!({"n": 2})),
            "only a sample",
        ),
        (
            &input,
            &vector,
            json!({"model": "e", "input": "a hat"}),
            "embedding",
        ),
        (&input, &vector, chat("a cat"), "Record this call"),
    ] {
        let desk = Desk::with(&[entry_for(1, recorded.clone(), answer.clone())]);
        let (ids, files) = (desk.report("report", &[asked]), desk.files());
        assert_has(&accept(&desk, &ids).exits(4).stderr, &[&ids[0], reason]);
        assert_has(&show(&desk), &["It cannot be accepted.", reason]);
        assert_eq!(desk.files(), files);
    }
}

#[test]
fn every_id_is_checked_against_the_directory_as_it_is_before_any_is_written() {
    let recorded = [
        "red apple pie",
        "green pear tart",
        "blue plum jam",
        "black fig cake",
    ];
    let recorded: Vec<_> = (1..)
        .zip(recorded)
        .map(|(n, it)| entry(n, it, "Yum."))
        .collect();
    let desk = Desk::with(&recorded);
    let asked = [
        "red apple pie?",
        "green pear tart?",
        "blue plum jam?",
        "black fig cake?",
    ];
    let ids = desk.report("report", &asked.map(chat));
    let since = [
        &recorded[0],
        &recorded[2],
        &recorded[3],
        &entry(5, asked[2], "No."),
    ];
    desk.plant(DIR, json!({}), &since.map(Value::clone));
    let path = desk.0.dir().join("report");
    let mut report: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    report["misses"][3]["request"] = Value::Null;
    fs::write(path, report.to_string()).unwrap();

    let files = desk.files();
    let unknown = accept(&desk, &[&ids[0], "0000"]).exits(3);
    assert_has(&unknown.stderr, &["no miss 0000"]);
    let served = format!("Entry {} serves it already", id(5));
    let reasons = [
        "is not in the directory",
        &served,
        "no room",
        "nothing was accepted",
    ];
    assert_has(&accept(&desk, &ids).exits(4).stderr, &reasons);
    assert_eq!(desk.files(), files);
    accept(&desk, &ids[..1]).exits(0);
}

#[test]
fn a_credential_in_a_miss_is_neither_shown_nor_written() {
    let key = format!("sk-ant-api03-{}", "Zq7xK2mP9vL4nR8tW3yB6cF1".repeat(4));
    let desk = Desk::with(&[entry(1, "Is my key valid?", "No.")]);
    let asked = [chat(&format!("Is my key {key} valid?"))];
    let ids = desk.report("report", &asked);
    assert!(!show(&desk).contains(&key));
    accept(&desk, &ids).exits(0);
    let mut files = desk.files().into_values();
    assert!(files.all(|file| !String::from_utf8(file).unwrap().contains(&key)));
    assert!(desk.report("again", &asked).is_empty());
}
