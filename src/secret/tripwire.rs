//! Finds known secrets in text that an answerer wrote. It catches an accident or a plain echo; an
//! encoding passes.

use std::borrow::Cow;

use secrecy::ExposeSecret;

use super::redact::MARKER;
use super::terminal::printable_keeping;
use super::{Secret, pieces};

/// Tool arguments are JSON in a JSON string, and may quote JSON themselves.
const ESCAPE_LEVELS: usize = 4;

pub struct Tripwire(Vec<Secret>);

impl Tripwire {
    pub fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        Self(
            secrets
                .into_iter()
                .filter(|secret| !secret.expose_secret().is_empty())
                .collect(),
        )
    }

    /// Looks at the text as it is, and under each level of JSON escaping.
    pub fn is_in(&self, text: &str) -> bool {
        let unescaped = |text: &Cow<str>| text.contains('\\').then(|| unescape(text).into());
        std::iter::successors(Some(Cow::from(text)), unescaped)
            .take(1 + ESCAPE_LEVELS)
            .any(|text| {
                self.0
                    .iter()
                    .any(|secret| text.contains(secret.expose_secret()))
            })
    }

    /// Looks for a secret that is split over the chunks of a payload.
    pub fn is_split_across(&self, json: &str) -> bool {
        pieces::joined(json).any(|text| self.is_in(&text))
    }

    /// Text that is fit for a terminal: secrets masked, control characters escaped.
    /// If it was `cut` short, an ending that could be the start of a secret is masked too.
    pub fn mask(&self, bytes: &[u8], cut: bool) -> String {
        let mut shown = Vec::new();
        let mut hidden_until = 0;
        for (at, byte) in bytes.iter().enumerate() {
            let rest = bytes.get(at..).unwrap_or_default();
            let secrets = self
                .0
                .iter()
                .map(|secret| secret.expose_secret().as_bytes());
            let found = secrets
                .filter(|secret| rest.starts_with(secret) || (cut && secret.starts_with(rest)));
            match (found.map(<[u8]>::len).max(), at < hidden_until) {
                (Some(length), already_hidden) => {
                    shown.extend(if already_hidden { "" } else { MARKER }.bytes());
                    hidden_until = hidden_until.max(at + length);
                }
                (None, false) => shown.push(*byte),
                (None, true) => {}
            }
        }
        let line = |line: &str| {
            if self.is_in(line) {
                MARKER.to_owned()
            } else {
                printable_keeping(line, &['\t'])
            }
        };
        String::from_utf8_lossy(&shown)
            .lines()
            .map(|text| line(text) + "\n")
            .collect()
    }
}

/// Undoes one level of JSON's string escapes, in text that need not be JSON.
pub(crate) fn unescape(text: &str) -> String {
    let mut unescaped = String::with_capacity(text.len());
    // Escapes in a row are decoded together, since one character may take two.
    let mut units = Vec::new();
    let mut add = |units: &mut Vec<u16>, plain: &str| {
        let characters = char::decode_utf16(units.drain(..));
        unescaped.extend(characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
        unescaped.push_str(plain);
    };
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        if !plain.is_empty() {
            add(&mut units, plain);
        }
        let (unit, after) = one_escape(escape).unwrap_or((b'\\'.into(), escape));
        units.push(unit);
        rest = after;
    }
    add(&mut units, rest);
    unescaped
}

/// The UTF-16 unit that the text after a backslash stands for, and what follows it.
fn one_escape(escape: &str) -> Option<(u16, &str)> {
    let (kind, after) = escape.split_at_checked(1)?;
    if kind == "u" {
        let (digits, after) = after.split_at_checked(4)?;
        return Some((u16::from_str_radix(digits, 16).ok()?, after));
    }
    let meaning = b"\"\\/\x08\x0c\n\r\t".get("\"\\/bfnrt".find(kind)?)?;
    Some(((*meaning).into(), after))
}
