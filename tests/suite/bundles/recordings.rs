//! `semula run --recordings DIR`

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    FIRST, RECORD, STRICT, Tree, assert_replays_python_bundle, checkout, files, plant,
    python_bundle,
};
use crate::support::{
    BIN, Eval, Setup, StandIn, chat, command_with_clean_environment, run, signal,
};

fn holds(files: &Tree, text: &str) -> bool {
    files
        .values()
        .any(|bytes| String::from_utf8_lossy(bytes).contains(&format!("\"{text}\"")))
}

#[test]
fn each_answer_is_on_disk_when_the_app_sees_it_and_replays_elsewhere() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite()
        .answerer(&stand_in)
        .env("SEMULA_DATABASE_URL", "not even a URL");
    let eval = Eval::start(
        &setup,
        &[
            "--recordings",
            "rec",
            "--project",
            "shop",
            "--samples",
            "2",
            "--max-misses",
            "9",
        ],
    );
    let answers = ["one", "one", "two"].map(|prompt| {
        let answer = eval.ask(prompt).content().to_owned();
        assert!(holds(&files(&setup), &answer));
        answer
    });
    eval.finish().exits(0);
    let recorded = files(&setup);
    assert_eq!(
        (recorded.len(), fs::read_dir(setup.dir()).unwrap().count()),
        (3, 1)
    );

    let ci = checkout(&recorded);
    let eval = Eval::start(&ci, &[&STRICT[..], &["--samples", "2"]].concat());
    assert!(eval.env["OPENAI_BASE_URL"].ends_with("/projects/shop"));
    assert_eq!(
        ["one", "one", "two"].map(|prompt| eval.ask(prompt).content().to_owned()),
        answers
    );
    eval.finish().exits(0);
    let eval = Eval::start(&ci, &STRICT);
    eval.ask("three").refused(424, "semula_no_match");
    eval.finish().exits(1);
    assert_eq!((files(&ci), stand_in.runs()), (recorded, 3));
}

#[test]
fn ctrl_c_keeps_what_was_recorded_and_the_next_run_goes_on() {
    let stand_in = StandIn::new("if grep -q slow \"$INPUT\"; then gate; fi; echo \"answer $$\"");
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let mut eval = Eval::start(&setup, &RECORD);
    let quick = eval.ask("quick").content().to_owned();
    let _held = eval.open_call(&chat("slow"));
    stand_in.wait_for_runs(2);
    signal(&mut eval.child, Signal::INT);
    eval.wait().exits(130);
    let kept = files(&setup);
    stand_in.open_gate();

    let eval = Eval::start(&setup, &RECORD);
    assert_eq!(eval.ask("quick").content(), quick);
    assert_eq!(eval.ask("slow").header("x-semula-outcome"), "recorded");
    eval.finish().exits(0);
    let all = files(&setup);
    assert_eq!((kept.len(), all.len(), stand_in.runs()), (2, 3, 3));
    assert!(kept.iter().all(|(name, bytes)| all[name] == *bytes));
}

#[test]
fn rerecord_replaces_an_entry_in_its_file() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let [old, new] = [&RECORD[..], &["--recordings", "rec", "--rerecord"]].map(|options| {
        let eval = Eval::start(&setup, options);
        let answer = eval.ask("q").content().to_owned();
        eval.finish().exits(0);
        answer
    });
    let files = files(&setup);
    assert_eq!(
        (files.len(), holds(&files, &old), holds(&files, &new)),
        (2, false, true)
    );
}

#[test]
fn an_id_issued_while_recording_resolves_on_replay() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let eval = Eval::start(&setup, &RECORD);
    let first = eval
        .post("/v1/responses", &json!({"model": "m", "input": "first"}))
        .expect(200);
    let follow_up = json!({"model": "m", "input": "second", "previous_response_id": first["id"]});
    let second = eval.post("/v1/responses", &follow_up).expect(200);
    eval.finish().exits(0);

    let eval = Eval::start(&checkout(&files(&setup)), &STRICT);
    assert_eq!(
        eval.post("/v1/responses", &follow_up).expect(200)["output"],
        second["output"]
    );
    eval.finish().exits(0);
}

#[test]
fn a_bundle_of_the_python_tool_replays_and_can_be_added_to() {
    let stand_in = StandIn::unique();
    let setup = checkout(&python_bundle()).answerer(&stand_in);
    let eval = Eval::start(&setup, &[&RECORD[..], &["--project", "renamed"]].concat());
    assert_replays_python_bundle(&eval);
    eval.ask("new").expect(200);
    eval.finish().exits(0);
    let mut files = files(&setup);
    files.retain(|name, bytes| python_bundle().get(name) != Some(bytes));
    assert!(
        files.len() == 1 && holds(&files, "new"),
        "{:?}",
        files.keys()
    );
}

#[test]
fn what_is_rerecorded_under_legacy_matching_loads_again() {
    let stand_in = StandIn::new(
        "if grep -q json_object \"$INPUT\"; then echo '{\"n\": 1}'; else echo text; fi",
    );
    let setup = checkout(&python_bundle()).answerer(&stand_in);
    let mut as_json = chat("q");
    as_json["response_format"] = json!({"type": "json_object"});
    for request in [as_json, chat("q")] {
        let eval = Eval::start(&setup, &["--recordings", "rec", "--rerecord"]);
        eval.call(&request).expect(200);
        eval.finish().exits(0);
    }
    assert_eq!(Eval::start(&setup, &STRICT).ask("q").content(), "text");
}

