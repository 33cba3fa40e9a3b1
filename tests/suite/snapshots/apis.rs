//! The three APIs that apps call: replies, streams and errors.

use serde_json::{Value, json};

use super::transcript::Transcript;
use super::{chat_with_tool, parameters, text, tool_call};
use crate::support::{Setup, StandIn, chat, with};

struct Api {
    name: &'static str,
    path: &'static str,
    request: fn(&str) -> Value,
    tools: Value,
}

impl Api {
    fn replies(&self) {
        let stand_in = StandIn::parrot();
        let server = Setup::new().answerer(&stand_in).start_answering();
        let mut t = Transcript::of(&server);
        let with_tools = with((self.request)("Track 7"), json!({"tools": self.tools}));
        for (heading, request, answer) in [
            (
                "Text",
                (self.request)("Where is order 7?"),
                text("It is in transit."),
            ),
            ("A tool call", with_tools, tool_call(json!(7))),
        ] {
            t.heading(&format!("{heading}: recorded, then replayed as a stream"));
            stand_in.will_print(answer);
            t.post(self.path, request.clone());
            t.post(self.path, with(request, json!({"stream": true})));
        }
        t.heading("A hit, with a parameter that is not in the key");
        t.post(
            self.path,
            with(
                (self.request)("Where is order 7?"),
                json!({"temperature": 0.5}),
            ),
        );
        t.heading("What the answerer read");
        stand_in
            .inputs()
            .iter()
            .for_each(|input| t.body(&input.to_string()));
        t.assert_snapshot(&format!("api_{}", self.name));
    }

    fn errors(&self) {
        let stand_in = StandIn::new("exit 3");
        let server = Setup::new().answerer(&stand_in).start();
        let (path, request) = (self.path, self.request);
        let mut t = Transcript::of(&server);
        t.send_text("POST", path, "{");
        t.post(path, json!({"model": "m"}));
        t.post(path, with(request("q"), json!({"tools": 1})));
        t.get(path);
        t.post(&path.replace("/v1/", "/v1/projects/absent/"), request("q"));

        t.heading("Misses");
        t.post(path, request("Where is order 8?"));
        server.add_entry(&chat("Where is order 7?"), "In transit.");
        t.post(path, request("Where is order 8?"));
        t.post(
            path,
            with(request("Where is order 8?"), json!({"stream": true})),
        );
        server.configure(json!({"answerer": true, "fail_fast": true, "max_misses": 1}));
        t.post(path, request("Fails"));
        t.post(path, request("Is one too many"));
        server.configure(json!({
            "answerer": false, "max_misses": null, "mode": "record", "record_timeout": 0.01,
        }));
        t.post(path, request("Times out"));

        t.caller("a replay token", &server.with_role("replay", None));
        t.post(path, request("Where is order 8?"));
        t.caller("an unknown token", &server.with_key("smla_live_unknown"));
        t.post(path, request("q"));
        t.assert_snapshot(&format!("api_{}_errors", self.name));
    }
}

fn chat_completions() -> Api {
    let tools = chat_with_tool("")["tools"].take();
    Api {
        name: "chat",
        path: "/v1/chat/completions",
        request: chat,
        tools,
    }
}

fn responses() -> Api {
    Api {
        name: "responses",
        path: "/v1/responses",
        request: |prompt| json!({"model": "m", "input": prompt}),
        tools: json!([{"type": "function", "name": "track", "parameters": parameters()}]),
    }
}

fn messages() -> Api {
    Api {
        name: "messages",
        path: "/v1/messages",
        request: |prompt| with(chat(prompt), json!({"max_tokens": 100})),
        tools: json!([{"name": "track", "input_schema": parameters()}]),
    }
}

#[test]
fn chat_replies() {
    chat_completions().replies();
}

#[test]
fn chat_errors() {
    chat_completions().errors();
}

#[test]
fn responses_replies() {
    responses().replies();
}

#[test]
fn responses_errors() {
    responses().errors();
}

#[test]
fn messages_replies() {
    messages().replies();
}

#[test]
fn messages_errors() {
    messages().errors();
}

#[test]
fn models_and_other_routes() {
    let server = Setup::new().env("SEMULA_MODELS", "small,large").start();
    let mut t = Transcript::of(&server);
    t.get("/v1/models");
    t.get("/v1/models/small");
    t.get("/v1/models/absent");
    t.post("/v1/messages/count_tokens", chat("Where is order 7?"));
    t.post("/v1/embeddings", json!({}));
    server.configure(json!({"models": ["own"]}));
    t.get("/v1/projects/default/models");
    t.assert_snapshot("api_models");
}
