//! A request as the upstream is asked it, and the upstream's reply as an answer. The upstream
//! speaks Chat Completions, whichever API the app used.

mod conversation;
mod refusal;
mod tools;

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::message::Message;
use super::params::is_bookkeeping_or_delivery;
use super::{Answer, Api, Invalid, Request, embedding, json, judge, payload, provider, schema};
use crate::runner::Printed;
use conversation::Conversation;
use refusal::cannot_send;
use tools::FlatTools;

/// The parameters of Chat Completions that shape an answer.
const STANDARD: [&str; 17] = [
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_tokens",
    "model",
    "moderation",
    "parallel_tool_calls",
    "prediction",
    "presence_penalty",
    "reasoning_effort",
    "seed",
    "stop",
    "temperature",
    "top_logprobs",
    "top_p",
    "verbosity",
];

/// What other providers add to Chat Completions. They are sent when an app of that API sends them.
/// Nothing else is: gateways obey fields such as `api_base`, which would steer the operator's key.
const EXTENSIONS: [&str; 33] = [
    "add_generation_prompt",
    "chat_template_kwargs",
    "continue_final_message",
    "enable_thinking",
    "grammar",
    "guided_choice",
    "guided_grammar",
    "guided_json",
    "guided_regex",
    "ignore_eos",
    "include_reasoning",
    "include_stop_str_in_output",
    "json_schema",
    "length_penalty",
    "min_p",
    "min_tokens",
    "mirostat",
    "mirostat_eta",
    "mirostat_tau",
    "random_seed",
    "reasoning",
    "reasoning_format",
    "repeat_penalty",
    "repetition_penalty",
    "safe_prompt",
    "skip_special_tokens",
    "stop_token_ids",
    "structured_outputs",
    "thinking",
    "thinking_budget",
    "top_a",
    "top_k",
    "typical_p",
];

/// Those of the Embeddings API, then what other providers add to it.
const OF_EMBEDDINGS: [&str; 11] = [
    "model",
    "dimensions",
    "encoding_format",
    "embd_normalize",
    "input_type",
    "normalized",
    "output_dimension",
    "task",
    "truncate",
    "truncate_prompt_tokens",
    "truncation",
];

impl Request {
    /// The body for the upstream, of a call that came in `api`. `model` replaces the app's chat
    /// model. An error names what cannot be put to it.
    pub fn for_upstream(&self, api: Api, model: Option<&str>) -> Result<Vec<u8>, Invalid> {
        let mut body = Map::new();
        for (name, value) in &self.params.plain {
            let name = self.sent_name(api, name, value)?;
            body.extend(name.map(|name| (name.to_owned(), value.clone())));
        }
        if api == Api::Embeddings {
            let inputs = self.messages.iter().map(Message::to_input).collect();
            body.insert("input".into(), inputs);
        } else {
            body.extend(model.map(|model| ("model".into(), model.into())));
            if api != Api::Chat && model.or(self.model()).is_some_and(refuses_max_tokens) {
                let limit = body.shift_remove("max_tokens");
                body.extend(limit.map(|limit| ("max_completion_tokens".into(), limit)));
            }
            self.add_conversation(api, &mut body)?;
        }
        Ok(serde_json::to_vec(&body).unwrap_or_default())
    }

