//! The budgets, the ceiling and the dry run.

use serde_json::json;

use super::{BUDGET, entries, recording_through, used};
use crate::support::{Client, Provider, Setup};

fn reset(server: &Client) {
    let zeroed = server
        .post(&format!("{BUDGET}/reset"), &json!({}))
        .expect(200);
    assert_eq!([&zeroed["calls"], &zeroed["tokens"]], [0, 0]);
}

#[test]
fn calls_are_exact_in_a_burst_and_survive_a_restart() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    let fresh = json!({"calls": 0, "tokens": 0, "max_calls": 100, "max_tokens": null});
    assert_eq!(server.get(BUDGET).expect(200), fresh);
    server.configure(json!({"upstream_max_calls": 5}));
    let burst: Vec<_> = (0..40)
        .map(|n| server.ask_in_background(&n.to_string()))
        .collect();
    let replies = burst.into_iter().map(|caller| caller.join().unwrap());
    let refused = replies.filter(|reply| reply.status != 200);
    let refused: Vec<_> = refused
        .map(|it| it.refused(424, "semula_upstream_budget"))
        .collect();
    assert_eq!((refused.len(), provider.calls()), (35, 5));
    let server = server.restart();
    assert_eq!(used(&server), (5, 50));
    server.ask("more").refused(424, "semula_upstream_budget");
}

#[test]
fn a_new_budget_is_spent_only_on_calls_that_are_asked_again() {
    let provider = Provider::working();
    let server = Setup::recording().upstream(&provider).start();
    let callers = ["one", "two", "three"].map(|prompt| {
        let parked = server.pending().len();
        let caller = server.ask_in_background(prompt);
        server.wait_for_pending(parked + 1);
        caller
    });
    server.configure(json!({"record_through": true, "upstream_max_calls": 1}));
    assert_eq!(callers.map(|it| it.join().unwrap().status), [200, 424, 424]);
    reset(&server);
    let server = server.restart();
    assert_eq!(server.ask("three").content(), "answer 2");
    assert_eq!(provider.bodies()[1]["messages"][0]["content"], "three");
    server.ask("two").refused(424, "semula_upstream_budget");
}

#[test]
fn tokens_are_checked_before_each_call_and_hits_cost_nothing() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    server.configure(json!({"upstream_max_tokens": 20}));
    server.ask("one").expect(200);
    server.ask("two").expect(200);
    let error = server.ask("three").refused(424, "semula_upstream_budget");
    let message = error["error"]["message"].as_str().unwrap();
    assert!(message.contains("upstream_max_tokens is 20"), "{message}");
    assert_eq!(server.ask("one").content(), "answer 1");
    let shown = server.cli(&["project", "upstream", "default"]).exits(0);
    assert_eq!(shown.stdout, "Calls: 2 of 100. Tokens: 20 of 20.\n");
    server
        .cli(&["project", "upstream", "default", "--reset"])
        .exits(0);
    assert_eq!(server.ask("three").content(), "answer 3");
}

#[test]
fn the_miss_ceiling_binds_the_upstream() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    server.configure(json!({"max_misses": 1}));
    server.ask("one").expect(200);
    server.ask("two").refused(424, "semula_miss_ceiling");
    assert_eq!(provider.calls(), 1);
}

#[test]
fn a_dry_run_counts_each_call_once_past_the_budget_and_sends_nothing() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    server.configure(json!({"upstream_dry_run": true, "upstream_max_calls": 1}));
    for prompt in ["four", "five", "four"] {
        server.ask(prompt).refused(424, "semula_upstream_dry_run");
    }
    assert_eq!(used(&server), (2, 10));
    reset(&server);
    server.ask("four").refused(424, "semula_upstream_dry_run");
    assert_eq!(used(&server), (1, 5));
    assert_eq!((provider.calls(), entries(&server)), (0, json!([])));

    server.configure(json!({"upstream_dry_run": false}));
    assert_eq!(used(&server), (0, 0));
    assert_eq!(server.ask("five").content(), "answer 1");
    assert_eq!(provider.bodies()[0]["messages"][0]["content"], "five");
}
