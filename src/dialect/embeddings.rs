//! OpenAI's Embeddings API.

use serde::Serialize;
use serde_json::Value;

use crate::call::fields::{Field, Fields};
use crate::call::message::Message;
use crate::call::{Invalid, Request, Served, Vector, chat, json};

/// As at OpenAI.
const MAX_INPUTS: usize = 2048;
/// Each input is keyed and stored with its own copy of the parameters.
const MAX_PARAMS_BYTES: usize = 4096;

/// Writes the reply to one call, a vector at a time.
pub struct EmbeddingsWriter {
    model: String,
    is_base64: bool,
    tokens: u64,
}

pub fn read_embeddings(body: Value) -> Result<(Request, EmbeddingsWriter), Invalid> {
    let mut body = Field::root(body).object()?;
    let inputs = inputs(body.need("input")?)?;
    let is_base64 = is_base64(&mut body)?;
    body.refuse("stream", "embeddings come whole")?;
    let params = chat::params(body, None, None)?.plain;
    let sizes = params
        .iter()
        .map(|(name, value)| (name.len() + json::size(value), name));
    if sizes.clone().map(|(size, _)| size).sum::<usize>() > MAX_PARAMS_BYTES {
        return Err(Invalid::at(
            sizes.max().map_or("", |(_, name)| name),
            format_args!("makes the fields beside `input` longer than {MAX_PARAMS_BYTES} bytes"),
        ));
    }
    if params
        .get("dimensions")
        .is_some_and(|it| it.as_u64().is_none_or(|it| it == 0))
    {
        return Err(Invalid::at(
            "dimensions",
            "must be a whole number, 1 or more",
        ));
    }
    let tokens = inputs.iter().map(Message::input_tokens).sum();
    let request = Request::embedding(inputs, params);
    let writer = EmbeddingsWriter {
        model: request.model().unwrap_or("semula").to_owned(),
        is_base64,
        tokens,
    };
    Ok((request, writer))
}

/// The field stays, so that the upstream is asked for what the app asked for.
fn is_base64(body: &mut Fields) -> Result<bool, Invalid> {
    let Some(format) = body.take("encoding_format").filter(|it| it.value != "") else {
        return Ok(false);
    };
    body.put("encoding_format", format.value.clone());
    format.one_of(&[("float", false), ("base64", true)])
}

/// A text, an array of token numbers, or an array of either.
fn inputs(field: Field) -> Result<Vec<Message>, Invalid> {
    match field.value.as_array().map(Vec::as_slice) {
        None | Some([Value::Number(_), ..]) => input(field).map(|only| vec![only]),
        Some(items) if (1..=MAX_INPUTS).contains(&items.len()) => {
            field.items()?.map(input).collect()
        }
        Some(_) => Err(field.invalid(format_args!("must hold 1 to {MAX_INPUTS} inputs"))),
    }
}

fn input(field: Field) -> Result<Message, Invalid> {
    match field.value {
        Value::String(text) => Ok(Message::text_to_embed(text)),
        Value::Array(ref tokens) if !tokens.is_empty() && tokens.iter().all(Value::is_u64) => {
            Ok(Message::tokens_to_embed(field.value))
        }
        _ => Err(field.invalid("must be a string, or an array of token numbers")),
    }
}

#[derive(Serialize)]
struct Item<'a> {
    object: &'static str,
    index: usize,
    embedding: Encoded<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Encoded<'a> {
    Base64(&'a Vector),
    Floats(Vec<f32>),
}

impl EmbeddingsWriter {
    /// The pieces of the body. A small request may ask for a very long one.
    pub fn pieces(self, served: Vec<Served>) -> impl Iterator<Item = Vec<u8>> + Send {
        let (model, tokens) = (json::string_literal(&self.model), self.tokens);
        let opening = format!(r#"{{"object":"list","model":{model},"data":["#);
        let closing =
            format!(r#"],"usage":{{"prompt_tokens":{tokens},"total_tokens":{tokens}}}}}"#);
        let items = served.into_iter().enumerate();
        let items = items.filter_map(move |(index, Served { answer, .. })| {
            answer.vectors().first().map(|it| self.item(index, it))
        });
        [opening.into_bytes()]
            .into_iter()
            .chain(items)
            .chain([closing.into_bytes()])
    }

    fn item(&self, index: usize, vector: &Vector) -> Vec<u8> {
        let mut piece = Vec::with_capacity(64 + 14 * vector.numbers().len());
        piece.extend((index > 0).then_some(b','));
        let item = Item {
            object: "embedding",
            index,
            embedding: match self.is_base64 {
                true => Encoded::Base64(vector),
                false => Encoded::Floats(vector.numbers().collect()),
            },
        };
        // Writing numbers and strings to a vector cannot fail.
        let _ = serde_json::to_writer(&mut piece, &item);
        piece
    }
}
