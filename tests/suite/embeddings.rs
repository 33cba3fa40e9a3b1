//! `POST /v1/embeddings`: recorded through the upstream, and kept for each input.

use serde_json::{Value, json};

use crate::support::{Client, Provider, Reply, Server, Setup, StandIn, column, wait_until, with};

const PATH: &str = "/v1/embeddings";

fn asking(input: Value) -> Value {
    json!({"model": "e", "input": input})
}

fn embed(client: &Client, input: Value) -> Reply {
    client.post(PATH, &asking(input))
}

/// The length of each input, and the number of the request that brought its vector.
#[track_caller]
fn origins(reply: Reply) -> Vec<(f64, f64)> {
    let vectors = column(&reply.expect(200)["data"], "embedding");
    let origin = |it: &Value| (it[0].as_f64().unwrap(), it[1].as_f64().unwrap());
    vectors.as_array().unwrap().iter().map(origin).collect()
}

fn started(provider: &Provider) -> Server {
    Setup::new().upstream(provider).start_recording_through()
}

#[test]
fn a_batchs_new_inputs_are_one_miss_and_one_call() {
    let provider = Provider::working();
    let server = started(&provider);
    server.configure(json!({"max_misses": 2, "samples": 3, "upstream_model": "chat"}));
    let first = embed(&server, json!(["a", "bb", "a"]));
    assert_eq!(first.header("x-semula-outcome"), "recorded");
    assert_eq!(origins(first), [(1., 1.), (2., 1.), (1., 1.)]);
    let second = embed(&server, json!(["ccc", "bb", "dddd"]));
    assert_eq!(origins(second), [(3., 2.), (2., 1.), (4., 2.)]);
    let sent = [asking(json!(["a", "bb"])), asking(json!(["ccc", "dddd"]))];
    assert_eq!(provider.bodies(), sent);
    assert!(
        provider.server.received()[0]
            .head
            .starts_with("post /v1/embeddings ")
    );

    let server = server.restart();
    let replayed = embed(&server, json!(["dddd", "a"]));
    assert_eq!(replayed.header("x-semula-outcome"), "hit");
    let item = |index, vector| json!({"object": "embedding", "index": index, "embedding": vector});
    let expected = json!({
        "object": "list", "model": "e", "usage": {"prompt_tokens": 2, "total_tokens": 2},
        "data": [item(0, [4.0, 2.0, -0.1]), item(1, [1.0, 1.0, -0.1])],
    });
    assert_eq!(replayed.expect(200), expected);
    embed(&server, json!(["a", "new"])).refused(424, "semula_miss_ceiling");
    let entries = &server.get("/api/v1/projects/default/entries").expect(200)["entries"];
    assert_eq!(column(entries, "hit_count"), json!([1, 1, 0, 1]));
    let budget = server.get("/api/v1/projects/default/upstream").expect(200);
    assert_eq!([&budget["calls"], &budget["tokens"]], [2, 8]);
}

#[test]
fn floats_and_base64_are_the_same_numbers_whichever_the_provider_sent() {
    // Python: base64.b64encode(struct.pack("<2f", 1.5, -0.1))
    let (encoded, floats) = (json!("AADAP83MzL0="), json!([1.5, -0.1]));
    for sent in [&encoded, &floats] {
        let provider = Provider::replying(200, json!({"data": [{"embedding": sent}]}));
        let server = started(&provider);
        for (format, expected) in [("base64", &encoded), ("float", &floats)] {
            let asked = with(asking(json!("a")), json!({"encoding_format": format}));
            assert_eq!(
                &server.post(PATH, &asked).expect(200)["data"][0]["embedding"],
                expected
            );
        }
        assert_eq!(
            column(&json!(provider.bodies()), "encoding_format"),
            json!(["base64"])
        );
    }
}

#[test]
fn whatever_changes_a_vector_is_in_the_key_whatever_the_settings() {
    let provider = Provider::working();
    let server = started(&provider);
    server.configure(json!({"include_params": [], "tail_n": 1}));
    let variants = [
        json!({}),
        json!({"model": "other"}),
        json!({"dimensions": 3}),
        json!({"input_type": "query"}),
        json!({"input": [97]}),
        json!({"input": [[97, 98]]}),
        json!({"input": "[97]"}),
    ];
    for (variant, request) in variants.into_iter().zip(1..) {
        let asked = with(asking(json!("a")), variant);
        for asked in [asked.clone(), with(asked, json!({"user": "u1"}))] {
            assert_eq!(origins(server.post(PATH, &asked))[0].1, f64::from(request));
        }
    }
    assert_eq!(provider.bodies()[4]["input"], json!([[97]]));
    let same_words = json!({"model": "e", "messages": [{"role": "user", "content": "a"}]});
    assert_eq!(server.call(&same_words).content(), "answer 8");
}

#[test]
fn an_input_is_redacted_before_it_is_sent_or_stored() {
    let provider = Provider::working();
    let server = started(&provider);
    embed(
        &server,
        json!("key sk-proj-abcdefghijklmnopqrstuvwxyz012345"),
    )
    .expect(200);
    assert_eq!(provider.bodies(), [asking(json!(["key [REDACTED]"]))]);
    let bundle = server.get("/api/v1/projects/default/export").expect(200);
    assert_eq!(
        bundle["entries"][0]["request"]["messages"][0]["content"],
        "key [REDACTED]"
    );
}

