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
    let has_a_digit = |part: &str| part.contains(|c: char| c.is_ascii_digit());
    // Azure's path ends in a deployment, which is mostly named after its model.
    let path = url.path().trim_end_matches('/');
    let unnamed = path.split("/deployments/").next().unwrap_or(path);
    let has_a_part = |is_it: &dyn Fn(&str) -> bool| unnamed.split('/').any(is_it);
    if has_a_part(&|part| part.len() >= rules.min_characters && has_a_digit(part)) {
        add(path);
    } else if has_a_part(&|part| part.len() > LONGEST_WORD) {
        // It may be words after all, as in /serving-endpoints, so it counts only with its host.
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
