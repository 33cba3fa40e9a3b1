//! The answerer's settings and their facts, whichever kind it is.

use std::collections::BTreeSet;
use std::time::Duration;

use super::command::Surroundings;
use super::facts::{Fact, Place};
use super::limits::Limit;
use super::names::{
    ANSWERER_PREFIX, COMMAND, CONCURRENCY, CONFINE, ENV, FILE_BYTES, HOME, MEMORY, OUTPUT, TIMEOUT,
    URL,
};
use super::settings::{Reader, bytes, comma_list, count, duration, seconds, word};
use super::{
    Answerer, AnswererName, Output, Private, SecretBytes, Target, command, confinement, label,
    webhook,
};

pub fn has_any_setting(reader: &Reader) -> bool {
    let mut names = reader.env.names();
    names.any(|name| name.starts_with(ANSWERER_PREFIX))
}

pub fn read(reader: &mut Reader, required: bool, private: Private) -> Option<Answerer> {
    reader.facts.flag(
        Fact::AnswererExpected,
        &Place::default(),
        has_any_setting(reader) || required && !reader.hosted,
    );
    let kinds: Vec<_> = [(COMMAND, "command"), (URL, "webhook")]
        .into_iter()
        .filter(|kind| reader.has(kind.0))
        .collect();
    reader.facts.number(
        Fact::AnswererTargets,
        &Place::setting(COMMAND),
        kinds.len() as f64,
    );
    for (name, kind) in kinds {
        reader
            .facts
            .text(Fact::AnswererKind, &Place::setting(name), kind);
    }

    let argv = reader.secret(COMMAND);
    let webhook = webhook::read(reader);
    let variables = child_variables(reader);
    let bounds = bounds(reader, TIMEOUT, CONCURRENCY);
    let chosen = confinement::choose(reader);
    let is_confined = chosen.as_ref().is_some_and(|it| it.is_confined());
    if is_confined && reader.has(URL) {
        reader.unused(CONFINE);
    }
    let fresh_home = has_fresh_home(reader, is_confined);
    let memory_bytes = process_limit(reader, MEMORY, Limit::MemoryBytes, Fact::AnswererMemory);
    let file_bytes = process_limit(
        reader,
        FILE_BYTES,
        Limit::FileBytes,
        Fact::AnswererFileBytes,
    );
    let output = output(reader).unwrap_or(Output::Auto);
    let label = label::read(reader);
    let surroundings = Surroundings {
        variables,
        fresh_home,
        memory_bytes,
        file_bytes,
        chosen,
        private,
    };
    let command = argv.and_then(|argv| command::read(reader, &argv, surroundings));

    let (target, name) = match (command, webhook) {
        (Some((command, name)), None) => (Target::Command(command.into()), name),
        (None, Some(webhook)) => (Target::Webhook(webhook), AnswererName("webhook".to_owned())),
        _ => return None,
    };
    let (policy, (timeout, concurrency)) = (reader.policy, bounds?);
    Some(Answerer {
        target,
        name,
        label,
        timeout,
        concurrency,
        output_cap: policy.limits.get(Limit::OutputBytes)? as usize,
        attempts: policy.limits.get(Limit::Attempts)? as u32,
        claim_margin: Duration::from_secs(policy.worker.claim_margin_seconds.into()),
        output,
        tripwire: reader.tripwire.iter().cloned().map(Into::into).collect(),
    })
}

/// A source's timeout and concurrency, from the settings of these names.
pub fn bounds(
    reader: &mut Reader,
    timeout_name: &'static str,
    concurrency_name: &'static str,
) -> Option<(Duration, usize)> {
    let timeout = limited(reader, timeout_name, seconds, Limit::TimeoutSeconds);
    note_number(reader, timeout_name, Fact::AnswererTimeout, timeout);
    let whole = |text: &str| count(text).map(|count| count as f64);
    let slots = limited(reader, concurrency_name, whole, Limit::Concurrency);
    note_number(reader, concurrency_name, Fact::AnswererConcurrency, slots);
    Some((duration(timeout?)?, slots? as usize))
}

