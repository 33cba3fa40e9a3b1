//! What stands beside an answer's text: reasoning, annotations and logprobs.

use super::*;
use crate::secret::redact::Redactor;

fn keying() -> Keying {
    Keying::new(Redactor::new(true, &[]).unwrap(), false, exact())
}

fn tokens(texts: &[&str]) -> Value {
    let token =
        |text: &&str| json!({"token": text, "logprob": -0.5, "bytes": null, "top_logprobs": []});
    json!({"content": texts.iter().map(token).collect::<Value>(), "refusal": null})
}

fn cite(start: usize, end: usize) -> Value {
    let details = json!({"url": "https://a.example/", "start_index": start, "end_index": end});
    json!({"type": "url_citation", "url_citation": details})
}

#[test]
fn echoed_reasoning_counts_only_in_the_key_of_release_0_1() {
    let echoing = |role, field: &str| {
        request(json!({"messages": [{"role": role, "content": "Nine.", field: "Hm."}]}))
    };
    let without = keying().admit(&mut echoing("assistant", "parsed"));
    for field in [
        "reasoning",
        "reasoning_content",
        "reasoning_details",
        "thinking_blocks",
    ] {
        let mut request = echoing("assistant", field);
        let keys = keying().admit(&mut request);
        assert!(
            keys.current == without.current && keys.v1 != without.v1,
            "{field}"
        );
        assert_eq!(keying().stored(&mut request, KeyVersion::V1).own, keys.v1);
        assert!(!request.is_keyed_alike_by_0_1(KeyVersion::V2));
    }
    let of_user = |field| keying().admit(&mut echoing("user", field)).current;
    assert_ne!(of_user("reasoning"), of_user("parsed"));
}

#[test]
fn a_call_for_logprobs_gets_no_entry_without_them_unless_release_0_1_gave_it_one() {
    let keys = |fields| keying().admit(&mut request(fields));
    let (plain, asking) = (keys(json!({})), keys(json!({"logprobs": true})));
    assert!(asking.current != plain.current && asking.v1 != plain.v1);
    assert_ne!(
        keys(json!({"logprobs": true, "top_logprobs": 2})).current,
        asking.current
    );
    assert!(keys(json!({"logprobs": false})) == plain);

    let mut stray = request(json!({"logprobs": true}));
    let released = keying().stored(&mut stray, KeyVersion::V1);
    assert_eq!(
        (released.own, released.fallback),
        (plain.v1, Some(asking.current))
    );
    stray.params.has_stray_logprobs = true;
    let stray = keying().admit(&mut stray);
    assert_eq!((stray.v1, stray.current), (plain.v1, asking.current));
}

#[test]
fn each_form_keeps_all_three_and_is_stored_as_a_payload() {
    let flat = json!({"type": "url_citation", "url": "https://a.example/", "start_index": 0, "end_index": 2});
    let message = json!({"content": "At nine.", "reasoning": "Hm, so.", "annotations": [flat]});
    let (first, second, both) = (
        tokens(&["At"]),
        tokens(&[" nine."]),
        tokens(&["At", " nine."]),
    );
    let mut ours = message.clone();
    ours["logprobs"] = both.clone();
    let chunk = |delta: Value, logprobs: &Value| json!({"choices": [{"delta": delta, "logprobs": logprobs}]});
    for form in [
        ours,
        json!({"message": message, "logprobs": both}),
        json!({"choices": [{"message": message, "logprobs": both}]}),
        json!({"chunks": [
            {"reasoning": "Hm,"}, {"reasoning": " so."}, {"content": "At", "logprobs": first},
            {"content": " nine.", "logprobs": second, "annotations": [flat]},
        ]}),
        json!([
            chunk(json!({"reasoning": "Hm, so."}), &Value::Null),
            chunk(json!({"content": "At"}), &first),
            chunk(json!({"content": " nine.", "annotations": [flat]}), &second),
        ]),
    ] {
        let answer = judged(&asking("When?"), &form).unwrap();
        let stored = json!(answer);
        assert_eq!(
            [
                &stored["message"]["reasoning"],
                &stored["message"]["annotations"],
                &stored["logprobs"]
            ],
            [&json!("Hm, so."), &json!([cite(0, 2)]), &both],
            "{form}"
        );
        assert_eq!(
            judge_payload(&asking("When?"), stored.clone()).unwrap(),
            answer
        );
        assert_eq!(serde_json::from_value::<Answer>(stored).unwrap(), answer);
    }
}

