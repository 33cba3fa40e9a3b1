//! Which parts of secret settings are credentials. A model's honest answer may well hold a public
//! base URL, or the word that a local server takes for a key, and must not fail for it.

use url::{Position, Url};

use super::rulebook::Tripwire;
use crate::secret::Secret;

/// A part of a path that is this long is not taken for a word, even if it has no digit.
const LONGEST_WORD: usize = 15;

pub fn among<'a>(secrets: impl Iterator<Item = &'a String>, rules: &Tripwire) -> Vec<Secret> {
    let parts = |secret: &String| match Url::parse(secret) {
        Ok(url) if url.has_host() => parts_of(&url, rules),
        _ => vec![secret.clone()],
    };
    secrets
        .flat_map(parts)
        .filter(|text| rules.could_be_a_credential(text))
        .map(Secret::from)
        .collect()
}

fn parts_of(url: &Url, rules: &Tripwire) -> Vec<String> {
    let mut parts = Vec::new();
    let mut add = |written: &str| parts.extend([written.to_owned(), decoded(written)]);
    // A user name without a password is a token.
    add(url.password().unwrap_or(url.username()));
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    for pair in pairs {
        match pair.split_once('=') {
            Some((name, value)) if rules.is_secret_name(name) => add(value),
            Some((name, _)) if name.ends_with("version") => {}
            // Alone, the value may be a model's name, which every reply has.
            _ => add(pair),
        }
    }
    // So may a part of the path, which therefore counts only with its host.
    let is_a_token = |part: &str| {
        part.len() > LONGEST_WORD
            || part.len() >= rules.min_characters && part.contains(|c: char| c.is_ascii_digit())
    };
    if url.path().split('/').any(is_a_token) {
        add(url[Position::BeforeHost..Position::AfterPath].trim_end_matches('/'));
    }
    parts.dedup();
    parts
}

/// Undoes percent-encoding, and nothing else that a form's encoding has.
fn decoded(written: &str) -> String {
    let escaped = written.replace('+', "%2B").replace('&', "%26");
    let pair = format!("_={escaped}");
    let values = url::form_urlencoded::parse(pair.as_bytes());
    values.map(|(_, value)| value).collect()
}
