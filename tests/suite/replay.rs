//! The main job: park, answer, store, replay.

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat};

fn tracking(messages: Value) -> Value {
    let parameters =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    json!({
        "model": "m",
        "messages": messages,
        "tools": [{"type": "function", "function": {"name": "track", "parameters": parameters}}],
    })
}

#[test]
fn a_miss_is_answered_once_and_replays_after_a_restart() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let first = server.anonymous().ask("hello");
    assert_eq!(
        (first.content(), first.header("x-semula-outcome")),
        (&*format!("answer {}", stand_in.pids()[0]), "recorded")
    );

    let server = server.restart();
    let second = server.anonymous().ask("hello");
    assert_eq!(
        (second.content(), second.header("x-semula-outcome")),
        (first.content(), "hit")
    );
    assert_eq!(stand_in.runs(), 1);
    let entries = server.get("/api/v1/projects/default/entries").expect(200);
    assert_eq!(
        (&entries["total"], &entries["entries"][0]["origin"]),
        (&json!(1), &json!("answerer"))
    );
}

#[test]
fn the_answerer_gets_the_adrs_keys_and_no_others() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server
        .ask("my key is sk-abcdefghijklmnopqrstuvwxyz0123456789")
        .expect(200);
    let input = &stand_in.inputs()[0];
    let mut keys: Vec<_> = input.as_object().unwrap().keys().collect();
    keys.sort();
    assert_eq!(
        keys,
        ["attempt", "pending_id", "project", "request", "shape"]
    );
    let request = json!({
        "messages": [{"role": "user", "content": "my key is [REDACTED]"}],
        "tools": [],
        "params": {"model": "m"},
    });
    assert_eq!(
        (&input["request"], &input["project"], &input["attempt"]),
        (&request, &json!("default"), &json!(1))
    );
    let pending = server
        .get(&format!(
            "/api/v1/pending/{}",
            input["pending_id"].as_str().unwrap()
        ))
        .expect(200);
    assert_eq!(
        (&pending["status"], &pending["request"]),
        (&json!("answered"), &request)
    );
}

#[test]
fn twenty_identical_calls_start_one_process() {
    let stand_in = StandIn::gated();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let calls: Vec<_> = (0..20)
        .map(|_| server.ask_in_background("the same"))
        .collect();
    server.wait_until_held(20);
    assert_eq!(server.pending().len(), 1);
    stand_in.open_gate();
    let replies: Vec<_> = calls.into_iter().map(|call| call.join().unwrap()).collect();
    assert_eq!(stand_in.runs(), 1);
    assert!(
        replies
            .iter()
            .all(|reply| reply.content() == format!("answer {}", stand_in.pids()[0]))
    );
}

#[test]
fn the_two_steps_of_a_tool_loop_are_two_entries() {
    let call = r#"{"tool_calls": [{"function": {"name": "track", "arguments": {"n": 7}}}]}"#;
    let stand_in = StandIn::new(&format!(
        "if grep -q 'in transit' \"$INPUT\"; then echo On its way.; else echo '{call}'; fi"
    ));
    let server = Setup::new().answerer(&stand_in).start_answering();
    let question = json!({"role": "user", "content": "Where is order 7?"});
    for outcome in ["recorded", "hit"] {
        let first = server.call(&tracking(json!([question]))).expect(200);
        let (choice, message) = (&first["choices"][0], &first["choices"][0]["message"]);
        assert_eq!(
            (
                &choice["finish_reason"],
                &message["tool_calls"][0]["function"]["name"]
            ),
            (&json!("tool_calls"), &json!("track"))
        );
        let result = json!({
            "role": "tool",
            "tool_call_id": message["tool_calls"][0]["id"],
            "content": "in transit",
        });
        let second = server.call(&tracking(json!([question, message, result])));
        assert_eq!(
            (second.content(), second.header("x-semula-outcome")),
            ("On its way.", outcome)
        );
    }
    assert_eq!(stand_in.runs(), 2);
    assert_eq!(
        server.get("/api/v1/projects/default").expect(200)["entries"],
        2
    );
}

#[test]
fn a_person_answers_a_held_call_and_a_bad_answer_leaves_it_parked() {
    let server = Setup::new().env("SEMULA_MODE", "record").start();
    let held = server.post_in_background(
        "/v1/chat/completions",
        &tracking(json!([{"role": "user", "content": "Order 7?"}])),
    );
    let pending = &server.wait_for_pending(1)[0];
    assert_eq!(
        (&pending["last_message"], &pending["answerer"]),
        (&json!("Order 7?"), &Value::Null)
    );

    let unoffered =
        json!({"message": {"tool_calls": [{"function": {"name": "refund", "arguments": {}}}]}});
    let refusal = server
        .answer(pending, &unoffered)
        .refused(422, "invalid_answer");
    assert_eq!(
        refusal["error"]["param"],
        "message.tool_calls[0].function.name"
    );
    assert_eq!(server.pending().len(), 1);

    let answered = server
        .answer(pending, &json!({"content": "Tomorrow."}))
        .expect(200);
    assert_eq!(
        (&answered["pending_id"], &answered["status"]),
        (&pending["id"], &json!("answered"))
    );
    assert_eq!(held.join().unwrap().content(), "Tomorrow.");
    server
        .answer(pending, &json!({"content": "Never."}))
        .refused(409, "already_answered");
}

#[test]
fn adding_an_entry_releases_the_call_that_waits_for_it() {
    let server = Setup::new().env("SEMULA_MODE", "record").start();
    let held = server.ask_in_background("hello");
    server.wait_for_pending(1);
    server.add_entry(&chat("hello"), "Hi.");
    assert_eq!(held.join().unwrap().content(), "Hi.");
    assert!(server.pending().is_empty());
}

