//! What a model thought before it answered. An answer keeps it. A request that echoes it is keyed
//! without it, since clients differ in whether and how they send it back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::Fields;
use super::{Invalid, json};

/// The members of a chat message that echo it.
pub(super) const OF_A_MESSAGE: [&str; 4] = [
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
];

/// The members of a tool call that hold a provider's signature of it.
pub(super) const OF_A_CALL: [&str; 3] = [
    "extra_content",
    "provider_specific_fields",
    "thought_signature",
];

/// Whether a part, a block or an item of this type echoes it.
pub fn is_reasoning(kind: &str) -> bool {
    matches!(kind, "reasoning" | "thinking" | "redacted_thinking")
}

/// Providers have two names for its text, and an app reads the one that its provider uses.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reasoning {
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    /// Signed or encrypted, for the provider to get back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reasoning_details: Vec<Value>,
}

impl Reasoning {
    /// Takes only members of the right kind, and leaves the others to be refused or passed over.
    pub(super) fn take_from(message: &mut Fields) -> Result<Self, Invalid> {
        let mut text = |key| match message.peek(key).is_some_and(Value::is_string) {
            true => message.text(key),
            false => Ok(None),
        };
        let mut reasoning = Self {
            reasoning: text("reasoning")?,
            reasoning_content: text("reasoning_content")?,
            reasoning_details: Vec::new(),
        };
        if message
            .peek("reasoning_details")
            .is_some_and(Value::is_array)
        {
            let details = &mut reasoning.reasoning_details;
            *details = message.list("reasoning_details", |detail| detail.keep())?;
            details.iter_mut().for_each(json::round_long_numbers);
        }
        Ok(reasoning)
    }

    /// For a provider that gives it among the parts of the content.
    pub(super) fn or_text(&mut self, text: String) {
        if self.text().is_none() && !text.is_empty() {
            self.reasoning_content = Some(text);
        }
    }

    pub(super) fn append(&mut self, next: Self) {
        for (text, piece) in [
            (&mut self.reasoning, next.reasoning),
            (&mut self.reasoning_content, next.reasoning_content),
        ] {
            if let Some(piece) = piece {
                text.get_or_insert_default().push_str(&piece);
            }
        }
        self.reasoning_details.extend(next.reasoning_details);
    }

    pub fn text(&self) -> Option<&str> {
        let text = self.reasoning_content.as_ref().or(self.reasoning.as_ref());
        text.map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.text().is_none() && self.reasoning_details.is_empty()
    }

    /// About the bytes that it holds on the heap.
    pub(super) fn weight(&self) -> usize {
        let texts = self.reasoning.iter().chain(&self.reasoning_content);
        let details = self.reasoning_details.iter();
        let details = details.map(|detail| 512 + json::size(detail));
        texts.map(String::len).chain(details).sum()
    }
}
