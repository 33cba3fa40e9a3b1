//! Responses that name earlier answers by id instead of repeating them.

use serde_json::{Value, json};

use crate::support::{Client, Reply, Setup, StandIn, chat, id};

fn respond(client: &Client, mut body: Value) -> Reply {
    body["model"] = "m".into();
    body["tools"] = json!([{"type": "function", "name": "track"}]);
    client.post("/v1/responses", &body)
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn seen_last(stand_in: &StandIn) -> Vec<String> {
    let messages = stand_in.inputs().pop().unwrap()["request"]["messages"].take();
    let said = |message: &Value| {
        format!(
            "{}: {}",
            message["role"].as_str().unwrap(),
            message["content"].as_str().unwrap()
        )
    };
    messages.as_array().unwrap().iter().map(said).collect()
}

#[test]
fn every_way_to_name_an_answer_is_the_same_conversation_also_after_a_restart() {
    let stand_in = StandIn::new(
        r#"echo "{\"content\": \"said $$\", \"tool_calls\": [{\"function\": {\"name\": \"track\"}}]}""#,
    );
    let server = Setup::new().answerer(&stand_in).start_answering();
    let first = respond(&server, json!({"input": "Where?"})).expect(200);
    let (text, call) = (&first["output"][0], &first["output"][1]);
    let result =
        json!({"type": "function_call_output", "call_id": call["call_id"], "output": "here"});
    let second = respond(
        &server,
        json!({"input": [user("Where?"), text, call, result]}),
    )
    .expect(200);

    let server = server.restart();
    for body in [
        json!({"previous_response_id": first["id"], "input": [result]}),
        json!({
            "input": [user("Where?"), {"type": "item_reference", "id": text["id"]}, call, result],
        }),
        json!({
            "input": [user("Where?"), {"id": text["id"]}, {"type": "item_reference", "id": call["id"]}, result],
        }),
    ] {
        assert_eq!(
            respond(&server, body).expect(200)["output"],
            second["output"]
        );
    }
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn instructions_do_not_carry_over_but_a_system_message_does() {
    let stand_in = StandIn::new("echo Yes");
    let server = Setup::new().answerer(&stand_in).start_answering();
    let instructed = respond(&server, json!({"instructions": "Old", "input": "One"})).expect(200);
    let told = respond(
        &server,
        json!({"input": [{"role": "system", "content": "Old"}, user("One")]}),
    )
    .expect(200);
    assert_eq!(stand_in.runs(), 1);

    let second = respond(
        &server,
        json!({"previous_response_id": instructed["id"], "instructions": "New", "input": "Two"}),
    );
    assert_eq!(
        seen_last(&stand_in),
        ["system: New", "user: One", "assistant: Yes", "user: Two"]
    );
    respond(
        &server,
        json!({"previous_response_id": second.json["id"], "input": "Three"}),
    )
    .expect(200);
    assert_eq!(
        seen_last(&stand_in),
        [
            "user: One",
            "assistant: Yes",
            "user: Two",
            "assistant: Yes",
            "user: Three"
        ]
    );
    respond(
        &server,
        json!({"previous_response_id": told["id"], "input": "Two"}),
    )
    .expect(200);
    assert_eq!(
        seen_last(&stand_in),
        ["system: Old", "user: One", "assistant: Yes", "user: Two"]
    );
}

#[test]
fn an_id_names_its_own_sample() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.configure(json!({"samples": 2}));
    let samples = [(); 2].map(|()| respond(&server, json!({"input": "One"})).expect(200));
    assert_ne!(
        samples[0]["output"][0]["content"],
        samples[1]["output"][0]["content"]
    );
    for sample in samples {
        respond(
            &server,
            json!({"previous_response_id": sample["id"], "input": "Two"}),
        )
        .expect(200);
        assert_eq!(
            seen_last(&stand_in)[1],
            format!(
                "assistant: {}",
                sample["output"][0]["content"][0]["text"].as_str().unwrap()
            )
        );
    }
}

#[test]
fn an_id_that_does_not_resolve_in_this_project_is_refused() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    server
        .post("/api/v1/projects", &json!({"id": "other"}))
        .expect(201);
    let first = respond(&server, json!({"input": "One"})).expect(200);
    let (id, item) = (
        first["id"].as_str().unwrap(),
        first["output"][0]["id"].as_str().unwrap(),
    );
    let other = server.with_header("x-semula-project", "other");
    let previous = |id: &str| {
        (
            json!({"previous_response_id": id, "input": "Two"}),
            "previous_response_id",
        )
    };
    let referring = |id: &str| {
        (
            json!({"input": [user("One"), {"type": "item_reference", "id": id}]}),
            "input[1].id",
        )
    };
    for (client, (body, param)) in [
        (&*server, previous("resp_1e6e014946854aea94cae444")),
        (&*server, previous("resp_01K00000000000000000000001_0")),
        (&*server, previous(&format!("{id}9"))),
        (&*server, previous(item)),
        (&*server, referring(id)),
        (
            &*server,
            referring(&format!("{}_0", item.replace("msg", "fc"))),
        ),
        (&other, previous(id)),
        (&other, referring(item)),
    ] {
        assert_eq!(
            respond(client, body).refused(400, "invalid_request")["error"]["param"],
            param
        );
    }
    let too_many = json!({"input": vec![json!({"type": "item_reference", "id": item}); 1001]});
    assert_eq!(
        respond(&server, too_many).refused(400, "invalid_request")["error"]["param"],
        "input"
    );
    assert_eq!(stand_in.runs(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn references_do_not_keep_the_requests_of_their_answers_in_memory() {
    let server = Setup::on_sqlite().start();
    let entry = server.add_entry(&chat(&"word ".repeat(200_000)), "Hi.");
    let mut bundle = server.get("/api/v1/projects/default/export").expect(200);
    bundle["entries"][0]["responses"] =
        vec![bundle["entries"][0]["responses"][0].clone(); 128].into();
    server
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    let peak_kb = || -> u64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
        status
            .split_once("VmHWM:")
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    let before = peak_kb();
    let reference =
        |sample| json!({"type": "item_reference", "id": format!("msg_{}_{sample}", id(&entry))});
    respond(
        &server,
        json!({"input": (0..128).map(reference).collect::<Value>()}),
    )
    .refused(424, "semula_no_match");
    let growth = peak_kb() - before;
    assert!(
        growth < 64_000,
        "128 references to one request of 1 MB took {growth} kB"
    );
}
