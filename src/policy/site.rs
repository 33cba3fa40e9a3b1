//! Site policy: files that can only tighten. Whatever is wrong with one becomes a fact that a
//! built-in rule refuses.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::num::NonZeroU64;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::facts::{Fact, Facts, Place};
use super::limits::Limit;
use super::profile::{Profile, UNCONFINED};
use super::rule::is_name;
use super::rulebook::{Allowlist, Digest, Policy, PolicyFile};
use super::{Environment, Role, Rule, Severity, files, futile};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Site {
    rule: Vec<Spanned<Rule>>,
    severity: BTreeMap<String, Spanned<Severity>>,
    limits: BTreeMap<Limit, Spanned<NonZeroU64>>,
    environment: Option<Spanned<Allowlist>>,
    roles: BTreeMap<String, Spanned<Role>>,
    access: SiteAccess,
    profile: BTreeMap<String, Spanned<Profile>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SiteAccess {
    require_max_misses: Option<Spanned<bool>>,
}

/// The built-in policy, then the machine's directory, then `SEMULA_POLICY`, then `--policy`.
pub fn load(env: &Environment, flagged: &[PathBuf]) -> (Policy, Facts) {
    let (mut policy, mut facts) = (Policy::built_in(), env.file_facts());
    let listed: Vec<PathBuf> = env.paths("SEMULA_POLICY");
    let mut sources = machine_files(&env.policy_dir, env.user, &mut facts);
    for (setting, paths) in [("SEMULA_POLICY", listed.as_slice()), ("--policy", flagged)] {
        sources.extend(
            paths
                .iter()
                .enumerate()
                .map(|(index, path)| (env.absolute(path), Place::item(setting, index))),
        );
    }
    let mut loaded = BTreeSet::new();
    for (path, place) in sources {
        let place = files::named(&path, place);
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            facts.fault(Fact::FileUnreadable, &place);
            continue;
        };
        facts.flag(
            Fact::PolicyOthersCanWrite,
            &place,
            files::others_can_write(&path, env.user),
        );
        if loaded.insert(real) {
            match files::read(&path) {
                Ok(bytes) => apply(&mut policy, &bytes, &place, &mut facts),
                Err(fault) => facts.fault(fault, &place),
            }
        }
    }
    futile::note(&policy, &mut facts);
    (policy, facts)
}

/// The policy files in the machine's directory. One that cannot be listed is a fault, so that it is
/// not taken for an empty one.
fn machine_files(directory: &Path, user: u32, facts: &mut Facts) -> Vec<(PathBuf, Place)> {
    let place = Place {
        file: Some(directory.display().to_string()),
        ..Place::default()
    };
    let listing = directory
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let paths: BTreeSet<PathBuf> = match listing {
        Ok(paths) => paths,
        Err(error) => {
            facts.flag(
                Fact::FileUnreadable,
                &place,
                error.kind() != ErrorKind::NotFound || directory.is_symlink(),
            );
            return Vec::new();
        }
    };
    facts.flag(
        Fact::PolicyOthersCanWrite,
        &place,
        files::others_can_write(directory, user),
    );
    let is_policy = |path: &PathBuf| {
        path.extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("toml"))
    };
    paths
        .into_iter()
        .filter(is_policy)
        .map(|path| (path, Place::default()))
        .collect()
}

