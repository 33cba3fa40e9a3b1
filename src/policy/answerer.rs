//! The answerer's settings and their facts, whichever kind it is.

use std::collections::BTreeSet;
use std::time::Duration;

use super::facts::{Fact, Place};
use super::limits::Limit;
use super::names::{ANSWERER_PREFIX, COMMAND, CONCURRENCY, ENV, HOME, OUTPUT, TIMEOUT, URL};
use super::settings::{Reader, comma_list, count, duration, seconds, word};
use super::{Answerer, AnswererName, Output, SecretBytes, Target, command, webhook};

pub fn read(reader: &mut Reader, required: bool) -> Option<Answerer> {
    let any_set = reader
        .env
        .names()
        .any(|name| name.starts_with(ANSWERER_PREFIX));
    reader.facts.flag(
        Fact::AnswererExpected,
        &Place::default(),
        any_set || required && !reader.hosted,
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
    let timeout = limited(
        reader,
        TIMEOUT,
        seconds,
        Limit::TimeoutSeconds,
        Fact::AnswererTimeout,
    );
    let whole = |text: &str| count(text).map(|count| count as f64);
    let concurrency = limited(
        reader,
        CONCURRENCY,
        whole,
        Limit::Concurrency,
        Fact::AnswererConcurrency,
    );
    let fresh_home = choice(
        reader,
        HOME,
        Fact::AnswererHome,
        &[("inherit", false), ("fresh", true)],
    ) == Some(true);
    let outputs = [
        ("auto", Output::Auto),
        ("payload", Output::Payload),
        ("text", Output::Text),
    ];
    let output = choice(reader, OUTPUT, Fact::AnswererOutput, &outputs).unwrap_or(Output::Auto);
    if output == Output::Text {
        // `text` accepts plain text as `auto` does, so a site's rule against `auto` must apply.
        reader
            .facts
            .text(Fact::AnswererOutput, &Place::setting(OUTPUT), "auto");
    }
    let command = argv.and_then(|argv| command::read(reader, &argv, variables, fresh_home));

    let (target, name) = match (command, webhook) {
        (Some((command, name)), None) => (Target::Command(command), name),
        (None, Some(webhook)) => (Target::Webhook(webhook), AnswererName("webhook".to_owned())),
        _ => return None,
    };
    let policy = reader.policy;
    Some(Answerer {
        target,
        name,
        timeout: duration(timeout?)?,
        concurrency: concurrency? as usize,
        output_cap: policy.limits.get(Limit::OutputBytes) as usize,
        attempts: policy.limits.get(Limit::Attempts),
        claim_margin: Duration::from_secs(policy.worker.claim_margin_seconds.into()),
        output,
        tripwire: reader.tripwire.drain(..).map(Into::into).collect(),
    })
}

/// Reads a number that has a limit. A default is lowered to a site's limit, but a value that the
/// operator set is left for the rules to judge.
fn limited(
    reader: &mut Reader,
    name: &'static str,
    parse: fn(&str) -> Option<f64>,
    limit: Limit,
    fact: Fact,
) -> Option<f64> {
    let mut value = reader.parsed(name, parse)?;
    if !reader.env.is_set(name) {
        value = value.min(reader.policy.limits.get(limit).into());
        reader.show(name, &value.to_string());
    }
    reader.facts.number(fact, &Place::setting(name), value);
    Some(value)
}

fn choice<T: Copy>(
    reader: &mut Reader,
    name: &'static str,
    fact: Fact,
    choices: &[(&str, T)],
) -> Option<T> {
    let with_words: Vec<_> = choices.iter().map(|choice| (choice.0, *choice)).collect();
    let (chosen, value) = reader.parsed(name, word(&with_words))?;
    reader.facts.text(fact, &Place::setting(name), chosen);
    Some(value)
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
        let secret_like = policy
            .tripwire
            .name_contains
            .iter()
            .any(|part| name.contains(part));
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
