//! A Responses request as the canonical one, with what it refers to written out.

use serde_json::Value;

use super::Reply;
use super::ids::{self, Issued, Names};
use crate::call::chat::{self, Nesting};
use crate::call::fields::{Field, Fields};
use crate::call::message::{Message, Part, Role, ToolCall};
use crate::call::request::{Format, Tool};
use crate::call::{Answer, Invalid, Request, json};
use crate::dialect::Resolved;

/// A short id may stand for a long answer, many times over.
const MAX_REFERENCED_BYTES: usize = 32 << 20;

const ROLES: [(&str, Role); 4] = [
    ("user", Role::User),
    ("assistant", Role::Assistant),
    ("system", Role::System),
    ("developer", Role::Developer),
];

pub fn read(mut body: Fields, resolved: &Resolved) -> Result<(Request, Box<Reply>), Invalid> {
    refuse_unsupported(&mut body)?;
    let instructions = body.text("instructions")?;
    let previous = body.text("previous_response_id")?;
    let mut conversation = Conversation {
        messages: Vec::new(),
        resolved,
        referenced_bytes: 0,
    };
    conversation.messages.extend(
        instructions
            .clone()
            .map(|text| Message::new(Role::System, vec![Part::Text(text)])),
    );
    if let Some(id) = &previous {
        conversation.continue_from(id)?;
    }
    match body.take("input") {
        None => {}
        Some(Field {
            value: Value::String(text),
            ..
        }) => conversation.say(Role::User, vec![Part::Text(text)]),
        Some(items) if items.value.is_array() => {
            items.items()?.try_for_each(|item| conversation.add(item))?
        }
        Some(other) => return Err(other.expected("a string or an array of items")),
    }
    if conversation.messages.is_empty() {
        return Err(body.invalid("input", "is required and must not be empty"));
    }
    let tools = body.list("tools", tool)?;
    let tool_choice = body
        .take("tool_choice")
        .filter(|choice| !json::is_empty(&choice.value));
    let tool_choice = tool_choice
        .map(|choice| chat::tool_choice(choice, Nesting::Flat))
        .transpose()?;
    let format = rename_params(&mut body)?;
    let request = Request {
        messages: conversation.messages,
        tools,
        params: chat::params(body, tool_choice, format)?,
    };
    let reply = Reply::new(&request, instructions, previous);
    Ok((request, Box::new(reply)))
}

fn refuse_unsupported(body: &mut Fields) -> Result<(), Invalid> {
    for (name, why) in [
        ("background", "semula answers on the connection that asked"),
        (
            "conversation",
            "semula keeps no conversations, so use `previous_response_id`",
        ),
        (
            "prompt",
            "semula keeps no prompt templates, so send the text",
        ),
        ("top_logprobs", "a recording has no token probabilities"),
        ("messages", "this API takes the conversation as `input`"),
    ] {
        body.refuse(name, why)?;
    }
    let included = body.peek("include").and_then(Value::as_array);
    if included.is_some_and(|included| {
        included
            .iter()
            .any(|name| name == "message.output_text.logprobs")
    }) {
        return Err(body.invalid(
            "include",
            "asks for logprobs, but a recording has no token probabilities",
        ));
    }
    body.ignore(&["stream_options"]);
    Ok(())
}

/// Gives parameters their Chat Completions names, and takes out the output format.
fn rename_params(body: &mut Fields) -> Result<Option<Format>, Invalid> {
    if let Some(limit) = body.take("max_output_tokens") {
        body.put("max_tokens", limit.count()?.into());
    }
    if let Some(mut reasoning) = body.object("reasoning")? {
        if let Some(effort) = reasoning.text("effort")? {
            body.put("reasoning_effort", effort.into());
        }
        body.put("reasoning", reasoning.rest()?.into());
    }
    let Some(mut text) = body.object("text")? else {
        return Ok(None);
    };
    if let Some(verbosity) = text.text("verbosity")? {
        body.put("verbosity", verbosity.into());
    }
    let format = chat::format(text.take("format"), Nesting::Flat)?;
    text.finish().map(|()| format)
}

