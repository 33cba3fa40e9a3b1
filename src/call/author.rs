//! Whose form an answer is in. semula's own forms are read strictly, and a provider's leniently.

use super::answer::Reply;
use super::fields::{Field, Fields};
use super::{Invalid, json, provider};

pub(super) const HOW_TO_WRAP: &str = r#"Give text as {"content": "…"}, JSON as a string inside it, as in {"content": "{\"label\": \"x\"}"}, and a tool call as {"tool_calls": [{"function": {"name": "…", "arguments": {…}}}]}"#;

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
        if let Some(call) = message
            .take("function_call")
            .filter(|call| !json::is_empty(&call.value))
        {
            return Err(call.invalid("is not supported: give it in `tool_calls`"));
        }
        let content = match message.take("content") {
            Some(parts) if self == Self::Provider && parts.value.is_array() => {
                provider::text_of_parts(parts)?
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
        Ok(reply)
    }
}

/// Takes the `role`, which can only be `assistant`.
pub(super) fn role(message: &mut Fields) -> Result<(), Invalid> {
    message
        .take("role")
        .filter(|role| role.value != "")
        .map_or(Ok(()), |role| role.one_of(&[("assistant", ())]))
}
