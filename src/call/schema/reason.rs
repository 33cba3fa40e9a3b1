//! Says why a value does not fit, in words that an answerer can act on.

use std::fmt::Write;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::reading::Reading;
use crate::call::{json, shorten};

/// Describes a fault that the lenient readings find too. If each blames a pattern, the last is
/// used, since it quotes the pattern as the app wrote it.
pub fn of(explainers: &[(Reading, &Validator)], value: &Value) -> String {
    let is_lenient = |(reading, _): &&(Reading, &Validator)| {
        *reading != Reading::Standard || explainers.len() == 1
    };
    let errors = explainers
        .iter()
        .filter(is_lenient)
        .filter_map(|(_, validator)| validator.validate(value).err());
    let errors: Vec<_> = errors.collect();
    let blames_pattern =
        |error: &&ValidationError<'_>| matches!(error.kind(), ValidationErrorKind::Pattern { .. });
    let Some(error) = errors
        .iter()
        .map(most_specific)
        .rev()
        .min_by_key(blames_pattern)
    else {
        return String::new();
    };
    let mut place = String::new();
    for segment in error.instance_path().segments() {
        let _ = match segment {
            LocationSegment::Property(name) => write!(place, ".{name}"),
            LocationSegment::Index(index) => write!(place, "[{index}]"),
        };
    }
    let place = if place.is_empty() {
        place
    } else {
        format!(" at ${}", shorten(&place, 200))
    };
    format!("{place}: {}", describe(error))
}

/// Of a union that failed, the branch that got furthest into the value, or else the only one of the
/// right type.
fn most_specific<'e>(error: &'e ValidationError<'e>) -> &'e ValidationError<'e> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) =
        error.kind()
    else {
        return error;
    };
    let depth = |error: &ValidationError<'_>| error.instance_path().segments().count();
    let near = context
        .iter()
        .filter_map(|branch| Some((branch.len(), branch.first()?)))
        .filter(|(_, first)| {
            depth(first) > depth(error) || !matches!(first.kind(), ValidationErrorKind::Type { .. })
        });
    near.min_by_key(|(faults, first)| (*faults, usize::MAX - depth(first)))
        .map_or(error, |(_, first)| most_specific(first))
}

pub fn describe(error: &ValidationError<'_>) -> String {
    let brief = json::size(error.instance()) <= 80;
    shorten(
        &if brief {
            error.to_string()
        } else {
            error.masked_with("the value").to_string()
        },
        400,
    )
}