/// Reads a number that has a limit. A default is lowered to a site's limit, but a value that the
/// operator set is left for the rules to judge.
fn limited(
    reader: &mut Reader,
    name: &'static str,
    parse: fn(&str) -> Option<f64>,
    limit: Limit,
) -> Option<f64> {
    let (value, most) = (
        reader.parsed(name, parse)?,
        reader.policy.limits.bound(limit),
    );
    if reader.env.is_set(name) || value <= most {
        return Some(value);
    }
    reader.show(name, &most.to_string());
    Some(most)
}

fn note_number(reader: &mut Reader, name: &str, fact: Fact, value: Option<f64>) {
    if let Some(value) = value {
        reader.facts.number(fact, &Place::setting(name), value);
    }
}

/// A size for each process of a run. `None` is no limit.
fn process_limit(reader: &mut Reader, name: &'static str, limit: Limit, fact: Fact) -> Option<u64> {
    let size =
        |text: &str| word(&[("none", f64::INFINITY)])(text).or(bytes(text).map(|it| it as f64));
    let value = limited(reader, name, size, limit);
    if reader.has(COMMAND) {
        note_number(reader, name, fact, value);
    } else if reader.has(URL) && reader.has(name) {
        reader.unused(name);
    }
    value.filter(|it| it.is_finite()).map(|it| it as u64)
}

fn has_fresh_home(reader: &mut Reader, is_confined: bool) -> bool {
    let is_asked_for = reader.parsed(HOME, word(&[("inherit", false), ("fresh", true)]));
    let is_fresh = is_confined || is_asked_for == Some(true);
    if is_asked_for.is_some() {
        let in_force = if is_fresh { "fresh" } else { "inherit" };
        reader.show(HOME, in_force);
        reader
            .facts
            .text(Fact::AnswererHome, &Place::setting(HOME), in_force);
    }
    is_fresh
}

fn output(reader: &mut Reader) -> Option<Output> {
    // `text` accepts plain text as `auto` does, so a site's rule against `auto` must apply to it.
    let choices: [(&str, (Output, &[&str])); 3] = [
        ("auto", (Output::Auto, &["auto"])),
        ("payload", (Output::Payload, &["payload"])),
        ("text", (Output::Text, &["text", "auto"])),
    ];
    let (output, values) = reader.parsed(OUTPUT, word(&choices))?;
    for value in values {
        reader
            .facts
            .text(Fact::AnswererOutput, &Place::setting(OUTPUT), value);
    }
    Some(output)
}

/// The child's whole environment: the policy's allowlist and the operator's names, where set.
fn child_variables(reader: &mut Reader) -> Vec<(String, SecretBytes)> {
    let (env, policy) = (reader.env, reader.policy);
    let names = comma_list(&reader.text(ENV).unwrap_or_default());
    for (index, name) in names.iter().enumerate() {
        let place = Place::item(ENV, index);
        reader.facts.text(Fact::AnswererEnvNames, &place, name);
        reader
            .facts
            .flag(Fact::AnswererEnvUnset, &place, !env.is_set(name));
        let value = env.plain(name).unwrap_or_default();
        reader
            .facts
            .number(Fact::SettingBytes, &place, value.len() as f64);
        let name = name.to_ascii_uppercase();
        if name.ends_with("_BASE_URL") || name.ends_with("_API_BASE") {
            reader.facts.flag(
                Fact::AnswererEnvLoops,
                &place,
                webhook::points_at(&value, reader.listener),
            );
        }
        let secret_like = policy.tripwire.is_secret_name(&name);
        if secret_like && value.chars().count() >= policy.tripwire.min_characters {
            reader.tripwire.push(value);
        }
    }
    // An item that names no variable may be a value, pasted in by mistake.
    let shown: Vec<&str> = names
        .iter()
        .map(|name| if env.is_set(name) { name } else { "(not set)" })
        .collect();
    reader.show(
        ENV,
        &if shown.is_empty() {
            "unset".to_owned()
        } else {
            shown.join(", ")
        },
    );

    let passed: BTreeSet<&String> = policy.environment.inherit.iter().chain(&names).collect();
    passed
        .into_iter()
        .filter_map(|name| Some((name.clone(), env.raw(name)?.to_vec().into())))
        .collect()
}
