//! Findings and the effective settings, as data and as JSON. Nothing here can reach a fact's value.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::facts::{Facts, Place};
use super::{Digest, Environment, Policy, PolicyFile, Severity};

/// A rule's own text and a place. There is no field for a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: String,
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    /// The policy's limit, for a rule that refers to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u64>,
    pub message: String,
    pub fix: String,
}

/// A setting as it may be printed.
pub struct Shown {
    pub name: &'static str,
    pub value: String,
    pub given: bool,
}

pub struct Report {
    /// Errors and warnings.
    findings: Vec<Finding>,
    notes: Vec<Finding>,
    settings: Vec<Shown>,
    digest: Digest,
    policy_files: Vec<PolicyFile>,
    deny_warnings: bool,
}

impl Report {
    pub(super) fn new(
        policy: &Policy,
        sources: &[Facts],
        env: &Environment,
        settings: Vec<Shown>,
        deny: bool,
    ) -> Report {
        let mut findings = Vec::new();
        for rule in policy.rules() {
            for mut place in rule.broken_at(sources, &policy.limits) {
                let origin = place.setting.as_deref().and_then(|name| env.origin(name));
                if let Some(origin) = origin.filter(|_| place.file.is_none()) {
                    (place.file, place.line) = (origin.file.clone(), origin.line);
                }
                let (message, fix, limit) = (
                    rule.why.clone(),
                    rule.fix.clone(),
                    rule.limit(&policy.limits),
                );
                findings.push(Finding {
                    rule: rule.id.clone(),
                    severity: rule.severity,
                    place,
                    limit,
                    message,
                    fix,
                });
            }
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let (notes, findings) = findings
            .into_iter()
            .partition(|finding| finding.severity == Severity::Note);
        Report {
            findings,
            notes,
            settings,
            digest: policy.digest(),
            policy_files: policy.files.clone(),
            deny_warnings: deny,
        }
    }

    pub fn ok(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.severity == Severity::Warning && !self.deny_warnings)
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn notes(&self) -> &[Finding] {
        &self.notes
    }

    pub fn settings(&self) -> &[Shown] {
        &self.settings
    }

    pub fn denies_warnings(&self) -> bool {
        self.deny_warnings
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn policy_files(&self) -> &[PolicyFile] {
        &self.policy_files
    }

    pub fn json(&self) -> Value {
        let file = |it: &PolicyFile| json!({"path": it.path, "digest": it.digest.to_string()});
        let settings: Map<String, Value> = self
            .settings
            .iter()
            .map(|shown| (shown.name.to_owned(), shown.value.clone().into()))
            .collect();
        json!({
            "ok": self.ok(),
            "policy_digest": self.digest.to_string(),
            "policy_files": self.policy_files.iter().map(file).collect::<Value>(),
            "findings": self.findings,
            "notes": self.notes,
            "settings": settings,
        })
    }
}
