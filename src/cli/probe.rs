//! `semula answerer probe`: prints what a run can reach, and judges that against the profile and
//! `--deny`.

use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use serde_json::{Map, Value, json};

use super::check::Sources;
use super::exit::{self, Done, Exit};
use super::server;
use crate::policy::{Command, Confinement, Target, Thing};
use crate::runner::{self, Reach};

const ALL: &str = "all";

#[derive(clap::Args)]
#[command(after_help = "Example:
  SEMULA_ANSWERER_CONFINE=offline semula answerer probe --env-file semula.env --deny all

Exits 1 if the profile does not hold or something denied is in reach, and 78 for bad settings.")]
pub struct Probe {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Fail if any of these is in reach
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', value_parser = names())]
    deny: Vec<String>,
    #[command(flatten)]
    sources: Sources,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(Thing::ALL.map(Thing::name).into_iter().chain([ALL]))
}

impl Probe {
    pub fn run(self) -> Done {
        let settings = || self.sources.read_for_an_answerer();
        server::host(settings, async |approved, host| {
            let answerer = approved.answerer();
            let Some((answerer, Target::Command(command))) = answerer.map(|it| (it, it.target()))
            else {
                return Err(Exit::new(
                    exit::CONFIGURATION,
                    "there is nothing to measure: a webhook, an upstream or a hosted server runs \
                     no command here",
                ));
            };
            match runner::probe_aloud(answerer, command, host).await? {
                Ok(reach) => Ok(self.report(command, &reach)),
                Err((cause, words)) => {
                    exit::eprint(&words);
                    if self.json {
                        let (name, error) = (command.confinement.name(), cause.to_string());
                        let failure = json!({"ok": false, "confinement": name, "error": error});
                        exit::print(&format!("{failure:#}\n"));
                    }
                    Err(Exit::failed(format!("nothing was measured: {cause}")))
                }
            }
        })
    }

    fn report(&self, command: &Command, reach: &Reach) -> ExitCode {
        let is_named = |thing: &Thing| self.deny.iter().any(|it| it == thing.name() || it == ALL);
        let mut denied = runner::promised(command);
        denied.extend(Thing::ALL.into_iter().filter(is_named));
        let breaches = reach & &denied;
        exit::print(&if self.json {
            json(command, reach, breaches.is_empty())
        } else {
            text(command, reach, &denied, &breaches)
        });
        ExitCode::from(if breaches.is_empty() { 0 } else { exit::FAILED })
    }
}

fn json(command: &Command, reach: &Reach, is_ok: bool) -> String {
    let entry = |thing: Thing| (thing.name().to_owned(), reach.contains(&thing).into());
    let reach: Map<String, Value> = Thing::ALL.into_iter().map(entry).collect();
    let report = json!({"ok": is_ok, "confinement": command.confinement.name(), "reach": reach});
    format!("{report:#}\n")
}

fn text(command: &Command, reach: &Reach, denied: &Reach, breaches: &Reach) -> String {
    let how = match command.confinement {
        Confinement::None => " (of a command's own wrappers, only a leading bwrap is measured)",
        Confinement::ByHand(_) => " (measured inside the command's own bubblewrap)",
        Confinement::Profile(_) => "",
    };
    let mut text = format!("Confinement: {}{how}\n\n", command.confinement.name());
    for thing in Thing::ALL {
        let state = if reach.contains(&thing) {
            "IN REACH"
        } else {
            "hidden"
        };
        text += &format!("  {:<17}{state:<10}{}\n", thing.name(), meaning(thing));
    }
    let names: Vec<&str> = breaches.iter().map(|thing| thing.name()).collect();
    let verdict = if !breaches.is_empty() {
        format!("failed: denied, and in reach: {}", names.join(", "))
    } else if denied.is_empty() {
        "ok: nothing is denied. Set SEMULA_ANSWERER_CONFINE, or add --deny".to_owned()
    } else {
        "ok: nothing that is denied is in reach".to_owned()
    };
    format!("{text}\n{verdict}\n")
}

fn meaning(thing: Thing) -> &'static str {
    match thing {
        Thing::Home => "this user's HOME",
        Thing::DataDir => "the database and its audit log",
        Thing::SecretFiles => "env files, _FILE settings and the operator key",
        Thing::EarlierRun => "files that an earlier run left",
        Thing::HostSockets => "other programs' socket files",
        Thing::OtherProcesses => "processes outside the run",
        Thing::Loopback => "this machine's ports, and so the network",
    }
}
