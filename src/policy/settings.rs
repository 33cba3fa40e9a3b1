//! Reads one setting: its value or default, its faults, and how it may be shown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use super::facts::{Fact, Facts, Place};
use super::report::Shown;
use super::{Environment, Policy, SettingError};

pub struct Reader<'a> {
    pub env: &'a Environment,
    pub policy: &'a Policy,
    pub facts: Facts,
    pub shown: Vec<Shown>,
    // Noted while the server's settings are read, and needed for the answerer's.
    pub hosted: bool,
    pub listener: Option<SocketAddr>,
    pub tripwire: Vec<String>,
    pub database_secrets: Vec<(Place, PathBuf)>,
}

impl<'a> Reader<'a> {
    pub fn new(env: &'a Environment, policy: &'a Policy, facts: Facts) -> Self {
        Reader {
            env,
            policy,
            facts,
            shown: Vec::new(),
            hosted: false,
            listener: None,
            tripwire: Vec::new(),
            database_secrets: Vec::new(),
        }
    }

    /// Whether a secret is given in either form, readable or not.
    pub fn has(&self, name: &str) -> bool {
        self.env.is_set(name) || self.env.is_set(&format!("{name}_FILE"))
    }

    /// Shown only as set or unset.
    pub fn secret(&mut self, name: &'static str) -> Option<String> {
        self.show_presence(name);
        self.checked(name, self.env.text_or_file(name))
    }

    pub fn show_presence(&mut self, name: &'static str) {
        self.show(name, if self.has(name) { "set" } else { "unset" });
    }

    /// The value as text. It is not added to the report.
    pub fn text(&mut self, name: &'static str) -> Option<String> {
        self.checked(
            name,
            self.env.text(name).map(|text| text.map(str::to_owned)),
        )
    }

    /// The value, else the policy's default. Shown only if it parses, since a secret may be in the
    /// wrong variable.
    pub fn parsed<T>(
        &mut self,
        name: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let hosted_default = self
            .policy
            .hosted_defaults
            .get(name)
            .filter(|_| self.hosted);
        let default = hosted_default.or(self.policy.defaults.get(name));
        let text = if self.env.is_set(name) {
            self.text(name)
        } else {
            default.cloned()
        };
        let value = text.as_deref().and_then(parse);
        match (&text, &value) {
            (Some(text), Some(_)) => self.show(name, text),
            (Some(_), None) => {
                self.malformed(name);
                self.show(name, "invalid");
            }
            (None, _) => self.show(
                name,
                if self.env.is_set(name) {
                    "invalid"
                } else {
                    "unset"
                },
            ),
        }
        value
    }

    pub fn malformed(&mut self, name: &str) {
        self.facts
            .text(Fact::SettingsMalformed, &Place::setting(name), name);
    }

    /// For a setting that the others leave with no effect.
    pub fn unused(&mut self, name: &str) {
        self.facts
            .text(Fact::SettingsUnused, &Place::setting(name), name);
    }

    /// Replaces what was shown for this name before.
    pub fn show(&mut self, name: &'static str, value: &str) {
        let shown = Shown {
            name,
            value: value.to_owned(),
            given: self.has(name),
        };
        match self.shown.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) => *earlier = shown,
            None => self.shown.push(shown),
        }
    }

    fn checked(
        &mut self,
        name: &str,
        read: Result<Option<String>, SettingError>,
    ) -> Option<String> {
        let text = read
            .map_err(|error| self.facts.fault(error.fault, &Place::setting(&error.name)))
            .ok()??;
        self.facts
            .number(Fact::SettingBytes, &Place::setting(name), text.len() as f64);
        Some(text)
    }
}

/// A parser for one of a few words, in any letter case.
pub fn word<T: Copy>(choices: &[(&str, T)]) -> impl Fn(&str) -> Option<T> {
    |text| {
        choices
            .iter()
            .find(|(word, _)| word.eq_ignore_ascii_case(text))
            .map(|(_, value)| *value)
    }
}

pub fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    among(["1", "true", "yes", "on"])
        .then_some(true)
        .or(among(["0", "false", "no", "off"]).then_some(false))
}

pub fn seconds(text: &str) -> Option<f64> {
    let (number, unit) = number_and_unit(text);
    let milliseconds = word(&[
        ("", 1000.0),
        ("ms", 1.0),
        ("s", 1000.0),
        ("m", 60_000.0),
        ("h", 3_600_000.0),
    ])(unit)?;
    Some(number.parse::<f64>().ok()? * milliseconds / 1000.0)
}

/// `None` only for a number that the rules refuse.
pub fn duration(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

/// At most what a database's integer holds.
pub fn count(text: &str) -> Option<u64> {
    text.parse::<i64>().ok()?.try_into().ok()
}

pub fn bytes(text: &str) -> Option<u64> {
    let (number, unit) = number_and_unit(text);
    let decimal = [
        ("", 1),
        ("B", 1),
        ("kB", 1000),
        ("MB", 1_000_000),
        ("GB", 1_000_000_000),
    ];
    let unit = word(&decimal)(unit).or(word(&[
        ("KiB", 1 << 10),
        ("MiB", 1 << 20),
        ("GiB", 1 << 30),
    ])(unit))?;
    number
        .parse::<i64>()
        .ok()?
        .checked_mul(unit)?
        .try_into()
        .ok()
}

pub fn comma_list(text: &str) -> Vec<String> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

fn number_and_unit(text: &str) -> (&str, &str) {
    let unit = text.trim_start_matches(|character: char| {
        character.is_ascii_digit() || ".-".contains(character)
    });
    (
        text.strip_suffix(unit).unwrap_or_default(),
        unit.trim_start(),
    )
}

/// The Levenshtein distance.
pub fn distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (1..=to.len()).collect();
    for (done, a) in from.bytes().enumerate() {
        let (mut diagonal, mut left) = (done, done + 1);
        for (cell, b) in row.iter_mut().zip(to.bytes()) {
            left = (diagonal + usize::from(a != b)).min(left.min(*cell) + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(from.len())
}