fn tool(field: Field) -> Result<Tool, Invalid> {
    let mut fields = field.object()?;
    chat::function_kind(&mut fields)?;
    chat::function(fields, "parameters")
}

fn part(mut fields: Fields) -> Result<Part, Invalid> {
    let part = match fields.need_text("type")?.as_str() {
        "input_text" | "output_text" | "text" => Part::Text(fields.need("text")?.string()?),
        "refusal" => Part::Text(fields.need("refusal")?.string()?),
        "input_image" => {
            fields.refuse(
                "file_id",
                "semula keeps no uploads, so send the data inline",
            )?;
            Part::image(fields.need_text("image_url")?, fields.text("detail")?)
        }
        "input_file" => return chat::file(fields),
        other => {
            return Err(chat::unsupported(
                &fields,
                other,
                "text, images and inline files",
            ));
        }
    };
    // Clients echo these from a reply, whose text they repeat.
    fields.ignore(&["annotations", "logprobs", "parsed"]);
    chat::finish_part(fields, part)
}

struct Conversation<'r> {
    messages: Vec<Message>,
    resolved: &'r Resolved,
    referenced_bytes: usize,
}

impl<'r> Conversation<'r> {
    fn look_up(&self, id: &str) -> Option<(Names, Option<&'r Request>, &'r Answer)> {
        let issued = Issued::parse(id)?;
        self.resolved
            .get(&issued.answer)
            .map(|(request, answer)| (issued.names, request.as_deref(), answer))
    }

    fn continue_from(&mut self, id: &str) -> Result<(), Invalid> {
        let Some((Names::Response { instructed }, Some(request), answer)) = self.look_up(id) else {
            return Err(ids::unknown("previous_response_id"));
        };
        let mut earlier = request.messages.iter().peekable();
        earlier.next_if(|first| instructed && matches!(first.role, Role::System | Role::Developer));
        self.messages
            .extend(earlier.cloned().chain([answer.to_message()]));
        Ok(())
    }

    fn add(&mut self, field: Field) -> Result<(), Invalid> {
        let is_reference = ids::is_reference(&field.value);
        let mut item = field.object()?;
        match item.text("type")?.as_deref() {
            _ if is_reference => self.repeat(&item.need_text("id")?, &item.path_of("id"))?,
            None | Some("message") => {
                self.say(
                    item.need("role")?.one_of(&ROLES)?,
                    chat::content(item.take("content"), part)?,
                );
            }
            Some("function_call") => {
                let (id, name) = (item.need_text("call_id")?, item.need_text("name")?);
                self.call(ToolCall::new(
                    id,
                    name,
                    chat::arguments(item.take("arguments"))?,
                ));
            }
            Some("function_call_output") => {
                let id = item.need_text("call_id")?;
                self.messages.push(Message::tool_result(
                    id,
                    chat::content(item.take("output"), part)?,
                ));
                // The call that it is paired with has the name.
                item.ignore(&["name"]);
            }
            Some(other) => {
                return Err(chat::unsupported(
                    &item,
                    other,
                    "messages, function calls, their outputs and item references",
                ));
            }
        }
        item.ignore(&["id", "status", "phase", "parsed_arguments"]);
        item.finish()
    }

    fn repeat(&mut self, id: &str, param: &str) -> Result<(), Invalid> {
        let (names, _, answer) = self.look_up(id).ok_or_else(|| ids::unknown(param))?;
        match names {
            Names::Text if answer.texts().next().is_some() || answer.is_partial() => {
                self.referenced_bytes += answer.texts().map(str::len).sum::<usize>();
                self.say(
                    Role::Assistant,
                    answer
                        .texts()
                        .map(|text| Part::Text(text.to_owned()))
                        .collect(),
                );
            }
            Names::Call(index) => {
                let call = answer
                    .tool_calls()
                    .get(index)
                    .ok_or_else(|| ids::unknown(param))?;
                self.referenced_bytes +=
                    call.id.len() + call.function.name.len() + call.function.arguments.len();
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
    fn say(&mut self, role: Role, content: Vec<Part>) {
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
