//! Cutting long requests into parts, and joining them again.

use std::collections::HashMap;

use super::*;
use crate::call::sharing::{Broken, Digest, LONG_REQUEST, MOST_LEVELS, NewTurn, Pool, Split};

fn stored(fields: Value) -> String {
    serde_json::to_string(&Request::from_chat(body(fields)).unwrap()).unwrap()
}

fn split(request: String) -> Split {
    Pool::default().split(request, NewTurn::Shown)
}

fn turn(number: usize, bytes: usize) -> Value {
    user(format!("{number:0bytes$}"))
}

fn parts_of(split: &Split) -> HashMap<Digest, String> {
    let mut parts = HashMap::new();
    split.visit(&mut |it| parts.insert(it.digest, it.list.text().into()).is_none());
    parts
}

fn linked(text: &str, parts: &HashMap<Digest, String>) -> Result<Split, Broken> {
    let mut fetch = |digest| Ok(parts.get(&digest).cloned());
    Pool::default().link(text.into(), &mut fetch, &|_, why| why)
}

/// What it takes to keep them all, over the length of the longest.
fn cost(requests: impl Iterator<Item = String>) -> f64 {
    let (mut pool, mut own, mut longest) = (Pool::default(), 0, 0);
    for request in requests.filter(|request| request.len() >= LONG_REQUEST) {
        longest = longest.max(request.len());
        own += pool.split(request, NewTurn::Shown).text().len();
    }
    (own as f64 + pool.bytes() as f64) / longest as f64
}

#[test]
fn a_short_request_stays_whole() {
    let with = |bytes| stored(json!({"messages": [turn(0, bytes), user("Hi")]}));
    let spare = LONG_REQUEST - with(1).len();
    assert_eq!(split(with(spare)).text(), with(spare));
    assert!(split(with(spare + 1)).text().len() < 200);
}

#[test]
fn the_new_turn_stays_in_a_request_that_people_read() {
    let messages = Vec::from_iter((0..20).map(|number| turn(number, 4000)));
    let request = stored(json!({"messages": messages}));
    let shared = Pool::default().split(request.clone(), NewTurn::Shared);
    assert!(shared.text().len() < 2000);
    let split = split(request);
    assert!(split.text().contains(&turn(19, 4000).to_string()));
    assert!(split.text().len() < 6000);
}

#[test]
fn a_conversation_costs_a_few_times_its_text_even_if_its_start_changes() {
    let history = |from, to| Vec::from_iter((from..to).map(|number| turn(number, 2000)));
    let all = |messages: &dyn Fn(usize) -> Vec<Value>| {
        cost((1..60).map(|turns| stored(json!({"messages": messages(turns)}))))
    };
    assert!(all(&|turns| history(0, turns)) < 3.0);
    assert!(all(&|turns| [vec![turn(turns, 30)], history(0, turns)].concat()) < 3.0);
    // A window of 30 turns, which sees twice its length.
    assert!(all(&|turns| history(turns.saturating_sub(30), turns)) < 6.0);
}

#[test]
fn images_system_text_tools_and_schemas_are_kept_once() {
    let long = "x".repeat(LONG_REQUEST);
    let image = json!({"type": "image_url", "image_url": {"url": format!("data:,{long}")}});
    let schema = json!({"type": "object", "description": long});
    let format = json!({"type": "json_schema", "json_schema": {"name": "n", "schema": schema}});
    let kinds: [&dyn Fn(&str) -> Value; 6] = [
        &|q| json!({"messages": [{"role": "user", "content": [{"type": "text", "text": q}, image]}]}),
        &|q| json!({"messages": [{"role": "user", "content": [{"type": "text", "text": long}, {"type": "text", "text": q}]}]}),
        &|q| json!({"messages": [{"role": "system", "content": long}, user(q)]}),
        &|q| json!({"messages": [user(q)], "tools": [tool("f", schema.clone())]}),
        &|q| json!({"messages": [user(q)], "response_format": format}),
        &|q| json!({"messages": [user(long.as_str())], "model": q}),
    ];
    for (index, kind) in kinds.iter().enumerate() {
        let cost = cost((0..10).map(|number| stored(kind(&number.to_string()))));
        assert!(cost < 1.1, "{index}: {cost}");
    }
}

#[test]
fn many_short_messages_make_few_parts_whether_or_not_they_differ() {
    for distinct in [1, 2, 5000] {
        let messages = Vec::from_iter((0..5000).map(|number| turn(number % distinct, 1)));
        let request = stored(json!({"messages": messages}));
        let split = split(request.clone());
        assert!(parts_of(&split).len() < request.len() / 1500);
        assert!(split.text().len() < 8000);
    }
}

#[test]
fn a_part_that_is_missing_altered_or_made_to_waste_time_is_refused() {
    let reference = |part: &str| format!(r#"{{"shared":"{}"}}"#, Digest::of(part));
    let request = |part: &str| format!(r#"{{"messages":[{}]}}"#, reference(part));
    let link = |parts: &[String]| {
        let all = parts.iter().map(|it| (Digest::of(it), it.clone()));
        linked(&request(parts.last().unwrap()), &all.collect()).map(|it| it.whole_bytes())
    };
    assert_eq!(
        link(&["[1]".into()]),
        Ok(r#"{"messages":[1]}"#.len() as u64)
    );
    let altered = HashMap::from([(Digest::of("[1]"), "[2]".into())]);
    assert_eq!(
        linked(&request("[1]"), &altered).err(),
        Some(Broken::Altered)
    );
    assert_eq!(
        linked(&request("[2]"), &altered).err(),
        Some(Broken::Missing)
    );
    for part in ["[]".into(), "{}".into(), format!("[{}]", reference("[1]"))] {
        assert_eq!(link(&["[1]".into(), part]), Err(Broken::Malformed));
    }

    let mut multiplying = vec!["[1]".to_owned()];
    while multiplying.len() <= MOST_LEVELS {
        let below = reference(multiplying.last().unwrap());
        multiplying.push(format!("[{}]", vec![below; 8].join(",")));
    }
    assert!(link(&multiplying[..MOST_LEVELS]).unwrap() > u64::MAX / 2);
    assert_eq!(link(&multiplying), Err(Broken::Malformed));
}

fn any_message() -> impl Strategy<Value = Value> {
    let text = || {
        let piece = prop::sample::select(vec!["a", "é\"", "],[", r#"{"shared":""#]);
        let length = prop::sample::select(vec![1, 30, 300, 1000, 3000, 12_000]);
        (piece, length).prop_map(|(piece, length)| piece.repeat(length))
    };
    let lookalike = json!({"shared": Digest::of("[1]").to_string()});
    (text(), text(), 0..3).prop_map(move |(a, b, kind)| match kind {
        0 => user(a),
        1 => json!({"role": "user", "content": a, "extra": [lookalike], "shared": "x"}),
        _ => json!({"role": "user", "content": [
            {"type": "text", "text": a}, {"type": "image_url", "image_url": {"url": b}},
        ]}),
    })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn joining_gives_back_the_bytes(messages in prop::collection::vec(any_message(), 1..24)) {
        let schema = json!({"const": {"messages": [{"shared": Digest::of("[1]").to_string()}]}});
        let request = stored(json!({"messages": messages, "tools": [tool("f", schema)]}));
        let split = split(request.clone());
        let read = linked(split.text(), &parts_of(&split)).unwrap();
        prop_assert_eq!(read.whole_bytes(), request.len() as u64);
        prop_assert!(read.whole() == request && split.whole() == request);
    }
}
