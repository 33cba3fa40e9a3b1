//! `--unused`: what is said and done about the recordings that a run never served.

use std::collections::BTreeSet;
use std::path::Path;

use super::arguments::{Run, Unused};
use crate::bundle::Editor;
use crate::call::Id;
use crate::service::Findings;
use crate::wire::{self, RunReport};

const MOST_LISTED: usize = 20;

/// Why the app may need more recordings than it used. `ending` is what went wrong with the command
/// or the server, if anything did.
fn doubt(findings: &Findings, ending: Option<&'static str>) -> Option<&'static str> {
    let RunReport {
        misses,
        refused,
        failures,
        ..
    } = &findings.report;
    let doubts = [
        (!misses.is_empty(), "a call had no recording"),
        (!refused.is_empty(), "a call was refused"),
        (!failures.is_empty(), "a call failed"),
        // More likely a wrong address or filter than the wish to delete everything.
        (
            findings.report.used.is_empty(),
            "the command used no recording at all",
        ),
    ];
    ending.or(doubts.into_iter().find(|it| it.0).map(|it| it.1))
}

pub fn is_to_prune(run: &Run, findings: &Findings) -> bool {
    run.unused == Some(Unused::Prune) && findings.report.complete && doubt(findings, None).is_none()
}

/// For when the run's server has let go of the directory.
pub fn prune_directory(directory: &Path, findings: &mut Findings) {
    if findings.unused.iter().any(|entry| !entry.pinned) {
        match remove_unchanged(directory, findings) {
            Ok(pruned) => findings.report.pruned = pruned.into_iter().collect(),
            Err(problem) => findings.pruning_fault = Some(problem.message),
        }
    }
}

/// Spares what was pinned or recorded afresh since the run loaded it.
fn remove_unchanged(directory: &Path, findings: &Findings) -> wire::Result<BTreeSet<Id>> {
    let editor = Editor::open(directory)?;
    let mut unchanged = BTreeSet::new();
    for loaded in findings.unused.iter().filter(|entry| !entry.pinned) {
        let now = editor.collection.entry(loaded.id)?;
        if now.is_some_and(|now| !now.pinned && now.version == loaded.version) {
            unchanged.insert(loaded.id);
        }
    }
    editor.remove(&unchanged).map(|_| unchanged)
}

pub fn fails(run: &Run, findings: &Findings) -> bool {
    let has_any = findings.unused.iter().any(|entry| !entry.pinned);
    (run.unused == Some(Unused::Fail) && has_any) || findings.pruning_fault.is_some()
}

/// For the summary.
pub fn lines(run: &Run, findings: &Findings, ending: Option<&'static str>) -> Vec<String> {
    let Some(action) = run.unused else {
        return Vec::new();
    };
    let ids = |pinned: bool| -> Vec<Id> {
        let entries = findings.unused.iter().filter(|it| it.pinned == pinned);
        entries.map(|entry| entry.id).collect()
    };
    let (unused, pinned, pruned) = (ids(false), ids(true), &findings.report.pruned);
    let (mut lines, doubt) = (Vec::new(), doubt(findings, ending));
    let mut list = |ids: &[Id], what: &str| lines.extend(listed(run, ids, what));
    match (action, doubt) {
        (Unused::Prune, Some(doubt)) => list(
            &unused,
            &format!("went unused. Nothing was deleted, since {doubt}."),
        ),
        (Unused::Prune, None) => {
            list(pruned, "went unused and got deleted.");
            let mut left = unused;
            left.retain(|id| pruned.binary_search(id).is_err());
            let why = match &findings.pruning_fault {
                Some(fault) => format!("could not be deleted. {fault}"),
                None => "stayed, having changed during the run.".into(),
            };
            list(&left, &format!("went unused, but {why}"));
        }
        (Unused::Report | Unused::Fail, _) => {
            let verdict = match action {
                Unused::Fail => ", which fails this run",
                _ => "",
            };
            let advice = doubt.map_or("To delete, use --unused prune.".into(), |doubt| {
                format!("That may be only because {doubt}.")
            });
            list(&unused, &format!("went unused{verdict}. {advice}"));
        }
    }
    list(&pinned, "went unused, and may stay: pinned.");
    if lines.is_empty() {
        lines.push("No recording went unused.".into());
    }
    lines
}

fn listed(run: &Run, ids: &[Id], what: &str) -> Vec<String> {
    let head = match ids.len() {
        0 => return Vec::new(),
        1 => format!("1 recording {what}"),
        count => format!("{count} recordings {what}"),
    };
    let name = |id: &Id| match &run.recordings {
        Some(directory) => format!(
            "  {}",
            directory.join(format!("entries/{id}.json")).display()
        ),
        None => format!("  entry {id}"),
    };
    let more = ids.len().saturating_sub(MOST_LISTED);
    let more = (more > 0).then(|| format!("  and {more} more"));
    let names = ids.iter().take(MOST_LISTED).map(name);
    [head].into_iter().chain(names).chain(more).collect()
}
