//! What `semula run` says when it is over, and the files that it records.

use serde_json::json;

use super::transcript::Transcript;
use super::{chat_with_tool, tool_call};
use crate::support::{Client, Eval, Setup, StandIn, chat, with};

fn run(t: &mut Transcript, setup: &Setup, options: &str, app: impl FnOnce(&Client)) {
    let eval = Eval::start(setup, &options.split_whitespace().collect::<Vec<_>>());
    app(&eval);
    t.ran(&format!("run {options} -- app"), &eval.finish());
}

fn stand_in() -> StandIn {
    let call = tool_call(json!(7));
    StandIn::new(&format!(
        "grep -q Fails \"$INPUT\" && exit 3\n\
         if grep -q 'Track 7' \"$INPUT\"; then echo '{call}'; else echo In transit.; fi"
    ))
}

#[test]
fn with_recordings() {
    let stand_in = stand_in();
    let replaying = Setup::on_sqlite();
    let recording = replaying.clone().answerer(&stand_in);
    let mut t = Transcript::default();
    t.run(
        &replaying,
        "run --recordings recordings --mode strict -- true",
    );
    run(&mut t, &recording, "--recordings recordings", |app| {
        app.ask("Where is order 7?").expect(200);
        app.ask("Where is order 7?").expect(200);
        app.call(&chat_with_tool("Track 7")).expect(200);
    });
    t.files(&recording, "recordings");
    run(
        &mut t,
        &replaying,
        "--recordings recordings --mode strict",
        |app| {
            app.ask("Where is order 7?").expect(200);
        },
    );
    run(
        &mut t,
        &replaying,
        "--recordings recordings --mode strict",
        |app| {
            app.ask("Where is order 8?").expect(424);
            app.ask("Where is order 8?").expect(424);
            app.call(&with(chat("q"), json!({"n": 0}))).expect(400);
        },
    );
    run(
        &mut t,
        &recording,
        "--recordings recordings --mode replay --deny-refused",
        |app| {
            app.call(&with(chat("Where is order 7?"), json!({"n": 2})))
                .expect(424);
            app.post("/v1/moderations", &json!({})).expect(404);
        },
    );
    t.assert_snapshot("run_recordings");
}

#[test]
fn with_a_database() {
    let stand_in = stand_in();
    let replaying = Setup::new();
    let recording = replaying.clone().answerer(&stand_in);
    let mut t = Transcript::default();
    run(&mut t, &replaying, "--mode strict", |app| {
        drop(app.ask("Hello").expect(424))
    });
    run(&mut t, &recording, "--project shop --max-misses 2", |app| {
        app.ask("Hello").expect(200);
        app.ask("Fails").expect(424);
        app.ask("Is one too many").expect(424);
    });
    run(&mut t, &recording, "--project shop --rerecord", |app| {
        drop(app.ask("Fails").expect(424))
    });
    t.run(&replaying, "run -- sh -c 'exit 7'");
    t.run(&replaying, "run -- absent-program");
    t.assert_snapshot("run_summaries");
}
