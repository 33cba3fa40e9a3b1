//! `semula recordings list`

use serde_json::json;

use super::{DIR, Desk, alias, assert_has, entry, id};
use crate::support::{Eval, Provider, Setup, StandIn, column, contains, with};

#[test]
fn it_says_who_answered_each_entry() {
    let stand_in = StandIn::parrot();
    stand_in.will_print(Provider::completion(json!({"content": "Monday."})));
    let desk = Desk(Setup::on_sqlite().answerer(&stand_in));
    let pinned = with(entry(1, "Hi", "Hello"), json!({"pinned": true}));
    desk.plant(DIR, json!({}), &[pinned, alias(2, 1, "Hey")]);
    let eval = Eval::start(&desk.0, &["--recordings", DIR]);
    eval.ask("When?").expect(200);

    // Beside the run, which has the directory's lock.
    let text = desk.run("list kept").exits(0).stdout;
    let rows: Vec<Vec<_>> = text
        .lines()
        .map(|it| it.split_whitespace().collect())
        .collect();
    assert_eq!(rows[1], [&id(1), "1", "yes", "-", "-", "Hi", "Hello"]);
    assert_eq!(rows[2][4..], ["theirs", "When?", "Monday."]);
    assert!(text.ends_with("2 entries and 1 alias of project default, as semula/2.\n"));

    let listed = desk.run("list kept --json").exits(0).json();
    assert_eq!(column(&listed["entries"], "aliases"), json!([[id(2)], []]));
    let source = json!({"kind": "answerer", "model": "theirs"});
    let recorded = json!({"model": "m", "answers": [{"sample": 0, "source": source}]});
    assert!(contains(&listed["entries"][1], &recorded), "{listed}");
    eval.finish().exits(0);
}

#[test]
fn recorded_text_cannot_drive_the_terminal_or_forge_a_row() {
    let hostile = "a\u{1b}[2J\n\u{202e}\u{9b}";
    let mut entry = entry(1, hostile, hostile);
    entry["responses"][0]["source"] = json!({"model": "\u{202e}"});
    let desk = Desk::with(&[entry]);
    let (text, json) = (desk.run("list kept"), desk.run("list kept --json"));
    assert_eq!(text.stdout.lines().count(), 3);
    assert_eq!(json.json()["entries"][0]["last_message"], hostile);
    assert!(text.stdout.is_ascii() && json.stdout.is_ascii());
    assert!(!(text.stdout + &json.stdout).contains('\u{1b}'));
}

#[test]
fn an_empty_a_missing_and_a_broken_directory_are_told_apart() {
    let desk = Desk::with(&[alias(2, 1, "Hey")]);
    let empty = desk.run("list kept").exits(0);
    assert!(empty.stdout.starts_with("0 entries"));
    assert_has(&empty.stderr, &[&id(2), "names no entry"]);
    desk.run("list elsewhere").exits(3);
    let broken = with(entry(1, "Hi", "Hello"), json!({"responses": []}));
    desk.plant(DIR, json!({}), &[broken]);
    assert_has(&desk.run("list kept").exits(4).stderr, &[&id(1)]);
}
