//! The ids of responses and their items. Each spells out an entry and a sample, so no table of them
//! is kept.

use std::fmt;

use serde_json::Value;

use crate::call::tool::ToolKind;
use crate::call::{AnswerRef, Id, Invalid};
use crate::dialect::Reference;

const MAX_REFERENCES: usize = 1000;

/// How the id of a reasoning item begins, ours or a provider's. Echoed reasoning is left out, so
/// such an id is never looked up.
pub const REASONING: &str = "rs_";

#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    /// `instructed` says that the entry's first message is that call's `instructions`, which do not
    /// carry over.
    Response {
        instructed: bool,
    },
    Reasoning,
    Text,
    Call(ToolKind, usize),
}

#[derive(Clone, Copy)]
pub struct Issued {
    pub answer: AnswerRef,
    pub names: Names,
}

impl fmt::Display for Issued {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AnswerRef { entry, sample } = self.answer;
        match self.names {
            Names::Response { instructed: false } => write!(f, "resp_{entry}_{sample}"),
            Names::Response { instructed: true } => write!(f, "resp_{entry}_{sample}_i"),
            Names::Text => write!(f, "msg_{entry}_{sample}"),
            Names::Reasoning => write!(f, "{REASONING}{entry}_{sample}"),
            Names::Call(ToolKind::Function, index) => write!(f, "fc_{entry}_{sample}_{index}"),
            Names::Call(ToolKind::Custom, index) => write!(f, "ctc_{entry}_{sample}_{index}"),
        }
    }
}

impl Issued {
    pub fn parse(id: &str) -> Option<Self> {
        let mut pieces = id.splitn(4, '_');
        let kind = pieces.next()?;
        let answer = AnswerRef {
            entry: Id::parse(pieces.next()?)?,
            sample: pieces.next()?.parse().ok()?,
        };
        let names = match (kind, pieces.next()) {
            ("resp", flag @ (None | Some("i"))) => Names::Response {
                instructed: flag.is_some(),
            },
            ("msg", None) => Names::Text,
            ("fc", Some(index)) => Names::Call(ToolKind::Function, index.parse().ok()?),
            ("ctc", Some(index)) => Names::Call(ToolKind::Custom, index.parse().ok()?),
            _ => return None,
        };
        Some(Self { answer, names })
    }
}

pub fn unknown(param: &str) -> Invalid {
    Invalid::at(
        param,
        "names no answer of this project: semula did not issue it, or its entry is gone. Send the \
         content itself",
    )
}

/// A reference may leave out its type.
pub fn is_reference(item: &Value) -> bool {
    match item.get("type").filter(|kind| !kind.is_null()) {
        Some(kind) => kind == "item_reference",
        None => item.get("id").is_some() && item.get("role").is_none(),
    }
}

/// The previous response comes first. Whatever is not one of our ids is left for the reader to
/// refuse.
pub fn references(body: &Value) -> Result<Vec<Reference>, Invalid> {
    let items = body
        .get("input")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let items = items
        .filter(|item| is_reference(item))
        .map(|item| (item.get("id"), false));
    let found = [(body.get("previous_response_id"), true)]
        .into_iter()
        .chain(items)
        .filter_map(|(id, is_previous)| {
            Some(Reference {
                answer: Issued::parse(id?.as_str()?)?.answer,
                is_previous,
            })
        });
    let found: Vec<_> = found.take(MAX_REFERENCES + 1).collect();
    if found.len() > MAX_REFERENCES {
        return Err(Invalid::at(
            "input",
            format_args!("may refer to at most {MAX_REFERENCES} earlier items"),
        ));
    }
    Ok(found)
}
