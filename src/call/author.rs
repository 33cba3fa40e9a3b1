//! Whose form an answer is in. semula's own forms are read strictly, and a provider's leniently.

use super::answer::Reply;
use super::fields::{Field, Fields};
use super::{Annotation, Invalid, Reasoning, json, provider};

pub(super) const HOW_TO_WRAP: &str = r#"Give text as {"content": "…"}, JSON as a string inside it, as in {"content": "{\"label\": \"x\"}"}, and a tool call as {"tool_calls": [{"function": {"name": "…", "arguments": {…}}}]}"#;

/// Of a tool call. Gemini refuses a conversation in which a call comes back without it.
pub(super) const SIGNATURE: [&str; 1] = ["extra_content"];

/// Parts of the answer itself. Passed over as a vendor's keys, they would leave half an answer.
const UNKEPT: [(&str, &str); 3] = [
    ("function_call", "give it in `tool_calls`"),
    ("images", "only text can be kept"),
    ("audio", "only text can be kept"),
];

/// Whose form is being read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Author {
    #[default]
    Ours,
    Provider,
}

impl Author {
    /// Deals with the keys that are left.
    pub fn finish(self, fields: Fields) -> Result<(), Invalid> {
        if self == Self::Ours {
            fields.finish()
        } else {
            Ok(())
        }
    }

    /// Takes all that a message or a delta says but its tool calls.
    pub fn words(self, message: &mut Fields) -> Result<Reply, Invalid> {
        role(message)?;
        for (key, why) in UNKEPT {
            if let Some(given) = message.take(key).filter(|it| !json::is_empty(&it.value)) {
                return Err(given.invalid(format_args!("is not supported: {why}")));
            }
        }
        let mut reasoning = Reasoning::take_from(message)?;
        let content = match message.take("content") {
            Some(parts) if self == Self::Provider && parts.value.is_array() => {
                let (text, thinking) = provider::text_of_parts(parts)?;
                reasoning.or_text(thinking);
                text
            }
            text => text
                .map(Field::string)
                .transpose()
                .map_err(|wrong| Invalid {
                    message: format!("{} {HOW_TO_WRAP}.", wrong.message),
                    ..wrong
                })?,
        };
        let mut reply = Reply::new(content, Vec::new());
        reply.refusal = message.text("refusal")?;
        reply.reasoning = reasoning;
        reply.annotations = self.annotations(message)?;
        Ok(reply)
    }

    /// A provider's list may hold what is no annotation.
    fn annotations(self, message: &mut Fields) -> Result<Vec<Annotation>, Invalid> {
        if self == Self::Ours {
            return message.list("annotations", Annotation::read);
        }
        let given = message.take("annotations").and_then(|it| it.items().ok());
        let read = given.into_iter().flatten().map(Annotation::read);
        Ok(read.filter_map(Result::ok).collect())
    }
}

/// Takes the `role`, which can only be `assistant`.
pub(super) fn role(message: &mut Fields) -> Result<(), Invalid> {
    message
        .take("role")
        .filter(|role| role.value != "")
        .map_or(Ok(()), |role| role.one_of(&[("assistant", ())]))
}
