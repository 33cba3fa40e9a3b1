//! Replaces whatever differs between two runs, two users or two machines.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::NO_SUCH_ID;

const REPLACEMENTS: &[(&str, &str)] = &[
    (
        r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z",
        "YYYY-MM-DDThh:mm:ss.sssZ",
    ),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z", "[log time]"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "YYYY-MM-DDThh:mm:ssZ"),
    (
        r#"("(?:created|created_at|completed_at)": ?)\d{10}\b"#,
        r#"$1"[seconds]""#,
    ),
    (r#"("(?:latency_ms|p50|p95)": ?)[\d.]+"#, r#"$1"[ms]""#),
    // With its padding, since a slow call widens the column.
    (r"\d+\.\d ms +", "N.N ms   "),
    (r"LATENCY +", "LATENCY  "),
    (r"\d+\.\d ms", "N.N ms"),
    (r" and \d+\.\d s,", " and N.N s,"),
    (r#"("seconds": ?)[\d.]+"#, r#"$1"[seconds]""#),
    (r", in \d+\.\d{3} s", ", in N.NNN s"),
    (r" in \d+\.\d\d s ", " in N.NN s "),
    (r"(semula: http://127\.0\.0\.1):\d+", "$1:[port]"),
    (r"smla_live_[0-9A-Za-z]{32}", "smla_live_[secret]"),
    // Only root is warned, and only a slow run reports its progress.
    (r"warning\[running-as-root\]\n(?:  .*\n)+\n?", ""),
    (r"(?m)^.*rule=.?running-as-root.*\n", ""),
    (r"(?m)^semula: \d+ running, .*\n", ""),
];

static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let version = regex::escape(env!("CARGO_PKG_VERSION"));
    let version = format!(r#"("version": ?"|semula ){version}"#);
    let patterns = REPLACEMENTS
        .iter()
        .copied()
        .chain([(version.as_str(), "$1[version]")]);
    patterns
        .map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask))
        .collect()
});

static IDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-7][0-9A-HJKMNP-TV-Z]{25}|call_[0-9a-f]{20}").unwrap());

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}--\n\t]").unwrap());

#[derive(Default)]
pub struct Masks {
    ids: Vec<String>,
}

impl Masks {
    pub fn apply(&mut self, text: &str) -> String {
        let mut text = IDS
            .replace_all(text, |id: &Captures| self.number(&id[0]))
            .into_owned();
        for (pattern, mask) in PATTERNS.iter() {
            text = pattern.replace_all(&text, *mask).into_owned();
        }
        let spelled_out =
            |found: &Captures| format!("<U+{:04X}>", u32::from(found[0].chars().next().unwrap()));
        INVISIBLE.replace_all(&text, spelled_out).into_owned()
    }

    /// By first appearance, so that identity is kept, and as wide as the id, so that tables align.
    fn number(&mut self, id: &str) -> String {
        if id == NO_SUCH_ID {
            return id.into();
        }
        let index = self
            .ids
            .iter()
            .position(|seen| seen == id)
            .unwrap_or_else(|| {
                self.ids.push(id.into());
                self.ids.len() - 1
            });
        let kind = if id.starts_with("call_") {
            "call_"
        } else {
            "ID"
        };
        format!(
            "{kind}{:.>width$}",
            index + 1,
            width = id.len() - kind.len()
        )
    }
}
