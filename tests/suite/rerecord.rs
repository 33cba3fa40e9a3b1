//! `--rerecord` serves no answer that it is replacing, and can be taken up again.

use std::collections::HashSet;
use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Eval, Setup, StandIn, signal};

fn ask_all(eval: &Eval, prompts: &[&str]) -> Vec<String> {
    prompts
        .iter()
        .map(|prompt| eval.ask(prompt).content().to_owned())
        .collect()
}

#[test]
fn no_old_answer_is_served_to_callers_who_race_the_new_one() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let prompts: Vec<_> = (0..30).map(|number| format!("Question {number}")).collect();
    let prompts: Vec<_> = prompts.iter().map(String::as_str).collect();
    let old: HashSet<_> = ask_all(&Eval::start(&setup, &[]), &prompts)
        .into_iter()
        .collect();

    let eval = Eval::start(&setup, &["--rerecord"]);
    let new: HashSet<_> = std::thread::scope(|scope| {
        // Each begins somewhere else, so that calls keep arriving while answers are stored.
        let caller = |first: usize| {
            let (eval, rotated) = (
                &eval,
                [&prompts[first..], &prompts[..first]].concat().repeat(2),
            );
            scope.spawn(move || ask_all(eval, &rotated))
        };
        (0..24)
            .map(|number| caller(number % 4))
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    assert!(new.is_disjoint(&old));
    assert_eq!((new.len(), stand_in.runs()), (30, 60));
    assert!(!eval.finish().exits(0).stderr.contains("--rerecord-before"));
}

/// Stops the run as Ctrl-C does, and returns the time that it says to go on with.
fn interrupt(mut eval: Eval) -> String {
    signal(&mut eval.child, Signal::INT);
    let summary = eval.wait().stderr;
    summary
        .split_once("--rerecord-before ")
        .unwrap_or_else(|| panic!("{summary}"))
        .1
        .lines()
        .next()
        .unwrap()
        .into()
}

#[test]
fn an_interrupted_run_goes_on_where_it_stopped() {
    for directory in [None, Some("new"), Some("old")] {
        let stand_in = StandIn::unique();
        let setup = Setup::new().answerer(&stand_in);
        let manifest =
            json!({"format": "semula/1", "project": {"id": "default", "settings": {"scrub": []}}})
                .to_string();
        fs::create_dir(setup.dir().join("old")).unwrap();
        fs::write(setup.dir().join("old/semula.json"), &manifest).unwrap();
        let place = directory
            .map(|name| vec!["--recordings", name])
            .unwrap_or_default();
        let start =
            |more: &[&str]| Eval::start(&setup, &[&place, &["--samples", "2"][..], more].concat());
        let calls = ["a", "a", "b", "b", "c", "c"];
        let old = ask_all(&start(&[]), &calls);

        let eval = start(&["--rerecord"]);
        let begun = ask_all(&eval, &calls[..3]);
        let time = interrupt(eval);
        assert_eq!(interrupt(start(&["--rerecord-before", &time])), time);
        let finished = ask_all(&start(&["--rerecord-before", &time]), &calls);
        assert!(
            finished.iter().all(|answer| !old.contains(answer)),
            "{directory:?}"
        );
        // A semula/1 file has one time for all of its answers, so an entry that was left half done
        // is done again.
        let kept = if directory == Some("old") { 2 } else { 3 };
        assert_eq!(
            (&finished[..kept], stand_in.runs()),
            (&begun[..kept], 15 - kept),
            "{directory:?}"
        );
        assert_eq!(
            ask_all(&start(&["--rerecord-before", &time]), &calls),
            finished
        );
        assert_eq!(
            fs::read_to_string(setup.dir().join("old/semula.json")).unwrap(),
            manifest
        );
    }
}

#[test]
fn a_time_that_cannot_be_read_or_used_is_a_usage_error() {
    let run = |options: &[&str]| {
        Setup::on_sqlite()
            .run(&[&["run"], options, &["--", "true"]].concat())
            .exits(2)
            .stderr
    };
    assert!(run(&["--rerecord-before", "yesterday"]).contains("2027-01-05T09:00:00Z"));
    assert!(
        run(&[
            "--rerecord-before",
            "2027-01-05T09:00:00Z",
            "--mode",
            "strict"
        ])
        .contains("--mode record")
    );
}
