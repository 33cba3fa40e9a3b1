//! Variables that look like settings and set nothing: a wrong name, or an empty value.

use super::facts::{Fact, Place};
use super::names::{ANSWERER_PREFIX, UPSTREAM_PREFIX, UPSTREAM_URL, is_since_0_1, known_names};
use super::settings::{Reader, distance};

/// As much of a name as is compared with the known ones.
const MOST_CHARACTERS: usize = 64;

pub fn note(reader: &mut Reader) {
    let (env, known) = (reader.env, known_names());
    let has_upstream = reader.has(UPSTREAM_URL);
    let matters = |name: &&String| has_upstream || !name.starts_with(UPSTREAM_PREFIX);
    for name in known.iter().filter(matters).filter(|it| env.is_empty(it)) {
        reader
            .facts
            .text(Fact::SettingsEmpty, &Place::setting(name), name);
    }
    for name in env
        .names()
        .filter(|name| !known.iter().any(|it| it == name))
    {
        let start: String = name.chars().take(MOST_CHARACTERS).collect();
        let upper = start.to_ascii_uppercase();
        if !upper.starts_with("SEMULA_") {
            continue;
        }
        let by_distance = known.iter().map(|known| (distance(&upper, known), known));
        let Some((edits, nearest)) = by_distance.min() else {
            continue;
        };
        let suggesting = |suggestion: Option<&String>| Place {
            suggestion: suggestion.cloned(),
            ..Place::setting(name)
        };
        if upper.starts_with(ANSWERER_PREFIX) {
            let place = suggesting(Some(nearest));
            reader.facts.fault(Fact::SettingUnknownAnswerer, &place);
            continue;
        }
        let is_near = edits <= 2;
        let is_warned_of = is_near && !is_since_0_1(nearest);
        reader.facts.flag(
            Fact::SettingNearMiss,
            &suggesting(Some(nearest)),
            is_warned_of,
        );
        if !is_warned_of {
            let other_form = known.iter().find(|known| is_other_form(&upper, known));
            let meant = is_near.then_some(nearest).or(other_form);
            reader
                .facts
                .text(Fact::SettingsIgnored, &suggesting(meant), &upper);
        }
    }
}

/// Whether `name` is `known` with a word added at its end, or with one of its words left out.
fn is_other_form(name: &str, known: &str) -> bool {
    let is_without_a_word = |longer: &str, shorter: &str| {
        let words: Vec<&str> = longer.split('_').collect();
        (1..words.len()).any(|left_out| {
            let kept = words.iter().enumerate().filter(|(at, _)| *at != left_out);
            kept.map(|(_, word)| *word).eq(shorter.split('_'))
        })
    };
    is_without_a_word(known, name)
        || name
            .rsplit_once('_')
            .is_some_and(|(start, _)| start == known)
}
