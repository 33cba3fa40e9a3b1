//! Findings and the effective settings, for people and as JSON. Nothing here can reach a fact's value.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::facts::{Facts, Place};
use super::{Digest, Environment, Policy, Severity};
use crate::secret::terminal::printable;

/// A rule's own text and a place. There is no field for a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: String,
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    /// The policy's limit, for a rule that refers to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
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
    deny_warnings: bool,
}

const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const CYAN: &str = "1;36";
const BOLD: &str = "1";
const DIM: &str = "2";
const WIDTH: usize = 100;

impl Report {
    pub(super) fn new(policy: &Policy, facts: &Facts, env: &Environment, settings: Vec<Shown>, deny: bool) -> Report {
        let mut findings = Vec::new();
        for rule in policy.rules() {
            for mut place in rule.broken_at(facts, &policy.limits) {
                let origin = place.setting.as_deref().and_then(|name| env.origin(name));
                if let Some(origin) = origin.filter(|_| place.file.is_none()) {
                    (place.file, place.line) = (origin.file.clone(), origin.line);
                }
                let (message, fix, limit) = (rule.why.clone(), rule.fix.clone(), rule.limit(&policy.limits));
                findings.push(Finding { rule: rule.id.clone(), severity: rule.severity, place, limit, message, fix });
            }
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        let (notes, findings) = findings.into_iter().partition(|finding| finding.severity == Severity::Note);
        Report { findings, notes, settings, digest: policy.digest(), deny_warnings: deny }
    }

    pub fn ok(&self) -> bool {
        self.findings.iter().all(|finding| finding.severity == Severity::Warning && !self.deny_warnings)
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    #[cfg(test)]
    pub(super) fn notes(&self) -> &[Finding] {
        &self.notes
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }

    pub fn json(&self) -> Value {
        let settings: Map<String, Value> =
            self.settings.iter().map(|shown| (shown.name.to_owned(), shown.value.clone().into())).collect();
        json!({
            "ok": self.ok(),
            "policy_digest": self.digest.to_string(),
            "findings": self.findings,
            "notes": self.notes,
            "settings": settings,
        })
    }

    /// The errors and warnings, which a start prints too. Empty when there is none.
    pub fn findings_text(&self, colour: bool) -> String {
        self.findings.iter().map(|finding| finding.text(colour)).collect()
    }

    /// The findings, the notes, the effective settings, the policy's digest and the verdict.
    pub fn text(&self, colour: bool) -> String {
        let mut text = self.findings_text(colour);
        text.extend(self.notes.iter().map(|note| note.text(colour)));
        text += &(paint("Settings", BOLD, colour) + "\n");
        for shown in &self.settings {
            let line = format!("  {:<33}{}", shown.name, printable(&shown.value));
            text += &(paint(&line, DIM, colour && !shown.given) + "\n");
        }
        let count = |severity: Severity| {
            let count = self.findings.iter().chain(&self.notes).filter(|finding| finding.severity == severity).count();
            format!("{count} {}{}", severity.as_str(), if count == 1 { "" } else { "s" })
        };
        let verdict = if self.ok() { paint("ok", GREEN, colour) } else { paint("refused", RED, colour) };
        let notes = if self.notes.is_empty() { String::new() } else { format!(", {}", count(Severity::Note)) };
        let denied = if self.deny_warnings { " (warnings are denied)" } else { "" };
        let (policy, errors, warnings) =
            (paint("Policy", BOLD, colour), count(Severity::Error), count(Severity::Warning));
        format!("{text}\n{policy} {}\n\n{verdict}: {errors}, {warnings}{denied}{notes}\n", self.digest)
    }
}

impl Finding {
    fn text(&self, colour: bool) -> String {
        let Place { setting, position, file, line, suggestion } = &self.place;
        let position = position.map(|position| format!("item {position}"));
        let line = line.map(|line| format!("line {line}"));
        let place: Vec<&str> = [setting, &position, file, &line].into_iter().flatten().map(String::as_str).collect();
        let style = match self.severity {
            Severity::Error => RED,
            Severity::Warning => YELLOW,
            Severity::Note => CYAN,
        };
        let heading = paint(&format!("{}[{}]", self.severity.as_str(), self.rule), style, colour);
        let mut text = format!("{heading} {}", paint(&printable(&place.join(", ")), BOLD, colour));
        text = text.trim_end().to_owned() + "\n" + &paragraph("why:", &self.message) + &paragraph("fix:", &self.fix);
        text.extend(self.limit.map(|limit| format!("       The limit is {limit}.\n")));
        text.extend(suggestion.as_ref().map(|name| format!("       Did you mean {name}?\n")));
        text + "\n"
    }
}

/// Wrapped under its label. A line that starts with a space is an example, and stays whole so that it can be copied.
pub fn paragraph(label: &str, text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for source in text.lines().map(printable) {
        let words = if source.starts_with(' ') { vec![source.as_str()] } else { source.split(' ').collect() };
        for (index, word) in words.into_iter().enumerate() {
            match lines.last_mut() {
                Some(line) if index > 0 && line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
                _ => lines.push(format!("  {:<4} {word}", if lines.is_empty() { label } else { "" })),
            }
        }
    }
    lines.join("\n") + "\n"
}

fn paint(text: &str, style: &str, colour: bool) -> String {
    if colour { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
}
