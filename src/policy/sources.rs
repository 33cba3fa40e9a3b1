//! The two sources of answers. The rules judge each as if it were the only one, so that a fact of
//! one never satisfies, or switches off, a rule for the other.

use std::mem;

use super::facts::Facts;
use super::settings::Reader;
use super::{Answerer, Private, Upstream, answerer, credentials, label, upstream};

pub struct Sources {
    pub answerer: Option<Answerer>,
    pub upstream: Option<Upstream>,
    /// For each source: its own facts, and all that were known before. Never empty.
    pub facts: Vec<Facts>,
}

pub fn read(reader: &mut Reader, is_one_required: bool, private: Private) -> Sources {
    let shared = reader.facts.clone();
    let mut answerer = answerer::read(reader, is_one_required, private);
    if !upstream::is_wanted(reader) {
        upstream::pass_over(reader);
        return Sources {
            answerer,
            upstream: None,
            facts: vec![mem::take(&mut reader.facts)],
        };
    }
    let of_the_answerer = mem::replace(&mut reader.facts, shared);
    // An answerer that nobody asked for is not missed, and its defaults are not judged.
    let of_the_answerer = answerer::has_any_setting(reader).then_some(of_the_answerer);

    let known_before = reader.tripwire.len();
    let upstream = upstream::read(reader);
    if let Some(answerer) = &mut answerer {
        let of_the_upstream = reader.tripwire.iter().skip(known_before);
        let more = credentials::among(of_the_upstream, &reader.policy.tripwire);
        answerer.tripwire.extend(more);
        // Again, since the upstream's secrets are known only now.
        answerer.label = label::read(reader);
    }
    let of_the_upstream = mem::take(&mut reader.facts);
    Sources {
        answerer,
        upstream,
        facts: of_the_answerer
            .into_iter()
            .chain([of_the_upstream])
            .collect(),
    }
}
