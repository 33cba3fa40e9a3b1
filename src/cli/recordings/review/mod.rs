//! `semula recordings review`: a person decides which misses may have their nearest recording.

mod case;
mod prompt;
mod served;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use super::changes::Painter;
use super::report_file;
use super::wording::{self, counted, excerpt};
use crate::bundle::{Collection, Editor};
use crate::call::Time;
use crate::cli::client::render::line;
use crate::cli::exit::{self, Done, Exit};
use crate::wire::MissedCall;
use case::{Alias, Case, Verdict};
use prompt::Choice;
use served::Served;

#[derive(clap::Args)]
#[command(
    after_help = "At a terminal it asks about each miss. Elsewhere it only shows them.

Examples:
  semula run --recordings recordings --mode strict --report report.json -- python eval.py
  semula recordings review recordings --report report.json
  semula recordings review recordings --report report.json --accept 3f9a0c1d5e"
)]
pub struct Review {
    /// The directory that holds semula.json
    dir: PathBuf,
    /// From `semula run --report`
    #[arg(long, value_name = "FILE")]
    report: PathBuf,
    /// Have these misses served by their nearest recordings, without asking
    #[arg(long, value_name = "ID", num_args = 1..)]
    accept: Vec<String>,
    /// Show a changed text whole, with its long unchanged stretches
    #[arg(long, conflicts_with = "accept")]
    full: bool,
}

#[derive(Default)]
struct Tally {
    accepted: usize,
    skipped: usize,
    acceptable: usize,
    served: usize,
    refused: usize,
    unseen: usize,
}

impl Review {
    pub fn run(self) -> Done {
        let report = report_file::read(&self.report)?;
        if report.left_out.calls > 0 {
            exit::tell(["The run had more misses or failures than its report had room for."]);
        }
        let tally = match self.accept.is_empty() {
            false => self.accept_named(&report.misses)?,
            true if prompt::is_possible() && !report.misses.is_empty() => {
                self.ask(&report.misses)?
            }
            true => self.show(&report.misses)?,
        };
        exit::print(&tally.text());
        Ok(ExitCode::SUCCESS)
    }

    fn show(&self, misses: &[MissedCall]) -> Result<Tally, Exit> {
        let collection = Collection::open(&self.dir)?;
        let mut sitting = Sitting::new(&collection, misses, self.full)?;
        for (index, miss) in misses.iter().enumerate() {
            if sitting.present(&collection, index, miss)?.is_some() {
                sitting.tally.acceptable += 1;
                exit::print(&format!(
                    "If that is right: --accept {}\n\n",
                    excerpt(&miss.id)
                ));
            }
        }
        Ok(sitting.tally)
    }

    fn ask(&self, misses: &[MissedCall]) -> Result<Tally, Exit> {
        let mut editor = Editor::open(&self.dir)?;
        let mut sitting = Sitting::new(&editor.collection, misses, self.full)?;
        for (index, miss) in misses.iter().enumerate() {
            let Some(alias) = sitting.present(&editor.collection, index, miss)? else {
                continue;
            };
            let unheard = |error| Exit::failed(format!("cannot read the terminal: {error}"));
            match prompt::ask().map_err(unheard)? {
                Choice::Accept => {
                    sitting.served.note(alias.keys, alias.entry);
                    write(&mut editor, miss, alias)?;
                    sitting.tally.accepted += 1;
                }
                Choice::Skip => sitting.tally.skipped += 1,
                Choice::Quit => {
                    sitting.tally.unseen = misses.len() - index;
                    break;
                }
            }
            exit::print("\n");
        }
        Ok(sitting.tally)
    }

