//! An answer as each API's reply, whole and streamed.

use super::*;
use crate::call::Served;

fn served(answers: Vec<Answer>) -> Vec<Served> {
    answers
        .into_iter()
        .zip(0..)
        .map(|(answer, index)| Served {
            id: sample(index),
            answer: answer.into(),
        })
        .collect()
}

fn plain(dialect: Dialect, answers: Vec<Answer>) -> Value {
    serde_json::from_slice(
        &parse(dialect, json!({}))
            .unwrap()
            .writer
            .plain(&served(answers)),
    )
    .unwrap()
}

fn streamed(dialect: Dialect, fields: Value, answer: Answer) -> Vec<Value> {
    let mut writer = parse(dialect, fields).unwrap().writer;
    events(&(writer.open(sample(0)) + &writer.finish(&served(vec![answer]))))
}

/// The value at `pointer` in each item that has one.
fn each(items: &[Value], pointer: &str) -> Value {
    items
        .iter()
        .filter_map(|item| item.pointer(pointer))
        .cloned()
        .collect()
}

/// Text and a tool call, each recorded in two chunks, with token counts.
fn text_and_call() -> Answer {
    let arguments = |piece| json!({"tool_calls": [{"function": {"arguments": piece}}]});
    answer(json!({
        "message": {"content": "Hello", "tool_calls": [weather_call("{}")]},
        "finish_reason": "tool_calls",
        "usage": {"prompt_tokens": 3, "completion_tokens": 4},
        "chunks": [{"content": "Hel"}, {"content": "lo"}, arguments("{"), arguments("}")],
    }))
}

