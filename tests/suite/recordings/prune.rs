//! `semula recordings prune`

use std::fs;

use serde_json::{Value, json};

use super::{DIR, Desk, alias, assert_has, entry, id};
use crate::support::{Eval, StandIn, chat, with};

fn items() -> Vec<Value> {
    vec![
        entry(1, "one", "1"),
        entry(2, "two", "2"),
        entry(3, "three", "3"),
        with(entry(4, "four", "4"), json!({"pinned": true})),
        alias(8, 2, "deux"),
        alias(9, 3, "trois"),
    ]
}

#[test]
fn it_deletes_what_no_shard_used_and_spares_what_is_pinned_or_newer() {
    let desk = Desk::with(&items());
    desk.report("a", &[chat("one")]);
    desk.report("b", &[chat("deux")]);
    desk.plant(
        DIR,
        json!({}),
        &[items(), vec![entry(5, "five", "5")]].concat(),
    );
    let mut files = desk.files();
    let outcome = "1 entry and 1 alias, and ";
    let kept = "2 used, 1 pinned, 1 in no report.\n";

    let rehearsed = desk.run("prune kept --report a b --dry-run").exits(0);
    let expected = format!("{}  three\nWould delete {outcome}keep {kept}", id(3));
    assert_eq!(rehearsed.stdout, expected);
    assert_eq!(desk.files(), files);

    let pruned = desk.run("prune kept --report a --report b").exits(0);
    let expected = format!("{}  three\nDeleted {outcome}kept {kept}", id(3));
    assert_eq!(pruned.stdout, expected);
    files.remove(&format!("entries/{}.json", id(3))).unwrap();
    files.remove(&format!("aliases/{}.json", id(9))).unwrap();
    assert_eq!(desk.files(), files);
    assert!(desk.report("c", &[chat("one"), chat("deux")]).is_empty());

    desk.run("prune kept --report a b").exits(0);
    assert_has(
        &desk.run("prune kept --shared").exits(0).stdout,
        &["0 shared parts"],
    );
    assert_eq!(desk.files(), files);
}

#[test]
fn shared_parts_go_with_the_last_entry_that_uses_them() {
    let stand_in = StandIn::unique();
    let desk = Desk(Desk::with(&[]).0.answerer(&stand_in));
    let asking = |topic: &str, question: &str| {
        let rules = format!("Here is a rule about {topic}.\n").repeat(2000);
        let messages = [("system", rules.as_str()), ("user", question)];
        let messages = messages.map(|(role, content)| json!({"role": role, "content": content}));
        json!({"model": "m", "messages": messages})
    };
    let calls = ["cats", "dogs", "eels"].map(|topic| ["Why?", "How?"].map(|it| asking(topic, it)));
    let eval = Eval::start(&desk.0, &["--recordings", DIR]);
    for call in calls.as_flattened() {
        eval.call(call).expect(200);
    }
    eval.finish().exits(0);
    let mentions = |topic| {
        let mut files = desk.files().into_values();
        files.any(|file| String::from_utf8(file).unwrap().contains(topic))
    };

    let listed = desk.run("list kept --json").json();
    for by_hand in &listed["entries"].as_array().unwrap()[4..] {
        let file = format!("kept/entries/{}.json", by_hand["id"].as_str().unwrap());
        fs::remove_file(desk.0.dir().join(file)).unwrap();
    }
    assert!(mentions("eels"));
    desk.run("prune kept --shared").exits(0);
    assert!(!mentions("eels"));
    assert!(desk.report("all", calls[..2].as_flattened()).is_empty());

    desk.report("one", &calls[0][..1]);
    let pruned = desk.run("prune kept --report one").exits(0);
    assert_has(&pruned.stdout, &["Deleted 3 entries", "shared part"]);
    assert!(!mentions("dogs"));
    assert!(desk.report("after", &calls[0][..1]).is_empty());
}

#[test]
fn a_report_of_another_directory_deletes_nothing() {
    let desk = Desk::with(&items());
    desk.report("a", &[chat("one")]);
    desk.plant(
        DIR,
        json!({}),
        &[entry(11, "one", "1"), entry(12, "two", "2")],
    );
    let files = desk.files();
    let pruned = desk.run("prune kept --report a").exits(0);
    assert_has(&pruned.stderr, &["another directory"]);
    assert_eq!(desk.files(), files);
}

#[test]
fn one_doubtful_report_or_a_run_in_progress_stops_it() {
    let desk = Desk::with(&items());
    let files = desk.files();
    desk.report("good", &[chat("one")]);
    desk.report("missed", &[chat("one"), chat("unheard of")]);
    desk.report("refused", &[chat("one"), json!({"model": "m"})]);
    desk.report("idle", &[]);
    let failing = [
        "run",
        "--recordings",
        DIR,
        "--mode",
        "strict",
        "--report",
        "failed",
        "--",
        "false",
    ];
    desk.0.run(&failing).exits(1);
    fs::write(desk.0.dir().join("other"), "{}").unwrap();
    for (reports, code, reason) in [
        (
            "good missed",
            4,
            "\"missed\" is of a run that was not complete: a call had no recording",
        ),
        ("good refused", 4, "a call was refused"),
        ("good failed --dry-run", 4, "the command failed"),
        ("idle", 4, "no run used any recording"),
        ("good other", 4, "is no report"),
        ("good absent", 3, "absent"),
        ("good --shared", 2, "--shared"),
    ] {
        let refused = desk.run(&format!("prune kept --report {reports}"));
        assert_has(&refused.exits(code).stderr, &[reason]);
    }
    desk.run("prune kept").exits(2);
    desk.run("prune elsewhere --report good").exits(3);

    let recording = Eval::start(&desk.0, &["--recordings", DIR, "--mode", "record"]);
    assert_has(
        &desk.run("prune kept --report good").exits(1).stderr,
        &["another semula"],
    );
    recording.finish();
    assert_eq!(desk.files(), files);
}

#[test]
fn an_entry_that_was_recorded_afresh_since_the_report_stays() {
    let desk = Desk::with(&[entry(1, "one", "1"), entry(2, "two", "2")]);
    desk.report("a", &[chat("one")]);
    let afresh = with(entry(2, "two", "new"), json!({"version": 2}));
    desk.plant(DIR, json!({}), &[entry(1, "one", "1"), afresh]);
    let told = desk.run("prune kept --report a").exits(0).stdout;
    assert_has(&told, &["Deleted 0 entries", "1 changed since"]);
}
