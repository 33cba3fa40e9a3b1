//! Which requests share a key.

use std::collections::HashMap;

use super::*;
use crate::secret::redact::Redactor;

fn key(fields: Value) -> Key {
    request(fields).key(&exact())
}

fn calling(calls: &[(&str, &str)], results: &[&str]) -> Value {
    let calls: Vec<_> = calls
        .iter()
        .map(|(id, arguments)| call(id, "f", arguments))
        .collect();
    let results = results
        .iter()
        .map(|id| json!({"role": "tool", "tool_call_id": id, "content": "ok"}));
    json!({
        "messages": std::iter::once(json!({"role": "assistant", "tool_calls": calls})).chain(results).collect::<Value>(),
    })
}

fn image(image_url: Value) -> Value {
    json!({
        "messages": [user(json!([{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": image_url}]))],
    })
}

#[test]
fn other_bytes_with_the_same_meaning_share_a_key() {
    let (a, b) = (
        tool("a", json!({"type": "object", "required": ["x"]})),
        tool("b", json!({})),
    );
    let loose =
        json!({"function": {"name": "b", "description": "", "parameters": null, "strict": false}});
    let echoed = json!({"messages": [{
        "role": "assistant",
        "content": "",
        "refusal": null,
        "annotations": [],
        "audio": null,
        "function_call": null,
        "parsed": {"a": 1},
        "tool_calls": [{"id": "z", "index": 0, "function": {"name": "f", "arguments": "{}", "parsed_arguments": {"a": 1}}}],
    }]});
    for (one, other) in [
        (
            json!({}),
            json!({
                "stream": true,
                "stream_options": {"include_usage": true},
                "n": 2,
                "temperature": 1,
                "user": "u",
            }),
        ),
        (
            json!({}),
            json!({
                "tools": [],
                "stop": [],
                "tool_choice": null,
                "response_format": {"type": "text"},
            }),
        ),
        (
            json!({}),
            json!({
                "messages": [{"name": null, "content": [{"type": "text", "text": "Hi"}], "role": "user"}],
            }),
        ),
        (json!({"stop": "x"}), json!({"stop": ["x"]})),
        (
            json!({"tools": [a, b]}),
            json!({"tools": [loose, tool("a", json!({"required": ["x"], "type": "object"}))]}),
        ),
        (
            calling(&[("a", r#"{"x": 1.0, "y": "\u00e9"}"#)], &["a"]),
            calling(&[("b", r#"{"y":"é","x":1}"#)], &["b"]),
        ),
        (calling(&[("a", "")], &[]), echoed),
        (
            image(json!({"url": "u"})),
            image(json!({"url": "u", "detail": "auto"})),
        ),
    ] {
        assert_eq!(key(one), key(other.clone()), "{other}");
    }
}

#[test]
fn every_other_difference_gives_another_key() {
    let strict = json!({"type": "function", "function": {"name": "a", "strict": true}});
    let described = json!({"type": "function", "function": {"name": "a", "description": "d"}});
    let parts = |a: &str, b: &str| {
        json!({
            "messages": [user(json!([{"type": "text", "text": a}, {"type": "text", "text": b}]))],
        })
    };
    let variants = [
        json!({}),
        json!({"model": "other"}),
        json!({"messages": [user("Hi ")]}),
        json!({"messages": [user("hi")]}),
        json!({"messages": [user("H"), user("i")]}),
        parts("H", "i"),
        json!({"messages": [{"role": "system", "content": "Hi"}]}),
        json!({"messages": [{"role": "system", "content": "Be brief."}, user("Hi")]}),
        json!({"messages": [{"role": "user", "content": "Hi", "name": "ann"}]}),
        image(json!({"url": "u"})),
        image(json!({"url": "v"})),
        image(json!({"url": "u", "detail": "low"})),
        json!({"tools": [tool("a", json!({}))]}),
        json!({"tools": [strict]}),
        json!({"tools": [described]}),
        json!({"tools": [tool("a", json!({"const": null}))]}),
        json!({"tool_choice": "auto"}),
        json!({"tool_choice": "none"}),
        json!({"parallel_tool_calls": false}),
        json!({"stop": "x"}),
        json!({"response_format": {"type": "json_object"}}),
        json!({"response_format": format(json!({}))}),
        json!({"response_format": format(json!({"type": "object"}))}),
        calling(&[("a", "{}"), ("b", "{}")], &["a", "b"]),
        calling(&[("a", "{}"), ("b", "{}")], &["b", "b"]),
        calling(&[("a", r#"{"n": 123456789012345678901234567}"#)], &[]),
        calling(&[("a", r#"{"n": 123456789012345678901234568}"#)], &[]),
        calling(&[("a", r#"{"n": "123456789012345678901234568"}"#)], &[]),
        calling(&[("a", r#"{"n": "a b"}"#)], &[]),
        calling(&[("a", r#"{"n": "ab"}"#)], &[]),
        calling(&[("a", r#"{"n": 1, "n": "ab"}"#)], &[]),
    ];
    let mut seen = HashMap::new();
    for variant in variants {
        assert_eq!(
            seen.insert(key(variant.clone()), variant.clone()),
            None,
            "shares a key with {variant}"
        );
    }
}

fn matches(settings: MatchSettings, one: &Request, other: &Request) -> bool {
    let matching = Matching::new(&settings).unwrap();
    one.key(&matching) == other.key(&matching)
}

#[test]
fn each_scrub_tolerates_its_own_kind_and_no_other() {
    let pairs = [
        (
            Scrub::Timestamps,
            "at 2026-11-05T09:00:00Z.",
            "at 2027-01-01 10:11:12.5+01:00.",
        ),
        (
            Scrub::Uuids,
            "id 123e4567-e89b-12d3-a456-426614174000",
            "id FFFFFFFF-0000-4000-8000-000000000000",
        ),
        (
            Scrub::Paths,
            "read /tmp/a1/x.txt now",
            r"read C:\Users\ann\y.txt now",
        ),
        (Scrub::Whitespace, " a\r\n\tb ", "a b"),
    ];
    for scrub in Scrub::ALL {
        for (kind, one, other) in pairs {
            let settings = || MatchSettings {
                scrub: vec![scrub],
                ..Default::default()
            };
            let as_argument =
                |text| request(calling(&[("a", &json!({"x": [text]}).to_string())], &[]));
            assert_eq!(
                matches(settings(), &asking(one), &asking(other)),
                scrub == kind,
                "{scrub:?} {one}"
            );
            assert_eq!(
                matches(settings(), &as_argument(one), &as_argument(other)),
                scrub == kind,
                "{scrub:?} {one}"
            );
        }
    }
    for (one, other) in [
        ("1/2/3", "1/2/4"),
        ("https://a.example/b/c", "https://a.example/b/d"),
        ("/help", "/quit"),
    ] {
        assert!(!matches(
            MatchSettings {
                scrub: Scrub::ALL.to_vec(),
                ..Default::default()
            },
            &asking(one),
            &asking(other)
        ));
    }
}

#[test]
fn listed_parameters_and_the_tail_count() {
    let listing = |name: &str| MatchSettings {
        include_params: vec![name.to_owned()],
        ..Default::default()
    };
    let with = request;
    assert!(matches(
        listing("seed"),
        &with(json!({"model": "a", "seed": 1})),
        &with(json!({"model": "b", "seed": 1.0}))
    ));
    assert!(!matches(
        listing("seed"),
        &with(json!({"seed": 1})),
        &with(json!({"seed": 2}))
    ));
    assert!(matches(
        listing("max_tokens"),
        &with(json!({"max_tokens": 5})),
        &with(json!({"max_completion_tokens": 5}))
    ));
    assert!(!matches(
        listing("max_output_tokens"),
        &with(json!({"max_tokens": 5})),
        &with(json!({}))
    ));

    let tail = |n| MatchSettings {
        tail_n: Some(n),
        ..Default::default()
    };
    let after = |first: &str| request(json!({"messages": [user(first), user("Hi")]}));
    assert!(matches(tail(1), &after("a"), &after("b")));
    assert!(!matches(tail(2), &after("a"), &after("b")));
    assert_eq!(Matching::new(&tail(0)).err().unwrap().param, "tail_n");
    let bad = MatchSettings {
        scrub_patterns: vec!["a".into(), "(".into()],
        ..Default::default()
    };
    assert_eq!(
        Matching::new(&bad).err().unwrap().param,
        "scrub_patterns[1]"
    );
}

#[test]
fn a_recording_of_the_python_tool_matches_as_it_did_there() {
    let legacy = || MatchSettings {
        include_params: Vec::new(),
        scrub: Scrub::ALL.to_vec(),
        scrub_patterns: vec![r"ticket-\d+".to_owned()],
        tail_n: None,
        legacy_match: true,
    };
    let stored = r#"{"messages": [{"content": "At 2026-11-05T09:00:00Z, where is ticket-81?", "role": "user"}], "params": {"model": "demo-1"}, "tools": []}"#;
    let stored = Request::from_stored(stored).unwrap();
    let parts = json!([{"type": "text", "text": "At 2027-02-01T10:00:00Z,"}, {"type": "image_url", "image_url": {"url": "u"}}, {"type": "text", "text": "where is  ticket-9?"}]);
    let live = request(json!({
        "messages": [user(parts)],
        "tool_choice": "auto",
        "stop": "x",
        "response_format": {"type": "json_object"},
    }));
    assert!(matches(legacy(), &stored, &live));
    assert!(!matches(
        MatchSettings {
            legacy_match: false,
            ..legacy()
        },
        &stored,
        &live
    ));
    assert!(!matches(
        legacy(),
        &stored,
        &asking("At 2026-11-05T09:00:00Z, what is ticket-81?")
    ));
}

fn reversed(value: &Value) -> Value {
    match value {
        Value::Object(members) => members
            .iter()
            .rev()
            .map(|(key, member)| (key.clone(), reversed(member)))
            .collect(),
        Value::Array(items) => items.iter().map(reversed).collect(),
        scalar => scalar.clone(),
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn spelling_order_ids_and_storage_leave_a_key_alone(arguments in any_json(), schema in any_json(), id in "[a-z]{1,8}") {
        let with = |id: &str, arguments: String| {
            let mut fields = calling(&[(id, &arguments)], &[id]);
            fields["tools"] = json!([tool("f", json!({"const": schema}))]);
            fields
        };
        let one = request(with("call", arguments.to_string()));
        let other = Request::from_chat(reversed(&body(with(&id, format!("{:#}", reversed(&arguments)))))).unwrap();
        prop_assert_eq!(one.key(&exact()), other.key(&exact()));
        let reopened = Request::from_stored(&json!(one).to_string()).unwrap();
        prop_assert_eq!(reopened.key(&exact()), one.key(&exact()));
        prop_assert_eq!(json!(reopened), json!(one));
    }

    #[test]
    fn keys_are_equal_only_for_equal_conversations(one in prop::collection::vec("[rt\0]{0,2}", 1..3), other in prop::collection::vec("[rt\0]{0,2}", 1..3)) {
        let of = |texts: &[String]| request(json!({
            "messages": texts.iter().map(|text| user(text.as_str())).collect::<Value>(),
        }));
        prop_assert_eq!(of(&one).key(&exact()) == of(&other).key(&exact()), one == other);
        prop_assert_eq!(of(&one).compare(&of(&other), &exact()).score == 1.0, one == other);
    }
}

#[test]
fn the_order_of_required_counts_only_in_data_and_under_version_1() {
    let schemas: [fn(Value) -> Value; 4] = [
        |names| json!({"required": names}),
        |names| json!({"anyOf": [{"items": {"required": names}}]}),
        |names| json!({"properties": {"default": {"required": names}}}),
        |names| json!({"const": {"required": names}}),
    ];
    for (schema, is_data) in schemas.into_iter().zip([false, false, false, true]) {
        let places: [fn(Value) -> Request; 2] = [wanting, |schema| {
            request(json!({"tools": [tool("f", schema)]}))
        }];
        for place in places {
            let [one, other] =
                [json!(["a", "b"]), json!(["b", "a"])].map(|names| place(schema(names)));
            assert_eq!(one.key(&exact()) != other.key(&exact()), is_data);
            assert_ne!(
                one.key_under(&exact(), KeyVersion::V1),
                other.key_under(&exact(), KeyVersion::V1)
            );
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn results_count_by_their_calls_and_a_calls_keys_are_those_of_each_version(
        order in Just(vec![0, 1, 2]).prop_shuffle(),
        texts in prop::collection::vec("a|b|sk-learn-spam-classifier|https://a:made-up-9@h.example/", 3),
        required in Just(vec!["a", "b"]).prop_shuffle(),
    ) {
        let conversation = |order: &[usize], texts: &[String]| {
            let calls: Vec<_> = (0..3).map(|n| call(&format!("c{n}"), "f", "{}")).collect();
            let mut messages = vec![user("Go"), json!({"role": "assistant", "tool_calls": calls})];
            messages.extend(order.iter().map(|n| json!({
                "role": "tool",
                "tool_call_id": format!("c{n}"),
                "content": texts[*n],
            })));
            request(json!({
                "messages": messages,
                "tools": [tool("f", json!({"required": required}))],
            }))
        };
        let given = conversation(&order, &texts);
        prop_assert_eq!(given.key(&exact()), conversation(&[0, 1, 2], &texts).key(&exact()));
        let swapped = [texts[1].clone(), texts[0].clone(), texts[2].clone()];
        prop_assert_eq!(given.key(&exact()) == conversation(&order, &swapped).key(&exact()), texts[0] == texts[1]);

        let keying = Keying::new(Redactor::new(true, &[]).unwrap(), false, exact());
        let keys = keying.admit(&mut given.clone());
        let stored = [KeyVersion::V1, KeyVersion::V2].map(|version| keying.stored(&mut given.clone(), version).own);
        prop_assert!([keys.v1, keys.current] == stored && keys.v1 != keys.current);
    }
}