pub fn apply(policy: &mut Policy, bytes: &[u8], place: &Place, facts: &mut Facts) {
    let text = match files::decode(bytes) {
        Ok(text) if text.trim().is_empty() => return facts.fault(Fact::PolicyEmpty, place),
        Ok(text) => text,
        Err(line) => return facts.fault(Fact::FileNotText, &place.at_line(Some(line))),
    };
    let place_of =
        |span: Option<Range<usize>>| place.at_line(span.map(|it| files::line_at(&text, it.start)));
    let mut refuse = |fault, span| facts.fault(fault, &place_of(span));
    // The parser's messages quote the file, which may be a secret given here by mistake. Only their
    // line is kept.
    if let Err(error) = toml::de::DeTable::parse(&text) {
        return refuse(Fact::PolicyNotToml, error.span());
    }
    match toml::from_str::<Site>(&text) {
        Ok(mut site) => {
            // Only now, since the digest of a short secret would give it away.
            policy.files.push(PolicyFile {
                path: place.file.clone().unwrap_or_default(),
                digest: Digest::of(bytes),
            });
            for rule in &mut site.rule {
                rule.get_mut().site_place = Some(place_of(Some(rule.span())));
            }
            tighten(policy, site, &mut |fault, span| refuse(fault, Some(span)))
        }
        Err(error) if error.message().starts_with("unknown ") => {
            refuse(Fact::PolicyUnknownName, error.span())
        }
        Err(error) => refuse(Fact::PolicyBadValue, error.span()),
    }
}

fn tighten(policy: &mut Policy, site: Site, refuse: &mut dyn FnMut(Fact, Range<usize>)) {
    for rule in site.rule {
        if !rule.get_ref().is_sound() {
            refuse(Fact::PolicyBadValue, rule.span());
        } else if policy.is_taken(&rule.get_ref().id) {
            refuse(Fact::PolicyRepeatedRule, rule.span());
        } else {
            policy.rules.push(rule.into_inner());
        }
    }
    for (name, profile) in site.profile {
        if !is_name(&name) || profile.get_ref().read.iter().any(|it| it.is_relative()) {
            refuse(Fact::PolicyBadValue, profile.span());
        } else if name == UNCONFINED || policy.profiles.contains_key(&name) {
            refuse(Fact::PolicyRepeatedProfile, profile.span());
        } else {
            policy.profiles.insert(name, profile.into_inner());
        }
    }
    for (id, severity) in site.severity {
        // Where a site's rule shares its id with a built-in one, the site means its own, which is
        // the later.
        let current = policy
            .rules
            .iter_mut()
            .rfind(|rule| rule.id == id)
            .map(|rule| &mut rule.severity);
        replace(current, severity, |new, old| new >= old, refuse);
    }
    // A policy that was written before there was an upstream binds it too.
    if !site.limits.contains_key(&Limit::UpstreamBytes)
        && let Some(output_bytes) = site.limits.get(&Limit::OutputBytes)
        && let Some(current) = policy.limits.0.get_mut(&Limit::UpstreamBytes)
    {
        *current = (*current).min(*output_bytes.get_ref());
    }
    for (limit, value) in site.limits {
        let current = policy.limits.0.entry(limit).or_insert(NonZeroU64::MAX);
        replace(Some(current), value, |new, old| new <= old, refuse);
    }
    if let Some(allowlist) = site.environment {
        replace(
            Some(&mut policy.environment),
            allowlist,
            |new, old| new.inherit.is_subset(&old.inherit),
            refuse,
        );
    }
    for (action, role) in site.roles {
        let fixed = policy.access.never_raised.contains(&action);
        replace(
            policy.roles.get_mut(&action),
            role,
            |new, old| if fixed { new == old } else { new >= old },
            refuse,
        );
    }
    if let Some(required) = site.access.require_max_misses {
        replace(
            Some(&mut policy.access.require_max_misses),
            required,
            |new, old| new >= old,
            refuse,
        );
    }
}

/// The only way that a site changes a value that is already in force.
fn replace<T>(
    current: Option<&mut T>,
    new: Spanned<T>,
    no_looser: impl Fn(&T, &T) -> bool,
    refuse: &mut dyn FnMut(Fact, Range<usize>),
) {
    match current {
        None => refuse(Fact::PolicyUnknownName, new.span()),
        Some(current) if no_looser(new.get_ref(), current) => *current = new.into_inner(),
        Some(_) => refuse(Fact::PolicyLoosens, new.span()),
    }
}
