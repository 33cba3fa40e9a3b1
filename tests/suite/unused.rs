//! `semula run --unused`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::bundles::{Tree, plant, tree};
use crate::run_report::{REPORT, report, with_entries};
use crate::support::{Eval, Provider, Setup, StandIn, chat, column, signal, with};

fn id(number: u32) -> String {
    format!("01J9{number:022}")
}

fn entry(number: u32, prompt: &str, more: Value) -> (String, Vec<u8>) {
    let entry =
        json!({"id": id(number), "request": chat(prompt), "responses": [{"content": "Yes."}]});
    let text = with(entry, more).to_string();
    (format!("entries/{}.json", id(number)), text.into())
}

fn alias(number: u32, of: u32, prompt: &str) -> (String, Vec<u8>) {
    let alias = json!({"id": id(number), "entry_id": id(of), "request": chat(prompt)});
    (
        format!("aliases/{}.json", id(number)),
        alias.to_string().into(),
    )
}

/// Entries 1 to 4 in `rec`, of which 3 is pinned. 2 and 4 have an alias.
fn recorded() -> Setup {
    let setup = Setup::on_sqlite();
    let project = json!({"id": "default", "settings": {"scrub": []}});
    let manifest = json!({"format": "semula/1", "project": project});
    let files = Tree::from([
        ("semula.json".into(), manifest.to_string().into()),
        entry(1, "served", json!({})),
        entry(2, "idle", json!({})),
        entry(3, "pinned", json!({"pinned": true})),
        entry(4, "behind an alias", json!({})),
        alias(5, 2, "idle too"),
        alias(6, 4, "aliased"),
    ]);
    plant(setup.dir().join("rec"), &files);
    setup
}

fn start(setup: &Setup, action: &str) -> Eval {
    let options = ["--recordings", "rec", "--unused", action];
    let eval = Eval::start(setup, &[&options[..], &REPORT].concat());
    eval.ask("served").expect(200);
    eval.ask("aliased").expect(200);
    eval
}

fn files(setup: &Setup) -> Tree {
    tree(&setup.dir().join("rec"))
}

#[test]
fn report_lists_them_and_fail_fails_unless_they_are_pinned() {
    let setup = recorded();
    let before = files(&setup);
    for (action, status) in [("report", 0), ("fail", 1)] {
        let summary = start(&setup, action).finish().exits(status).stderr;
        let named =
            [1, 2, 3, 4].map(|it| summary.contains(&format!("rec/entries/{}.json", id(it))));
        assert_eq!(named, [false, true, true, false], "{summary}");
        assert!(!summary.contains("idle"));
    }
    assert_eq!(report(&setup)["unused"], json!([id(2), id(3)]));
    let eval = start(&setup, "fail");
    eval.ask("idle").expect(200);
    eval.finish().exits(0);
    let run = ["run", "--recordings", "rec", "--unused", "fail", "--"];
    setup
        .run(&[&run[..], &["sh", "-c", "exit 7"]].concat())
        .exits(7);
    assert_eq!(files(&setup), before);
}

#[test]
fn prune_deletes_them_with_their_aliases_in_replay_and_while_recording() {
    let stand_in = StandIn::unique();
    for setup in [recorded(), recorded().answerer(&stand_in)] {
        let records = setup.var("SEMULA_ANSWERER_COMMAND").is_some();
        let (before, eval) = (files(&setup), start(&setup, "prune"));
        eval.ask(if records { "new" } else { "served" }).expect(200);
        eval.finish().exits(0);
        let after = files(&setup);
        let gone = before.keys().filter(|name| !after.contains_key(*name));
        let expected = [
            format!("aliases/{}.json", id(5)),
            format!("entries/{}.json", id(2)),
        ];
        assert_eq!(gone.cloned().collect::<Vec<_>>(), expected);
        assert_eq!(after.len(), before.len() - 2 + usize::from(records));
        assert_eq!(report(&setup)["pruned"], json!([id(2)]));
        start(&setup, "report").finish().exits(0);
    }
}

#[test]
fn prune_does_nothing_after_a_run_that_went_wrong_and_says_why() {
    let (setup, stand_in) = (recorded(), StandIn::broken());
    let before = files(&setup);
    let spared = |summary: String, why: &str| {
        let line = format!("Nothing was deleted, since {why}.");
        assert!(summary.contains(&line), "{summary}");
        assert_eq!(files(&setup), before);
    };
    let failing = setup.clone().answerer(&stand_in);
    for (setup, request, why) in [
        (&setup, chat("new"), "a call had no recording"),
        (&setup, json!({}), "a call was refused"),
        (&failing, chat("new"), "a call failed"),
    ] {
        let eval = start(setup, "prune");
        eval.call(&request);
        spared(eval.finish().exits(0).stderr, why);
    }
    let mut eval = start(&setup, "prune");
    signal(&mut eval.child, Signal::TERM);
    spared(eval.wait().stderr, "the run was interrupted");
    for (app, why) in [
        ("exit 3", "the command failed"),
        ("true", "the command used no recording at all"),
    ] {
        let run = ["run", "--recordings", "rec", "--unused", "prune", "--"];
        spared(
            setup.run(&[&run[..], &["sh", "-c", app]].concat()).stderr,
            why,
        );
    }
}