    /// Writes nothing unless every one of them may be accepted.
    fn accept_named(&self, misses: &[MissedCall]) -> Result<Tally, Exit> {
        let (mut named, mut seen) = (Vec::new(), HashSet::new());
        for id in self.accept.iter().filter(|id| seen.insert(*id)) {
            named.push(misses.iter().find(|miss| miss.id == *id).ok_or_else(|| {
                let message = format!(
                    "the report has no miss {}, so nothing was accepted. Without --accept, this \
                     command shows each miss with its id.",
                    excerpt(id)
                );
                Exit::new(exit::NOT_FOUND, message)
            })?);
        }
        let mut editor = Editor::open(&self.dir)?;
        exit::tell(&editor.collection.notices);
        let mut served = Served::by(&editor.collection)?;
        let (mut tally, mut aliases) = (Tally::default(), Vec::new());
        for miss in named {
            let id = excerpt(&miss.id);
            match Case::new(miss, &editor.collection)?.verdict(&served) {
                Verdict::Acceptable(alias) => {
                    served.note(alias.keys, alias.entry);
                    aliases.push((miss, alias));
                }
                Verdict::Served(entry) => {
                    exit::print(&format!("Miss {id} is served already, by entry {entry}.\n"));
                    tally.served += 1;
                }
                Verdict::Refused(why) => {
                    exit::eprint(&format!("semula: cannot accept {id}. {}\n", line(&why)));
                    tally.refused += 1;
                }
            }
        }
        if tally.refused > 0 {
            return Err(Exit::new(exit::REJECTED, "nothing was accepted."));
        }
        for (miss, alias) in aliases {
            write(&mut editor, miss, alias)?;
            tally.accepted += 1;
        }
        Ok(tally)
    }
}

fn write(editor: &mut Editor, miss: &MissedCall, alias: Alias) -> Result<(), Exit> {
    let (id, notice) = editor.add_alias(alias.entry, *alias.request, Time::now())?;
    let (miss, entry) = (excerpt(&miss.id), alias.entry);
    exit::print(&format!(
        "Accepted {miss}: aliases/{id}.json has entry {entry} serve it.\n"
    ));
    exit::tell(notice);
    Ok(())
}

/// Going through a report's misses.
struct Sitting {
    served: Served,
    painter: Painter,
    is_full: bool,
    misses: usize,
    tally: Tally,
}

impl Sitting {
    fn new(collection: &Collection, misses: &[MissedCall], is_full: bool) -> Result<Self, Exit> {
        exit::tell(&collection.notices);
        Ok(Self {
            served: Served::by(collection)?,
            painter: Painter::for_stdout(),
            is_full,
            misses: misses.len(),
            tally: Tally::default(),
        })
    }

    /// Prints a miss. Returns what accepting it would write, if it may be accepted.
    fn present(
        &mut self,
        collection: &Collection,
        index: usize,
        miss: &MissedCall,
    ) -> Result<Option<Alias>, Exit> {
        let case = Case::new(miss, collection)?;
        let (number, id) = (index + 1, excerpt(&miss.id));
        let heading = format!("━━━ Miss {number} of {}: {id} ━━━", self.misses);
        exit::print(&self.painter.heading(&heading));
        let ending = match case.verdict(&self.served) {
            Verdict::Acceptable(alias) => {
                exit::print(&case.text(self.painter, self.is_full));
                return Ok(Some(alias));
            }
            Verdict::Served(entry) => {
                self.tally.served += 1;
                format!("It is served already, by entry {entry}.")
            }
            Verdict::Refused(why) => {
                self.tally.refused += 1;
                let shown = case.text(self.painter, self.is_full);
                format!("{shown}It cannot be accepted. {}", line(&why))
            }
        };
        exit::print(&(ending + "\n\n"));
        Ok(None)
    }
}

impl Tally {
    fn text(&self) -> String {
        let counts = [
            (self.accepted, "accepted"),
            (self.skipped, "skipped"),
            (self.acceptable, "to decide on"),
            (self.served, "served already"),
            (self.refused, "cannot be accepted"),
            (self.unseen, "left for later"),
        ];
        let misses = counts.iter().map(|(count, _)| count).sum();
        if misses == 0 {
            return "The report has no misses.\n".into();
        }
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        let next = match (self.accepted, self.acceptable) {
            (0, 0) => "Nothing was changed.".into(),
            (0, _) => "Nothing was changed. Run this at a terminal, or with --accept ID.".into(),
            (count, _) => format!(
                "Wrote {}. Run the app again to check.",
                wording::aliases(count)
            ),
        };
        format!(
            "{}: {}.\n{next}\n",
            counted(misses, "miss", "misses"),
            counts.join(", ")
        )
    }
}
