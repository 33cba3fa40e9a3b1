//! A run that loads more recordings than one batch, one thread or one page of the index takes.

use serde_json::{Value, json};

use super::{STRICT, Tree, checkout, entry, id};
use crate::support::{Eval, Ran, chat, run, wait_until, with};

const MANY: usize = 900;

fn question(number: usize) -> String {
    format!("Is {number} the number of the shelf on which book {number} stands?")
}

fn directory(entry: impl Fn(usize) -> Value) -> Tree {
    let project = json!({"id": "default", "settings": {"scrub": []}});
    let manifest = json!({"format": "semula/1", "project": project});
    let file = |number| (format!("entries/{}.json", id(number)), entry(number));
    let files = (0..MANY)
        .map(file)
        .chain([("semula.json".into(), manifest)]);
    (files.map(|(name, value)| (name, value.to_string().into_bytes()))).collect()
}

fn questions() -> Tree {
    directory(|number| entry(number, &question(number), &number.to_string()))
}

#[track_caller]
fn refused(files: &Tree) -> String {
    let setup = checkout(files);
    let mut command = setup.command();
    let ran = run(command
        .arg("run")
        .args(STRICT)
        .args(["--", "/bin/echo", "started"]));
    assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:?}");
    ran.stderr
}

#[test]
fn each_call_gets_its_own_entry_and_each_miss_its_nearest() {
    let eval = Eval::start(&checkout(&questions()), &STRICT);
    let numbers = || (0..MANY).rev().step_by(29).chain([0]);
    for number in numbers() {
        assert_eq!(eval.ask(&question(number)).content(), number.to_string());
    }
    // At once, so that some wait for the index that another is making.
    let misses = numbers().map(|number| {
        (
            number,
            eval.ask_in_background(&(question(number) + " Why?")),
        )
    });
    for (number, reply) in Vec::from_iter(misses) {
        let error = reply.join().unwrap().refused(424, "semula_no_match");
        assert_eq!(error["nearest"]["entry_id"], id(number));
    }
    eval.finish().exits(1);
}

#[test]
fn a_miss_counts_though_its_app_hangs_up_before_it_is_explained() {
    let eval = Eval::start(&checkout(&questions()), &STRICT);

    let scoped = eval.with_header("x-semula-scope", "hasty");
    // A new call each time, since a reset that comes too early forgets the last one.
    let mut calls = Vec::new();
    wait_until("the scope tells of a call", || {
        calls.push(scoped.open_call(&chat("Something new.")));
        let path = "/api/v1/projects/default/scopes/hasty/reset";
        let told = eval.post(path, &Value::Null).expect(200);
        assert_eq!(told["failures"], json!([]));
        told["misses"][0]["last_message"] == "Something new."
    });
    drop(calls);
    let Ran { stderr, .. } = eval.finish().exits(1);
    assert!(!stderr.contains("no recordings yet"), "{stderr}");
}

#[test]
fn the_first_of_the_bad_files_is_named_before_the_command_starts() {
    let no_answer = |number| with(entry(number, "a", "b"), json!({"responses": []})).to_string();
    let faults: [fn(usize) -> String; 2] = [|_| "{".into(), no_answer];
    for (fault, first) in faults.into_iter().flat_map(|it| [(it, 70), (it, MANY - 1)]) {
        let mut files = questions();
        for number in first..MANY {
            files.insert(format!("entries/{}.json", id(number)), fault(number).into());
        }
        let stderr = refused(&files);
        assert!(
            stderr.contains(&format!("entries/{}.json", id(first))),
            "{stderr}"
        );
    }
}

#[test]
fn each_answer_is_checked_against_its_own_schema() {
    let scored = |number: usize, most: usize, score: usize| {
        let schema = json!({"type": "object", "properties": {"score": {"maximum": most}}});
        let format = json!({"type": "json_schema", "json_schema": {"name": "s", "schema": schema}});
        let request = with(chat(&question(number)), json!({"response_format": format}));
        let answer = json!({"score": score}).to_string();
        with(entry(number, "", &answer), json!({"request": request}))
    };
    let fitting = |number| scored(number, number % 3, number % 3);
    let eval = Eval::start(&checkout(&directory(fitting)), &STRICT);
    eval.finish().exits(0);

    // It fits the schema of the entries on either side.
    let one_over = |number| match number {
        800 => scored(number, 1, 2),
        _ => scored(number, 2, 2),
    };
    let stderr = refused(&directory(one_over));
    assert!(
        stderr.contains(&id(800)) && stderr.contains("does not fit its schema"),
        "{stderr}"
    );
}

#[test]
fn a_reference_to_a_part_is_found_however_its_file_is_saved() {
    let reference = format!(r#"{{"shared": "{}"}}"#, "0".repeat(64));
    let file = entry(1, "a", "b").to_string();
    let file = file.replace(r#""messages":["#, &format!(r#""messages":[{reference},"#));
    let utf_16 = file.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let escaped = file.replace("shared", r"\u0073hare\u0064");
    for saved in [utf_16, escaped.into_bytes(), file.into_bytes()] {
        let mut files = questions();
        files.insert(format!("entries/{}.json", id(1)), saved);
        let stderr = refused(&files);
        assert!(stderr.contains("refers to parts under shared/"), "{stderr}");
    }
}