#[test]
fn overlapping_batches_agree_on_an_input_and_identical_ones_join() {
    let (provider, gate) = Provider::gated();
    let server = started(&provider);
    let batches = [["a", "bb"], ["a", "bb"], ["ccc", "bb"]];
    let callers = batches.map(|batch| server.post_in_background(PATH, &asking(json!(batch))));
    server.wait_until_held(3);
    wait_until("both requests", || provider.calls() == 2);
    gate.set(()).unwrap();
    let shared = callers.map(|caller| origins(caller.join().unwrap())[1]);
    assert_eq!(shared, [origins(embed(&server, json!("bb")))[0]; 3]);
    assert_eq!(provider.calls(), 2);
}

#[test]
fn a_reply_that_does_not_fit_the_batch_stores_nothing_and_goes_to_no_agent() {
    let item = |index: u32, vector: Value| json!({"index": index, "embedding": vector});
    let good = || item(0, json!([1.0]));
    let faults = [
        json!([good()]),
        json!([good(), good()]),
        json!([good(), item(2, json!([1.0]))]),
        json!([good(), item(1, json!([1.0, 2.0]))]),
        json!([good(), item(1, json!([]))]),
        json!([good(), item(1, json!([null]))]),
        json!([good(), item(1, json!([1e39]))]),
        json!([good(), item(1, json!([[1.0]]))]),
        json!([good(), item(1, json!("AAAA"))]),
        json!([good(), item(1, json!("AADAfw=="))]),
    ];
    let count = faults.len();
    let provider = Provider::new(move |number, _, socket| {
        Provider::reply(
            socket,
            200,
            "",
            &json!({"data": faults[number - 1]}).to_string(),
        )
    });
    let server = started(&provider);
    for fault in 0..count {
        let reply = embed(&server, json!(["a", fault.to_string()]));
        assert_eq!(
            reply.refused(424, "semula_upstream_error")["reason"],
            "upstream_no_answer"
        );
    }
    assert_eq!(
        server.get("/api/v1/projects/default").expect(200)["entries"],
        0
    );
    let claimed = server.post("/api/v1/pending/claim", &json!({})).expect(200);
    assert_eq!(claimed["pending"], Value::Null);
}

#[test]
fn with_no_upstream_a_miss_says_how_to_get_one_and_no_answerer_is_asked() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start();
    for settings in [json!({}), json!({"answerer": true})] {
        server.configure(settings);
        let error = embed(&server, json!("a")).refused(424, "semula_no_match");
        let message = error["error"]["message"].as_str().unwrap();
        assert!(message.contains("SEMULA_UPSTREAM_URL"), "{message}");
    }
    assert_eq!((stand_in.runs(), server.pending().len()), (0, 0));
}

#[test]
fn a_key_that_may_only_replay_starts_nothing() {
    let provider = Provider::working();
    let server = started(&provider);
    embed(&server, json!("a")).expect(200);
    let replayer = server.with_role("replay", None);
    embed(&replayer, json!("a")).expect(200);
    embed(&replayer, json!(["a", "b"])).refused(424, "semula_no_match");
    assert_eq!(provider.calls(), 1);
}

#[test]
fn a_batch_that_the_quota_could_not_keep_is_not_paid_for() {
    let provider = Provider::working();
    let setup = Setup::new()
        .upstream(&provider)
        .env("SEMULA_QUOTA_ENTRIES", "2");
    let server = setup.start_recording_through();
    assert_eq!(
        embed(&server, json!(["a", "b", "c"])).expect(424)["reason"],
        "refused"
    );
    embed(&server, json!(["a", "b"])).expect(200);
    assert_eq!(provider.calls(), 1);
}

#[test]
fn vectors_travel_in_a_bundle_that_an_older_release_refuses() {
    let server = started(&Provider::working());
    let recorded = embed(&server, json!(["a", [1, 2], ""])).expect(200);
    let other = server.copied_by_bundle("semula/2");
    assert_eq!(
        embed(&other, json!(["a", [1, 2], ""])).expect(200),
        recorded
    );
}

#[test]
fn a_malformed_request_names_its_field() {
    let server = started(&Provider::working());
    for (change, field) in [
        (json!({"input": null}), "input"),
        (json!({"input": []}), "input"),
        (json!({"input": 5}), "input"),
        (json!({"input": vec!["a"; 2049]}), "input"),
        (json!({"input": ["a", {"image": "x"}]}), "input[1]"),
        (json!({"input": [[1, -2]]}), "input[0]"),
        (json!({"encoding_format": "int8"}), "encoding_format"),
        (json!({"dimensions": 0}), "dimensions"),
        (json!({"model": 5}), "model"),
        (json!({"task": "x".repeat(5000)}), "task"),
        (json!({"api_base": "elsewhere"}), "api_base"),
    ] {
        let reply = server.post(PATH, &with(asking(json!("a")), change));
        assert_eq!(
            reply.refused(400, "invalid_request")["error"]["param"],
            field
        );
    }
    let disguised = json!({"model": "e", "messages": [{"role": "input", "content": "a"}]});
    server.call(&disguised).refused(400, "invalid_request");
}