#[test]
fn prune_spares_what_was_added_pinned_or_recorded_afresh_meanwhile() {
    for change in [json!({"pinned": true}), json!({"version": 2})] {
        let setup = recorded();
        let eval = start(&setup, "prune");
        for (name, text) in [entry(2, "idle", change), entry(7, "added", json!({}))] {
            fs::write(setup.dir().join("rec").join(name), text).unwrap();
        }
        let before = files(&setup);
        let summary = eval.finish().exits(0).stderr;
        assert!(summary.contains("changed during the run"), "{summary}");
        assert_eq!(files(&setup), before);
    }
}

#[test]
fn prune_fails_while_another_run_records_to_the_directory() {
    let setup = recorded();
    let before = files(&setup);
    let other = Eval::start(&setup, &["--recordings", "rec", "--mode", "record"]);
    let summary = start(&setup, "prune").finish().exits(1).stderr;
    assert!(summary.contains("could not be deleted"), "{summary}");
    assert_eq!(files(&setup), before);
    other.finish().exits(0);
}

#[test]
fn prune_deletes_from_the_database_as_an_admin_would() {
    let (setup, [served, idle, pinned]) = with_entries(["served", "idle", "pinned"]);
    let pin = json!({"version": 1, "pinned": true});
    let server = setup.start();
    server
        .send("PUT", &format!("/api/v1/entries/{pinned}"), &pin)
        .expect(200);
    drop(server);
    let eval = Eval::start(&setup, &["--unused", "prune"]);
    eval.ask("served").expect(200);
    eval.ask("absent").expect(424);
    eval.finish().exits(0);

    let eval = Eval::start(&setup, &["--unused", "prune"]);
    eval.ask("served").expect(200);
    let added = eval.add_entry(&chat("added by the app"), "Yes.");
    assert!(eval.finish().exits(0).stderr.contains(&idle));
    let server = setup.start();
    let entries = server.get("/api/v1/projects/default/entries").expect(200);
    let left = column(&entries["entries"], "id");
    assert_eq!(left, json!([served, pinned, added["id"]]));
    let deleted = server.events("action=entry.delete");
    assert_eq!(column(&deleted, "target"), json!([idle]));
}

#[test]
fn an_entry_that_a_call_only_refers_to_is_used() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let options = ["--recordings", "rec", "--unused", "fail"];
    let eval = Eval::start(&setup, &options);
    let respond = |eval: &Eval, body: &Value| eval.post("/v1/responses", body).expect(200);
    let [one, two] = ["one", "two"].map(|it| respond(&eval, &json!({"model": "m", "input": it})));
    let item = json!({"type": "item_reference", "id": two["output"][0]["id"]});
    let later = [
        json!({"model": "m", "input": "And?", "previous_response_id": one["id"]}),
        json!({"model": "m", "input": [item, {"role": "user", "content": "So?"}]}),
    ];
    let go_on = |eval: Eval| {
        for body in &later {
            respond(&eval, body);
        }
        eval.finish().exits(0)
    };
    go_on(eval);
    let replayed = go_on(Eval::start(&setup, &options));
    assert!(replayed.stderr.contains("No recording went unused."));
    assert_eq!(stand_in.runs(), 4);
}

#[test]
fn an_entry_of_release_0_1_that_serves_by_its_fallback_key_is_used() {
    let setup = recorded();
    // Only the newer keys pass over the order of `required`.
    let request = |required: [&str; 2]| {
        let function = json!({"name": "f", "parameters": {"type": "object", "required": required}});
        with(
            chat("tool"),
            json!({"tools": [{"type": "function", "function": function}]}),
        )
    };
    let (name, text) = entry(2, "", json!({"request": request(["a", "b"])}));
    fs::write(setup.dir().join("rec").join(name), text).unwrap();
    let eval = start(&setup, "fail");
    eval.call(&request(["b", "a"])).expect(200);
    eval.finish().exits(0);
}

#[test]
fn each_input_of_a_batch_is_used_or_missed_on_its_own() {
    let provider = Provider::working();
    let setup = Setup::on_sqlite().upstream(&provider);
    let embed = |options: &[&str], inputs: Value, status| {
        let eval = Eval::start(&setup, &[options, &REPORT].concat());
        eval.post("/v1/embeddings", &json!({"model": "e", "input": inputs}))
            .expect(status);
        eval.finish().exits(0);
        let report = report(&setup);
        ["used", "unused", "misses"].map(|list| report[list].as_array().unwrap().len())
    };
    let record = ["--record-through"];
    assert_eq!(embed(&record, json!(["a", "b", "c"]), 200), [3, 0, 0]);
    assert_eq!(embed(&[], json!(["a", "c"]), 200), [2, 1, 0]);
    assert_eq!(embed(&[], json!(["x", "b", "y", "x"]), 424), [1, 2, 2]);
    assert_eq!(embed(&record, json!(["d", "c"]), 200), [2, 2, 0]);
}
