//! Which settings travel with a bundle. Those that decide what a server spends, runs or reveals
//! never do.

use serde_json::{Map, Value};

use super::Label;
use super::format::{MANIFEST, in_file};
use crate::call::{Scrub, quoted};
use crate::model::Settings;
use crate::wire::{Problem, Result};

/// A setting that is added later does not travel until it is listed here.
const PORTABLE: [&str; 9] = [
    "include_params",
    "legacy_match",
    "models",
    "record_timeout",
    "redact_patterns",
    "samples",
    "scrub",
    "scrub_patterns",
    "tail_n",
];
const MOST_NAMED: usize = 20;

const FROM_PYTHON: &str = "The bundle's settings have no `scrub`, so it is from the Python semula \
    and asks for that tool's looser matching: all four scrubs, and `legacy_match`. If it is not, \
    put `\"scrub\": []` back into the settings in semula.json.";

const NEEDS_LABEL: &str = "semula 0.1 would pass over the \"*\" in `include_params`, and let \
    calls share answers. Set `format` to \"semula/2\" in semula.json, so that it refuses the \
    bundle instead.";

pub fn exported(settings: &Settings) -> Map<String, Value> {
    let mut fields = settings.to_map();
    fields.retain(|name, _| PORTABLE.contains(&name.as_str()));
    fields
}

pub fn is_from_python(label: Label, given: &Map<String, Value>) -> bool {
    label == Label::One && !given.contains_key("scrub")
}

/// The settings that a bundle asks for, known to compile.
pub fn read(
    label: Label,
    mut given: Map<String, Value>,
    notices: &mut Vec<String>,
) -> Result<Settings> {
    let mut base = Settings::default();
    let is_from_python = is_from_python(label, &given);
    if is_from_python {
        base = Settings {
            scrub: Scrub::ALL.into(),
            include_params: Vec::new(),
            legacy_match: true,
            ..base
        };
        given.retain(|_, value| !value.is_null());
        notices.push(FROM_PYTHON.into());
    }
    let mut skipped: Vec<_> = given
        .keys()
        .filter(|name| !PORTABLE.contains(&name.as_str()))
        .collect();
    if !skipped.is_empty() {
        skipped.sort_unstable();
        let names = listed(skipped.iter().map(|name| quoted(name)));
        notices.push(format!(
            "Skipped settings that a bundle cannot set: {names}."
        ));
    }
    given.retain(|name, _| PORTABLE.contains(&name.as_str()));
    let settings = base
        .merged(&given)
        .and_then(|settings| settings.compile().map(|_| settings));
    let settings = settings
        .map_err(|bad| in_file(MANIFEST, Problem::invalid_settings(bad).within("project")))?;
    notices.extend(
        (Label::for_settings(&settings) > label && !is_from_python).then(|| NEEDS_LABEL.into()),
    );
    Ok(settings)
}

/// What a project with these settings has after it took a bundle's. It loses no redaction pattern
/// of its own.
pub fn taken(own: &Settings, bundled: &Settings) -> Result<Settings> {
    let mut settings = own
        .merged(&exported(bundled))
        .map_err(Problem::invalid_settings)?;
    let kept = own
        .redact_patterns
        .iter()
        .filter(|pattern| !bundled.redact_patterns.contains(pattern));
    settings.redact_patterns.extend(kept.cloned());
    Ok(settings)
}

pub fn differences(own: &Settings, bundled: &Settings) -> Vec<&'static str> {
    own.differences(bundled)
        .into_iter()
        .filter(|name| PORTABLE.contains(name))
        .collect()
}

pub fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().checked_sub(MOST_NAMED).filter(|more| *more > 0);
    let shown = names.take(MOST_NAMED).collect::<Vec<_>>().join(", ");
    more.map(|more| format!("{shown} and {more} more"))
        .unwrap_or(shown)
}
