//! `semula export` and `semula import`. The files are read and written here; the server never gets a path.

use std::path::PathBuf;

use reqwest::Method;
use serde_json::{Value, json};

use super::Client;
use super::render::{Json, line};
use crate::bundle::Directory;
use crate::cli::exit::{Done, tell};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  semula export evals --dir recordings && git add recordings")]
pub struct Export {
    /// From `semula project list`
    project: String,
    /// Where to keep the bundle; made if need be. Its recordings that the project lacks are removed
    #[arg(long, value_name = "DIR")]
    dir: PathBuf,
    /// 1 or 2. Only 2 keeps when each answer was recorded [default: 1, unless the project needs more]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=2))]
    format: Option<u8>,
}

impl Export {
    pub fn run(self, client: &Client) -> Done {
        let bundle = client.get(&["projects", &self.project, "export"], &json!({"format": self.format}))?;
        let written = Directory::open_to_write(&self.dir)?.write(bundle)?;
        let named: Vec<_> = written.credentials.iter().map(ToString::to_string).collect();
        tell((!named.is_empty()).then(|| {
            format!(
                "These hold something shaped like a credential, so read them before you commit: {}.",
                named.join(", ")
            )
        }));
        client.show(&json!(written), |it| {
            let [entries, aliases, written, unchanged, removed] =
                ["entries", "aliases", "written", "unchanged", "removed"].map(|count| it.text(count));
            format!(
                "Exported to {:?}. Entries: {entries}, aliases: {aliases}.\n\
                 Files: {written} written, {unchanged} unchanged, {removed} removed.",
                self.dir
            )
        })
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semula import recordings\n  semula import recordings --project evals --force")]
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
        let options = [("project", json!(self.project)), ("force", json!(self.force))];
        let body: Value = options.into_iter().chain([("bundle", contents.bundle)]).collect();
        let reply = client.send(Method::POST, &["import"], &body)?;
        if !client.json {
            tell(reply.items("notices").iter().filter_map(Value::as_str));
        }
        client.show(&reply, summary)
    }
}

fn summary(reply: &Value) -> String {
    let counts = |of: &Value| ["created", "updated", "unchanged"].map(|what| format!("{} {what}", of.text(what)));
    let which = if reply.at("project_created") == true { "the new project" } else { "project" };
    let mut lines = vec![
        format!("Imported into {which} {}.", reply.text("project")),
        format!("Entries: {}, {} pinned and skipped.", counts(reply).join(", "), reply.text("skipped_pinned")),
        format!("Aliases: {}.", counts(reply.at("aliases")).join(", ")),
    ];
    let differing: Vec<_> = reply.items("settings_differ").iter().filter_map(Value::as_str).collect();
    if !differing.is_empty() {
        let names = line(&differing.join(", "));
        lines.push(format!("The project keeps its own settings, which differ from the bundle's in: {names}."));
    }
    if reply.at("answerer_switched_off") == true {
        lines.push("The answerer was on, and is now off. `semula project settings` switches it on again.".into());
    }
    lines.join("\n")
}
