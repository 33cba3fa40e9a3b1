//! The upstream's settings and their facts. To the rules it is a webhook, and the only answerer.

use std::time::Duration;

use url::Url;

use super::facts::{Fact, Place};
use super::limits::Limit;
use super::names::{UPSTREAM_CONCURRENCY, UPSTREAM_KEY, UPSTREAM_TIMEOUT, UPSTREAM_URL};
use super::settings::Reader;
use super::{Upstream, answerer, credentials, webhook};
use crate::secret::Secret;

/// The last part of the path of each endpoint that a provider's documentation shows.
const ENDPOINTS: [&str; 4] = ["completions", "embeddings", "responses", "messages"];

/// Whether the settings ask for an upstream that would be used.
pub fn is_wanted(reader: &Reader) -> bool {
    reader.has(UPSTREAM_URL) && !reader.hosted
}

/// Nothing is read or judged: in 0.1 these names were ignored, whatever they held.
pub fn pass_over(reader: &mut Reader) {
    for name in [UPSTREAM_URL, UPSTREAM_KEY] {
        reader.show_presence(name);
    }
    if reader.has(UPSTREAM_URL) {
        reader.unused(UPSTREAM_URL);
    }
}

pub fn read(reader: &mut Reader) -> Option<Upstream> {
    let place = Place::setting(UPSTREAM_URL);
    let facts = &mut reader.facts;
    facts.place_absences(place_of_absent);
    facts.flag(Fact::AnswererExpected, &place, true);
    facts.number(Fact::AnswererTargets, &place, 1.0);
    facts.text(Fact::AnswererKind, &place, "webhook");
    // Plain text from a provider is never an answer.
    facts.text(Fact::AnswererOutput, &place, "payload");

    let address = webhook::read_address(reader, UPSTREAM_URL, UPSTREAM_KEY);
    let bounds = answerer::bounds(reader, UPSTREAM_TIMEOUT, UPSTREAM_CONCURRENCY);
    let (url, key) = address?;
    let last_part = url.path().trim_end_matches('/').rsplit('/').next();
    reader.facts.flag(
        Fact::UpstreamNamesEndpoint,
        &place,
        last_part.is_some_and(|part| ENDPOINTS.contains(&part)),
    );

    let (policy, (timeout, concurrency)) = (reader.policy, bounds?);
    let secrets = reader.tripwire.iter();
    Some(Upstream {
        url: url.as_str().into(),
        chat_url: below(&url, "chat/completions"),
        embeddings_url: below(&url, "embeddings"),
        key: key.map(Into::into),
        timeout,
        concurrency,
        reply_cap: policy.limits.get(Limit::UpstreamBytes)? as usize,
        attempts: policy.limits.get(Limit::Attempts)? as u32,
        claim_margin: Duration::from_secs(policy.worker.claim_margin_seconds.into()),
        tripwire: credentials::among(secrets, &policy.tripwire),
    })
}

/// Only the path changes, so the host that was judged is the one that is called.
fn below(base: &Url, endpoint: &str) -> Secret {
    let mut url = base.clone();
    url.set_path(&format!("{}/{endpoint}", base.path().trim_end_matches('/')));
    url.as_str().into()
}

fn place_of_absent(fact: Fact) -> Place {
    match (fact, fact.family()) {
        (Fact::WebhookBearer, _) => Place::setting(UPSTREAM_KEY),
        (_, "answerer" | "webhook" | "command" | "adapter" | "confinement") => {
            Place::setting(UPSTREAM_URL)
        }
        _ => Place::default(),
    }
}