#[test]
fn without_a_mode_a_project_records_only_while_its_answerer_is_on() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start();
    assert_eq!(
        server.ask("one").refused(424, "semula_no_match")["nearest"],
        Value::Null
    );
    server.configure(json!({"answerer": true}));
    server.ask("one").expect(200);
    server.configure(json!({"mode": "replay"}));
    server.ask("two").refused(424, "semula_no_match");
    assert_eq!(
        (stand_in.prompts(), server.pending()),
        (vec!["one".into()], vec![])
    );
}

#[test]
fn the_project_comes_from_the_path_then_the_header_then_the_token() {
    let server = Setup::new().start();
    for id in ["default", "in-path", "in-header", "of-token"] {
        server.post("/api/v1/projects", &json!({"id": id}));
        let entry = json!({"request": chat("which?"), "response": {"content": id}});
        server
            .post(&format!("/api/v1/projects/{id}/entries"), &entry)
            .expect(201);
    }
    let with_header = server
        .anonymous()
        .with_header("x-semula-project", "in-header");
    assert_eq!(
        with_header
            .post("/v1/projects/in-path/chat/completions", &chat("which?"))
            .content(),
        "in-path"
    );
    assert_eq!(with_header.ask("which?").content(), "in-header");
    assert_eq!(
        server
            .with_key(&server.token("replay", Some("of-token")))
            .ask("which?")
            .content(),
        "of-token"
    );
    assert_eq!(
        server
            .with_key("sk-for-the-real-provider")
            .ask("which?")
            .content(),
        "default"
    );
    server
        .post("/v1/projects/absent/chat/completions", &chat("which?"))
        .refused(404, "project_not_found");
}

#[test]
fn a_call_that_nobody_answers_times_out_and_a_late_answer_is_stored() {
    let server = Setup::new()
        .env("SEMULA_MODE", "record")
        .env("SEMULA_RECORD_TIMEOUT", "0.1")
        .start();
    let first = server.ask("anyone?").refused(504, "semula_record_timeout");
    let retry = server.ask("anyone?").refused(504, "semula_record_timeout");
    let pending = &server.wait_for_pending(1)[0];
    assert_eq!(
        (&first["pending_id"], &retry["pending_id"]),
        (&pending["id"], &pending["id"])
    );
    server
        .answer(pending, &json!({"content": "Late."}))
        .expect(200);
    assert_eq!(server.ask("anyone?").content(), "Late.");
}

#[test]
fn time_with_the_answerer_does_not_count_against_the_record_timeout() {
    let stand_in = StandIn::new("sleep 0.2; echo \"answer $$\"");
    let server = Setup::new()
        .answerer(&stand_in)
        .env("SEMULA_RECORD_TIMEOUT", "0.05")
        .start_answering();
    let calls: Vec<_> = (0..40)
        .map(|number| server.ask_in_background(&format!("Question {number}")))
        .collect();
    let answers: std::collections::HashSet<_> = calls
        .into_iter()
        .map(|call| call.join().unwrap().content().to_owned())
        .collect();
    assert_eq!((answers.len(), stand_in.runs()), (40, 40));
}

#[test]
fn max_misses_stops_new_calls_until_a_new_run() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.configure(json!({"max_misses": 1}));
    server.ask("one").expect(200);
    server.ask("two").refused(424, "semula_miss_ceiling");
    server.ask("one").expect(200);
    let server = server.restart();
    server.ask("two").refused(424, "semula_miss_ceiling");
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
    server.ask("two").expect(200);
    server.configure(json!({"max_misses": 1}));
    server.ask("three").expect(200);
    assert_eq!(stand_in.prompts(), ["one", "two", "three"]);
}

#[test]
fn bad_calls_are_refused_by_field_and_nothing_is_parked() {
    let server = Setup::new()
        .env("SEMULA_MODE", "record")
        .env("SEMULA_QUOTA_BODY_BYTES", "100000")
        .start();
    let send = |body: &[u8]| {
        server
            .try_send("POST", "/v1/chat/completions", body)
            .unwrap()
    };
    send(b"{\"model\": ").refused(400, "invalid_json");
    send("[".repeat(50_000).as_bytes()).refused(400, "invalid_json");
    server
        .ask(&"x".repeat(3_000_000))
        .refused(413, "request_too_large");
    let wrong_type = server
        .call(&json!({"model": "m", "messages": "hello"}))
        .refused(400, "invalid_request");
    assert_eq!(wrong_type["error"]["param"], "messages");
    let mut remote_schema = tracking(json!([{"role": "user", "content": "hi"}]));
    remote_schema["tools"][0]["function"]["parameters"] =
        json!({"$ref": "file:///nonexistent/schema.json"});
    let unusable = server.call(&remote_schema).refused(400, "invalid_request");
    assert!(
        unusable["error"]["param"]
            .as_str()
            .unwrap()
            .starts_with("tools[0].function.parameters"),
        "{unusable}"
    );
    assert!(server.pending().is_empty());
}

#[test]
fn models_are_the_servers_unless_the_project_has_its_own() {
    let server = Setup::new()
        .env("SEMULA_MODELS", "small, org/large")
        .start();
    let ids = || {
        server.get("/v1/models").expect(200)["data"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].clone())
            .collect::<Value>()
    };
    assert_eq!(ids(), json!(["small", "org/large"]));
    assert_eq!(
        server.get("/v1/models/org%2Flarge").expect(200)["id"],
        "org/large"
    );
    server
        .get("/v1/models/absent")
        .refused(404, "model_not_found");
    server.configure(json!({"models": ["own"]}));
    assert_eq!(ids(), json!(["own"]));
    assert_eq!(
        server.anonymous().get("/health").expect(200),
        json!({"status": "ok"})
    );
}
