//! The items of a Responses request as messages, with what they refer to written out.

use super::hosted;
use super::ids::{self, Issued, Names};
use crate::call::block::{Block, NO_UPLOADS};
use crate::call::chat;
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role};
use crate::call::tool::{ToolCall, ToolKind};
use crate::call::{Answer, Invalid, Request};
use crate::dialect::Resolved;

/// A short id may stand for a long answer, many times over.
const MAX_REFERENCED_BYTES: usize = 32 << 20;

const ROLES: [(&str, Role); 4] = [
    ("user", Role::User),
    ("assistant", Role::Assistant),
    ("system", Role::System),
    ("developer", Role::Developer),
];

/// Where an item came from, which no model sees. The last is codex's, and differs in every run.
const PROVENANCE: [&str; 3] = [
    "created_by",
    "provider_data",
    "internal_chat_message_metadata_passthrough",
];

fn part(mut fields: Fields) -> Result<Part, Invalid> {
    let part = match fields.need_text("type")?.as_str() {
        "input_text" | "output_text" | "text" => Part::Text(fields.need("text")?.string()?),
        "refusal" => Part::Text(fields.need("refusal")?.string()?),
        "input_image" => {
            fields.refuse("file_id", NO_UPLOADS)?;
            Part::image(fields.need_text("image_url")?, fields.text("detail")?)
        }
        "input_file" => return chat::file(fields),
        other => return Block::read(other, fields).map(Part::Other),
    };
    chat::finish_part(fields, part)
}

pub struct Conversation<'r> {
    pub messages: Vec<Message>,
    resolved: &'r Resolved,
    referenced_bytes: usize,
}

impl<'r> Conversation<'r> {
    pub fn new(resolved: &'r Resolved) -> Self {
        Self {
            messages: Vec::new(),
            resolved,
            referenced_bytes: 0,
        }
    }

    fn look_up(&self, id: &str) -> Option<(Names, Option<&'r Request>, &'r Answer)> {
        let issued = Issued::parse(id)?;
        self.resolved
            .get(&issued.answer)
            .map(|(request, answer)| (issued.names, request.as_deref(), answer))
    }

    pub fn continue_from(&mut self, id: &str) -> Result<(), Invalid> {
        let Some((Names::Response { instructed }, Some(request), answer)) = self.look_up(id) else {
            return Err(ids::unknown("previous_response_id"));
        };
        let mut earlier = request.messages.iter().peekable();
        earlier.next_if(|first| instructed && matches!(first.role, Role::System | Role::Developer));
        self.messages
            .extend(earlier.cloned().chain([answer.to_message()]));
        Ok(())
    }

    pub fn add(&mut self, field: Field) -> Result<(), Invalid> {
        let is_reference = ids::is_reference(&field.value);
        let mut item = field.object()?;
        item.ignore(&PROVENANCE);
        match item.text("type")?.as_deref() {
            _ if is_reference => self.repeat(&item.need_text("id")?, &item.path_of("id"))?,
            None | Some("message") => {
                self.say(
                    item.need("role")?.one_of(&ROLES)?,
                    chat::content(item.take("content"), part)?,
                );
            }
            Some("reasoning") => return Ok(()),
            Some("function_call") => self.read_call(ToolKind::Function, &mut item)?,
            Some("custom_tool_call") => self.read_call(ToolKind::Custom, &mut item)?,
            // One without a `call_id` is a report that the app sends of its own accord.
            Some("function_call_output" | "custom_tool_call_output")
                if item.peek("call_id").is_some() || item.peek("name").is_none() =>
            {
                let id = item.need_text("call_id")?;
                self.messages.push(Message::tool_result(
                    id,
                    chat::content(item.take("output"), part)?,
                ));
                // The call that it is paired with has these.
                item.ignore(&["name", "namespace", "caller"]);
            }
            Some(other) => {
                let role = item.take("role").map(|it| it.one_of(&ROLES)).transpose()?;
                self.messages.push(hosted::message(other, role, item)?);
                return Ok(());
            }
        }
        item.ignore(&["id", "status", "phase", "parsed_arguments"]);
        item.finish()
    }

    fn read_call(&mut self, kind: ToolKind, item: &mut Fields) -> Result<(), Invalid> {
        let mut call = chat::call(kind, item.need_text("call_id")?, item)?;
        chat::take_manner(&mut call, item)?;
        self.call(call);
        Ok(())
    }

    fn repeat(&mut self, id: &str, param: &str) -> Result<(), Invalid> {
        if id.starts_with(ids::REASONING) {
            return Ok(());
        }
        let (names, _, answer) = self.look_up(id).ok_or_else(|| ids::unknown(param))?;
        match names {
            Names::Text
                if answer.texts().next().is_some() || answer.is_partial() || !answer.is_valid() =>
            {
                self.referenced_bytes += answer.texts().map(str::len).sum::<usize>();
                self.say(
                    Role::Assistant,
                    answer
                        .texts()
                        .map(|text| Part::Text(text.to_owned()))
                        .collect(),
                );
            }
            Names::Call(_, index) => {
                let call = answer
                    .tool_calls()
                    .get(index)
                    .ok_or_else(|| ids::unknown(param))?;
                self.referenced_bytes += call.weight();
                self.call(call.clone());
            }
            _ => return Err(ids::unknown(param)),
        }
        if self.referenced_bytes > MAX_REFERENCED_BYTES {
            return Err(Invalid::at(
                param,
                "brings the referenced items to more than 32 MiB",
            ));
        }
        Ok(())
    }

    /// Text and calls that follow each other are one turn, as in the other APIs.
    pub fn say(&mut self, role: Role, content: Vec<Part>) {
        let message = Message::new(role, content);
        match self
            .messages
            .last_mut()
            .filter(|last| role == Role::Assistant && !last.tool_calls.is_empty())
        {
            Some(turn) => turn.content.extend(message.content),
            None => self.messages.push(message),
        }
    }

    fn call(&mut self, call: ToolCall) {
        match self
            .messages
            .last_mut()
            .filter(|last| last.role == Role::Assistant)
        {
            Some(turn) => turn.tool_calls.push(call),
            None => self.messages.push(Message {
                tool_calls: vec![call],
                ..Message::new(Role::Assistant, Vec::new())
            }),
        }
    }
}
