//! What `claude` prints for one turn, as the model's reply.
//!
//! claude is an agent: after a refusal, a broken stream or an image that the provider would not
//! take, it changes the conversation, asks again, and reports success. Only a reply to the
//! conversation as the app wrote it is taken here.

use serde_json::{Map, Value, json};

use super::Error;
use super::conversation::Turn;
use crate::call::{FinishReason, shorten};

/// The "model" of the messages that claude writes itself.
const SYNTHETIC: &str = "<synthetic>";

#[derive(Default)]
pub struct Reply {
    pub text: String,
    /// Calls in the provider's own form, which a model may use after it has seen some in the
    /// history.
    pub calls: Vec<Value>,
    /// Set if the provider ended the reply before the model did.
    pub cut: Option<FinishReason>,
    /// In Chat Completions form. For all of claude's requests, if it ran to its end.
    pub usage: Option<Value>,
    /// As the provider names it.
    pub model: Option<String>,
}

#[derive(Default)]
pub struct Listener {
    images_sent: usize,
    reply: Reply,
    has_model_spoken: bool,
    /// Why the model's latest message ended, once it has.
    stop_reason: Option<String>,
    /// The reply is whole, and whatever follows is claude talking to the model.
    is_settled: bool,
    /// The counts of the latest message, for when claude is stopped before its result.
    latest_usage: Map<String, Value>,
    result: Option<Value>,
}

impl Listener {
    pub fn new(turn: &Turn) -> Self {
        Self {
            images_sent: count_media(&turn.blocks),
            ..Self::default()
        }
    }

    pub fn has_result(&self) -> bool {
        self.result.is_some()
    }

    /// After a refusal or a call, claude would ask the model again, at a price and to no purpose.
    pub fn is_turn_over(&self) -> bool {
        self.has_result() || (self.is_settled && self.reply.cut != Some(FinishReason::Length))
    }

