//! The rule language: one fact, one predicate, and optional conditions of the same form.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::facts::{Fact, Facts, Kind, Place, Value};
use super::limits::{Limit, Limits};
use super::pattern::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing, and never a reason to fail.
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Severity::Note => "note",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub severity: Severity,
    /// The rule applies only if each of these facts has a value that passes.
    #[serde(default)]
    pub(super) when: BTreeMap<Fact, Predicate>,
    pub(super) fact: Fact,
    pub(super) require: Predicate,
    pub why: String,
    pub fix: String,
    /// Where it is written, if it is a site's.
    #[serde(skip)]
    pub(super) site_place: Option<Place>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Predicate {
    /// Whether the fact has any value. The only predicate that a fact with none can fail.
    Present(bool),
    Is(bool),
    Above(u64),
    AtLeast(u64),
    AtMost(u64),
    WithinLimit(Limit),
    OneOf(Vec<String>),
    NoneOf(Vec<String>),
    /// In any letter case.
    NoneStartWith(String),
    NoneMatch(Pattern),
    Inside(Vec<String>),
    // These judge the values together, as a sequence.
    BeginsWith(Vec<String>),
    ContainsOneOf(Vec<Vec<String>>),
    ContainsNoneOf(Vec<Vec<String>>),
    ContainsMatches(Vec<Pattern>),
}

impl Rule {
    /// A rule that could never do what its author meant must stop the load, not be skipped.
    pub(super) fn is_sound(&self) -> bool {
        is_name(&self.id)
            && [&self.why, &self.fix]
                .iter()
                .all(|text| !text.trim().is_empty())
            && self.require.suits(self.fact)
            && self
                .when
                .iter()
                .all(|(fact, predicate)| predicate.suits(*fact))
    }

    /// The places that break this rule for any source. What the sources share is given once.
    pub(super) fn broken_at(&self, sources: &[Facts], limits: &Limits) -> Vec<Place> {
        let mut places = Vec::new();
        for facts in sources {
            let mut more = self.broken_for(facts, limits);
            more.retain(|place| !places.contains(place));
            places.append(&mut more);
        }
        places
    }

    fn broken_for(&self, facts: &Facts, limits: &Limits) -> Vec<Place> {
        let holds = |(fact, predicate): (&Fact, &Predicate)| {
            predicate
                .judge(*fact, facts, limits)
                .iter()
                .any(|(_, passed)| *passed)
        };
        if !self.when.iter().all(holds) {
            return Vec::new();
        }
        let verdicts = self.require.judge(self.fact, facts, limits);
        let mut places: Vec<Place> = verdicts
            .into_iter()
            .filter(|(_, passed)| !passed)
            .map(|(at, _)| at)
            .collect();
        places.dedup();
        places
    }

    pub(super) fn limit(&self, limits: &Limits) -> Option<u64> {
        match self.require {
            Predicate::WithinLimit(limit) => limits.get(limit),
            _ => None,
        }
    }
}

/// The form of a rule's id and of a profile's name.
pub fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed)
}

impl Predicate {
    fn suits(&self, fact: Fact) -> bool {
        use Predicate::*;
        let (kind, well_formed) = match self {
            Present(_) => (fact.kind(), true),
            Is(_) => (Kind::Flag, true),
            Above(_) | AtLeast(_) | AtMost(_) | WithinLimit(_) => (Kind::Number, true),
            OneOf(_) | NoneOf(_) | NoneStartWith(_) | NoneMatch(_) => (Kind::Text, true),
            Inside(directories) => (
                Kind::Text,
                directories.iter().all(|path| path.starts_with('/')),
            ),
            BeginsWith(phrase) => (Kind::Text, !phrase.is_empty()),
            ContainsOneOf(phrases) | ContainsNoneOf(phrases) => {
                (Kind::Text, !phrases.iter().any(Vec::is_empty))
            }
            ContainsMatches(patterns) => (Kind::Text, !patterns.is_empty()),
        };
        well_formed && kind == fact.kind()
    }

    /// One verdict for each value, or one for the sequence.
    fn judge(&self, fact: Fact, facts: &Facts, limits: &Limits) -> Vec<(Place, bool)> {
        let seen = facts.of(fact);
        let Some((first, _)) = seen.first() else {
            return match self {
                Predicate::Present(wanted) => vec![(facts.place_of_absent(fact), !wanted)],
                _ => Vec::new(),
            };
        };
        let whole = Place {
            position: None,
            ..first.clone()
        };
        match self {
            Predicate::BeginsWith(phrase) => vec![(whole, stands_at(seen, 0, phrase))],
            Predicate::ContainsOneOf(phrases) => vec![(whole, find(seen, phrases).is_some())],
            Predicate::ContainsNoneOf(phrases) => {
                vec![find(seen, phrases).map_or((whole, true), |place| (place.clone(), false))]
            }
            Predicate::ContainsMatches(patterns) => {
                vec![(
                    whole,
                    patterns.iter().all(|pattern| is_matched(seen, pattern)),
                )]
            }
            _ => seen
                .iter()
                .map(|(place, value)| (place.clone(), self.accepts(value, limits)))
                .collect(),
        }
    }

    fn accepts(&self, value: &Value, limits: &Limits) -> bool {
        use Predicate::*;
        match (self, value) {
            (Present(wanted), _) => *wanted,
            (Is(wanted), Value::Flag(flag)) => flag == wanted,
            (Above(bound), Value::Number(number)) => *number > *bound as f64,
            (AtLeast(bound), Value::Number(number)) => *number >= *bound as f64,
            (AtMost(bound), Value::Number(number)) => *number <= *bound as f64,
            (WithinLimit(limit), Value::Number(number)) => *number <= limits.bound(*limit),
            (OneOf(allowed), Value::Text(text)) => allowed.contains(text),
            (NoneOf(refused), Value::Text(text)) => !refused.contains(text),
            (NoneStartWith(prefix), Value::Text(text)) => {
                !text.to_uppercase().starts_with(&prefix.to_uppercase())
            }
            (NoneMatch(pattern), Value::Text(text)) => !pattern.is_match(text),
            (Inside(directories), Value::Text(text)) => {
                let path = Path::new(text);
                path.components().all(|part| part != Component::ParentDir)
                    && directories
                        .iter()
                        .any(|directory| path.starts_with(directory))
            }
            _ => false,
        }
    }
}

fn is_matched(seen: &[(Place, Value)], pattern: &Pattern) -> bool {
    seen.iter()
        .any(|(_, value)| matches!(value, Value::Text(text) if pattern.is_match(text)))
}

fn stands_at(seen: &[(Place, Value)], start: usize, phrase: &[String]) -> bool {
    let is_word = |index: usize, word: &String| match seen.get(index) {
        Some((_, Value::Text(text))) => text == word,
        _ => false,
    };
    phrase
        .iter()
        .enumerate()
        .all(|(offset, word)| is_word(start + offset, word))
}

fn find<'a>(seen: &'a [(Place, Value)], phrases: &[Vec<String>]) -> Option<&'a Place> {
    let start = (0..seen.len())
        .find(|start| phrases.iter().any(|phrase| stands_at(seen, *start, phrase)))?;
    seen.get(start).map(|(place, _)| place)
}
