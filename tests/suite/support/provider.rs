//! A loopback server in a model provider's place, for the upstream.

use std::io::{Result, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::{Server, Setup, Webhook};

pub const UPSTREAM_KEY: &str = "upstream-key-7d1f0c9a52e84b36";

pub struct Provider {
    pub server: Webhook,
}

impl Provider {
    /// `respond` gets the number of the request, from 1, and its body.
    pub fn new(
        respond: impl Fn(usize, &Value, &mut dyn Write) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let count = AtomicUsize::new(0);
        let server = Webhook::new(move |request, socket| {
            let body = serde_json::from_str(&request.body).unwrap();
            respond(count.fetch_add(1, Ordering::SeqCst) + 1, &body, socket)
        });
        Self { server }
    }

    /// Its nth answer is "answer n", and costs 10 tokens.
    pub fn working() -> Self {
        Self::new(Self::work)
    }

    /// It works once the gate is set.
    pub fn gated() -> (Self, Arc<OnceLock<()>>) {
        let gate = Arc::new(OnceLock::new());
        let waits = gate.clone();
        let provider = Self::new(move |number, body, socket| {
            waits.wait();
            Self::work(number, body, socket)
        });
        (provider, gate)
    }

    pub fn replying(status: u16, body: impl ToString) -> Self {
        let body = body.to_string();
        Self::new(move |_, _, socket| Self::reply(socket, status, "", &body))
    }

    pub fn work(number: usize, body: &Value, socket: &mut dyn Write) -> Result<()> {
        let reply = match body["input"].as_array() {
            Some(inputs) => Self::embeddings(inputs, number),
            None => Self::completion(json!({"content": format!("answer {number}")})),
        };
        Self::reply(socket, 200, "", &reply.to_string())
    }

    /// Each header ends in `\r\n`.
    pub fn reply(socket: &mut dyn Write, status: u16, headers: &str, body: &str) -> Result<()> {
        let length = body.len();
        let head = format!("{headers}connection: close\r\ncontent-length: {length}");
        socket.write_all(format!("HTTP/1.1 {status} Status\r\n{head}\r\n\r\n{body}").as_bytes())
    }

    pub fn completion(message: Value) -> Value {
        json!({
            "id": "c1", "object": "chat.completion", "model": "theirs", "timings": {"ms": 1},
            "choices": [{"index": 0, "message": message}],
            "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
        })
    }

    /// A vector is the length of its input, the number of the request, and -0.1. The last comes
    /// first, as `index` allows.
    fn embeddings(inputs: &[Value], number: usize) -> Value {
        let item = |(index, input): (usize, &Value)| {
            let length = input.as_str().map(str::len);
            let length = length.or(input.as_array().map(Vec::len));
            json!({"object": "embedding", "index": index, "embedding": [length, number, -0.1]})
        };
        let data: Value = inputs.iter().enumerate().rev().map(item).collect();
        json!({"object": "list", "data": data, "usage": {"prompt_tokens": 4, "total_tokens": 4}})
    }

    pub fn bodies(&self) -> Vec<Value> {
        let received = self.server.received().into_iter();
        received.map(|it| it.body.parse().unwrap()).collect()
    }

    pub fn calls(&self) -> usize {
        self.server.received().len()
    }
}

impl Setup {
    pub fn upstream(self, provider: &Provider) -> Self {
        let url = format!("{}/v1", provider.server.url);
        self.env("SEMULA_UPSTREAM_URL", &url)
            .env("SEMULA_UPSTREAM_KEY", UPSTREAM_KEY)
    }

    /// Starts a server and switches `record_through` on for the project `default`.
    #[track_caller]
    pub fn start_recording_through(&self) -> Server {
        let server = self.start();
        server.configure(json!({"record_through": true}));
        server
    }
}