    pub fn take(&mut self, event: &Value) -> Result<(), Error> {
        let counts = ["/event/message/usage", "/event/usage", "/message/usage"]
            .map(|at| event.pointer(at)?.as_object());
        let counts = counts
            .into_iter()
            .flatten()
            .flatten()
            .filter(|(_, count)| count.is_u64());
        self.latest_usage
            .extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        match text(event, "/type") {
            "result" => self.result = Some(event.clone()),
            "user" if is_set(event, "isReplay") => self.check_echo(event)?,
            _ if self.is_settled => {}
            "assistant" => self.take_message(event)?,
            "stream_event" => self.note_stop(text(event, "/event/delta/stop_reason")),
            "user" => self.take_interjection()?,
            "system" if text(event, "/subtype") == "compact_boundary" => {
                return Err(Error::CannotPassOn(
                    "it is too long, and claude replaced it with a summary".to_owned(),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// claude puts a note in the place of an image that it cannot decode, and goes on.
    fn check_echo(&self, event: &Value) -> Result<(), Error> {
        if count_media(blocks(event)) < self.images_sent {
            return Err(Error::CannotPassOn(
                "it has an image or a file that claude cannot decode".to_owned(),
            ));
        }
        Ok(())
    }

    fn take_message(&mut self, event: &Value) -> Result<(), Error> {
        match text(event, "/message/model") {
            // The echo of one of the app's turns.
            "" => {}
            SYNTHETIC if text(event, "/message/stop_reason") == "refusal" => {
                self.note_stop("refusal")
            }
            // claude has stopped asking the model to continue past the limit on output.
            SYNTHETIC if text(event, "/error") == "max_output_tokens" => {
                self.settle(Some(FinishReason::Length))
            }
            SYNTHETIC if text(event, "/api_error") == "media_removed" => {
                return Err(Error::CannotPassOn(
                    "it has an image or a file that the provider refused".to_owned(),
                ));
            }
            SYNTHETIC => return Err(failed(text(event, "/message/content/0/text"))),
            model => {
                self.has_model_spoken = true;
                self.reply.model = Some(model.to_owned());
                for block in blocks(event) {
                    match text(block, "/type") {
                        "text" => self.reply.text += text(block, "/text"),
                        "tool_use" => self
                            .reply
                            .calls
                            .push(json!({
                                "function": {"name": block.get("name"), "arguments": block.get("input")},
                            })),
                        _ => {}
                    }
                }
                self.note_stop(text(event, "/message/stop_reason"));
            }
        }
        Ok(())
    }

    fn note_stop(&mut self, reason: &str) {
        match reason {
            "" => {}
            "refusal" => self.settle(Some(FinishReason::ContentFilter)),
            "tool_use" if !self.reply.calls.is_empty() => self.settle(None),
            _ => self.stop_reason = Some(reason.to_owned()),
        }
    }

    fn settle(&mut self, cut: Option<FinishReason>) {
        (self.reply.cut, self.is_settled) = (cut, true);
    }

    /// claude has sent the model a message of its own. That is harmless only if it asks the model
    /// to continue after the limit on output.
    fn take_interjection(&mut self) -> Result<(), Error> {
        match self.stop_reason.take() {
            // It answers a call while the model's message may still have more of them.
            _ if !self.reply.calls.is_empty() => Ok(()),
            Some(reason) if is_a_limit(&reason) => Ok(()),
            Some(_) if self.reply.text.trim().is_empty() => {
                Err(failed("the model's reply was empty"))
            }
            _ => Err(failed(
                "the provider's reply broke off, and claude would have patched it up",
            )),
        }
    }

    /// For a turn of the history, which must get no reply.
    pub fn expect_no_reply(self) -> Result<(), Error> {
        let result = self.result.unwrap_or_default();
        if is_set(&result, "is_error") {
            return Err(failed(text(&result, "/result")));
        }
        if self.has_model_spoken {
            return Err(failed(
                "it answered an earlier turn of the conversation. Install a later version",
            ));
        }
        Ok(())
    }

    pub fn into_reply(mut self, has_succeeded: bool) -> Result<Reply, Error> {
        let result = self.result.take().unwrap_or_default();
        if !self.is_settled {
            self.note_stop(text(&result, "/stop_reason"));
        }
        if !self.is_settled {
            // An error has the subtype "success" too.
            let is_error = is_set(&result, "is_error")
                || text(&result, "/subtype") != "success"
                || !has_succeeded;
            if is_error || !self.has_model_spoken {
                let words = [
                    text(&result, "/result"),
                    text(&result, "/errors/0"),
                    "it gave no answer",
                ];
                return Err(failed(
                    words
                        .into_iter()
                        .find(|words| !words.is_empty())
                        .unwrap_or_default(),
                ));
            }
            if !self.reply.calls.is_empty() {
                return Err(failed(
                    "the provider's reply broke off among its tool calls",
                ));
            }
            self.reply.cut = self
                .stop_reason
                .is_some_and(|reason| is_a_limit(&reason))
                .then_some(FinishReason::Length);
        }
        let reported = result
            .get("usage")
            .cloned()
            .unwrap_or(self.latest_usage.into());
        Ok(Reply {
            usage: usage(&reported),
            ..self.reply
        })
    }
}

fn is_a_limit(stop_reason: &str) -> bool {
    ["max_tokens", "model_context_window_exceeded"].contains(&stop_reason)
}

/// Anthropic counts cached input apart, and Chat Completions as a part of the prompt.
fn usage(reported: &Value) -> Option<Value> {
    let count = |name| reported.get(name).and_then(Value::as_u64);
    let cached = count("cache_read_input_tokens").unwrap_or(0);
    let written = count("cache_creation_input_tokens").unwrap_or(0);
    let prompt = count("input_tokens")?
        .saturating_add(cached)
        .saturating_add(written);
    let completion = count("output_tokens")?;
    Some(json!({
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt.saturating_add(completion),
        "prompt_tokens_details": {"cached_tokens": cached},
    }))
}

fn failed(why: &str) -> Error {
    Error::Failed(shorten(why, 1000))
}

fn count_media(blocks: &[Value]) -> usize {
    blocks
        .iter()
        .filter(|block| ["image", "document"].contains(&text(block, "/type")))
        .count()
}

fn blocks(event: &Value) -> &[Value] {
    event
        .pointer("/message/content")
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

/// Empty where there is no string.
fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn is_set(value: &Value, flag: &str) -> bool {
    value.get(flag) == Some(&Value::Bool(true))
}
