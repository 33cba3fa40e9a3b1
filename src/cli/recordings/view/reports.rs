//! Several runs' reports as one: each miss once, and the entries that any of them used.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::bundle::Collection;
use crate::call::Id;
use crate::cli::exit::Exit;
use crate::cli::recordings::{report_file, wording};
use crate::cli::shell::shell_word;
use crate::wire::{FailedCall, MissedCall};

#[derive(Default)]
pub struct Reports {
    summaries: Vec<Summary>,
    misses: Vec<Miss>,
    failures: Vec<Failure>,
    used: HashSet<Id>,
}

#[derive(Serialize)]
pub struct Summary {
    file: String,
    hits: u64,
    recorded: u64,
    misses: usize,
    complete: bool,
    /// Calls that were not served, and are in none of its lists.
    left_out: u64,
    /// Entries that only one of the report and the directory has.
    out_of_step: usize,
}

pub struct Miss {
    pub call: MissedCall,
    pub report: String,
    /// Accepts it, where that can be done.
    pub command: Option<String>,
}

pub struct Failure {
    pub id: String,
    pub is_refused: bool,
    pub call: FailedCall,
    pub report: String,
}

impl Reports {
    pub fn read(paths: &[PathBuf], dir: &Path, collection: &Collection) -> Result<Self, Exit> {
        let entries: HashSet<_> = collection.ids().collect();
        let mut reports = Self::default();
        let mut places = HashMap::new();
        for path in paths {
            let report = report_file::read(path)?;
            let file = path.display().to_string();
            let mut known: HashSet<_> = report.used.iter().chain(&report.unused).copied().collect();
            for pruned in &report.pruned {
                known.remove(pruned);
            }
            reports.summaries.push(Summary {
                file: file.clone(),
                hits: report.hits,
                recorded: report.recorded,
                misses: report.misses.len(),
                complete: report.complete,
                left_out: report.left_out.calls,
                out_of_step: known.symmetric_difference(&entries).count(),
            });
            reports.used.extend(report.used);
            for (is_refused, calls) in [(true, report.refused), (false, report.failures)] {
                for call in calls {
                    reports.failures.push(Failure {
                        id: format!("call-{}", reports.failures.len() + 1),
                        is_refused,
                        call,
                        report: file.clone(),
                    });
                }
            }
            for call in report.misses {
                let has_entry = (call.nearest.iter()).any(|it| entries.contains(&it.entry_id));
                let can_accept = has_entry && !call.request.is_null();
                let place = *(places.entry(call.id.clone())).or_insert(reports.misses.len());
                let miss = Miss {
                    command: accepting(dir, path, &call.id).filter(|_| can_accept),
                    report: file.clone(),
                    call,
                };
                match reports.misses.get_mut(place) {
                    None => reports.misses.push(miss),
                    // The earlier report had no room for its request.
                    Some(earlier) if earlier.call.request.is_null() => *earlier = miss,
                    Some(_) => {}
                }
            }
        }
        Ok(reports)
    }

    pub fn summaries(&self) -> &[Summary] {
        &self.summaries
    }

    pub fn misses(&self) -> &[Miss] {
        &self.misses
    }

    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }

    pub fn is_unused(&self, entry: Id) -> bool {
        !self.summaries.is_empty() && !self.used.contains(&entry)
    }

    /// To follow the number of entries.
    pub fn counts(&self, collection: &Collection) -> String {
        if self.summaries.is_empty() {
            return String::new();
        }
        let unused = collection.ids().filter(|id| self.is_unused(*id)).count();
        let misses = wording::counted(self.misses.len(), "miss", "misses");
        format!(" ({unused} unused) and {misses}")
    }
}

/// The reviewer pastes this into a shell, and a report may come from anyone's branch.
fn accepting(dir: &Path, report: &Path, id: &str) -> Option<String> {
    let is_plain = id.len() <= 100 && id.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    let (dir, report) = (shell_word(dir)?, shell_word(report)?);
    (is_plain && !id.is_empty())
        .then(|| format!("semula recordings review {dir} --report {report} --accept {id}"))
}
