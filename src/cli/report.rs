//! The policy's report as text for people: what `semula --check` prints, and a start's findings.

use crate::policy::{Finding, Place, PolicyFile, Report, Severity};
use crate::secret::terminal::printable;

const RED: &str = "1;31";
const GREEN: &str = "1;32";
const YELLOW: &str = "1;33";
const CYAN: &str = "1;36";
const BOLD: &str = "1";
const DIM: &str = "2";
const WIDTH: usize = 100;

pub trait ReportText {
    /// The errors and warnings, which a start prints too. Empty when there is none.
    fn findings_text(&self, colour: bool) -> String;

    /// The findings, the notes, the effective settings, the policy's digest and the verdict.
    fn text(&self, colour: bool) -> String;
}

impl ReportText for Report {
    fn findings_text(&self, colour: bool) -> String {
        self.findings()
            .iter()
            .map(|finding| finding_text(finding, colour))
            .collect()
    }

    fn text(&self, colour: bool) -> String {
        let mut text = self.findings_text(colour);
        text.extend(self.notes().iter().map(|note| finding_text(note, colour)));
        text += &(paint("Settings", BOLD, colour) + "\n");
        for shown in self.settings() {
            let line = format!("  {:<33}{}", shown.name, printable(&shown.value));
            text += &(paint(&line, DIM, colour && !shown.given) + "\n");
        }
        let count = |severity: Severity| {
            let count = self
                .findings()
                .iter()
                .chain(self.notes())
                .filter(|finding| finding.severity == severity)
                .count();
            format!(
                "{count} {}{}",
                severity.as_str(),
                if count == 1 { "" } else { "s" }
            )
        };
        let verdict = if self.ok() {
            paint("ok", GREEN, colour)
        } else {
            paint("refused", RED, colour)
        };
        let notes = if self.notes().is_empty() {
            String::new()
        } else {
            format!(", {}", count(Severity::Note))
        };
        let denied = if self.denies_warnings() {
            " (warnings are denied)"
        } else {
            ""
        };
        let (policy, errors, warnings) = (
            paint("Policy", BOLD, colour),
            count(Severity::Error),
            count(Severity::Warning),
        );
        let file = |it: &PolicyFile| format!("  {} {}\n", it.digest, printable(&it.path));
        let files: String = self.policy_files().iter().map(file).collect();
        format!(
            "{text}\n{policy} {}\n{files}\n{verdict}: {errors}, {warnings}{denied}{notes}\n",
            self.digest()
        )
    }
}

fn finding_text(finding: &Finding, colour: bool) -> String {
    let Place {
        setting,
        position,
        file,
        line,
        suggestion,
    } = &finding.place;
    let position = position.map(|position| format!("item {position}"));
    let line = line.map(|line| format!("line {line}"));
    let place: Vec<&str> = [setting, &position, file, &line]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect();
    let style = match finding.severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        Severity::Note => CYAN,
    };
    let heading = paint(
        &format!("{}[{}]", finding.severity.as_str(), finding.rule),
        style,
        colour,
    );
    let mut text = format!(
        "{heading} {}",
        paint(&printable(&place.join(", ")), BOLD, colour)
    );
    text = text.trim_end().to_owned()
        + "\n"
        + &paragraph("why:", &finding.message)
        + &paragraph("fix:", &finding.fix);
    text.extend(
        finding
            .limit
            .map(|limit| format!("       The limit is {limit}.\n")),
    );
    text.extend(
        suggestion
            .as_ref()
            .map(|name| format!("       Did you mean {name}?\n")),
    );
    text + "\n"
}

/// Wrapped under its label. A line that starts with a space is an example, and stays whole so that
/// it can be copied.
pub fn paragraph(label: &str, text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for source in text.lines().map(printable) {
        let words = if source.starts_with(' ') {
            vec![source.as_str()]
        } else {
            source.split(' ').collect()
        };
        for (index, word) in words.into_iter().enumerate() {
            match lines.last_mut() {
                Some(line) if index > 0 && line.len() + word.len() < WIDTH => {
                    *line += &format!(" {word}")
                }
                _ => lines.push(format!(
                    "  {:<4} {word}",
                    if lines.is_empty() { label } else { "" }
                )),
            }
        }
    }
    lines.join("\n") + "\n"
}

fn paint(text: &str, style: &str, colour: bool) -> String {
    if colour {
        format!("\x1b[{style}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}
