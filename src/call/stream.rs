//! Reads an answer that is given as a stream, and adds its chunks up to a whole message.

use std::collections::HashMap;

use serde_json::Value;

use super::answer::Reply;
use super::author::{Author, SIGNATURE};
use super::chunks::{CallChunk, Chunk};
use super::fields::{Field, Fields};
use super::tool::{ToolCall, ToolKind};
use super::{Invalid, chat, json};

/// The chunks so far, and the message that they add up to.
#[derive(Default)]
pub(super) struct Stream {
    chunks: Vec<Chunk>,
    reply: Reply,
    /// The call that each of a provider's indexes stands for now.
    positions: HashMap<u64, usize>,
}

impl Stream {
    /// A string or a delta.
    pub fn push(&mut self, field: Field, author: Author) -> Result<(), Invalid> {
        let chunk = match field.value {
            Value::String(text) => Chunk {
                content: Some(text),
                tool_calls: Vec::new(),
            },
            Value::Object(_) => self.delta(field.object()?, author)?,
            _ => return Err(field.expected("a string or a delta")),
        };
        if let Some(text) = &chunk.content {
            self.reply.content.get_or_insert_default().push_str(text);
        }
        if chunk.pieces().next().is_some() {
            self.chunks.push(chunk);
        }
        Ok(())
    }

    fn delta(&mut self, mut delta: Fields, author: Author) -> Result<Chunk, Invalid> {
        let Reply {
            content,
            refusal,
            reasoning,
            annotations,
            ..
        } = author.words(&mut delta)?;
        self.reply.reasoning.append(reasoning);
        self.reply.annotations.extend(annotations);
        if let Some(words) = refusal {
            self.reply.refusal.get_or_insert_default().push_str(&words);
        }
        let tool_calls = delta.list("tool_calls", |call| self.call(call.object()?, author))?;
        author.finish(delta).map(|()| Chunk {
            content,
            tool_calls,
        })
    }

    fn call(&mut self, mut fields: Fields, author: Author) -> Result<CallChunk, Invalid> {
        let kind = chat::call_kind(&mut fields)?;
        let mut id = fields.text("id")?;
        let (mut name, mut namespace, mut text) = (None, None, String::new());
        if let Some(mut given) = fields.object(kind.name())? {
            (name, namespace) = (given.text("name")?, given.text("namespace")?);
            text = chat::input(kind, &mut given)?;
            author.finish(given)?;
        }
        let given = fields.take("index").map(Field::count).transpose()?;
        let index = match given {
            _ if author == Author::Provider => self.position_of(given, &mut id, name.as_deref()),
            Some(index) => usize::try_from(index).unwrap_or(usize::MAX),
            None if name.is_some() => self.reply.tool_calls.len(),
            None => self.reply.tool_calls.len().saturating_sub(1),
        };
        let calls = &mut self.reply.tool_calls;
        if index == calls.len() {
            let name = name.clone().ok_or_else(|| {
                let key = format!("{}.name", kind.name());
                fields.invalid(&key, "is required in the first chunk of a call")
            })?;
            calls.push(ToolCall {
                kind,
                ..ToolCall::new(id.clone().unwrap_or_default(), name, String::new())
            });
        }
        let call = calls
            .get_mut(index)
            .ok_or_else(|| fields.invalid("index", "must count up from 0 without gaps"))?;
        let renamed = name
            .as_ref()
            .is_some_and(|name| *name != call.function.name);
        if renamed || id.as_ref().is_some_and(|id| *id != call.id) {
            return Err(fields.invalid(
                "index",
                "belongs to an earlier call with another name or id",
            ));
        }
        call.function.arguments.push_str(&text);
        call.namespace = namespace.or(call.namespace.take());
        call.take_extras(&mut fields, &SIGNATURE)?;
        author.finish(fields).map(|()| CallChunk {
            index,
            id,
            kind: call.kind,
            name,
            text,
        })
    }

    /// Providers count calls from 0 or from 1, give them all one index or none, and may repeat a
    /// call's name or make up a new id with each piece. So only another name, or another id after
    /// whole arguments, begins a call at an index.
    fn position_of(
        &mut self,
        index: Option<u64>,
        id: &mut Option<String>,
        name: Option<&str>,
    ) -> usize {
        let calls = &mut self.reply.tool_calls;
        let (next, last) = (calls.len(), calls.len().saturating_sub(1));
        let position = match index {
            Some(index) => self.positions.entry(index).or_insert(next),
            None => &mut { last },
        };
        if let Some(call) = calls.get_mut(*position) {
            let is_whole = || {
                let arguments = &call.function.arguments;
                !call.kind.is_function()
                    || (arguments.trim_end().ends_with('}') && json::is_json(arguments))
            };
            let is_another = |name| {
                name != call.function.name
                    || (id.as_ref() != Some(&call.id)
                        && (id.is_some() || index.is_none())
                        && is_whole())
            };
            if name.is_some_and(is_another) {
                *position = next;
            } else if let Some(late) = id.take().filter(|_| call.id.is_empty()) {
                call.id = late;
            }
        }
        *position
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.reply.refusal.is_none()
    }

    pub fn finish(mut self) -> (Reply, Vec<Chunk>) {
        for (index, call) in self.reply.tool_calls.iter_mut().enumerate() {
            if call.kind.is_function() && call.function.arguments.is_empty() {
                call.function.arguments = "{}".to_owned();
                self.chunks.push(Chunk {
                    content: None,
                    tool_calls: vec![CallChunk {
                        index,
                        id: None,
                        kind: ToolKind::Function,
                        name: None,
                        text: "{}".to_owned(),
                    }],
                });
            }
        }
        (self.reply, self.chunks)
    }
}