#[test]
fn a_whole_reply_has_the_text_the_call_the_counts_and_the_time_given() {
    let cases = [
        (Chat, "/id", json!(format!("chatcmpl-{ENTRY}_0"))),
        (Chat, "/created", json!(1_700_000_000)),
        (Chat, "/choices/0/message/content", json!("Hello")),
        (
            Chat,
            "/choices/0/message/tool_calls",
            json!([weather_call("{}")]),
        ),
        (
            Chat,
            "/usage",
            json!({"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7}),
        ),
        (Responses, "/id", json!(format!("resp_{ENTRY}_0"))),
        (Responses, "/created_at", json!(1_700_000_000)),
        (Responses, "/output/0/content/0/text", json!("Hello")),
        (Responses, "/output/1/id", json!(format!("fc_{ENTRY}_0_0"))),
        (Responses, "/output/1/call_id", json!("c1")),
        (Responses, "/usage/total_tokens", json!(7)),
        (Messages, "/id", json!(format!("msg_{ENTRY}_0"))),
        (
            Messages,
            "/content/0",
            json!({"type": "text", "text": "Hello"}),
        ),
        (
            Messages,
            "/content/1",
            json!({"type": "tool_use", "id": "c1", "name": "weather", "input": {}}),
        ),
        (
            Messages,
            "/usage",
            json!({"input_tokens": 3, "output_tokens": 4}),
        ),
    ];
    for (dialect, pointer, expected) in cases {
        assert_eq!(
            plain(dialect, vec![text_and_call()]).pointer(pointer),
            Some(&expected),
            "{dialect:?} {pointer}"
        );
    }
}

#[test]
fn each_api_has_its_own_words_for_how_an_answer_ended() {
    let cases = [
        (json!({"content": "x"}), "stop", "completed", "end_turn"),
        (
            json!({"content": "x"}),
            "length",
            "incomplete",
            "max_tokens",
        ),
        (
            json!({"content": "x"}),
            "content_filter",
            "incomplete",
            "refusal",
        ),
        (json!({"refusal": "No."}), "stop", "completed", "refusal"),
        (
            json!({"tool_calls": [weather_call("{}")]}),
            "tool_calls",
            "completed",
            "tool_use",
        ),
    ];
    for (message, reason, status, stop_reason) in cases {
        let answer = answer(json!({"message": message, "finish_reason": reason}));
        let [chat, responses, messages] = ALL.map(|dialect| plain(dialect, vec![answer.clone()]));
        let words = [
            &chat["choices"][0]["finish_reason"],
            &responses["status"],
            &messages["stop_reason"],
        ];
        assert_eq!(words, [reason, status, stop_reason]);
    }
}

#[test]
fn several_choices_count_the_prompt_once_and_have_their_templates_filled_in() {
    let reply = plain(
        Chat,
        vec![text_and_call(), saying("I am {{request.model}}.")],
    );
    assert_eq!(
        each(reply["choices"].as_array().unwrap(), "/message/content"),
        json!(["Hello", "I am m."])
    );
    assert_eq!(
        reply["usage"],
        json!({"prompt_tokens": 3, "completion_tokens": 6, "total_tokens": 9})
    );
}

#[test]
fn messages_gives_an_empty_input_for_a_call_that_was_cut_short() {
    let cut = answer(
        json!({"message": {"tool_calls": [weather_call("{\"ci")]}, "finish_reason": "length"}),
    );
    assert_eq!(plain(Messages, vec![cut])["content"][0]["input"], json!({}));
}

#[test]
fn a_chat_stream_keeps_the_recorded_chunks_and_gives_usage_only_if_asked() {
    let stream = streamed(Chat, json!({}), text_and_call());
    assert_eq!(
        each(&stream, "/choices/0/delta/content"),
        json!(["", "Hel", "lo"])
    );
    assert_eq!(
        each(&stream, "/choices/0/delta/tool_calls/0/id"),
        json!(["c1"])
    );
    assert_eq!(
        each(&stream, "/choices/0/delta/tool_calls/0/function/arguments"),
        json!(["{", "}"])
    );
    assert_eq!(
        [&stream[5]["choices"][0]["finish_reason"], &stream[6]],
        ["tool_calls", "[DONE]"]
    );
    assert_eq!(each(&stream, "/usage"), json!([]));

    let stream = streamed(
        Chat,
        json!({"stream_options": {"include_usage": true}}),
        text_and_call(),
    );
    assert_eq!(each(&stream, "/usage/total_tokens"), json!([7]));
}

#[test]
fn a_responses_stream_is_numbered_and_ends_with_the_whole_reply() {
    let stream = streamed(Responses, json!({}), text_and_call());
    let kinds = "created in_progress \
        output_item.added content_part.added output_text.delta output_text.delta output_text.done \
        content_part.done output_item.done \
        output_item.added function_call_arguments.delta function_call_arguments.delta \
        function_call_arguments.done output_item.done completed";
    assert_eq!(
        each(&stream, "/type"),
        Value::from_iter(kinds.split(' ').map(|kind| format!("response.{kind}")))
    );
    assert_eq!(
        each(&stream, "/sequence_number"),
        Value::from_iter(0..stream.len())
    );
    assert_eq!(each(&stream, "/delta"), json!(["Hel", "lo", "{", "}"]));
    assert_eq!(
        stream.last().unwrap()["response"],
        plain(Responses, vec![text_and_call()])
    );
}

#[test]
fn a_messages_stream_sends_one_block_after_another() {
    let stream = streamed(Messages, json!({}), text_and_call());
    let block = "content_block_start content_block_delta content_block_delta content_block_stop";
    let kinds = format!("message_start {block} {block} message_delta message_stop");
    assert_eq!(each(&stream, "/type"), Value::from_iter(kinds.split(' ')));
    assert_eq!(each(&stream, "/index"), json!([0, 0, 0, 0, 1, 1, 1, 1]));
    assert_eq!(each(&stream, "/delta/text"), json!(["Hel", "lo"]));
    assert_eq!(each(&stream, "/delta/partial_json"), json!(["{", "}"]));
    assert_eq!(each(&stream, "/delta/stop_reason"), json!(["tool_use"]));
}

#[test]
fn a_keep_alive_is_one_event_that_adds_nothing_to_the_answer() {
    let cases = [
        (Chat, "/choices/0/delta", json!({})),
        (Responses, "/type", json!("response.in_progress")),
        (Messages, "/type", json!("ping")),
    ];
    for (dialect, pointer, expected) in cases {
        let mut writer = parse(dialect, json!({})).unwrap().writer;
        writer.open(sample(0));
        assert_eq!(
            each(&events(&writer.keep_alive()), pointer),
            json!([expected])
        );
    }
}
