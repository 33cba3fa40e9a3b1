//! `semula export` and `semula import`. The files are read and written here; the server never gets
//! a path.

use std::path::PathBuf;

use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::exchange::{Outgoing, Reply};
use super::render::line;
use crate::bundle::Directory;
use crate::cli::exit::{Done, tell};
use crate::wire::replies::{Counts, Imported};
use crate::wire::{field, requests};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  semula export evals --dir recordings && git add recordings")]
pub struct Export {
    /// From `semula project list`
    project: String,
    /// Where to keep the bundle; made if need be. Its recordings that the project lacks are removed
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// 1 or 2. Only 2 keeps when each answer was recorded [default: 1, unless the project needs
    /// more]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=2))]
    format: Option<u8>,
}

impl Export {
    pub fn run(self, client: &Client) -> Done {
        let query = Outgoing::of(requests::Export {
            format: self.format.map(|number| number.to_string()),
        })?;
        let bundle = client
            .query::<Value>(&["projects", &self.project, "export"], &query)?
            .json;
        let written = Directory::open_to_write(&self.dir)?.write(bundle)?;
        let named: Vec<_> = written
            .credentials
            .iter()
            .map(ToString::to_string)
            .collect();
        tell((!named.is_empty()).then(|| {
            format!(
                "These hold something shaped like a credential, so read them before you commit: \
                 {}.",
                named.join(", ")
            )
        }));
        client.show(&Reply::from(json!(written)), |_: Value| {
            format!(
                "Exported to {:?}. Entries: {}, aliases: {}.\nFiles: {} written, {} unchanged, {} \
             removed.",
                self.dir,
                written.entries,
                written.aliases,
                written.written,
                written.unchanged,
                written.removed
            )
        })
    }
}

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
        let request = requests::Import {
            bundle: contents.bundle,
            project: None,
            force: Some(self.force),
        };
        let body = Outgoing::of(request)?.with(field!(requests::Import.project), self.project)?;
        client.show(
            &client.send(Method::POST, &["import"], body)?,
            |imported: Imported| {
                tell(&imported.notices);
                summary(&imported)
            },
        )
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
