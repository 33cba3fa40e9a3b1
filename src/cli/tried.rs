//! The made-up call of `semula answerer try`, and the words for how it went.

use serde_json::json;

use super::exit::Exit;
use crate::call::{self, Answer, Request};
use crate::runner::{Failure, Reason};
use crate::secret::terminal::printable;

/// The model of a made-up call, unless one is named.
pub const MODEL: &str = "semula";
const SHOWN_CHARACTERS: usize = 2000;

pub fn chat_request(model: &str, needs_a_tool: bool) -> Result<Request, Exit> {
    let ask = |prompt| json!([{"role": "user", "content": prompt}]);
    let body = if needs_a_tool {
        let city = json!({
            "type": "object",
            "properties": {"city": {"type": "string"}},
            "required": ["city"],
        });
        let tool = json!({
            "name": "get_weather",
            "description": "Today's weather in a city",
            "parameters": city,
        });
        json!({
            "model": model,
            "messages": ask("What is the weather in Paris?"),
            "tools": [{"type": "function", "function": tool}],
            "tool_choice": "required",
        })
    } else {
        json!({
            "model": model,
            "messages": ask("In one word, what is the capital of France?"),
        })
    };
    Request::from_chat(body).map_err(|invalid| Exit::failed(invalid.message))
}

/// The failure's code and status, then what to make of it.
pub fn reason(Failure { reason, status }: Failure, explanation: &str) -> String {
    let status = status.map(|it| format!(" {it}")).unwrap_or_default();
    labelled(
        "reason",
        &format!("{}{status}\n{explanation}", reason.code()),
    )
}

pub fn meaning(reason: Reason) -> &'static str {
    match reason {
        Reason::SpawnFailed => {
            "The program could not be started. Check that it is built for this machine."
        }
        Reason::ExitStatus => {
            "The command failed. It starts in an empty directory, with few variables."
        }
        Reason::Signal => "The command was killed by a signal.",
        Reason::Timeout => "It did not finish within SEMULA_ANSWERER_TIMEOUT.",
        Reason::NoOutput => {
            "It gave no answer. A command answers on stdout, a webhook in its response body."
        }
        Reason::OutputTooLong => "The answer is longer than output_bytes in `semula policy show`.",
        Reason::NotUtf8 => "The answer is not UTF-8 text.",
        Reason::SecretInOutput | Reason::UpstreamSecret => {
            "The answer contains a configured secret, so it is not shown."
        }
        Reason::HttpStatus => "The webhook's status was not 2xx. Redirects are not followed.",
        Reason::Unreachable | Reason::UpstreamUnreachable => {
            "The connection or TLS failed. No proxy is used; SSL_CERT_FILE names other roots."
        }
        Reason::UpstreamStatus => "The upstream's status was not 2xx. Redirects are not followed.",
        Reason::UpstreamTimeout => "It did not finish within SEMULA_UPSTREAM_TIMEOUT.",
        Reason::UpstreamCut => "The connection ended before the whole reply had come.",
        Reason::UpstreamTooLong => {
            "The reply is longer than upstream_bytes in `semula policy show`."
        }
        Reason::UpstreamNoAnswer => {
            "The reply holds no answer. Check that SEMULA_UPSTREAM_URL is the base of the API, \
             which mostly ends in /v1."
        }
        Reason::SupervisorLost
        | Reason::RejectedTwice
        | Reason::Refused
        | Reason::UpstreamBudget
        | Reason::UpstreamDryRun
        | Reason::UpstreamUnfit => "The run was ended from outside.",
    }
}

pub fn margined(stream: &str, text: &str) -> String {
    text.lines()
        .map(|line| format!("  {stream}| {line}\n"))
        .collect()
}

pub fn describe(answer: &Answer) -> String {
    let content = answer.content().map(|content| labelled("content", content));
    let calls = answer
        .tool_calls()
        .iter()
        .map(|call| format!("{} {}", call.function.name, call.function.arguments));
    let refusal = answer.refusal().map(|refusal| labelled("refusal", refusal));
    let vectors = answer.vectors().iter();
    let vectors = vectors.map(|it| labelled("vector", &format!("{} numbers", it.numbers().len())));
    content
        .into_iter()
        .chain(vectors)
        .chain(refusal)
        .chain(calls.map(|call| labelled("call", &call)))
        .collect()
}

/// An answer's text is untrusted, so it is escaped and kept short.
pub fn labelled(label: &str, text: &str) -> String {
    let lines: Vec<String> = call::shorten(text, SHOWN_CHARACTERS)
        .lines()
        .map(printable)
        .collect();
    format!("  {label:<9}{}\n", lines.join("\n           "))
}
