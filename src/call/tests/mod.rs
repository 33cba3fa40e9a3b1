//! Unit tests of calls and answers, and the helpers that they share.

mod answers;
mod basics;
mod beside_text;
mod keys;
mod nearest;
mod output;
mod providers;
mod requests;
mod schema_readings;
mod schemas;
mod sharing;
mod skeletons;
mod templates;
mod tools;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Default::default()
    }
}

/// One user message for the model `m`, with these fields added or replaced.
fn body(fields: Value) -> Value {
    let mut body = json!({"model": "m", "messages": [user("Hi")]});
    body.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    body
}

#[track_caller]
fn request(fields: Value) -> Request {
    Request::from_chat(body(fields)).unwrap()
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn asking(prompt: &str) -> Request {
    request(json!({"messages": [user(prompt)]}))
}

fn tool(name: &str, parameters: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "parameters": parameters}})
}

fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

fn format(schema: Value) -> Value {
    json!({"type": "json_schema", "json_schema": {"name": "out", "schema": schema}})
}

fn wanting(schema: Value) -> Request {
    request(json!({"response_format": format(schema)}))
}

fn exact() -> Matching {
    Matching::new(&MatchSettings::default()).unwrap()
}

fn judged(request: &Request, payload: &Value) -> Result<Answer, Invalid> {
    judge(request, Submission::Json(&payload.to_string()))
}

fn printed(request: &Request, output: &str) -> Result<Answer, Invalid> {
    judge_output(
        request,
        &crate::runner::Printed::new(output.as_bytes()).unwrap(),
        crate::policy::Output::Auto,
    )
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e6..1e6).prop_map(|number: f64| number.into()),
        "[a-c\"\\\\\n\0é😀 {}]{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a-d]{1,2}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}
