//! `semula recordings`: working on a directory of recordings, with no server.

mod report_file;
mod upgrade;

use super::exit::Done;

#[derive(clap::Subcommand)]
pub enum RecordingsCommand {
    /// Make a directory semula/2, in which long requests share what they repeat
    Upgrade(upgrade::Upgrade),
}

impl RecordingsCommand {
    pub fn run(self) -> Done {
        match self {
            Self::Upgrade(upgrade) => upgrade.run(),
        }
    }
}
