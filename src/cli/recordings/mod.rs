//! `semula recordings`: working on a directory of recordings, with no server.

mod report_file;

use super::exit::Done;

#[derive(clap::Subcommand)]
pub enum RecordingsCommand {}

impl RecordingsCommand {
    pub fn run(self) -> Done {
        match self {}
    }
}
