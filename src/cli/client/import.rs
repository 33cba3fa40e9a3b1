//! `semula import`. The files are read here; the server never gets a path.

use std::iter::once;
use std::path::PathBuf;

use super::Client;
use super::exchange::cannot_write;
use super::render::line;
use crate::bundle::Directory;
use crate::cli::exit::{Done, tell};
use crate::wire::replies::{Counts, Imported};
use crate::wire::{field, requests};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  semula import recordings\n  semula import recordings --project \
                  evals --force"
)]
pub struct Import {
    /// The directory that holds semula.json
    dir: PathBuf,
    /// The project to import into; created if need be [default: the bundle's]
    #[arg(long)]
    project: Option<String>,
    /// Replace pinned entries too
    #[arg(long)]
    force: bool,
}

impl Import {
    pub fn run(self, client: &Client) -> Done {
        let contents = Directory::open(&self.dir)?.read_existing()?;
        tell(&contents.notices);
        // The project's id goes as it was typed, so that the server says what is wrong with it.
        let opening = format!(
            r#"{{"{}":{},"{}":{},"{}":"#,
            field!(requests::Import.project),
            serde_json::to_string(&self.project).map_err(cannot_write)?,
            field!(requests::Import.force),
            self.force,
            field!(requests::Import.bundle),
        );
        let body = once(opening).chain(contents.bundle.into_pieces());
        let reply = client.upload(&["import"], body.chain(once("}".into())))?;
        client.show(&reply, |imported: Imported| {
            tell(&imported.notices);
            summary(&imported)
        })
    }
}

fn summary(imported: &Imported) -> String {
    let counts =
        |Counts {
             created,
             updated,
             unchanged,
         }| format!("{created} created, {updated} updated, {unchanged} unchanged");
    let which = if imported.project_created {
        "the new project"
    } else {
        "project"
    };
    let mut lines = vec![
        format!("Imported into {which} {}.", imported.project),
        format!(
            "Entries: {}, {} pinned and skipped.",
            counts(imported.entries),
            imported.skipped_pinned
        ),
        format!("Aliases: {}.", counts(imported.aliases)),
    ];
    if !imported.settings_differ.is_empty() {
        let names = line(&imported.settings_differ.join(", "));
        lines.push(format!(
            "The project keeps its own settings, which differ from the bundle's in: {names}."
        ));
    }
    for (switch, was_on) in [
        ("The answerer", imported.answerer_switched_off),
        ("record_through", imported.record_through_switched_off),
    ] {
        lines.extend(was_on.then(|| {
            format!(
                "{switch} was on, and is now off. `semula project settings` switches it on again."
            )
        }));
    }
    lines.join("\n")
}
