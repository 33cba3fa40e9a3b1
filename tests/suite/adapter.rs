//! `semula adapter claude` under `semula run`, with a stand-in that prints the events that the real
//! claude does.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Eval, Reply, Setup, chat};

/// Notes how it was run, and plays `events.N` in its Nth run, or else `events`.
const CLAUDE: &str = r#"#!/bin/sh
notes=$(dirname "$0")
echo >> "$notes/runs"; run=$(grep -c '' "$notes/runs")
printf '%s\n' "$@" > "$notes/argv"; env > "$notes/env"; cp system-prompt "$notes/system"; : > "$notes/turns"
while read -r line; do
  printf '%s\n' "$line" >> "$notes/turns"
  case $line in *'"shouldQuery":false'*) echo '{"type":"result","subtype":"success","result":""}' ;; esac
done
cat "$notes/events.$run" 2>/dev/null || cat "$notes/events"
! grep -q '"is_error":true' "$notes/events"
"#;

const PNG: &str = "data:image/jpeg;base64,iVBORw0KGgoAAAA";
const CALL: &str =
    r#"{"tool_calls": [{"function": {"name": "weather", "arguments": {"city": "Oslo"}}}]}"#;

fn says(text: &str, stop_reason: &str) -> Vec<Value> {
    vec![
        json!({
            "type": "assistant",
            "message": {"model": "m", "content": [{"type": "text", "text": text}]},
        }),
        json!({
            "type": "stream_event",
            "event": {"delta": {"stop_reason": stop_reason}, "usage": {"input_tokens": 1, "output_tokens": 2}},
        }),
    ]
}

fn interjects() -> Vec<Value> {
    vec![json!({"type": "user", "isSynthetic": true, "message": {"content": "Go on."}})]
}

fn complains(mut about: Value) -> Vec<Value> {
    about["type"] = "assistant".into();
    about["message"] =
        json!({"model": "<synthetic>", "content": [{"type": "text", "text": "API Error: 500"}]});
    vec![about]
}

fn ends(is_error: bool) -> Vec<Value> {
    let usage = json!({
        "input_tokens": 5,
        "cache_read_input_tokens": 30,
        "cache_creation_input_tokens": 2,
        "output_tokens": 7,
    });
    vec![json!({
        "type": "result",
        "subtype": "success",
        "is_error": is_error,
        "result": "last part",
        "usage": usage,
    })]
}

fn answers(text: &str) -> Vec<Value> {
    [says(text, "end_turn"), ends(false)].concat()
}

fn with_tools() -> Value {
    let city =
        json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let mut request = chat("Is it raining?");
    request["tools"] =
        json!([{"type": "function", "function": {"name": "weather", "parameters": city}}]);
    request
}

fn conversation(messages: Value) -> Value {
    json!({"model": "m", "messages": messages})
}

/// One call, in a run of its own.
struct Call {
    setup: Setup,
    reply: Reply,
    entries: Value,
    stderr: String,
}

impl Call {
    /// Each run of the stand-in plays the next list of events, and later runs the last.
    fn new(request: &Value, runs: &[Vec<Value>]) -> Self {
        let setup = Setup::on_sqlite();
        let write = |name: &str, text: String| fs::write(setup.dir().join(name), text).unwrap();
        for (index, events) in runs.iter().enumerate() {
            let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
            write(&format!("events.{}", index + 1), lines.clone());
            write("events", lines);
        }
        // By another process: a file that this one had open for writing could not be run at once.
        write("script", CLAUDE.to_owned());
        assert!(
            Command::new("install")
                .args(["script", "claude"])
                .current_dir(setup.dir())
                .status()
                .unwrap()
                .success()
        );
        let path = format!("{}:/usr/bin:/bin", setup.dir().display());
        let setup = setup
            .env("PATH", &path)
            .env("ANTHROPIC_API_KEY", "the-real-key");
        // Confined, the stand-in could write no notes.
        let file = setup
            .run(&[
                "answerer",
                "init",
                "claude",
                "--model=opus",
                "--confine=none",
            ])
            .exits(0)
            .stdout;
        fs::write(setup.dir().join("env-file"), file).unwrap();

        let eval = Eval::start(&setup, &["--env-file", "env-file"]);
        assert_ne!(eval.env["ANTHROPIC_API_KEY"], "the-real-key");
        let reply = eval.send("POST", "/v1/chat/completions", request);
        Self {
            setup,
            reply,
            entries: eval.get("/api/v1/projects/default/entries").json["entries"].take(),
            stderr: eval.finish().stderr,
        }
    }

    fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.setup.dir().join(name)).unwrap_or_default()
    }

    fn runs(&self) -> usize {
        self.noted("runs").lines().count()
    }

    /// The content of each turn that the last run was given.
    fn turns(&self) -> Vec<Value> {
        let content =
            |line| serde_json::from_str::<Value>(line).unwrap()["message"]["content"].clone();
        self.noted("turns").lines().map(content).collect()
    }

    #[track_caller]
    fn choice(&self) -> Value {
        assert_eq!(self.reply.status, 200, "{:?}\n{}", self.reply, self.stderr);
        self.reply.json["choices"][0].clone()
    }

    #[track_caller]
    fn fails_with(&self, status: u8) {
        assert_eq!(self.reply.status, 424, "{:?}", self.reply);
        assert!(
            self.stderr.contains(&format!("status={status}\n")),
            "{}",
            self.stderr
        );
        assert!(!self.stderr.contains("API Error") && !self.reply.text.contains("API Error"));
    }
}

#[test]
fn an_answer_keeps_the_recipes_label_and_the_model_that_claude_reports() {
    let mut events = answers("Fine.");
    events[0]["message"]["model"] = "claude-opus-9-20290101".into();
    let call = Call::new(&chat("Hello"), &[events]);
    let source = &call.entries[0]["responses"][0]["source"];
    assert_eq!(source["label"], "claude opus");
    assert_eq!(source["model"], "claude-opus-9-20290101");
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

#[test]
fn claude_gets_the_conversation_on_stdin_and_no_request_text_in_argv() {
    let call =
        |id, arguments| json!({"id": id, "function": {"name": "weather", "arguments": arguments}});
    let request = conversation(json!([
        {"role": "system", "content": "CANARY one"},
        {"role": "developer", "content": "CANARY two"},
        {"role": "user", "name": "ann", "content": "CANARY three"},
        {"role": "assistant", "tool_calls": [call("a.1", "{\"city\": 1}"), call("a:1", "{broken")]},
        {"role": "tool", "tool_call_id": "a:1", "content": "Bad JSON", "is_error": true},
        {"role": "tool", "tool_call_id": "a.1", "content": "Rain"},
        {"role": "system", "content": "Later"},
        {"role": "user", "content": [
            {"type": "image_url", "image_url": {"url": PNG}},
            {"type": "image_url", "image_url": {"url": "https://images.example/a.png"}},
            {"type": "file", "file": {"filename": "a.txt", "file_data": "data:text/plain;base64,aMOpbGxvIHRoZXJl"}},
        ]},
    ]));
    let call = Call::new(&request, &[answers("  {{uuid}}\n")]);
    assert_eq!(call.choice()["message"]["content"], "  {{uuid}}\n");
    let usage = &call.reply.json["usage"];
    let counts = [
        &usage["prompt_tokens"],
        &usage["completion_tokens"],
        &usage["prompt_tokens_details"]["cached_tokens"],
    ];
    assert_eq!(counts, [37, 7, 30]);

    assert_eq!(call.noted("system"), "CANARY one\n\nCANARY two");
    let expected = json!([
        [text("ann:"), text("CANARY three")],
        [
            {"type": "tool_use", "id": "a_1", "name": "weather", "input": {"city": 1}},
            {"type": "tool_use", "id": "a_1_1", "name": "weather", "input": {"INVALID_JSON": "{broken"}},
        ],
        [
            {"type": "tool_result", "tool_use_id": "a_1_1", "content": [text("Bad JSON")], "is_error": true},
            {"type": "tool_result", "tool_use_id": "a_1", "content": [text("Rain")], "is_error": false},
        ],
        [
            text("<system>"), text("Later"), text("</system>"),
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgoAAAA"}},
            {"type": "image", "source": {"type": "url", "url": "https://images.example/a.png"}},
            {"type": "document", "title": "a.txt", "source": {"type": "text", "media_type": "text/plain", "data": "héllo there"}},
        ],
    ]);
    assert_eq!(json!(call.turns()), expected);

    let (argv, env) = (call.noted("argv"), call.noted("env"));
    assert!(
        argv.contains("--tools\n\n")
            && argv.ends_with("--bare\n--model\nopus\n")
            && !argv.contains("CANARY"),
        "{argv}"
    );
    for variable in [
        "ANTHROPIC_API_KEY=the-real-key\n",
        "CLAUDE_CODE_MAX_RETRIES=2\n",
        "DISABLE_COMPACT=1\n",
    ] {
        assert!(env.contains(variable), "{variable}");
    }
    assert!(!call.stderr.contains("images-as-text"));
}

#[test]
fn a_plain_reply_that_is_json_stays_the_content() {
    for reply in [
        r#"{"label": "x"}"#,
        r#"{"content": "x"}"#,
        "[1, 2]",
        "```json\n{\"content\": \"x\"}\n```",
    ] {
        for request in [chat("Hi"), with_tools()] {
            assert_eq!(
                Call::new(&request, &[answers(reply)]).choice()["message"]["content"],
                reply
            );
        }
    }
    assert_eq!(
        Call::new(&chat("Show a call"), &[answers(CALL)]).choice()["message"]["content"],
        CALL
    );
}

#[test]
fn every_kind_of_bad_call_is_rejected_and_asked_for_again() {
    let unknown = CALL.replace("weather", "news");
    for bad in [
        CALL.replace("\"Oslo\"", "7"),
        CALL.replace("}]}", ""),
        format!("Let me look. {CALL}"),
        r#"{"name": "weather", "arguments": {"city": "Oslo"}}"#.to_owned(),
        r#"<invoke name="weather"><parameter name="city">Oslo</parameter></invoke>"#.to_owned(),
        format!("Let me look. {unknown}"),
        unknown,
    ] {
        let call = Call::new(
            &with_tools(),
            &[answers(&bad), answers(&format!("```json\n{CALL}\n```"))],
        );
        assert_eq!(
            call.choice()["message"]["tool_calls"][0]["function"]["name"],
            "weather",
            "{bad}"
        );
        assert_eq!((call.runs(), call.turns().len()), (2, 3), "{bad}");
        assert_eq!(call.reply.json["usage"]["completion_tokens"], 7);
    }
}

#[test]
fn a_forced_tool_is_named_and_a_second_attempt_sees_the_first() {
    let mut request = with_tools();
    request["tool_choice"] = json!({"type": "function", "function": {"name": "weather"}});
    let call = Call::new(&request, &[answers("It is sunny."), answers(CALL)]);
    assert_eq!(call.choice()["finish_reason"], "tool_calls");
    assert!(
        call.noted("system")
            .ends_with("must call the tool \"weather\"."),
        "{}",
        call.noted("system")
    );
    assert_eq!(call.turns()[1], json!([text("It is sunny.")]));
    assert!(
        call.turns()[2]
            .to_string()
            .contains("`tool_choice` demands a call")
    );
}

#[test]
fn json_that_was_asked_for_is_the_content_even_if_it_looks_like_a_payload() {
    let mut request = chat("Describe it");
    let schema = json!({
        "type": "object",
        "properties": {"content": {"type": "string"}},
        "required": ["content"],
    });
    request["response_format"] =
        json!({"type": "json_schema", "json_schema": {"name": "it", "schema": schema}});
    let call = Call::new(
        &request,
        &[
            answers(r#"{"other": 1}"#),
            answers("```json\n{\"content\": \"x\"}\n```"),
        ],
    );
    assert_eq!(
        (&call.choice()["message"]["content"], call.runs()),
        (&json!(r#"{"content": "x"}"#), 2)
    );
    assert!(call.noted("system").contains(r#""required":["content"]"#));
}

#[test]
fn long_cut_and_refused_answers_are_recorded_as_what_they_are() {
    let gives_up = [complains(json!({"error": "max_output_tokens"})), ends(true)].concat();
    let half_a_call = CALL.replace("}]}", "");
    for (events, content, finish_reason) in [
        (
            [says("One, ", "max_tokens"), interjects(), answers("two.")],
            "One, two.",
            "stop",
        ),
        (
            [says("One, ", "max_tokens"), vec![], gives_up.clone()],
            "One, ",
            "length",
        ),
        (
            [says(&half_a_call, "max_tokens"), vec![], gives_up],
            "",
            "length",
        ),
        (
            [
                says("Well", "refusal"),
                interjects(),
                answers("Something else"),
            ],
            "Well",
            "content_filter",
        ),
    ] {
        let choice = Call::new(&with_tools(), &[events.concat()]).choice();
        assert_eq!(
            choice["message"]["content"].as_str().unwrap_or_default(),
            content
        );
        assert_eq!(choice["finish_reason"], finish_reason);
    }
}

#[test]
fn what_claude_reports_or_papers_over_is_a_failure() {
    let echo = json!({
        "type": "user",
        "isReplay": true,
        "message": {"content": [text("[Image could not be processed]")]},
    });
    let request = conversation(
        json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": PNG}}]}]),
    );
    for (events, status) in [
        ([complains(json!({})), ends(true)].concat(), 1),
        ([says("Half", "end_turn"), ends(true)].concat(), 1),
        (says("No result follows", "end_turn"), 1),
        (ends(false), 1),
        (answers(" "), 1),
        (
            [
                says("Half", ""),
                interjects(),
                answers("Half, and the rest"),
            ]
            .concat(),
            1,
        ),
        ([vec![echo], answers("I see no image")].concat(), 65),
        (
            [
                complains(json!({"api_error": "media_removed"})),
                answers("I see no image"),
            ]
            .concat(),
            65,
        ),
        (
            [
                vec![json!({"type": "system", "subtype": "compact_boundary"})],
                answers("From a summary"),
            ]
            .concat(),
            65,
        ),
    ] {
        let call = Call::new(&request, &[events]);
        call.fails_with(status);
        assert_eq!(call.runs(), 1);
    }
}

#[test]
fn what_cannot_be_passed_on_fails_before_claude_starts() {
    let user = |part: Value| json!({"role": "user", "content": [part]});
    let calls = json!({
        "role": "assistant",
        "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}],
    });
    for messages in [
        json!([user(text("Hi")), {"role": "assistant", "content": "Well,"}]),
        json!([user(text("Hi")), calls, user(text("No result"))]),
        json!([user(text("Hi")), {"role": "tool", "tool_call_id": "b", "content": "No call"}]),
        json!([user(
            json!({"type": "image_url", "image_url": {"url": "data:image/svg+xml;base64,PHN2Zz4="}})
        )]),
        json!([user(
            json!({"type": "image_url", "image_url": {"url": "file:///a.png"}})
        )]),
        json!([user(
            json!({"type": "file", "file": {"file_data": "data:application/zip;base64,UEsDBA=="}})
        )]),
    ] {
        let call = Call::new(&conversation(messages), &[answers("Wrong")]);
        call.fails_with(65);
        assert_eq!(call.runs(), 0);
    }
}

#[test]
fn custom_and_namespaced_tools_can_be_called_and_hosted_ones_are_said_to_be_out_of_reach() {
    let patch = json!({"type": "custom", "custom": {"name": "patch"}});
    let loaded = json!({"type": "namespace", "namespace": {"name": "files", "description": "Edits.", "tools": [patch]}});
    let earlier =
        json!({"id": "a", "custom": {"name": "patch", "namespace": "files", "input": "+a"}});
    let mut request = conversation(json!([
        {"role": "developer", "content": [{"type": "tools", "tools": [loaded]}]},
        {"role": "user", "content": "Go on."},
        {"role": "assistant", "content": [{"type": "web_search_call", "status": "completed"}], "tool_calls": [earlier]},
        {"role": "user", "content": [{"type": "shell_call_output"}]},
        {"role": "tool", "tool_call_id": "a", "content": "Done"},
    ]));
    request["tools"] = json!([{"type": "web_search"}]);
    let call = Call::new(
        &request,
        &[answers(
            r#"{"tool_calls": [{"custom": {"name": "patch", "input": "+b"}}]}"#,
        )],
    );
    assert_eq!(
        call.choice()["message"]["tool_calls"][0]["custom"],
        json!({"name": "patch", "namespace": "files", "input": "+b"})
    );
    let system = call.noted("system");
    for words in [
        r#""namespace":"files""#,
        "Edits.",
        "takes free text",
        r#"cannot be used here: ["web_search"]"#,
    ] {
        assert!(system.contains(words), "{system}");
    }
    let expected = json!([
        [text("Go on.")],
        [
            text(r#"<item>{"type":"web_search_call","status":"completed"}</item>"#),
            {"type": "tool_use", "id": "a", "name": "files__patch", "input": {"input": "+a"}},
        ],
        [{"type": "tool_result", "tool_use_id": "a", "content": [text("Done")], "is_error": false}],
        [text(r#"<item>{"type":"shell_call_output"}</item>"#)],
    ]);
    assert_eq!(json!(call.turns()), expected);

    request["tool_choice"] = json!({"type": "web_search"});
    let forced = Call::new(&request, &[answers("I searched.")]);
    assert_eq!((forced.reply.status, forced.runs()), (424, 0));
}
