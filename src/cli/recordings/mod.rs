//! `semula recordings`: working on a directory of recordings, with no server.

mod changes;
mod diff;
mod list;
mod prune;
mod report_file;
mod review;
mod upgrade;
mod view;
mod wording;

use super::exit::Done;

#[derive(clap::Subcommand)]
pub enum RecordingsCommand {
    /// List a directory's entries, with who answered each
    List(list::List),
    /// Compare two directories request by request, and show the changed words
    Diff(diff::Diff),
    /// Show each miss of a run beside its nearest recording, which you may accept for it
    Review(review::Review),
    /// Delete the entries that no run used
    Prune(prune::Prune),
    /// Make a directory semula/2, in which long requests share what they repeat
    Upgrade(upgrade::Upgrade),
    /// Write one HTML file that shows the recordings, with no server and no network
    View(view::View),
}

impl RecordingsCommand {
    pub fn run(self) -> Done {
        match self {
            Self::Upgrade(upgrade) => upgrade.run(),
            Self::List(list) => list.run(),
            Self::Diff(diff) => diff.run(),
            Self::Review(review) => review.run(),
            Self::Prune(prune) => prune.run(),
            Self::View(view) => view.run(),
        }
    }
}
