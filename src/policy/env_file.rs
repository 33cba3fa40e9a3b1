//! `NAME=value` lines as people save them. Nothing is ever expanded, and what is ambiguous is
//! refused.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::facts::Fact;

pub const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

#[derive(Default)]
pub struct Parsed {
    /// By name: the line and the value.
    pub values: BTreeMap<String, (usize, String)>,
    pub faults: Vec<(usize, Fact)>,
}

pub fn parse(text: &str, is_set: &dyn Fn(&str) -> bool) -> Parsed {
    let mut parsed = Parsed::default();
    let (mut rest, mut line) = (text, 1);
    while !rest.is_empty() {
        let mut after = split_line(rest).1;
        if !is_blank(rest) {
            match assignment(rest, &|name| {
                is_set(name) || parsed.values.contains_key(name)
            }) {
                Ok((name, value, end)) => {
                    after = split_line(end).1;
                    if parsed
                        .values
                        .insert(name.to_owned(), (line, value))
                        .is_some()
                    {
                        parsed.faults.push((line, Fact::EnvFileRepeatedName));
                    }
                }
                Err(fault) => parsed.faults.push((line, fault)),
            }
        }
        line += before(rest, after).matches('\n').count();
        rest = after;
    }
    parsed
}

/// The name, the value, and the text from the end of the value on.
fn assignment<'a>(
    text: &'a str,
    is_set: &dyn Fn(&str) -> bool,
) -> Result<(&'a str, String, &'a str), Fact> {
    let (left, right) = split_line(text)
        .0
        .split_once('=')
        .ok_or(Fact::EnvFileNotAssignment)?;
    let name = match left.split_whitespace().collect::<Vec<_>>().as_slice() {
        [name] | ["export", name] if name.chars().all(is_name_character) => *name,
        _ => return Err(Fact::EnvFileNotAssignment),
    };
    let start = text
        .get(left.len() + 1..)
        .unwrap_or_default()
        .trim_start_matches(is_space);
    let (value, end) = if let Some((json, end)) = json_array(start) {
        (json.to_owned(), end)
    } else if start.starts_with(['"', '\'']) {
        quoted(start, is_set)?
    } else {
        (bare(right, is_set)?, start)
    };
    Ok((name, value, end))
}

/// A whole JSON array is taken as it stands, bare or between quotes, whatever quotes it has inside.
fn json_array(text: &str) -> Option<(&str, &str)> {
    let quote = ["\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote))
        .unwrap_or_default();
    let inner = text.strip_prefix(quote)?;
    let mut values = serde_json::Deserializer::from_str(inner).into_iter::<Vec<IgnoredAny>>();
    inner.starts_with('[').then(|| values.next())??.ok()?;
    let (json, end) = inner.split_at_checked(values.byte_offset())?;
    end.strip_prefix(quote)
        .filter(|end| is_blank(end))
        .map(|end| (json, end))
}

/// Quoted as in a shell, over several lines too, with pieces that touch joined: `'it'\''s'`.
fn quoted<'a>(text: &'a str, is_set: &dyn Fn(&str) -> bool) -> Result<(String, &'a str), Fact> {
    let (mut value, mut open, mut rest) = (String::new(), None, text.chars());
    while open.is_some() || !is_blank(rest.as_str()) {
        match (open, rest.next().ok_or(Fact::EnvFileBadQuotes)?) {
            (None, quote @ ('"' | '\'')) => open = Some(quote),
            (None, '\\') if rest.as_str().starts_with('\'') => value.extend(rest.next()),
            (None, _) => return Err(Fact::EnvFileBadQuotes),
            (Some(quote), character) if character == quote => open = None,
            (Some('"'), '\\') if rest.as_str().starts_with(['"', '\\', '$', '`']) => {
                value.extend(rest.next())
            }
            (Some('"'), '$') if expands(rest.as_str(), is_set) => {
                return Err(Fact::EnvFileExpansion);
            }
            (Some(_), character) => value.push(character),
        }
    }
    Ok((value, rest.as_str()))
}

/// To the end of the line, or to a `#` that follows a space.
fn bare(line: &str, is_set: &dyn Fn(&str) -> bool) -> Result<String, Fact> {
    let value = line
        .split(" #")
        .flat_map(|part| part.split("\t#"))
        .next()
        .unwrap_or_default()
        .trim();
    if value.starts_with(CURLY_QUOTES) {
        Err(Fact::EnvFileCurlyQuotes)
    } else if value.split('$').skip(1).any(|after| expands(after, is_set)) {
        Err(Fact::EnvFileExpansion)
    } else {
        Ok(value.to_owned())
    }
}

/// Whether the `$` before this text was probably meant as a shell would take it, and is not just
/// part of a token.
fn expands(after: &str, is_set: &dyn Fn(&str) -> bool) -> bool {
    after.starts_with(['{', '('])
        || is_set(before(after, after.trim_start_matches(is_name_character)))
}

/// Whether the rest of this line holds at most a comment.
fn is_blank(text: &str) -> bool {
    matches!(
        text.trim_start_matches(is_space).chars().next(),
        None | Some('\n' | '#')
    )
}

fn is_space(character: char) -> bool {
    character.is_whitespace() && character != '\n'
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn before<'a>(text: &'a str, tail: &str) -> &'a str {
    text.get(..text.len() - tail.len()).unwrap_or_default()
}
