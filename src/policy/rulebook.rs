//! The policy as a value: the built-in files, tightened by a site's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::limits::Limits;
use super::profile::{Bubblewrap, Paths, Profile, Programs};
use super::{Role, Rule};
use crate::secret::log::Loggable;

/// Compiled in: no flag or file turns these off.
const BUILT_IN: &str = concat!(
    include_str!("../../policy/config.toml"),
    include_str!("../../policy/runner.toml"),
    include_str!("../../policy/confinement.toml"),
    include_str!("../../policy/commands.toml"),
    include_str!("../../policy/notes.toml"),
    include_str!("../../policy/access.toml"),
);
const RESERVED_IDS: &str = include_str!("../../policy/reserved-ids.txt");

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub(super) defaults: BTreeMap<String, String>,
    pub(super) hosted_defaults: BTreeMap<String, String>,
    pub(super) limits: Limits,
    pub(super) worker: Worker,
    pub(super) environment: Allowlist,
    pub(super) tripwire: Tripwire,
    pub(super) roles: BTreeMap<String, Role>,
    pub(super) access: AccessRules,
    #[serde(rename = "profile")]
    pub(super) profiles: BTreeMap<String, Profile>,
    pub(super) bubblewrap: Bubblewrap,
    pub(super) paths: Paths,
    pub(super) programs: Programs,
    #[serde(rename = "rule")]
    pub(super) rules: Vec<Rule>,
    /// The site's files, in the order in which they were applied.
    #[serde(skip)]
    pub(super) files: Vec<PolicyFile>,
}

#[derive(Clone)]
pub struct PolicyFile {
    pub path: String,
    /// Of its bytes, as `sha256sum` gives it.
    pub digest: Digest,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Worker {
    pub claim_margin_seconds: u32,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Allowlist {
    pub inherit: BTreeSet<String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tripwire {
    pub name_contains: Vec<String>,
    pub min_characters: usize,
    pub placeholders: Vec<String>,
}

impl Tripwire {
    pub fn is_secret_name(&self, name: &str) -> bool {
        let name = name.to_ascii_uppercase();
        self.name_contains.iter().any(|part| name.contains(part))
    }

    pub fn could_be_a_credential(&self, text: &str) -> bool {
        let word = text.to_ascii_lowercase().replace('_', "-");
        text.chars().count() >= self.min_characters && !self.placeholders.contains(&word)
    }
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct AccessRules {
    pub require_max_misses: bool,
    pub never_hosted: BTreeSet<String>,
    pub never_raised: BTreeSet<String>,
    pub server_wide: BTreeSet<String>,
}

impl Policy {
    pub(super) fn built_in() -> Policy {
        #[expect(
            clippy::expect_used,
            reason = "the text is compiled in, and every test loads it"
        )]
        static PARSED: LazyLock<Policy> =
            LazyLock::new(|| toml::from_str(BUILT_IN).expect("built-in policy"));
        PARSED.clone()
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Whether a site's new rule may not use this id. Only the first release's ids are reserved, so
    /// that a built-in rule added later does not break a site's policy.
    pub(super) fn is_taken(&self, id: &str) -> bool {
        let mut reserved = RESERVED_IDS
            .lines()
            .filter(|line| !line.starts_with('#'))
            .flat_map(str::split_whitespace);
        reserved.any(|reserved| reserved == id)
            || self
                .rules
                .iter()
                .any(|rule| rule.site_place.is_some() && rule.id == id)
    }

    /// A hash of the parsed policy, which comments, layout and the order of rules do not change.
    pub fn digest(&self) -> Digest {
        let mut sorted = self.clone();
        sorted.rules.sort_by(|a, b| a.id.cmp(&b.id));
        Digest::of(&serde_json::to_vec(&sorted).unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 32]);

impl Digest {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("sha256:")?;
        self.0.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

impl Loggable for Digest {
    fn field(&self) -> impl tracing::field::Value {
        tracing::field::display(*self)
    }
}
