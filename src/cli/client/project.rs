//! `semula project` and `semula mode`

use reqwest::Method;
use serde_json::{Map, Value};

use super::Client;
use super::exchange::Outgoing;
use super::input::{self, one_of};
use super::lists::{Extent, List};
use super::render::{cell, line, pairs, table};
use crate::cli::exit::{self, Done, Exit};
use crate::model::ProjectId;
use crate::policy;
use crate::wire::field;
use crate::wire::replies::{self, Deleted, ProjectMode, ProjectSummary, Projects, ServerStatus};
use crate::wire::requests::{CreateProject, InProject, SetMode, UpdateProject};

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
    #[command(
        after_help = "Example:\n  semula export evals --dir backup && semula project delete evals"
    )]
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
    /// Show what a project has asked of the upstream, and its budgets
    #[command(after_help = "Example:\n  semula project upstream evals --reset")]
    Upstream {
        /// From `semula project list`
        id: String,
        /// Set the counts back to zero
        #[arg(long)]
        reset: bool,
    },
}

impl Project {
    pub fn run(self, client: &Client) -> Done {
        let nothing = Outgoing::default();
        match self.action {
            Action::List => {
                let (rows, id) = (field!(Projects.projects), field!(ProjectSummary.id));
                List {
                    path: &["projects"],
                    query: nothing,
                    rows,
                    id,
                }
                .show(client, &Extent::ALL, in_brief)
            }
            Action::Create { id, name } => {
                let body = nothing.with(field!(CreateProject.id), Some(id))?;
                let body = body.with(field!(CreateProject.name), name)?;
                client.show(
                    &client.send(Method::POST, &["projects"], body)?,
                    |project: replies::Project| {
                        let (id, mode) = (project.summary.id, cell(project.summary.mode));
                        format!(
                            "Created project {id}, in {mode} mode. Apps reach it under \
                             /v1/projects/{id}."
                        )
                    },
                )
            }
            Action::Delete { id } => {
                let reply = client.send(Method::DELETE, &["projects", &id], nothing)?;
                client.show(&reply, |deleted: Deleted<ProjectId>| {
                    format!("Deleted project {}.", deleted.id)
                })
            }
            Action::Settings { id, set } => settings(client, &id, set.as_deref()),
            Action::Upstream { id, reset } => {
                let reply = match reset {
                    true => client.send(
                        Method::POST,
                        &["projects", &id, "upstream", "reset"],
                        nothing,
                    )?,
                    false => client.get(&["projects", &id, "upstream"])?,
                };
                client.show(&reply, budget)
            }
            Action::NewRun { id } => {
                let reply = client.send(Method::POST, &["projects", &id, "runs"], nothing)?;
                client.show(&reply, |project: replies::Project| {
                    format!("Started a new run of project {}.", project.summary.id)
                })
            }
        }
    }
}

/// The project asked for, else the token's, else `default`.
pub fn chosen(client: &Client, asked: Option<String>) -> Result<String, Exit> {
    asked.map_or_else(
        || {
            Ok(client
                .get::<ServerStatus>(&["status"])?
                .read()?
                .project
                .into())
        },
        Ok,
    )
}

fn settings(client: &Client, id: &str, set: Option<&str>) -> Done {
    let reply = match set {
        Some(text) => {
            let body = Outgoing::of(UpdateProject {
                settings: Some(patch(text)?),
                name: None,
            })?;
            client.send(Method::PATCH, &["projects", id], body)?
        }
        None => client.get(&["projects", id])?,
    };
    let done = client.show(&reply, in_full);
    for warning in reply
        .read()
        .map(|project| project.warnings)
        .unwrap_or_default()
    {
        exit::eprint(&format!("warning: {}\n", line(&warning)));
    }
    done
}

fn patch(text: &str) -> Result<Map<String, Value>, Exit> {
    let fix =
        r#"--set takes a JSON object, in single quotes for the shell: --set '{"max_misses": 200}'"#;
    match input::parsed("--set", text) {
        Ok(Value::Object(patch)) => Ok(patch),
        _ => Err(Exit::new(exit::USAGE, fix)),
    }
}

fn budget(used: replies::UpstreamBudget) -> String {
    let most = used
        .max_tokens
        .map_or(", with no limit".into(), |most| format!(" of {most}"));
    format!(
        "Calls: {} of {}. Tokens: {}{most}.",
        used.calls, used.max_calls, used.tokens
    )
}

fn in_brief(list: Projects) -> String {
    let headings = ["ID", "MODE", "ENTRIES", "PARKED", "NAME"];
    table(&list.projects, "There are no projects.", headings, |row| {
        [
            cell(&row.id),
            cell(row.mode),
            cell(row.entries),
            cell(row.pending),
            cell(&row.name),
        ]
    })
}

fn in_full(project: replies::Project) -> String {
    let ProjectSummary {
        id,
        mode,
        entries,
        pending,
        ..
    } = project.summary;
    let settings = project.settings.to_map().into_iter();
    let settings: Vec<_> = settings
        .map(|(name, value)| (name, line(&value.to_string())))
        .collect();
    format!(
        "Project {id} is in {} mode. Entries: {entries}, parked: {pending}, misses in this run: \
         {}.\n\n{}",
        cell(mode),
        project.misses,
        pairs(&settings)
    )
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  semula mode
  semula mode replay --project evals")]
pub struct Mode {
    /// record parks a call that has no recording; replay refuses it
    #[arg(value_parser = one_of::<policy::Mode, _>(["record", "replay"]))]
    mode: Option<policy::Mode>,
    /// [default: the token's project, else default]
    #[arg(long)]
    project: Option<String>,
}

impl Mode {
    pub fn run(self, client: &Client) -> Done {
        let reply = match self.mode {
            Some(mode) => {
                let body = Outgoing::of(SetMode {
                    mode,
                    project: None,
                })?;
                client.send(
                    Method::PUT,
                    &["mode"],
                    body.with(field!(SetMode.project), self.project)?,
                )?
            }
            None => {
                let query = Outgoing::default().with(field!(InProject.project), self.project)?;
                client.query(&["mode"], &query)?
            }
        };
        client.show(&reply, |reply: ProjectMode| cell(reply.mode))
    }
}