    /// `None` for a parameter that changes no answer.
    fn sent_name<'n>(
        &self,
        api: Api,
        name: &'n str,
        value: &Value,
    ) -> Result<Option<&'n str>, Invalid> {
        let has_only = |keys: &[&str]| {
            let members = value.as_object();
            members.is_some_and(|members| members.keys().all(|key| keys.contains(&key.as_str())))
        };
        match (api, name) {
            _ if is_bookkeeping_or_delivery(name) => Ok(None),
            (Api::Embeddings, _) if OF_EMBEDDINGS.contains(&name) => Ok(Some(name)),
            (Api::Embeddings, _) => Err(cannot_send(name, "the Embeddings API has no such field")),
            (Api::Chat, _) if EXTENSIONS.contains(&name) => Ok(Some(name)),
            // The upstream refuses an input that is too long, so nothing is cut unseen.
            (Api::Responses, "truncation" | "max_tool_calls") => Ok(None),
            // `context` says which echoed reasoning the model sees, and it is sent none.
            (Api::Responses, "reasoning")
                if has_only(&["summary", "generate_summary", "context"]) =>
            {
                Ok(None)
            }
            (Api::Messages, "thinking") if *value == json!({"type": "disabled"}) => Ok(None),
            _ if STANDARD.contains(&name) => Ok(Some(name)),
            _ => Err(cannot_send(name, "Chat Completions has no such field")),
        }
    }

    fn add_conversation(&self, api: Api, body: &mut Map<String, Value>) -> Result<(), Invalid> {
        let tools = &FlatTools::new(self);
        let offered = tools.definitions(api)?;
        let conversation = Conversation::new(api, &self.messages, tools)?;
        body.insert("messages".into(), conversation.to_value());
        body.extend(
            conversation
                .effort
                .map(|effort| ("reasoning_effort".into(), effort)),
        );
        // Only Chat Completions refuses a choice among no tools.
        let has_choice = api == Api::Chat || !offered.is_empty();
        if !offered.is_empty() {
            body.insert("tools".into(), json!(offered));
        }
        if let Some(choice) = self.params.tool_choice.as_ref().filter(|_| has_choice) {
            body.insert("tool_choice".into(), json!(tools.choice(choice)?));
        }
        if !has_choice {
            body.shift_remove("parallel_tool_calls");
        }
        if api == Api::Responses && body.contains_key("top_logprobs") {
            // Chat Completions takes the one only with the other.
            body.insert("logprobs".into(), true.into());
        }
        if let Some(format) = &self.params.response_format {
            body.insert("response_format".into(), json!(format));
        }
        Ok(())
    }
}

/// OpenAI's reasoning models take only `max_completion_tokens`, which Ollama would pass over.
fn refuses_max_tokens(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or_default();
    matches!(
        name.as_bytes(),
        [b'o', b'1'..=b'9', ..] | [b'g', b'p', b't', b'-', b'5'..=b'9', ..]
    )
}

/// Reads the upstream's reply. One that breaks the request's schema or `tool_choice` is what the
/// app would have got, so it is kept and marked. An error says that the reply holds no answer.
pub fn judge_completion(request: &Request, reply: &Printed) -> Result<Answer, Invalid> {
    if request.is_embedding() {
        return embedding::judge(request, reply.text());
    }
    let completion = json::parse_exact(reply.text())
        .ok()
        .filter(|value| value.is_object() && provider::is_completion(value))
        .ok_or_else(|| Invalid::at("", "of the reply is not a chat completion"))?;
    let ending = completion.pointer("/choices/0/finish_reason");
    let has_stopped = ending.is_some_and(|ending| ending == "stop");
    let mut answer = payload::read_even_if_blank(completion)?;
    // Gemini may have nothing to add to a tool's result, and gpt-oss may only think.
    if answer.is_blank() && !has_stopped {
        return Err(payload::blank());
    }
    answer.templates = false;
    // Some servers give parallel calls one id, and clients then cannot tell them apart.
    let mut ids = HashSet::new();
    for call in &mut answer.message.tool_calls {
        if !ids.insert(call.id.clone()) {
            call.id.clear();
        }
    }
    answer.name_calls();
    // It came whole, and its calls may be renamed.
    answer.chunks.clear();
    FlatTools::new(request).restore_names(&mut answer.message.tool_calls);
    let verdict = schema::with_schemas(request, |schemas| {
        judge::validate(request, schemas, &answer)
    });
    answer.valid = verdict.is_ok() && !answer.is_blank();
    Ok(answer)
}
