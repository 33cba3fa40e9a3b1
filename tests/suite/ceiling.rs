//! `max_misses` bounds what is paid for, whenever the calls were parked.

use std::time::Instant;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::support::{PATIENCE, Server, Setup, StandIn, chat, column, wait_until};

fn in_state(server: &Server, state: &str) -> usize {
    server
        .pending()
        .iter()
        .filter(|row| row["answerer"]["state"] == state)
        .count()
}

#[test]
fn calls_that_were_parked_before_the_switch_count_towards_it() {
    let stand_in = StandIn::gated();
    let server = Setup::recording().answerer(&stand_in).start();
    (0..29).for_each(|number| drop(server.park(&chat(&format!("Question {number}")))));
    let last = server.ask_in_background("The last");
    server.wait_for_pending(30);
    server.configure(json!({"answerer": true, "max_misses": 5}));

    // While the first runs are still under way.
    assert!(last.join().unwrap().refused(424, "semula_miss_ceiling")["pending_id"].is_string());
    assert_eq!(in_state(&server, "over_ceiling"), 25);
    stand_in.open_gate();
    server.wait_for_pending(25);
    server.ask("The last").refused(424, "semula_miss_ceiling");
    server.ask("A new one").refused(424, "semula_miss_ceiling");
    let server = server.restart();
    assert_eq!(
        (stand_in.runs(), in_state(&server, "over_ceiling")),
        (5, server.pending().len())
    );

    server
        .answer(&server.pending()[0], &json!({"content": "By hand."}))
        .expect(200);
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
    server.wait_for_pending(20);
    assert_eq!(
        (stand_in.runs(), in_state(&server, "over_ceiling")),
        (10, 20)
    );
}

#[test]
fn the_same_calls_are_over_it_while_the_answerer_takes_the_others() {
    let stand_in = StandIn::unique();
    let server = Setup::recording().answerer(&stand_in).start();
    (0..60).for_each(|number| drop(server.park(&chat(&format!("Question {number}")))));
    server.configure(json!({"answerer": true, "max_misses": 57}));
    // Several readers with no pause, so that claims land in the middle of their reads.
    thread::scope(|readers| {
        for _ in 0..4 {
            readers.spawn(|| {
                let started = Instant::now();
                while stand_in.runs() < 57 {
                    assert!(started.elapsed() < PATIENCE);
                    assert_eq!(in_state(&server, "over_ceiling"), 3);
                }
            });
        }
    });
}

#[test]
fn a_restart_tries_again_only_what_the_run_had_taken_or_has_room_for() {
    let stand_in = StandIn::new("exit 1");
    let mut server = Setup::new().answerer(&stand_in).start();
    server.configure(json!({"answerer": true, "fail_fast": true}));
    (0..12).for_each(|number| drop(server.ask(&format!("Question {number}")).expect(424)));
    server.configure(json!({"max_misses": 5}));
    for runs in [17, 22] {
        server = server.restart();
        stand_in.wait_for_runs(runs);
        wait_until("the runs to fail", || in_state(&server, "failed") == 5);
        assert_eq!(
            (stand_in.runs(), in_state(&server, "over_ceiling")),
            (runs, 7)
        );
    }
    let mut retried = stand_in.prompts().split_off(12);
    retried.sort();
    retried.dedup();
    assert_eq!(retried.len(), 5);
}

#[test]
fn setting_it_needs_the_permit_to_start_a_run_and_is_audited_as_one() {
    let setup = Setup::new().env("SEMULA_POLICY", "site.toml");
    fs::write(
        setup.dir().join("site.toml"),
        "[roles]\nstart_run = \"operator\"\n",
    )
    .unwrap();
    let server = setup.start();
    let admin = server.with_role("admin", None);
    admin
        .patch_settings("default", json!({"samples": 2}))
        .expect(200);
    for value in [json!(5), Value::Null] {
        admin
            .patch_settings("default", json!({"max_misses": value}))
            .refused(403, "insufficient_scope");
    }
    (0..2).for_each(|_| drop(server.configure(json!({"max_misses": 5}))));
    assert_eq!(
        column(&server.events("action=project.run"), "project"),
        json!(["default", "default"])
    );
}
