//! `semula project` and `semula mode`

use reqwest::Method;
use serde_json::{Value, json};

use super::lists::{Extent, List};
use super::render::{Json, line, pairs, table};
use super::{Client, input};
use crate::cli::exit::{self, Done, Exit};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  semula project create evals
  semula project settings evals --set '{"answerer": true, "max_misses": 200}'
  semula project new-run evals"#)]
pub struct Project {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the projects
    #[command(after_help = "Example:\n  semula project list --json")]
    List,
    /// Make a project
    #[command(after_help = "Example:\n  semula project create evals --name 'Nightly evals'")]
    Create {
        /// Lower-case letters, digits and hyphens
        id: String,
        /// A name for people [default: the id]
        #[arg(long)]
        name: Option<String>,
    },
    /// Delete a project with its entries, parked calls and tokens
    #[command(after_help = "Example:\n  semula export evals --dir backup && semula project delete evals")]
    Delete {
        /// From `semula project list`
        id: String,
    },
    /// Show a project's settings, or change them
    #[command(after_help = r#"Examples:
  semula project settings default
  semula project settings default --set '{"answerer": true, "max_misses": 200}'
  semula project settings default --set '{"scrub": ["timestamps"], "tail_n": null}'"#)]
    Settings {
        /// From `semula project list`
        id: String,
        /// An object of the settings to change; null resets one
        #[arg(long, value_name = "JSON")]
        set: Option<String>,
    },
    /// Start a new run: the miss count and the sample counters go back to zero
    #[command(after_help = "Example:\n  semula project new-run evals")]
    NewRun {
        /// From `semula project list`
        id: String,
    },
}

impl Project {
    pub fn run(self, client: &Client) -> Done {
        match self.action {
            Action::List => {
                List { path: &["projects"], field: "projects", query: json!({}) }.show(client, &Extent::ALL, |rows| {
                    table(rows, "There are no projects.", ["ID", "MODE", "ENTRIES", "PARKED", "NAME"], |row| {
                        ["id", "mode", "entries", "pending", "name"].map(|field| row.text(field))
                    })
                })
            }
            Action::Create { id, name } => {
                client.show(&client.send(Method::POST, &["projects"], &json!({"id": id, "name": name}))?, |project| {
                    let (id, mode) = (project.text("id"), project.text("mode"));
                    format!("Created project {id}, in {mode} mode. Apps reach it under /v1/projects/{id}.")
                })
            }
            Action::Delete { id } => {
                let reply = client.send(Method::DELETE, &["projects", &id], &json!({}))?;
                client.show(&reply, |reply| format!("Deleted project {}.", reply.text("id")))
            }
            Action::Settings { id, set } => {
                let project = match set {
                    Some(text) => {
                        client.send(Method::PATCH, &["projects", &id], &json!({"settings": patch(&text)?}))?
                    }
                    None => client.get(&["projects", &id], &Value::Null)?,
                };
                let done = client.show(&project, settings);
                for warning in project.items("warnings").iter().filter_map(Value::as_str) {
                    exit::eprint(&format!("warning: {}\n", line(warning)));
                }
                done
            }
            Action::NewRun { id } => {
                let project = client.send(Method::POST, &["projects", &id, "runs"], &json!({}))?;
                client.show(&project, |project| format!("Started a new run of project {}.", project.text("id")))
            }
        }
    }
}

/// The project asked for, else the token's, else `default`.
pub fn chosen(client: &Client, asked: Option<String>) -> Result<String, Exit> {
    asked.map_or_else(|| Ok(client.get(&["status"], &Value::Null)?.text("project")), Ok)
}

fn patch(text: &str) -> Result<Value, Exit> {
    let fix = r#"--set takes a JSON object, in single quotes for the shell: --set '{"max_misses": 200}'"#;
    input::parsed("--set", text).ok().filter(Value::is_object).ok_or_else(|| Exit::new(exit::USAGE, fix))
}

fn settings(project: &Value) -> String {
    let [id, mode, entries, parked, misses] =
        ["id", "mode", "entries", "pending", "misses"].map(|field| project.text(field));
    let settings = project.at("settings").as_object().into_iter().flatten();
    let settings: Vec<_> = settings.map(|(name, value)| (line(name), line(&value.to_string()))).collect();
    format!(
        "Project {id} is in {mode} mode. Entries: {entries}, parked: {parked}, misses in this run: {misses}.\n\n{}",
        pairs(&settings)
    )
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula mode
  semula mode replay --project evals")]
pub struct Mode {
    /// record parks a call that has no recording; replay refuses it
    #[arg(value_parser = ["record", "replay"])]
    mode: Option<String>,
    /// [default: the token's project, else default]
    #[arg(long)]
    project: Option<String>,
}

impl Mode {
    pub fn run(self, client: &Client) -> Done {
        let reply = match self.mode {
            Some(mode) => client.send(Method::PUT, &["mode"], &json!({"mode": mode, "project": self.project}))?,
            None => client.get(&["mode"], &json!({"project": self.project}))?,
        };
        client.show(&reply, |reply| reply.text("mode"))
    }
}
