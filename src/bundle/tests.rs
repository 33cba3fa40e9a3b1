//! The bundle format, without a disk or a server.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::format::{alias_json, entry_json};
use super::text::render;
use super::{Gatherer, Label, Sieve, holds_credential, parse_bundle_text, portable};
use crate::call::{Scrub, Time};
use crate::model::{Alias, Entry, Origin, ProjectId, Recording, Settings};
use crate::wire::{Problem, Result};

const ID: &str = "01K00000000000000000000001";
const OTHER_ID: &str = "01K00000000000000000000002";
const THEN: &str = "2027-01-05T09:00:00.000Z";

fn request() -> Value {
    json!({"messages": [{"role": "user", "content": "q"}], "tools": [], "params": {"model": "m"}})
}

fn answer(text: &str) -> Value {
    json!({
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
        "usage": null,
    })
}

fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(object(changes));
    base
}

fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).unwrap()
}

fn entry(changes: Value) -> Value {
    let plain = json!({
        "id": ID, "version": 3, "pinned": true, "selection": "cycle", "created_at": THEN,
        "updated_at": THEN, "request": request(), "responses": [answer("a"), answer("b")],
    });
    with(plain, changes)
}

fn bundle(changes: Value) -> Value {
    with(
        json!({"format": "semula/1", "project": {"id": "p"}}),
        changes,
    )
}

fn read_entry(item: Value) -> Result<Entry> {
    let item = Gatherer::default()
        .finish(bundle(json!({"entries": [item]})))?
        .entries
        .remove(0);
    let id = item.place.id;
    let read = item.entry(&Settings::default().compile().unwrap(), false)?;
    let recording = Recording {
        id,
        keys: read.keys,
        pinned: read.pinned,
        selection: read.selection,
        responses: read.responses,
        params: read.request.param_hashes(),
        created_at: read.created_at.unwrap(),
        updated_at: read.updated_at.unwrap(),
    };
    let (project, request) = (ProjectId::default(), Arc::new(read.request));
    Ok(Entry {
        recording,
        project,
        origin: Origin::Import,
        version: read.version,
        hit_count: 9,
        request,
    })
}

fn written_again(label: Label, item: Value) -> Value {
    let entry = read_entry(item).ok().unwrap();
    entry_json(label, &entry, &entry.request)
}

fn refusal<T>(result: Result<T>) -> (String, String) {
    let Problem { message, param, .. } = result.err().unwrap();
    (message, param.unwrap_or_default())
}

#[test]
fn an_entry_is_written_as_it_was_read() {
    for label in Label::BOTH {
        assert_eq!(written_again(label, entry(json!({}))), entry(json!({})));
    }
}

#[test]
fn only_the_second_format_keeps_an_answers_time_and_the_key_version() {
    let dated = with(answer("a"), json!({"source": {"recorded_at": THEN}}));
    let full = entry(json!({"responses": [dated], "key_version": 2}));
    assert_eq!(written_again(Label::Two, full.clone()), full);
    assert_eq!(
        written_again(Label::One, full),
        entry(json!({"responses": [answer("a")]}))
    );
}

#[test]
fn a_gap_between_samples_is_kept() {
    let gapped =
        entry(json!({"responses": [answer("a"), with(answer("c"), json!({"sample": 2}))]}));
    assert_eq!(written_again(Label::One, gapped.clone()), gapped);
}

#[test]
fn what_the_api_adds_to_an_entry_is_passed_over() {
    let shown =
        entry(json!({"project": "other", "hit_count": 4, "origin": "human", "preview": "a"}));
    assert_eq!(written_again(Label::One, shown), entry(json!({})));
}

#[test]
fn an_alias_is_written_as_it_was_read() {
    let given = json!({"id": OTHER_ID, "entry_id": ID, "created_at": THEN, "request": request()});
    let item = Gatherer::default()
        .finish(bundle(json!({"aliases": [given]})))
        .ok()
        .unwrap()
        .aliases
        .remove(0);
    let id = item.place.id;
    let read = item
        .alias(&Settings::default().compile().unwrap())
        .ok()
        .unwrap();
    assert_eq!(read.created_at, Time::parse(THEN));
    let alias = Alias {
        id,
        project: ProjectId::default(),
        entry: read.entry,
        keys: read.keys,
        created_at: read.created_at.unwrap(),
        request: read.request,
    };
    assert_eq!(alias_json(Label::One, &alias, &alias.request), given);
}

