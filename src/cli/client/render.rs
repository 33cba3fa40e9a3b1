//! Turning a server's reply into text that is safe to print: a prompt must not drive a terminal or
//! forge a line.

use serde::Serialize;
use serde_json::Value;

use crate::call::Time;
use crate::model::Response;
use crate::secret::terminal::printable_as_json;

const WIDEST_CELL: usize = 64;

pub fn line(text: &str) -> String {
    printable_as_json(text, &[])
}

/// Every line is indented, so none can pass for one of ours.
pub fn block(text: &str) -> String {
    printable_as_json(text, &['\n', '\t'])
        .lines()
        .flat_map(|line| ["    ", line, "\n"])
        .collect()
}

pub fn json(value: &Value) -> String {
    printable_as_json(&format!("{value:#}"), &['\n'])
}

/// One escaped line. An enum is spelled as in JSON, and what is absent is a dash.
pub fn cell(value: impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        Value::Null => "-".into(),
        Value::Bool(yes) => if yes { "yes" } else { "no" }.into(),
        Value::String(text) => line(&text),
        other => line(&other.to_string()),
    }
}

/// Without its milliseconds.
pub fn time(time: impl Into<Option<Time>>) -> String {
    let time = cell(time.into());
    time.split_once('.')
        .map_or(time.clone(), |(seconds, _)| format!("{seconds}Z"))
}

/// Where an answer came from, in one line: as much as is known.
pub fn source(response: &Response) -> Option<String> {
    let known = response.provenance.as_deref().cloned().unwrap_or_default();
    let facts = [
        known.kind.map(|kind| format!("by {kind}")),
        known.label.map(|label| format!("label {label}")),
        known.model.map(|model| format!("model {model}")),
        response.recorded_at.map(|at| format!("at {}", time(at))),
        known.seconds.map(|seconds| format!("in {seconds:.3} s")),
        known.confinement.map(|name| format!("confinement {name}")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    (!facts.is_empty()).then(|| line(&facts.join(", ")))
}

/// Cells are already escaped. Free text belongs in the last columns, where wide characters disturb
/// nothing.
pub fn table<Row, const N: usize>(
    rows: &[Row],
    when_empty: &str,
    headings: [&str; N],
    cells: impl Fn(&Row) -> [String; N],
) -> String {
    if rows.is_empty() {
        return when_empty.into();
    }
    let rows: Vec<[String; N]> = [headings.map(str::to_owned)]
        .into_iter()
        .chain(rows.iter().map(cells))
        .collect();
    let mut widths = [0; N];
    for row in &rows {
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = cell.chars().count().max(*width));
    }
    let padded = |row: &[String; N]| {
        let cells: Vec<_> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}", width = width.min(200)))
            .collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(padded).collect()
}

/// For a cell of free text.
pub fn shortened(text: String) -> String {
    if text.chars().nth(WIDEST_CELL).is_none() {
        text
    } else {
        text.chars().take(WIDEST_CELL - 1).chain(['…']).collect()
    }
}

/// Names and their escaped values, one pair a line.
pub fn pairs<S: AsRef<str>>(pairs: &[(S, String)]) -> String {
    let width = pairs
        .iter()
        .map(|(name, _)| name.as_ref().len())
        .max()
        .unwrap_or(0)
        .min(WIDEST_CELL);
    pairs
        .iter()
        .map(|(name, value)| format!("{:width$}  {value}\n", name.as_ref()))
        .collect()
}
