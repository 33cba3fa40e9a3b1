//! Recording beside an alias never files one request's answer under another.

use serde_json::{Value, json};

use super::{DIR, Desk, alias, assert_has, entry, entry_for, id};
use crate::support::{Eval, Setup, StandIn, chat, with};

fn desk(stand_in: &StandIn, items: &[Value]) -> Desk {
    let desk = Desk(Setup::on_sqlite().answerer(stand_in));
    let old = json!({"created_at": "2020-01-01T00:00:00Z", "updated_at": "2020-01-01T00:00:00Z"});
    let dated = |item: &Value| match item.get("entry_id") {
        Some(_) => item.clone(),
        None => with(item.clone(), old.clone()),
    };
    desk.plant(DIR, json!({}), &Vec::from_iter(items.iter().map(dated)));
    desk
}

fn recording(desk: &Desk, flags: &[&str]) -> Eval {
    Eval::start(&desk.0, &[&["--recordings", DIR], flags].concat())
}

#[test]
fn recording_afresh_gives_a_call_its_own_entry_in_place_of_its_alias() {
    for (key_version, asks_both) in [(1, false), (2, false), (2, true)] {
        let stand_in = StandIn::unique();
        let alias = with(alias(9, 1, "order 8"), json!({"key_version": key_version}));
        let desk = desk(&stand_in, &[entry(1, "order 7", "Old."), alias]);
        let eval = recording(&desk, &["--rerecord"]);
        let seven = asks_both.then(|| eval.ask("order 7").content().to_owned());
        let eight = eval.ask("order 8").content().to_owned();
        assert_eq!(eval.ask("order 8").content(), eight);
        eval.finish().exits(0);
        assert_eq!(stand_in.prompts().last().unwrap(), "order 8");
        assert_eq!(
            (desk.aliases(), stand_in.runs()),
            (0, 1 + usize::from(asks_both))
        );

        let eval = desk.strict_run("report");
        assert_eq!(
            eval.ask("order 7").content(),
            seven.unwrap_or("Old.".into())
        );
        assert_eq!(eval.ask("order 8").content(), eight);
    }
}

#[test]
fn the_alias_of_a_pinned_entry_outlasts_recording_afresh() {
    let stand_in = StandIn::unique();
    let pinned = with(entry(1, "order 7", "Old."), json!({"pinned": true}));
    let desk = desk(&stand_in, &[pinned, alias(9, 1, "order 8")]);
    assert_eq!(
        recording(&desk, &["--rerecord"]).ask("order 8").content(),
        "Old."
    );
    assert_eq!((desk.aliases(), stand_in.runs()), (1, 0));
}

#[test]
fn a_further_sample_that_an_alias_needs_is_asked_for_with_its_entrys_request() {
    let stand_in = StandIn::unique();
    let desk = desk(
        &stand_in,
        &[entry(1, "order 7", "Old."), alias(9, 1, "order 8")],
    );
    let eval = recording(&desk, &["--samples", "2"]);
    assert_eq!(eval.ask("order 8").content(), "Old.");
    assert_ne!(eval.ask("order 8").content(), "Old.");
    eval.finish().exits(0);
    assert_eq!(
        (stand_in.prompts(), desk.aliases()),
        (vec!["order 7".into()], 1)
    );
}

#[test]
fn an_alias_that_a_new_answer_does_not_fit_goes_with_a_note() {
    let stand_in = StandIn::parrot();
    stand_in.will_print(json!({"tool_calls": [{"function": {"name": "track", "arguments": {}}}]}));
    let tools = json!({"tools": [{"type": "function", "function": {"name": "track"}}]});
    let [seven, nine] = ["order 7", "order 9"].map(|prompt| with(chat(prompt), tools.clone()));
    let fitting = with(alias(8, 1, ""), json!({"request": nine}));
    let old = entry_for(1, seven.clone(), json!({"content": "Old."}));
    let desk = desk(&stand_in, &[old, fitting, alias(9, 1, "order 8")]);
    let eval = recording(&desk, &["--rerecord"]);
    eval.call(&seven).expect(200);
    let told = eval.finish().exits(0).stderr;
    assert_has(&told, &[&format!("Alias {} is deleted", id(9))]);
    assert_eq!(
        desk.report("report", &[seven, nine, chat("order 8")]).len(),
        1
    );
}

/// As after a merge: one branch accepted the call under `semula/1`, and another recorded it.
#[test]
fn recording_afresh_reaches_an_entry_that_an_older_alias_stood_in_front_of() {
    let stand_in = StandIn::unique();
    let entries = [entry(1, "order 7", "Old."), entry(2, "order 8", "Hidden.")];
    let desk = desk(
        &stand_in,
        &[&entries[..], &[alias(9, 1, "order 8")]].concat(),
    );
    let eval = recording(&desk, &["--rerecord"]);
    let eight = eval.ask("order 8").content().to_owned();
    assert_eq!(eval.ask("order 8").content(), eight);
    eval.finish().exits(0);
    assert_eq!(desk.strict_run("report").ask("order 8").content(), eight);
    assert_eq!((desk.aliases(), stand_in.runs()), (0, 1));
}
