//! What people hand in: answers and requests, from an argument, a file or stdin, and choices.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::exchange::cannot_write;
use crate::call::parse_json;
use crate::cli::exit::{self, Exit};
use crate::policy;
use crate::runner::{Printed, Reply};

const LARGEST_INPUT: u64 = 32 << 20;

#[derive(clap::Args)]
#[group(id = "answer", multiple = false)]
pub struct AnswerSource {
    /// The answer is this text, exactly
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// The answer is in this file: a JSON payload, or else text
    #[arg(long)]
    file: Option<PathBuf>,
    /// Like --file, from standard input
    #[arg(long)]
    stdin: bool,
}

impl AnswerSource {
    /// The payload as JSON text, in which numbers keep their spelling.
    pub fn read(&self) -> Result<Option<Box<RawValue>>, Exit> {
        self.payload()?
            .map(RawValue::from_string)
            .transpose()
            .map_err(cannot_write)
    }

    fn payload(&self) -> Result<Option<String>, Exit> {
        let (name, text) = match (&self.text, &self.file) {
            (Some(text), _) => return Ok(Some(json!({"content": text}).to_string())),
            (None, Some(path)) => (format!("{path:?}"), read_file(path)?),
            (None, None) if self.stdin => (
                "standard input".into(),
                read("standard input", Ok(io::stdin()))?,
            ),
            (None, None) => return Ok(None),
        };
        // Told apart as the answerer's output is, so a payload in a code fence is one here too.
        let printed =
            Printed::new(text.as_bytes()).map_err(|_| rejected(format!("{name} is empty")))?;
        let payload = match printed.reply(false) {
            Reply::Text(reply) if !opens_like_json(reply) => {
                return Ok(Some(json!({"content": reply}).to_string()));
            }
            Reply::Json(payload) => payload,
            Reply::Text(_) | Reply::BrokenPayload => &text,
        };
        match parse_json(payload.as_bytes()) {
            Ok(_) => Ok(Some(payload.into())),
            Err(invalid) => Err(rejected(format!(
                "{name}: {} To send it as text, use --text.",
                sentence(&invalid.message)
            ))),
        }
    }
}

/// Reads an argument as one of these variants of `T`, spelled as in JSON.
pub fn one_of<T, const N: usize>(names: [&'static str; N]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| T::deserialize(Value::String(name)))
}

/// JSON with a slip in it, or a comment above it, must not be stored as the reply's text.
fn opens_like_json(mut text: &str) -> bool {
    while let Some((_, rest)) = text
        .strip_prefix("//")
        .and_then(|comment| comment.split_once('\n'))
    {
        text = rest.trim_start();
    }
    let object = text
        .strip_prefix('[')
        .map_or(text, str::trim_start)
        .strip_prefix('{');
    object.is_some_and(|rest| {
        rest.trim_start()
            .starts_with(['"', '\'', '“', '”', '‘', '„'])
    })
}

pub fn json_file(path: &Path) -> Result<Value, Exit> {
    parsed(&format!("{path:?}"), &read_file(path)?)
}

pub fn parsed(name: &str, text: &str) -> Result<Value, Exit> {
    parse_json(text.as_bytes())
        .map_err(|invalid| rejected(format!("{name}: {}", sentence(&invalid.message))))
}

fn sentence(message: &str) -> String {
    let cause = message
        .find("not valid JSON")
        .and_then(|start| message.get(start..))
        .unwrap_or(message);
    format!("{}.", cause.trim_end_matches('.'))
}

fn read_file(path: &Path) -> Result<String, Exit> {
    read(&format!("{path:?}"), File::open(path))
}

fn read(name: &str, source: io::Result<impl Read>) -> Result<String, Exit> {
    let mut bytes = Vec::new();
    let length = source.and_then(|source| source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes));
    if length.map_err(|error| Exit::failed(format!("cannot read {name}: {error}")))? as u64
        > LARGEST_INPUT
    {
        return Err(rejected(format!("{name} is larger than 32 MiB")));
    }
    let text = match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => Some(
            text.trim_start_matches('\u{feff}')
                .replace("\r\n", "\n")
                .replace('\r', "\n"),
        ),
        _ => policy::decode(&bytes)
            .ok()
            .filter(|text| !text.contains(char::REPLACEMENT_CHARACTER)),
    };
    text.ok_or_else(|| {
        rejected(format!(
            "{name} is neither UTF-8 nor UTF-16 text. Save it as UTF-8."
        ))
    })
}

fn rejected(message: String) -> Exit {
    Exit::new(exit::REJECTED, message)
}
