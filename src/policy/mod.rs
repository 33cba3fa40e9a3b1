//! Settings become facts, rules judge them, and only a clean verdict yields an approval.
//!
//! The rules, limits, allowlist and roles are data in `policy/*.toml`. Nothing here runs a command,
//! opens a connection or writes a file.

// What is enforced, and how it is judged.
mod access;
mod facts;
mod futile;
mod limits;
mod pattern;
mod profile;
mod recipes;
mod role;
mod rule;
mod rulebook;
mod site;

// Where facts come from.
mod adapter;
mod answerer;
mod command;
mod command_files;
mod confinement;
mod credentials;
mod database;
mod env_file;
mod environment;
mod executable;
mod files;
mod label;
mod misnamed;
mod names;
mod options;
mod private;
mod server;
mod settings;
mod sources;
mod storage;
mod upstream;
mod webhook;

// What comes out.
mod approved;
mod report;

#[cfg(test)]
pub(crate) mod tests;

pub use access::{Access, Action, Denied, Standing, action};
pub use approved::{
    Answerer, AnswererName, Approved, Command, Confinement, Mode, Output, Quotas, Sandbox,
    ServerSettings, Target, Upstream, Webhook,
};
#[cfg(feature = "postgres")]
pub use database::is_pem;
pub use environment::{Environment, SecretBytes, SettingError};
pub use facts::Place;
pub use files::{decode, entries_below, is_writable_directory, is_writable_file, nearest_existing};
pub use label::LONGEST_LABEL;
pub use options::Options;
pub use private::{DATABASE_FILE, Private, Thing};
pub use profile::UNCONFINED;
pub use recipes::{Adapter, Recipe, is_model_name, recipes};
pub use report::{Finding, Report};
pub use role::Role;
pub use rule::{Rule, Severity, is_name};
pub use rulebook::{Digest, Policy, PolicyFile};
pub use storage::{KEY_FILE, KEY_PREFIX, LOCK_FILE};

use facts::Facts;
use settings::Reader;

pub struct Verdict {
    pub report: Report,
    pub approved: Option<Approved>,
}

/// Judges the settings. `--check` and a starting server both call this, so they cannot disagree.
pub fn evaluate(env: &Environment, options: &Options) -> Verdict {
    let (policy, facts) = site::load(env, &options.policy_files);
    judge(&policy, facts, env, options)
}

/// The policy in force, and the findings about its files. With an error among them, it is
/// incomplete.
pub fn effective_policy(env: &Environment, options: &Options) -> (Policy, Report) {
    let (policy, facts) = site::load(env, &options.policy_files);
    let report = Report::new(&policy, &[facts], env, Vec::new(), false);
    (policy, report)
}

/// [`evaluate`] with site policies given as the bytes of their files, for tests and fuzzers.
#[cfg(any(test, feature = "fuzzing"))]
pub fn evaluate_with(env: &Environment, options: &Options, site_policies: &[&[u8]]) -> Verdict {
    let (mut policy, mut facts) = (Policy::built_in(), env.file_facts());
    for bytes in site_policies {
        site::apply(&mut policy, bytes, &Place::default(), &mut facts);
    }
    judge(&policy, facts, env, options)
}

fn judge(policy: &Policy, facts: Facts, env: &Environment, options: &Options) -> Verdict {
    let mut reader = Reader::new(env, policy, facts);
    misnamed::note(&mut reader);
    let server = server::read(&mut reader, options);
    let private = private::read(&mut reader, options);
    let sources = sources::read(&mut reader, options.require_answerer, private);
    let report = Report::new(
        policy,
        &sources.facts,
        env,
        reader.shown,
        options.deny_warnings,
    );
    let approved = server.filter(|_| report.ok()).map(|server| Approved {
        answerer: sources.answerer.filter(|_| !server.hosted),
        upstream: sources.upstream,
        access: Access::new(policy, server.hosted),
        digest: report.digest(),
        server,
    });
    Verdict { report, approved }
}
