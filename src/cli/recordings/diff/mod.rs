//! `semula recordings diff`: what a replay of one directory gives that the other's does not.

mod lookalike;
mod pairing;
mod sheet;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::changes::{self, Change, Outline};
use crate::bundle::format::BundledEntry;
use crate::bundle::{Collection, portable};
use crate::call::Id;
use crate::cli::exit::{self, Done, Exit};
use crate::wire::{Problem, Result};
use lookalike::Lookalikes;
use pairing::{Item, Keyer, Pair};
use sheet::{Difference, Sheet, Subject};

const DIFFERENT: u8 = 1;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if they are the same, 1 if they differ, and 2 or more on an error.

Example:
  git worktree add /tmp/base main
  semula recordings diff /tmp/base/recordings recordings"
)]
pub struct Diff {
    /// A directory that holds semula.json
    old: PathBuf,
    /// Another
    new: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show a changed text whole, with its long unchanged stretches
    #[arg(long)]
    full: bool,
}

struct Comparison {
    old: Collection,
    new: Collection,
    is_full: bool,
}

impl Diff {
    pub fn run(self) -> Done {
        let differs = self
            .compare()
            .map_err(|exit| exit.failing_as(exit::USAGE))?;
        Ok(match differs {
            _ if exit::has_lost_output() => exit::USAGE.into(),
            true => DIFFERENT.into(),
            false => ExitCode::SUCCESS,
        })
    }

    fn compare(&self) -> std::result::Result<bool, Exit> {
        let open = |path: &Path| {
            let collection = Collection::open(path).map_err(|it| in_directory(path, it))?;
            let notices = collection.notices.iter();
            exit::tell(notices.map(|notice| format!("{path:?}: {notice}")));
            Ok::<_, Problem>(collection)
        };
        let comparison = Comparison {
            old: open(&self.old)?,
            new: open(&self.new)?,
            is_full: self.full,
        };
        let keyer = Keyer::new(&comparison.old, &comparison.new)?;
        let items = |path, collection| keyer.items(collection).map_err(|it| in_directory(path, it));
        let (old, new) = (
            items(&self.old, &comparison.old)?,
            items(&self.new, &comparison.new)?,
        );
        let entries = pairing::pair(old.entries, new.entries);
        let aliases = pairing::pair(old.aliases, new.aliases);

        let mut sheet = Sheet::begin(self.json);
        comparison.settings(&mut sheet);
        comparison.entries(&entries, &mut sheet)?;
        comparison.aliases(&aliases, &entries, &mut sheet);
        Ok(sheet.finish())
    }
}

/// A fault in a file names only that file.
fn in_directory(path: &Path, problem: Problem) -> Problem {
    let named = format!("{path:?}");
    match problem.message.contains(&named) {
        true => problem,
        false => Problem {
            message: format!("{named}: {}", problem.message),
            ..problem
        },
    }
}

fn load(collection: &Collection, id: Id) -> Result<BundledEntry> {
    collection.entry(id)?.ok_or_else(Problem::internal)
}

impl Comparison {
    fn settings(&self, sheet: &mut Sheet) {
        let [old, new] = [&self.old, &self.new]
            .map(|collection| Outline::of_settings(portable::exported(&collection.settings)));
        sheet.add(Difference::of_settings(changes::between(
            &old,
            &new,
            self.is_full,
        )));
    }

    fn entries(&self, pairs: &[Pair], sheet: &mut Sheet) -> Result<()> {
        let removed = pairs.iter().filter_map(Pair::only_old);
        let has_added = pairs.iter().any(|pair| pair.old.is_none());
        let lookalikes = Lookalikes::among(&self.old, removed.filter(|_| has_added))?;
        for pair in pairs {
            let mut difference = Difference::of(Subject::Entry, pair);
            match (&pair.old, &pair.new) {
                (Some(old), Some(new)) if pair.is_same_request && old.answers == new.answers => {}
                (Some(old), Some(new)) => {
                    let (old, new) = (load(&self.old, old.id)?, load(&self.new, new.id)?);
                    difference.changes = self.changes(&old, &new, !pair.is_same_request);
                }
                (None, Some(new)) => {
                    let new = load(&self.new, new.id)?;
                    if let Some((id, old)) = lookalikes.of(&new.request)? {
                        (difference.like, difference.changes) =
                            (Some(id), self.changes(&old, &new, true));
                    }
                }
                (_, None) => {}
            }
            sheet.add(difference);
        }
        Ok(())
    }

    fn changes(&self, old: &BundledEntry, new: &BundledEntry, with_requests: bool) -> Vec<Change> {
        let of = |outline: fn(&BundledEntry) -> Outline| {
            changes::between(&outline(old), &outline(new), self.is_full)
        };
        let requests = with_requests.then(|| of(|entry| Outline::of_request(&entry.request)));
        let requests = requests.into_iter().flatten();
        requests.chain(of(pairing::served)).collect()
    }

    fn aliases(&self, pairs: &[Pair], entries: &[Pair], sheet: &mut Sheet) {
        let ids = |pair: &Pair| Some((pair.old.as_ref()?.id, pair.new.as_ref()?.id));
        let successors: HashMap<Id, Id> = entries.iter().filter_map(ids).collect();
        let target = |alias: &Item| {
            let mut outline = Outline::default();
            outline.add("entry", alias.entry.to_string());
            outline
        };
        for pair in pairs {
            let mut difference = Difference::of(Subject::Alias, pair);
            if let (Some(old), Some(new)) = (&pair.old, &pair.new)
                && successors.get(&old.entry) != Some(&new.entry)
            {
                difference.changes = changes::between(&target(old), &target(new), true);
            }
            sheet.add(difference);
        }
    }
}
