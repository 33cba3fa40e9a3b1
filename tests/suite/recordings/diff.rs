//! `semula recordings diff`

use std::fs::File;

use serde_json::{Value, json};

use super::{DIR, Desk, alias, assert_has, entry, entry_for, id};
use crate::source::root;
use crate::support::{Ran, chat, column, contains, run, with};

fn between(old: &[Value], new: &[Value]) -> Desk {
    let desk = Desk::with(old);
    desk.plant("new", json!({}), new);
    desk
}

fn diff(desk: &Desk) -> Ran {
    desk.run("diff kept new")
}

fn differences(desk: &Desk) -> Value {
    desk.run("diff kept new --json").exits(1).json()["differences"].take()
}

#[test]
fn ids_times_versions_provenance_and_labels_are_no_difference() {
    let tool = json!({"type": "function", "function": {"name": "track"}});
    let request = with(chat("Where?"), json!({"tools": [tool]}));
    let calling =
        |id| json!({"tool_calls": [{"id": id, "function": {"name": "track", "arguments": {}}}]});
    let mut later = with(
        entry(3, "Hi", "Hello"),
        json!({"version": 7, "key_version": 1, "updated_at": "2030-01-01T00:00:00Z"}),
    );
    later["responses"][0]["source"] = json!({"kind": "upstream", "model": "other"});
    later["responses"][0]["templates"] = false.into();
    let desk = between(
        &[
            entry(1, "Hi", "Hello"),
            entry_for(2, request.clone(), calling("a")),
            alias(8, 1, "Hey"),
        ],
        &[
            later,
            entry_for(1, request, calling("b")),
            alias(9, 3, "Hey"),
        ],
    );
    let same = diff(&desk).exits(0).stdout;
    assert_eq!(same, "No differences in 2 entries and 1 alias.\n");
    let same = desk.run("diff kept new --json").exits(0).json();
    assert_eq!(
        (&same["same"], &same["differences"]),
        (&json!(true), &json!([]))
    );

    // The Python tool's bundle, and what it becomes on a server.
    let python = root().join("tests/fixtures/python-bundle");
    let (python, server) = (python.to_str().unwrap(), desk.0.start());
    let imported = server.cli(&["import", python, "--json"]).exits(0).json();
    let project = imported["project"].as_str().unwrap();
    server
        .cli(&["export", project, "--dir", "two", "--format", "2"])
        .exits(0);
    server.cli(&["recordings", "diff", python, "two"]).exits(0);
}

#[test]
fn changed_words_are_marked_and_added_and_removed_entries_are_named() {
    let desk = between(
        &[
            entry(1, "When?", "It ships on Monday."),
            entry(2, "Gone", "x"),
            entry(3, "Same", "x"),
        ],
        &[
            entry(4, "When?", "It ships on Friday."),
            entry(5, "New", "y"),
            entry(3, "Same", "x"),
        ],
    );
    assert_has(
        &diff(&desk).exits(1).stdout,
        &[
            &format!("Removed entry {}\n  last message: Gone\n", id(2)),
            &format!("Changed entry {}, which was {}\n", id(4), id(1)),
            "  answer 0\n    - It ships on ⟦Monday⟧.\n    + It ships on ⟦Friday⟧.\n",
            &format!("Added entry {}\n  last message: New\n  answer: y\n", id(5)),
            "Entries: 1 added, 1 removed, 1 changed, 1 unchanged.",
        ],
    );
    let found = differences(&desk);
    assert_eq!(
        column(&found, "kind"),
        json!(["removed", "changed", "added"])
    );
    let spans = json!([{"same": "It ships on "}, {"removed": "Monday"}, {"added": "Friday"}, {"same": "."}]);
    let changes = json!([{"at": "answer 0", "kind": "changed", "spans": spans}]);
    assert_eq!(found[1]["changes"], changes);
}

