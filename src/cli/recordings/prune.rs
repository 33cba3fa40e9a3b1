//! `semula recordings prune`: deleting what no run needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ArgGroup;

use super::report_file;
use super::wording::{self, counted, excerpt};
use crate::bundle::{Collection, Editor, Removed};
use crate::call::Id;
use crate::cli::exit::{self, Done, Exit};
use crate::wire::RunReport;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").args(["report", "shared"]).required(true))]
#[command(after_help = "Examples:
  semula recordings prune recordings --report shard-1.json shard-2.json --dry-run
  semula recordings prune recordings --report reports/*.json
  semula recordings prune recordings --shared")]
pub struct Prune {
    /// The directory that holds semula.json
    dir: PathBuf,
    /// From `semula run --report`. Name the report of every shard: what only a missing one used is
    /// deleted
    #[arg(long, value_name = "FILE", num_args = 1..)]
    report: Vec<PathBuf>,
    /// Say what would be deleted, and delete nothing
    #[arg(long, conflicts_with = "shared")]
    dry_run: bool,
    /// Delete no entry, only the shared parts that nothing uses any more
    #[arg(long)]
    shared: bool,
}

/// What all the reports say together.
#[derive(Default)]
struct Usage {
    used: BTreeSet<Id>,
    unused: BTreeSet<Id>,
    versions: BTreeMap<Id, i64>,
}

#[derive(Default)]
struct Plan {
    doomed: BTreeSet<Id>,
    /// One for each of them.
    lines: String,
    used: usize,
    pinned: usize,
    changed: usize,
    unlisted: usize,
}

impl Prune {
    pub fn run(self) -> Done {
        let said = match self.shared {
            true => {
                let removed = self.editor()?.remove(&BTreeSet::new())?;
                format!("Deleted {}.\n", shared_parts(removed.shared))
            }
            false if self.dry_run => self.rehearse(&Usage::read(&self.report)?)?,
            false => self.delete(&Usage::read(&self.report)?)?,
        };
        exit::print(&said);
        Ok(ExitCode::SUCCESS)
    }

    fn editor(&self) -> Result<Editor, Exit> {
        let editor = Editor::open(&self.dir)?;
        exit::tell(&editor.collection.notices);
        Ok(editor)
    }

    fn rehearse(&self, usage: &Usage) -> Result<String, Exit> {
        let collection = Collection::open(&self.dir)?;
        exit::tell(&collection.notices);
        let plan = Plan::new(&collection, usage)?;
        let mut removed = Removed {
            entries: plan.doomed.len(),
            ..Removed::default()
        };
        for alias in collection.aliases() {
            removed.aliases += usize::from(plan.doomed.contains(&alias?.1.entry));
        }
        let (lines, doomed, kept) = (&plan.lines, told(&removed), plan.kept());
        Ok(format!("{lines}Would delete {doomed}, and keep {kept}.\n"))
    }

    fn delete(&self, usage: &Usage) -> Result<String, Exit> {
        let editor = self.editor()?;
        let plan = Plan::new(&editor.collection, usage)?;
        let deleted = told(&editor.remove(&plan.doomed)?);
        Ok(format!(
            "{}Deleted {deleted}, and kept {}.\n",
            plan.lines,
            plan.kept()
        ))
    }
}

fn told(removed: &Removed) -> String {
    let entries = wording::entries(removed.entries);
    let aliases = wording::aliases(removed.aliases);
    match removed.shared {
        0 => format!("{entries} and {aliases}"),
        shared => format!("{entries}, {aliases} and {}", shared_parts(shared)),
    }
}

fn shared_parts(count: usize) -> String {
    counted(count, "shared part", "shared parts")
}

impl Usage {
    fn read(paths: &[PathBuf]) -> Result<Self, Exit> {
        let mut usage = Self::default();
        for path in paths {
            let report = report_file::read(path)?;
            if !report.complete {
                return Err(incomplete(path, &report));
            }
            usage.used.extend(report.used);
            usage.unused.extend(report.unused);
            usage.versions.extend(report.versions);
        }
        // More likely a wrong address or filter than the wish to delete everything.
        if usage.used.is_empty() && !usage.unused.is_empty() {
            let message = "no run used any recording, so nothing was deleted. Check that the app \
                           called semula.";
            return Err(Exit::new(exit::REJECTED, message));
        }
        Ok(usage)
    }
}

fn incomplete(path: &Path, report: &RunReport) -> Exit {
    let causes = [
        (!report.misses.is_empty(), "a call had no recording"),
        (!report.refused.is_empty(), "a call was refused"),
        (!report.failures.is_empty(), "a call failed"),
    ];
    let cause = causes.into_iter().find(|cause| cause.0);
    let cause = cause.map_or("the command failed or was stopped", |cause| cause.1);
    let message = format!(
        "{path:?} is of a run that was not complete: {cause}. The app may need more than it \
         used, so nothing was deleted. Prune with the report of a run that passes."
    );
    Exit::new(exit::REJECTED, message)
}

impl Plan {
    fn new(collection: &Collection, usage: &Usage) -> Result<Self, Exit> {
        let mut plan = Self::default();
        for id in collection.ids() {
            if usage.used.contains(&id) {
                plan.used += 1;
            } else if !usage.unused.contains(&id) {
                plan.unlisted += 1;
            } else if let Some(entry) = collection.entry(id)?.filter(|entry| !entry.pinned) {
                if usage
                    .versions
                    .get(&id)
                    .is_some_and(|it| *it != entry.version)
                {
                    plan.changed += 1;
                    continue;
                }
                plan.doomed.insert(id);
                plan.lines += &format!("{id}  {}\n", excerpt(&entry.request.last_message()));
            } else {
                plan.pinned += 1;
            }
        }
        if plan.unlisted > 0 && plan.unlisted == collection.ids().len() {
            exit::tell(["No report names any entry here. Are they of another directory?"]);
        }
        Ok(plan)
    }

    fn kept(&self) -> String {
        let spared = [
            (self.pinned, "pinned"),
            (self.changed, "changed since"),
            (self.unlisted, "in no report"),
        ];
        let spared = spared.into_iter().filter(|(count, _)| *count > 0);
        let kept = [(self.used, "used")].into_iter().chain(spared);
        let kept: Vec<_> = kept.map(|(count, why)| format!("{count} {why}")).collect();
        kept.join(", ")
    }
}