#[test]
fn the_label_rises_only_for_what_the_first_release_would_misread() {
    let label =
        |item| Label::for_entry(&read_entry(item).ok().unwrap(), &Settings::default()).name();
    assert_eq!(label(entry(json!({"key_version": 2}))), "semula/1");
    let spare = with(answer("b"), json!({"spare": true}));
    assert_eq!(
        label(entry(json!({"responses": [answer("a"), spare]}))),
        "semula/2"
    );
    assert_eq!(Label::for_settings(&Settings::default()).name(), "semula/1");
    assert_eq!(
        Label::for_settings(&Settings::default().with_all_params()).name(),
        "semula/2"
    );
}

#[test]
fn a_bad_entry_is_refused_with_its_file_and_field() {
    let numbered = |sample: u32| with(answer("a"), json!({"sample": sample}));
    let faults = [
        (json!({"version": 0}), "version"),
        (json!({"version": 1_u64 << 53}), "version"),
        (json!({"key_version": 3}), "key_version"),
        (json!({"selection": "last"}), "selection"),
        (json!({"created_at": "2027-01-05 09:00"}), "created_at"),
        (json!({"pined": true}), "pined"),
        (json!({"responses": []}), "responses"),
        (
            json!({"responses": [with(answer("a"), json!({"spare": true}))]}),
            "responses",
        ),
        (
            json!({"responses": [numbered(1), numbered(1)]}),
            "responses[1].sample",
        ),
        (json!({"responses": [numbered(128)]}), "responses[0].sample"),
    ];
    for (changes, field) in faults {
        let (message, param) = refusal(read_entry(entry(changes)));
        assert!(
            message.starts_with(&format!("entries/{ID}.json: ")),
            "{message}"
        );
        assert_eq!(param, format!("entries[0].{field}"));
    }
}

#[test]
fn a_bad_manifest_is_refused_with_its_field() {
    let faults = [
        (json!({"format": "semula/3"}), "format"),
        (json!({"project": {"id": "Not An Id"}}), "project.id"),
        (
            json!({"project": {"id": "p", "name": "two\nlines"}}),
            "project.name",
        ),
        (
            json!({"project": {"id": "p", "settings": []}}),
            "project.settings",
        ),
        (json!({"command": "sh"}), "command"),
    ];
    for (changes, field) in faults {
        let (message, param) = refusal(Gatherer::default().finish(bundle(changes)));
        assert!(message.starts_with("semula.json: "), "{message}");
        assert_eq!(param, field);
    }
    let twice = bundle(json!({"entries": [entry(json!({})), entry(json!({}))]}));
    assert_eq!(
        refusal(Gatherer::default().finish(twice)).1,
        "entries[1].id"
    );
}

#[test]
fn a_bundle_cannot_set_what_spends_runs_or_reveals() {
    let given = json!({
        "scrub": [],
        "samples": 2,
        "answerer": true,
        "redact_defaults": false,
        "max_misses": 9,
    });
    let mut notices = Vec::new();
    let settings = portable::read(Label::One, object(given), &mut notices)
        .ok()
        .unwrap();
    assert!(
        settings
            == Settings {
                samples: 2,
                ..Settings::default()
            }
    );
    let skipped = r#"Skipped settings that a bundle cannot set: "answerer", "max_misses", "redact_defaults"."#;
    assert_eq!(notices, [skipped]);
}

#[test]
fn only_a_first_format_bundle_without_scrub_gets_the_python_matching() {
    let read = |label| {
        let mut notices = Vec::new();
        (
            portable::read(label, Map::new(), &mut notices)
                .ok()
                .unwrap(),
            notices.len(),
        )
    };
    let (loose, notices) = read(Label::One);
    assert!(loose.legacy_match && loose.scrub == Scrub::ALL && loose.include_params.is_empty());
    assert_eq!(notices, 1);
    assert!(read(Label::Two) == (Settings::default(), 0));
}

