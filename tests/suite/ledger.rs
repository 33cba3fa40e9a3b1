//! What the answerer has cost.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Client, Eval, Setup, StandIn, chat, column, id, wait_until};

/// What it does depends on the prompt.
fn answerer() -> StandIn {
    StandIn::new(
        r#"usage='"usage": {"prompt_tokens": 100, "completion_tokens": 7}'
        case $(cat "$INPUT") in
        *previous_output*|*counted*) echo "{\"content\": \"Yes.\", $usage}" ;;
        *rejected*) echo "{\"content\": 1, $usage}" ;;
        *fails*) exit 1 ;;
        *slow*) sleep 0.2; echo Yes. ;;
        *) gate ;;
        esac"#,
    )
}

/// Calls, runs, failures, prompt tokens and completion tokens of the one project that is listed.
fn totals(client: &Client, query: &str) -> Value {
    let spend = client.get(&format!("/api/v1/spend?{query}")).expect(200);
    let [row] = &spend["projects"].as_array().unwrap()[..] else {
        return spend["projects"].clone();
    };
    let fields = "calls runs failures prompt_tokens completion_tokens";
    fields.split(' ').map(|name| row[name].clone()).collect()
}

#[test]
fn it_counts_every_run_and_only_reported_tokens_and_survives_a_restart() {
    let stand_in = answerer();
    let server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    assert_eq!(totals(&server, ""), json!([]));
    for (prompt, after) in [
        ("counted", [1, 1, 0, 100, 7]),
        ("counted", [1, 1, 0, 100, 7]),
        ("slow", [2, 2, 0, 100, 7]),
        ("rejected", [3, 4, 1, 300, 21]),
        ("fails", [4, 5, 2, 300, 21]),
    ] {
        server.ask(prompt);
        assert_eq!(totals(&server, ""), json!(after), "{prompt}");
    }
    server.cli(&["retry", "--all"]).exits(0);
    server.ask("fails").expect(424);
    server.cli(&["drop", "--failed"]).exits(0);

    let server = server.restart();
    assert_eq!(
        totals(&server, "project=default"),
        json!([4, 6, 3, 300, 21])
    );
    assert_eq!(stand_in.runs(), 6);
    let spend = server.cli(&["spend", "--json"]).exits(0).json();
    assert!(spend["projects"][0]["seconds"].as_f64().unwrap() >= 0.2);
}

#[test]
fn a_run_counts_even_if_it_is_cancelled_or_its_server_is_killed() {
    let stand_in = answerer();
    let setup = Setup::new().answerer(&stand_in);
    let mut server = setup.start_answering();
    let call = server.park(&chat("dropped"));
    stand_in.wait_for_runs(1);
    server.cli(&["drop", id(&call)]).exits(0);
    server.park(&chat("never ends"));
    stand_in.wait_for_runs(2);
    server.configure(json!({"answerer": false}));
    server.stop_with(Signal::KILL);
    assert_eq!(totals(&setup.start(), ""), json!([2, 2, 0, 0, 0]));
}

#[test]
fn it_is_by_project_and_time_and_outlives_a_project_but_not_for_its_next_tenant() {
    let stand_in = answerer();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.create_project("evals");
    let on = json!({"answerer": true});
    server.patch_settings("evals", on).expect(200);
    server.ask("counted").expect(200);
    let first = jiff::Timestamp::now().as_millisecond();
    wait_until("the next millisecond", || {
        jiff::Timestamp::now().as_millisecond() > first
    });
    let since = format!("since={}", jiff::Timestamp::now());
    server.in_project("evals").ask("rejected").expect(200);

    let (all, of_evals) = (totals(&server, ""), json!([1, 2, 1, 200, 14]));
    assert_eq!(column(&all, "project"), json!(["default", "evals"]));
    assert_eq!(totals(&server, &since), of_evals);
    let tenant = server.with_role("record", Some("evals"));
    assert_eq!(totals(&tenant, ""), of_evals);
    server
        .get("/api/v1/spend?since=yesterday")
        .refused(400, "invalid_request");

    server.cli(&["project", "delete", "evals"]).exits(0);
    server.create_project("evals");
    assert_eq!(totals(&server, "project=evals"), of_evals);
    let tenant = server.with_role("record", Some("evals"));
    assert_eq!(totals(&tenant, "since=2001-01-01T00:00:00Z"), json!([]));
}

#[test]
fn a_runs_summary_has_its_own_part_of_the_ledger() {
    let stand_in = answerer();
    let setup = Setup::new().answerer(&stand_in);
    for (prompts, took, tokens) in [
        (
            ["counted", "rejected"],
            "2 calls in 3 runs",
            "300 prompt and 21 completion",
        ),
        (["counted", "slow"], "1 call in 1 run", "no"),
    ] {
        let eval = Eval::start(&setup, &[]);
        for prompt in prompts {
            eval.ask(prompt).expect(200);
        }
        let summary = eval.finish().exits(0).stderr;
        let line =
            format!(r"The answerer took {took} and \d+\.\d s, and reported {tokens} tokens\.");
        assert!(
            regex::Regex::new(&line).unwrap().is_match(&summary),
            "{summary}"
        );
    }
    let replayed = Eval::start(&setup, &[]);
    replayed.ask("counted").expect(200);
    assert!(!replayed.finish().stderr.contains("The answerer took"));
}