#[test]
fn llama_cpps_tokens_keep_their_ids_and_long_numbers_stay_numbers() {
    let token = r#"{"id": 7, "token": "Hi", "bytes": [72, 105], "logprob": -0.000012345678901234567890, "top_logprobs": [{"id": 8, "token": "Ho", "bytes": [72, 111], "logprob": null}]}"#;
    let reply = format!(
        r#"{{"choices": [{{"message": {{"content": "Hi"}}, "logprobs": {{"content": [{token}]}}}}]}}"#
    );
    let stored = json!(printed(&asking("Hi"), &reply).unwrap());
    assert_eq!(
        stored["logprobs"]["content"][0],
        serde_json::from_str::<Value>(token).unwrap()
    );
}

#[test]
fn in_our_forms_a_wrong_one_is_rejected() {
    for (payload, param) in [
        (json!({"content": "x", "reasoning": 7}), "message.reasoning"),
        (
            json!({"message": {"content": "x"}, "reasoning": "Hm."}),
            "reasoning",
        ),
        (
            json!({"content": "x", "annotations": [{}]}),
            "message.annotations[0]",
        ),
        (
            json!({"content": "x", "annotations": [{"type": "url_citation"}]}),
            "message.annotations[0]",
        ),
        (
            json!({"content": "x", "logprobs": {"content": [{"token": "x"}]}}),
            "logprobs.content[0]",
        ),
        (
            json!({"message": {"content": "x"}, "chunks": [{"content": "x", "reasoning": "Hm."}]}),
            "chunks",
        ),
    ] {
        assert_eq!(
            judged(&asking("Hi"), &payload).unwrap_err().param,
            param,
            "{payload}"
        );
    }
}

#[test]
fn a_models_own_json_with_a_key_named_reasoning_stays_the_content() {
    let request = request(json!({"response_format": {"type": "json_object"}}));
    let around_json = json!({"reasoning": "Hm.", "content": "{}"});
    for own in [
        &json!({"reasoning": "Hm.", "content": "At nine."}),
        &json!({"reasoning": "Hm.", "tool_calls": []}),
        &json!({"reasoning": "Hm.", "tool_calls": [{"tool": "search"}]}),
        &around_json,
    ] {
        assert_eq!(
            judged(&request, own).unwrap().content().unwrap(),
            own.to_string()
        );
    }
    let wrapped = judged(&wanting(json!({"type": "object"})), &around_json).unwrap();
    assert_eq!(
        (wrapped.content(), wrapped.reasoning().text()),
        (Some("{}"), Some("Hm."))
    );
}

#[test]
fn nothing_is_left_that_describes_text_behind_a_stop_sequence() {
    let cut = |stop, spelt: &[&str]| {
        let annotations = [cite(0, 2), cite(3, 12), cite(9, 12)];
        let payload = json!({"content": "Åt nine. Bye", "annotations": annotations, "logprobs": tokens(spelt)});
        json!(printed(&request(json!({"stop": stop})), &payload.to_string()).unwrap())
    };
    let spelt = ["Åt", " nine", ".", " Bye"];
    let answer = cut(".", &spelt);
    assert_eq!(answer["logprobs"], tokens(&["Åt", " nine"]));
    assert_eq!(
        answer["message"]["annotations"],
        json!([cite(0, 2), cite(3, 7)])
    );
    assert_eq!(cut("ine", &spelt)["logprobs"], tokens(&["Åt"]));
    assert_eq!(cut(".", &["<think>", "Åt"])["logprobs"], Value::Null);
}

#[test]
fn a_template_moves_annotations_and_ends_logprobs() {
    let content = "é {{request.model}} and {{ uuid }} sail";
    let payload = json!({"content": content, "annotations": [cite(0, 1), cite(20, 23), cite(35, 39)], "logprobs": tokens(&[content])});
    let answer = judged(&asking("Hi"), &payload).unwrap();
    let expanded = answer.expand("ñ");
    let cited = expanded.annotations().iter().map(|it| {
        let characters = expanded.content().unwrap().chars();
        characters
            .take(it.range().end)
            .skip(it.range().start)
            .collect()
    });
    assert_eq!(cited.collect::<Vec<String>>(), ["é", "and", "sail"]);
    assert!(answer.logprobs().is_some() && expanded.logprobs().is_none());
}

#[test]
fn a_credential_in_the_reasoning_is_noticed() {
    let payload = json!({"content": "x", "reasoning": "ghp_Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue1"});
    assert!(judged(&asking("Hi"), &payload).unwrap().holds_credential());
}
