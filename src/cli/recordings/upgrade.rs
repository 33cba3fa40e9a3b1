//! `semula recordings upgrade`.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::bundle::{Editor, Upgraded};
use crate::cli::exit::{self, Done, Exit, tell};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  semula recordings upgrade recordings && git add recordings")]
pub struct Upgrade {
    /// The directory that holds semula.json
    dir: PathBuf,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

impl Upgrade {
    pub fn run(self) -> Done {
        let editor = Editor::open(&self.dir)?;
        tell(&editor.collection.notices);
        let upgraded = editor.upgrade()?;
        let text = match self.json {
            true => serde_json::to_string_pretty(&upgraded).map_err(Exit::failed)?,
            false => self.summary(&upgraded),
        };
        exit::print(&(text + "\n"));
        Ok(ExitCode::SUCCESS)
    }

    fn summary(&self, upgraded: &Upgraded) -> String {
        let label = match upgraded.relabelled {
            true => "is now semula/2, which semula 0.1 cannot read",
            false => "was semula/2 already",
        };
        let megabytes = |bytes| bytes as f64 / 1e6;
        let sharing = match upgraded.rewritten {
            0 => "No entry had to change.".into(),
            count => format!(
                "Long requests that now share what they repeat: {count}. They took {:.1} MB, and \
                 take {:.1} MB with the new files under shared/. Commit those too.",
                megabytes(upgraded.bytes_before),
                megabytes(upgraded.bytes_after),
            ),
        };
        format!("{:?} {label}.\n{sharing}", self.dir)
    }
}
