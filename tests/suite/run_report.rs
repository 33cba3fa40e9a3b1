//! `semula run --report`.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Eval, Setup, StandIn, chat, column, contains, id, signal, wait_until, with};

pub const REPORT: [&str; 2] = ["--report", "report.json"];

#[track_caller]
pub fn report(setup: &Setup) -> Value {
    serde_json::from_slice(&fs::read(setup.dir().join("report.json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_has(whole: &Value, part: Value) {
    assert!(contains(whole, &part), "{whole:#}");
}

/// A database with an entry for each prompt, and their ids.
pub fn with_entries<const N: usize>(prompts: [&str; N]) -> (Setup, [String; N]) {
    let setup = Setup::new();
    let server = setup.start();
    let ids = prompts.map(|prompt| id(&server.add_entry(&chat(prompt), "Yes.")).to_owned());
    (setup, ids)
}

#[test]
fn it_tells_what_was_served_recorded_and_left_alone() {
    let stand_in = StandIn::unique();
    let (setup, [served, idle]) = with_entries(["served", "idle"]);
    let setup = setup.answerer(&stand_in);
    let eval = Eval::start(&setup, &REPORT);
    for prompt in ["served", "served", "new"] {
        eval.ask(prompt).expect(200);
    }
    // Asking what a call would get is not making it.
    let asked = json!({"prompt": "idle"});
    eval.post("/api/v1/projects/default/test-match", &asked)
        .expect(200);
    let entries = eval.get("/api/v1/projects/default/entries").expect(200);
    eval.finish().exits(0);
    let expected = json!({
        "hits": 2, "recorded": 1, "misses": [], "refused": [], "failures": [],
        "used": [served, entries["entries"][2]["id"]], "unused": [idle], "pruned": [],
        "versions": {&idle: 1},
        "complete": true, "left_out": {"calls": 0, "requests": 0},
    });
    assert_eq!(report(&setup), expected);
}

#[test]
fn every_different_miss_has_its_redacted_request_and_the_same_id_in_each_run() {
    let (setup, [entry]) = with_entries(["Where is order 7?"]);
    let secret = format!("ghp_{}", "Zq7Lw2Xv9Kp4".repeat(3));
    let prompts: Vec<_> = (10..40)
        .map(|number| format!("Where is order {number}? {secret}"))
        .collect();
    let eval = Eval::start(&setup, &REPORT);
    for prompt in prompts.iter().chain(&prompts[..1]) {
        eval.ask(prompt).refused(424, "semula_no_match");
    }
    assert!(!eval.finish().exits(0).stderr.contains("Where"));
    let first = report(&setup);
    assert_eq!(first["misses"].as_array().unwrap().len(), 30);
    let message = json!({"role": "user", "content": "Where is order 10? [REDACTED]"});
    let miss = json!({
        "calls": 2, "entry_id": null,
        "request": {"messages": [message], "params": {"model": "m"}},
        "nearest": {"entry_id": entry, "last_message": "Where is order 7?"},
    });
    assert_has(&first, json!({"misses": [miss], "complete": false}));
    assert_has(&first, json!({"unused": [entry]}));
    assert_eq!(first["failures"], json!([]));

    let eval = Eval::start(&setup, &REPORT);
    eval.ask(&prompts[29]).expect(424);
    eval.finish().exits(0);
    let (again, earlier) = (report(&setup), &first["misses"][29]);
    assert_eq!(column(&again["misses"], "id"), json!([id(earlier)]));
    assert_eq!(id(earlier).len(), 10);
}

#[test]
fn a_missing_sample_names_its_entry_which_is_used_and_is_not_the_nearest() {
    let (setup, [entry]) = with_entries(["roll"]);
    let eval = Eval::start(&setup, &REPORT);
    eval.call(&with(chat("roll"), json!({"n": 2}))).expect(424);
    eval.finish().exits(0);
    let miss = json!({"entry_id": entry, "nearest": null, "calls": 1});
    assert_has(&report(&setup), json!({"misses": [miss], "used": [entry]}));
}

#[test]
fn refusals_and_failures_are_listed_once_each_without_a_prompt() {
    let stand_in = StandIn::new("grep -q slow \"$INPUT\" && gate; exit 3");
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(&setup, &[&REPORT[..], &["--max-misses", "2"]].concat());
    for _ in 0..2 {
        eval.call(&with(chat("private"), json!({"n": 0})))
            .expect(400);
    }
    eval.post("/chat/completions", &chat("private")).expect(404);
    eval.ask("private").refused(424, "semula_answerer_failed");
    let socket = eval.open_call(&chat("private and slow"));
    stand_in.wait_for_runs(2);
    drop(socket);
    wait_until("the hang-up", || {
        eval.get("/api/v1/log?outcome=abandoned").json["calls"][0].is_object()
    });
    eval.ask("private too").refused(424, "semula_miss_ceiling");
    eval.finish().exits(0);

    let report = report(&setup);
    let refused = json!([
        {"path": "/v1/chat/completions", "status": 400, "code": "invalid_request", "field": "n",
         "reason": null, "calls": 2},
        {"path": "/chat/completions", "status": 404, "code": "not_found", "field": null,
         "reason": null, "calls": 1},
    ]);
    assert_eq!(report["refused"], refused);
    let codes = [
        "semula_answerer_failed",
        "semula_miss_ceiling",
        "unanswered",
    ];
    assert_eq!(column(&report["failures"], "code"), json!(codes));
    assert_eq!(column(&report["failures"], "calls"), json!([1, 1, 1]));
    assert!(report["failures"][0]["reason"].is_string() && report["complete"] == false);
    assert!(!report.to_string().contains("private"));
}

#[test]
fn another_projects_calls_use_nothing_and_their_misses_are_failures() {
    let (setup, _) = with_entries(["theirs"]);
    let eval = Eval::start(&setup, &[&REPORT[..], &["--project", "mine"]].concat());
    let open = eval.with_key("none").in_project("default");
    open.ask("theirs").expect(200);
    open.ask("not theirs").expect(424);
    eval.finish().exits(0);
    let report = report(&setup);
    for list in ["misses", "used", "unused"] {
        assert_eq!(report[list], json!([]), "{list}");
    }
    let codes = column(&report["failures"], "code");
    assert_eq!(codes, json!(["semula_no_match"]));
}

#[test]
fn it_is_written_however_the_app_ends_and_no_earlier_one_passes_for_it() {
    let (setup, [entry]) = with_entries(["served"]);
    let run = |app: &[&str]| setup.run(&[&["run"], &REPORT[..], &["--"], app].concat());
    for (app, status) in [("true", 0), ("false", 1), ("true", 0), ("absent-app", 127)] {
        run(&[app]).exits(status);
        assert_eq!(report(&setup)["complete"], status == 0, "{app}");
    }
    let mut eval = Eval::start(&setup, &REPORT);
    assert!(!setup.dir().join("report.json").exists());
    eval.ask("served").expect(200);
    signal(&mut eval.child, Signal::TERM);
    eval.wait().exits(143);
    let expected = json!({"hits": 1, "used": [entry], "complete": false});
    assert_has(&report(&setup), expected);
    let mut names = fs::read_dir(setup.dir()).unwrap();
    assert!(!names.any(|it| format!("{it:?}").contains(".semula-report")));
}

#[test]
fn a_file_that_cannot_be_written_stops_the_run_before_the_app_starts() {
    let setup = Setup::new();
    fs::write(setup.dir().join("file"), "mine").unwrap();
    std::os::unix::fs::symlink("file", setup.dir().join("link")).unwrap();
    for path in [
        "absent/report.json",
        ".",
        "new/",
        "file/report.json",
        "link",
    ] {
        let ran = setup.run(&["run", "--report", path, "--", "echo", "started"]);
        let ran = ran.exits(2);
        assert!(
            ran.stdout.is_empty() && ran.stderr.contains("cannot write the report"),
            "{ran:?}"
        );
    }
    fs::create_dir(setup.dir().join("out")).unwrap();
    let ran = setup.run(&["run", "--report", "out/report.json", "--", "rmdir", "out"]);
    assert!(ran.exits(1).stderr.contains("cannot write the report"));
}

#[test]
fn it_says_what_it_had_no_room_for() {
    let setup = Setup::new();
    let eval = Eval::start(&setup, &REPORT);
    for batch in 0..5 {
        let inputs: Vec<_> = (0..2001).map(|at| format!("{batch} {at}")).collect();
        eval.post("/v1/embeddings", &json!({"model": "e", "input": inputs}))
            .refused(424, "semula_no_match");
    }
    eval.finish().exits(0);
    let many = report(&setup);
    assert_eq!(many["misses"].as_array().unwrap().len(), 10_000);
    assert_eq!(many["left_out"], json!({"calls": 5, "requests": 0}));

    let eval = Eval::start(&setup, &REPORT);
    for name in ["a", "b", "c"] {
        eval.ask(&format!("{name} {}", ".".repeat(22 << 20)))
            .expect(424);
    }
    eval.ask("short").expect(424);
    eval.finish().exits(0);
    let long = report(&setup);
    let has_request = [0, 1, 2, 3].map(|at| long["misses"][at]["request"].is_object());
    assert_eq!(has_request, [true, true, false, true]);
    assert_eq!(long["left_out"], json!({"calls": 0, "requests": 1}));
}