#[test]
fn a_project_that_takes_a_bundles_settings_keeps_its_switch_and_redaction() {
    let patterns = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let own = Settings {
        answerer: true,
        redact_patterns: patterns(&["a", "b"]),
        ..Settings::default()
    };
    let bundled = Settings {
        samples: 3,
        redact_patterns: patterns(&["b", "c"]),
        ..Settings::default()
    };
    let taken = portable::taken(&own, &bundled).ok().unwrap();
    assert_eq!((taken.answerer, taken.samples), (true, 3));
    assert_eq!(taken.redact_patterns, ["b", "c", "a"]);
    assert_eq!(
        portable::differences(&own, &bundled),
        ["samples", "redact_patterns"]
    );
}

#[test]
fn a_file_is_read_in_each_unicode_form_that_editors_save() {
    for text in ["{\"q\": \"é🙂\"}\r\n", "\u{feff}{\"q\": \"é🙂\"}"] {
        let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big] {
            assert_eq!(parse_bundle_text(bytes), Ok(json!({"q": "é🙂"})));
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_the_cause() {
    let faults: [(&[u8], &str); 6] = [
        (b"{\n\"q\": \"caf\xe9\"}", "is not UTF-8 at line 2"),
        (b"\xff\xfe\0\0{\0\0\0", "is neither UTF-8 nor UTF-16"),
        (b"\xff\xfe{\0}", "is damaged UTF-16"),
        (b"{\n<<<<<<< ours\n}", "has a git conflict marker at line 2"),
        (
            b"version https://git-lfs.example/spec/v1\n",
            "is a Git LFS pointer",
        ),
        (b" \n", "is empty"),
    ];
    for (bytes, cause) in faults {
        let fault = parse_bundle_text(bytes).unwrap_err();
        assert!(fault.starts_with(cause), "{fault}");
    }
}

#[test]
fn equal_values_give_equal_files() {
    let sorted = "{\n  \"a\": {\n    \"x\": 2,\n    \"y\": 1\n  },\n  \"b\": []\n}\n";
    assert_eq!(render(json!({"b": [], "a": {"y": 1, "x": 2}})), sorted);
}

#[test]
fn a_credential_in_an_answer_is_noticed() {
    let key = format!("sk-{}", "aB3".repeat(16));
    assert!(holds_credential(&entry(
        json!({"responses": [answer(&key)]})
    )));
    assert!(!holds_credential(&entry(json!({}))));
}

/// The document as it is put together from what the sieve gives, or None where that is no JSON.
fn sifted(text: &str, piece_bytes: usize) -> Option<(Value, usize)> {
    let mut sieve = Sieve::of_export();
    let pieces = text.as_bytes().chunks(piece_bytes);
    let items: Vec<_> = pieces.flat_map(|piece| sieve.push(piece)).collect();
    let mut document = parse_bundle_text(&sieve.rest()).ok()?;
    for item in &items {
        let list = document[item.kind.name()].as_array_mut()?;
        assert_eq!(item.index, list.len());
        list.push(parse_bundle_text(&item.json).ok()?);
    }
    Some((document, items.len()))
}

#[test]
fn the_sieve_changes_neither_what_a_document_says_nor_whether_it_is_json() {
    let text = r#"{"entries" : [ {"a":"],\"\\"}, [1,{}] ,7], "p":{"entries":[1,2]},"x":[3,4],"aliases":[ ]}"#;
    for piece_bytes in [1, 2, 7, 1000] {
        let whole = parse_bundle_text(text.as_bytes()).unwrap();
        assert_eq!(sifted(text, piece_bytes), Some((whole, 3)));
    }
    for at in 0..text.len() {
        let (before, after) = text.split_at(at);
        for put in ["", ",", "]", "}", "[", "\"", "\\", " "] {
            for rest in [after, after.split_at(1).1, ""] {
                let changed = [before, put, rest].concat();
                let whole = parse_bundle_text(changed.as_bytes()).ok();
                assert_eq!(sifted(&changed, 5).map(|it| it.0), whole, "{changed}");
            }
        }
    }
}
