//! Embeddings as requests and answers. Each input is a message with the role `input`, so that it
//! is redacted, keyed, stored and searched as any other request is.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::message::{Message, Part, Role};
use super::request::Params;
use super::vector::{MAX_DIMENSIONS, Vector};
use super::{Answer, Invalid, Request, payload};

/// The key of an input that is given as a model's token numbers, in the place of text.
const TOKENS: &str = "tokens";

impl Message {
    pub fn text_to_embed(text: String) -> Self {
        Self::new(Role::Input, vec![Part::Text(text)])
    }

    pub fn tokens_to_embed(tokens: Value) -> Self {
        Self {
            extra: Map::from_iter([(TOKENS.to_owned(), tokens)]),
            ..Self::new(Role::Input, Vec::new())
        }
    }

    /// As the API takes it.
    pub(super) fn to_input(&self) -> Value {
        let text = || {
            json!(
                self.content
                    .iter()
                    .filter_map(Part::text)
                    .collect::<String>()
            )
        };
        self.extra.get(TOKENS).cloned().unwrap_or_else(text)
    }

    /// Exact for token numbers, and else a token for 4 bytes.
    pub fn input_tokens(&self) -> u64 {
        let bytes = self.content.iter().filter_map(Part::text).map(str::len);
        let given = self.extra.get(TOKENS).and_then(Value::as_array);
        given.map_or(bytes.sum::<usize>().div_ceil(4), Vec::len) as u64
    }
}

impl Request {
    pub fn is_embedding(&self) -> bool {
        self.messages
            .first()
            .is_some_and(|it| it.role == Role::Input)
    }

    pub fn embedding(inputs: Vec<Message>, plain: Map<String, Value>) -> Self {
        Self {
            messages: inputs,
            tools: Vec::new(),
            params: Params {
                plain,
                tool_choice: None,
                response_format: None,
                has_stray_logprobs: false,
            },
        }
    }

    /// Each input of a batch as a request of its own, which is how it is kept.
    pub fn into_inputs(self) -> impl Iterator<Item = Self> {
        let mut plain = self.params.plain;
        // Either format is served from the same numbers.
        plain.shift_remove("encoding_format");
        let alone = move |input| Self::embedding(vec![input], plain.clone());
        self.messages.into_iter().map(alone)
    }
}

impl Answer {
    /// One for each input of its request, and none unless that is for embeddings.
    pub fn vectors(&self) -> &[Vector] {
        &self.embeddings
    }

    /// The answers to [`Request::into_inputs`]. A provider counts tokens only for a whole batch.
    pub fn for_each_input(&self) -> impl Iterator<Item = Self> {
        let alone = |vector: &Vector| Self::of_vectors(vec![vector.clone()], None);
        self.embeddings.iter().map(alone)
    }

    fn of_vectors(embeddings: Vec<Vector>, usage: Option<Map<String, Value>>) -> Self {
        let mut answer = Self {
            embeddings,
            usage,
            ..payload::text("")
        };
        answer.message.content = None;
        answer
    }
}

/// Ours has `embeddings`, and a provider's has `data`.
#[derive(Deserialize)]
struct Given {
    embeddings: Option<Vec<Vector>>,
    data: Option<Vec<Item>>,
    usage: Option<Usage>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Item {
    embedding: Vector,
    index: Option<usize>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    total_tokens: Option<u32>,
}

/// Reads straight into floats: as JSON values, a large batch would take gigabytes.
pub(super) fn judge(request: &Request, json: &str) -> Result<Answer, Invalid> {
    let inputs = request.messages.len();
    let wrong = |what: &str| Invalid::at("embeddings", what);
    let given = serde_json::from_str::<Given>(json.trim_start_matches('\u{feff}')).ok();
    let Some(given) = given.filter(|given| given.error.is_none()) else {
        return Err(wrong(&format!(
            "must be a list of vectors, each 1 to {MAX_DIMENSIONS} finite numbers, or the base64 \
             of as many 32-bit floats"
        )));
    };
    let vectors = match (given.embeddings, given.data) {
        (Some(vectors), None) => vectors,
        (None, Some(items)) => {
            in_order(items).ok_or_else(|| wrong("must give each `index` once"))?
        }
        _ => return Err(wrong("is required, as this call asks for embeddings")),
    };
    if vectors.len() != inputs {
        return Err(wrong(&format!("must hold {inputs}: one for each input")));
    }
    let mut lengths = vectors.iter().map(|vector| vector.numbers().len());
    if lengths
        .next()
        .is_some_and(|first| lengths.any(|other| other != first))
    {
        return Err(wrong("must all be of one length"));
    }
    let tokens = given
        .usage
        .and_then(|it| it.prompt_tokens.or(it.total_tokens));
    let usage = tokens.map(|count| Map::from_iter([("prompt_tokens".to_owned(), count.into())]));
    Ok(Answer::of_vectors(vectors, usage))
}

/// By `index`, else a vector would be kept for another's text. Gemini leaves out an index of 0.
fn in_order(items: Vec<Item>) -> Option<Vec<Vector>> {
    let numbered = items.into_iter().enumerate();
    let mut items: Vec<_> = numbered
        .map(|(position, item)| (item.index.unwrap_or(position), item.embedding))
        .collect();
    items.sort_by_key(|(index, _)| *index);
    let placed = items.into_iter().enumerate();
    placed
        .map(|(position, (index, vector))| (index == position).then_some(vector))
        .collect()
}
