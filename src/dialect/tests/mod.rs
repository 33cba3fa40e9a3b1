//! Unit tests of the three APIs: reading requests, and writing replies and errors.

mod errors;
mod reading;
mod traffic;
mod upstream;
mod writing;

use serde_json::{Value, json};

use super::Dialect::{self, Chat, Messages, Responses};
use super::{Incoming, Resolved};
use crate::call::{Answer, AnswerRef, Id, Invalid, Time};

const ALL: [Dialect; 3] = [Chat, Responses, Messages];
const ENTRY: &str = "01K00000000000000000000001";
const NOW: Time = Time(1_700_000_000_999);

/// One user message for the model `m`, with these fields added or replaced.
fn body(dialect: Dialect, fields: Value) -> Value {
    let conversation = if dialect == Responses {
        "input"
    } else {
        "messages"
    };
    let mut body = json!({"model": "m", conversation: [{"role": "user", "content": "Hi"}]});
    body.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    body
}

fn parse(dialect: Dialect, fields: Value) -> Result<Incoming, Invalid> {
    dialect.parse(body(dialect, fields), &Resolved::new(), NOW, Answer::expand)
}

fn sample(sample: u32) -> AnswerRef {
    AnswerRef {
        entry: Id::parse(ENTRY).unwrap(),
        sample,
    }
}

/// An answer from its stored form.
fn answer(stored: Value) -> Answer {
    serde_json::from_value(stored).unwrap()
}

fn saying(text: &str) -> Answer {
    answer(json!({"message": {"content": text}, "finish_reason": "stop"}))
}

/// A call of the tool `weather`, in Chat Completions form.
fn weather_call(arguments: &str) -> Value {
    json!({"id": "c1", "type": "function", "function": {"name": "weather", "arguments": arguments}})
}

/// The JSON of each server-sent event. An event that has a name must have it as its `type` too.
fn events(stream: &str) -> Vec<Value> {
    assert!(stream.ends_with("\n\n"), "{stream}");
    let read = |event: &str| {
        let (name, data) = event.split_once("data: ").unwrap();
        let data = if data == "[DONE]" {
            json!(data)
        } else {
            serde_json::from_str(data).unwrap()
        };
        let expected = data["type"].as_str().map(|kind| format!("event: {kind}\n"));
        assert_eq!(name, expected.unwrap_or_default());
        data
    };
    stream.split_terminator("\n\n").map(read).collect()
}