#[test]
fn one_run_records_at_a_time_while_any_number_replay() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let recording = Eval::start(&setup, &RECORD);
    let answer = recording.ask("q").content().to_owned();
    let second = setup
        .run(&["run", "--recordings", "rec", "--", "/bin/echo", "started"])
        .exits(1);
    assert!(
        second.stdout.is_empty() && second.stderr.contains("another semula is recording"),
        "{second:?}"
    );

    let replays = [(); 2].map(|()| Eval::start(&setup, &STRICT));
    for replay in replays {
        assert_eq!(replay.ask("q").content(), answer);
        let entry = json!({"request": chat("in memory only"), "response": {"content": "x"}});
        replay
            .post("/api/v1/projects/default/entries", &entry)
            .expect(201);
        replay.finish().exits(0);
    }
    recording.finish().exits(0);
    assert_eq!(files(&setup).len(), 2);
}

#[test]
fn a_read_only_checkout_replays_and_refuses_to_record() {
    let setup = checkout(&python_bundle());
    // Root may write anywhere, and another user may not reach the build directory.
    let binary = setup.dir().join("semula");
    let is_root = fs::metadata(setup.dir()).unwrap().uid() == 0;
    run(command_with_clean_environment("cp").arg(BIN).arg(&binary)).exits(0);
    let set_mode = |mode| {
        for folder in ["", "rec", "rec/entries", "rec/aliases"] {
            fs::set_permissions(setup.dir().join(folder), fs::Permissions::from_mode(mode))
                .unwrap();
        }
    };
    set_mode(0o555);
    let [strict, record] = ["strict", "record"].map(|mode| {
        let mut command = setup.apply_to(command_with_clean_environment(&binary));
        if is_root {
            command.uid(65534).gid(65534);
        }
        run(command.args([
            "run",
            "--recordings",
            "rec",
            "--mode",
            mode,
            "--",
            "/bin/echo",
            "started",
        ]))
    });
    set_mode(0o700);
    assert_eq!(strict.exits(0).stdout, "started\n");
    assert!(
        record.stdout.is_empty() && record.stderr.contains("Permission denied"),
        "{record:?}"
    );
}

#[test]
fn a_missing_or_bad_directory_stops_the_run_before_the_command() {
    let setup = Setup::on_sqlite();
    let start = |mode| {
        setup.run(&[
            "run",
            "--recordings",
            "rec",
            "--mode",
            mode,
            "--",
            "/bin/echo",
            "started",
        ])
    };
    for mode in ["replay", "strict"] {
        let ran = start(mode).exits(3);
        assert!(
            ran.stdout.is_empty() && ran.stderr.contains("no directory \"rec\""),
            "{ran:?}"
        );
    }
    assert_eq!(fs::read_dir(setup.dir()).unwrap().count(), 0);

    let mut broken = python_bundle();
    broken.insert(FIRST.into(), b"<<<<<<< HEAD\n".into());
    plant(setup.dir().join("rec"), &broken);
    for mode in ["record", "strict"] {
        let ran = start(mode).exits(4);
        assert!(
            ran.stdout.is_empty()
                && ran
                    .stderr
                    .contains(&format!("{FIRST} has a git conflict marker")),
            "{ran:?}"
        );
    }
    assert_eq!(files(&setup), broken);
}

#[test]
fn an_answer_that_cannot_be_written_is_not_served() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let eval = Eval::start(&setup, &RECORD);
    fs::write(setup.dir().join("rec/entries"), "in the way").unwrap();
    let refusal: Value = eval.ask("q").refused(424, "semula_answerer_failed");
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .contains("refused"),
        "{refusal}"
    );
    assert_eq!(
        eval.get("/api/v1/projects/default/entries").expect(200)["total"],
        0
    );
    assert!(
        eval.finish()
            .stderr
            .contains("cannot write to the recordings directory")
    );
}

#[test]
fn a_call_through_an_alias_is_no_repeat_of_its_entrys_request() {
    let eval = Eval::start(&checkout(&python_bundle()), &STRICT);
    assert_replays_python_bundle(&eval);
    // The one repeat is the third call for an entry that cycles through two answers.
    let summary = eval.finish().exits(0).stderr;
    assert!(
        summary.contains("semula: 1 call repeated an identical request"),
        "{summary}"
    );
}

#[test]
fn no_run_starts_for_a_directory_that_is_full() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    Eval::start(&setup, &RECORD).finish().exits(0);
    let manifest = setup.dir().join("rec/semula.json");
    let mut padded = fs::read(&manifest).unwrap();
    padded.append(&mut vec![b' '; (512 << 20) - 300 - padded.len()]);
    fs::write(manifest, padded).unwrap();

    let eval = Eval::start(&setup, &RECORD);
    // Only its run shows that the second does not fit.
    for (prompt, runs) in [(&*"long ".repeat(60), 0), ("a", 1), ("b", 1)] {
        assert_eq!(eval.ask(prompt).expect(424)["reason"], "refused");
        assert_eq!(stand_in.runs(), runs, "{prompt}");
    }
    let told = eval.finish().exits(0).stderr;
    assert!(told.contains("3 failed (refused: 3)"), "{told}");
    assert!(told.contains("recordings directory is full"), "{told}");
}
