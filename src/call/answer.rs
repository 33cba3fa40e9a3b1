//! An answer, as it is stored and served.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::chunks::{Chunk, Piece, null_as_empty};
use super::logprobs::TokenDealer;
use super::message::{self, Message, Part, Role};
use super::tool::ToolCall;
use super::{Annotation, Id, Logprobs, Reasoning, Vector, id, json};
use crate::secret::redact;

/// Serialises as `{message, finish_reason, usage, logprobs?, chunks?, templates?, valid?,
/// embeddings?}`: the stored form, which later releases must read. Deserialising checks nothing;
/// what others wrote goes through [`judge`](super::judge()).
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub(super) message: Reply,
    pub(super) finish_reason: FinishReason,
    #[serde(default)]
    pub(super) usage: Option<Map<String, Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) logprobs: Option<Logprobs>,
    /// The message again, cut where a stream cuts it.
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub(super) chunks: Vec<Chunk>,
    /// Whether templates such as `{{now}}` are filled in. If not, it is served verbatim.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub(super) templates: bool,
    /// False for a provider's answer that breaks the request's schema or `tool_choice`.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub(super) valid: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) embeddings: Vec<Vector>,
}

fn yes() -> bool {
    true
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Reply {
    #[serde(default)]
    role: Assistant,
    #[serde(default)]
    pub content: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub tool_calls: Vec<ToolCall>,
    #[serde(flatten)]
    pub reasoning: Reasoning,
    #[serde(
        default,
        deserialize_with = "null_as_empty",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub annotations: Vec<Annotation>,
}

impl Reply {
    pub fn new(content: Option<String>, tool_calls: Vec<ToolCall>) -> Self {
        Self {
            content,
            tool_calls,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Assistant {
    #[default]
    Assistant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FinishReason {
    Stop,
    Length,
    ToolCalls,
    ContentFilter,
}

impl FinishReason {
    pub(super) fn is_cut(self) -> bool {
        matches!(self, Self::Length | Self::ContentFilter)
    }
}

impl Answer {
    pub fn content(&self) -> Option<&str> {
        self.message.content.as_deref()
    }

    /// The model's words, where it declined to answer.
    pub fn refusal(&self) -> Option<&str> {
        self.message.refusal.as_deref()
    }

    /// The content, then the refusal.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.content().into_iter().chain(self.refusal())
    }

    /// Whether the model refused or was stopped, so that the answer need not be all that the
    /// request asked for.
    pub fn is_partial(&self) -> bool {
        self.refusal().is_some() || self.finish_reason.is_cut()
    }

    pub fn tool_calls(&self) -> &[ToolCall] {
        &self.message.tool_calls
    }

    /// How many calls were written to their end. Of an answer that was cut short, the last was not.
    pub fn whole_calls(&self) -> usize {
        let cut = usize::from(self.finish_reason.is_cut());
        self.tool_calls().len().saturating_sub(cut)
    }

    /// Whether it says nothing, and gives no reason for that.
    pub(super) fn is_blank(&self) -> bool {
        self.content().is_none() && self.tool_calls().is_empty() && !self.is_partial()
    }

    pub fn reasoning(&self) -> &Reasoning {
        &self.message.reasoning
    }

    pub fn annotations(&self) -> &[Annotation] {
        &self.message.annotations
    }

    pub fn logprobs(&self) -> Option<&Logprobs> {
        self.logprobs.as_ref()
    }

    /// For a stream of the content.
    pub fn token_dealer(&self) -> TokenDealer<'_> {
        TokenDealer::new(self.logprobs(), self.content().unwrap_or_default())
    }

    pub fn is_valid(&self) -> bool {
        self.valid
    }

    /// Makes the call ids that it lacks.
    pub(super) fn name_calls(&mut self) {
        let calls = self.message.tool_calls.iter_mut();
        for call in calls.filter(|call| call.id.is_empty()) {
            call.id = format!("call_{:020x}", id::random_bits());
        }
    }

    pub fn finish_reason(&self) -> FinishReason {
        self.finish_reason
    }

    /// In Chat Completions form, if the answer came with one.
    pub fn usage(&self) -> Option<&Map<String, Value>> {
        self.usage.as_ref()
    }

    /// An estimate: a token for 4 bytes.
    pub fn completion_tokens(&self) -> u64 {
        let reasoning = self.reasoning().text().map_or(0, str::len);
        (self.text_bytes() + reasoning).div_ceil(4) as u64
    }

    fn text_bytes(&self) -> usize {
        let calls = self
            .tool_calls()
            .iter()
            .map(|call| call.function.name.len() + call.function.arguments.len());
        self.texts().map(str::len).chain(calls).sum()
    }

    /// The recorded chunks, or else the text and each call whole.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        if !self.chunks.is_empty() {
            return self.chunks.iter().flat_map(Chunk::pieces).collect();
        }
        let calls = self.tool_calls().iter().enumerate();
        let calls = calls.map(|(call, made)| Piece::Arguments {
            call,
            text: &made.function.arguments,
        });
        self.content()
            .filter(|text| !text.is_empty())
            .map(Piece::Text)
            .into_iter()
            .chain(calls)
            .collect()
    }

    /// The answer as a turn of a later request.
    pub fn to_message(&self) -> Message {
        let content = self
            .texts()
            .map(|text| Part::Text(text.to_owned()))
            .collect();
        Message {
            tool_calls: self.message.tool_calls.clone(),
            ..Message::new(Role::Assistant, content)
        }
    }

    /// About the bytes that it holds on the heap.
    pub fn weight(&self) -> usize {
        let calls = self.tool_calls().iter();
        let calls: usize = calls
            .map(|call| size_of::<ToolCall>() + call.weight())
            .sum();
        let texts: usize = self.texts().map(str::len).sum();
        let usage = self
            .usage
            .iter()
            .flatten()
            .map(|(name, count)| 128 + name.len() + json::size(count))
            .sum::<usize>();
        let chunks = if self.chunks.is_empty() {
            0
        } else {
            self.text_bytes() + self.chunks.len() * 128
        };
        let numbers = self.embeddings.iter().map(|it| it.numbers().len());
        let beside = self.reasoning().weight()
            + self
                .annotations()
                .iter()
                .map(Annotation::weight)
                .sum::<usize>()
            + self.logprobs().map_or(0, Logprobs::weight);
        texts + calls + usage + chunks + beside + 4 * numbers.sum::<usize>()
    }

    /// Answers are stored unredacted, so the user is warned about one that holds a credential.
    pub fn holds_credential(&self) -> bool {
        let arguments = self
            .tool_calls()
            .iter()
            .map(|call| call.function.arguments.as_str());
        let details = self
            .annotations()
            .iter()
            .flat_map(|it| it.details().values());
        self.texts()
            .chain(arguments)
            .chain(self.reasoning().text())
            .chain(details.filter_map(Value::as_str))
            .any(redact::holds_credential)
    }

    /// At most 200 characters.
    pub fn preview(&self) -> String {
        match self.embeddings.first() {
            Some(vector) => format!("[an embedding of {} numbers]", vector.numbers().len()),
            None => message::preview(self.texts(), self.tool_calls()),
        }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Answer(..)")
    }
}

/// One of an entry's answers. The ids in replies spell this out, so they resolve after a restart or
/// an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnswerRef {
    pub entry: Id,
    pub sample: u32,
}

/// One choice of a reply, its templates not yet expanded.
#[derive(Clone, Debug)]
pub struct Served {
    pub id: AnswerRef,
    pub answer: Arc<Answer>,
}