#[test]
fn an_edited_prompt_is_shown_beside_the_entry_that_it_replaced() {
    let entries = |first: usize, manner: &str| -> Vec<Value> {
        let one = |number: usize| {
            let system = format!("You help the customers of a shop. Be {manner}, and never guess.");
            let mut request = chat(&format!("Where is order {number}?"));
            let messages = request["messages"].as_array_mut().unwrap();
            messages.insert(0, json!({"role": "system", "content": system}));
            entry_for(first + number, request, json!({"content": "On its way."}))
        };
        (0..30).map(one).collect()
    };
    let desk = between(&entries(100, "brief"), &entries(200, "kind"));
    let found = differences(&desk);
    for number in 0..30 {
        let added = &found[30 + number];
        assert_eq!(added["like"], id(100 + number));
        assert_eq!(
            column(&added["changes"], "at"),
            json!(["messages[0] system"])
        );
    }
    assert_has(&diff(&desk).stdout, &["Be ⟦brief⟧,", "Be ⟦kind⟧,"]);
}

#[test]
fn pins_selection_samples_vectors_and_aliases_are_differences() {
    let (plain, other) = (entry(1, "Hi", "Hello"), entry(2, "Bye", "Bye"));
    let answered = |responses: Value| json!({"responses": responses});
    for (fields, at) in [
        (json!({"pinned": true}), "pinned"),
        (json!({"selection": "cycle"}), "selection"),
        (
            answered(json!([{"content": "Hello"}, {"content": "Hey"}])),
            "answer 1",
        ),
        (answered(json!([{"content": "Hello "}])), "answer 0"),
        (
            answered(json!([{"chunks": ["Hel", "lo"]}])),
            "answer 0, chunks",
        ),
        (
            answered(json!([{"content": "Hello", "finish_reason": "length"}])),
            "answer 0, finish_reason",
        ),
    ] {
        let desk = between(std::slice::from_ref(&plain), &[with(plain.clone(), fields)]);
        assert_eq!(differences(&desk)[0]["changes"][0]["at"], at);
    }

    let input = json!({"model": "e", "messages": [{"role": "input", "content": "a"}]});
    let vector = |last| {
        [entry_for(
            1,
            input.clone(),
            json!({"embeddings": [[1, last]]}),
        )]
    };
    assert_eq!(
        differences(&between(&vector(2), &vector(3)))[0]["kind"],
        "changed"
    );

    let desk = between(
        &[
            plain.clone(),
            other.clone(),
            alias(7, 1, "Gone"),
            alias(8, 1, "Moved"),
        ],
        &[plain, other, alias(8, 2, "Moved"), alias(9, 1, "New")],
    );
    let found = differences(&desk);
    assert_eq!(column(&found, "of"), json!(["alias", "alias", "alias"]));
    assert_eq!(
        column(&found, "kind"),
        json!(["removed", "changed", "added"])
    );
}

#[test]
fn entries_are_paired_across_settings_which_are_a_difference_themselves() {
    let at = |number, time: &str| {
        [entry(
            number,
            &format!("It is 2027-01-05T{time}Z."),
            "Fine.",
        )]
    };
    let (desk, scrubbing) = (Desk::with(&[]), json!({"scrub": ["timestamps"]}));
    desk.plant(DIR, scrubbing.clone(), &at(1, "09:00:00"));
    desk.plant("new", scrubbing, &at(2, "10:00:00"));
    diff(&desk).exits(0);

    desk.plant("new", json!({"include_params": ["*"]}), &at(2, "09:00:00"));
    let found = differences(&desk);
    assert_eq!(column(&found, "of"), json!(["settings"]));
    assert_eq!(
        column(&found[0]["changes"], "at"),
        json!(["include_params", "scrub"])
    );

    desk.plant("new", json!({}), &at(2, "10:00:00"));
    let changed = json!({"kind": "changed", "changes": [{"at": "messages[0] user"}]});
    assert!(contains(&differences(&desk)[1], &changed));
}

#[test]
fn an_error_never_exits_with_1() {
    let broken = with(entry(1, "Hi", "Hello"), json!({"responses": []}));
    let desk = between(&[], &[broken]);
    assert_has(&diff(&desk).exits(4).stderr, &["\"new\"", &id(1)]);
    desk.run("diff kept elsewhere").exits(3);
    desk.run(&format!("diff kept {}", "x".repeat(300))).exits(2);
    if cfg!(target_os = "linux") {
        let mut command = desk.0.command();
        command.args(["recordings", "diff", DIR, DIR]);
        let full = File::options().write(true).open("/dev/full").unwrap();
        run(command.stdout(full)).exits(2);
    }
}
