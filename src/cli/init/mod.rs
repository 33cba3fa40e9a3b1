//! `semula answerer init`: a recipe from `policy/recipes.toml`, as an env file and its side files.

mod env_file;
mod trial;

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::exit::{self, Done, Exit};
use super::server;
use crate::policy::{Environment, Recipe, UNCONFINED, is_model_name, is_name, recipes};
use crate::runner::Hosting;
use crate::secret::terminal::printable;
use env_file::{Blanks, as_text, header, lines};

/// Every recipe's CLI asks a server for its answer.
const PROFILE: &str = "network";

#[derive(clap::Args)]
#[command(after_help = "Example:
  semula answerer init claude > semula.env
  export ANTHROPIC_API_KEY=your-key
  semula --check --env-file semula.env
  semula run --env-file semula.env --max-misses 50 -- python eval.py")]
pub struct Init {
    /// claude, codex, gemini, llm or ollama
    cli: String,
    /// The model that answers [default: the recipe's, which the file shows]
    #[arg(long, value_parser = model_name)]
    model: Option<String>,
    /// Where to write the side files, if the recipe has any
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// The profile that confines its runs, or none [default: network, if it works on this machine]
    #[arg(long, value_name = "PROFILE", value_parser = profile_name)]
    confine: Option<String>,
}

fn profile_name(text: &str) -> Result<String, &'static str> {
    let rule = "write network, none, or the name of one of the site's profiles";
    is_name(text).then(|| text.to_owned()).ok_or(rule)
}

pub fn model_name(text: &str) -> Result<String, &'static str> {
    let rule = "a model's name is not empty, does not start with -, and has no control character";
    is_model_name(text).then(|| text.to_owned()).ok_or(rule)
}

impl Init {
    pub fn run(self) -> Done {
        let host = match server::become_host()? {
            Hosting::Here(host) => host,
            Hosting::Delegated(status) => return Ok(status),
        };
        let (recipe, environment) = (self.recipe()?, Environment::from_process());
        let dir = std::path::absolute(&self.dir)
            .map_err(|error| Exit::new(exit::USAGE, format!("--dir: {error}")))?;
        let model = self.model.as_deref().unwrap_or(&recipe.model);
        let blanks = Blanks {
            semula: own_name(&environment)?,
            model,
            dir,
        };
        let settings = blanks.settings(&self.cli, recipe)?;
        let profile = self.confine.as_deref().filter(|it| *it != UNCONFINED);
        let confining = blanks.confining(recipe, profile.unwrap_or(PROFILE))?;
        for (name, text) in &recipe.files {
            write_side_file(&blanks.dir, name, &blanks.fill(text)?)?;
        }

        let is_confined = match &self.confine {
            Some(_) => profile.is_some(),
            None => {
                let obstacle = trial::obstacle(host, &settings, &confining, &blanks.semula);
                let is_confined = obstacle.is_none() || recipe.needs_confinement.is_some();
                let effect = match is_confined {
                    true => "the file's profile does not work on this machine yet",
                    false => "runs are left unconfined, as a profile does not work on this machine",
                };
                exit::tell(obstacle.map(|why| format!("{effect}: {why}")));
                is_confined
            }
        };
        let margin = if is_confined { "" } else { "# " };
        exit::print(
            &(header(&self.cli, recipe) + &lines("", &settings) + &lines(margin, &confining)),
        );

        let is_set = |name: &&str| environment.plain(name).is_some();
        let overridden = settings
            .iter()
            .chain(&confining)
            .map(|(name, _)| *name)
            .filter(|name| name.starts_with("SEMULA_"))
            .filter(is_set);
        exit::tell(overridden.map(|name| {
            format!("{name} is set in the environment, which wins over the file: unset it")
        }));
        let credential = recipe.credential.as_deref().filter(|name| !is_set(name));
        exit::tell(
            credential
                .map(|name| format!("the file holds no credential: set {name} before you use it")),
        );
        Ok(ExitCode::SUCCESS)
    }

    fn recipe(&self) -> Result<&'static Recipe, Exit> {
        let cli = printable(&self.cli);
        let Some(recipe) = recipes().recipe.get(&self.cli) else {
            let known: Vec<&str> = recipes().recipe.keys().map(String::as_str).collect();
            let known = known.join(", ");
            let message = format!("there is no recipe for {cli}. There are recipes for {known}");
            return Err(Exit::new(exit::USAGE, message));
        };
        match &recipe.needs_confinement {
            Some(why) if self.confine.as_deref() == Some(UNCONFINED) => {
                let message = format!("{cli} is safe only when confined: {why}");
                Err(Exit::new(exit::USAGE, message))
            }
            _ => Ok(recipe),
        }
    }
}

/// The bare name where that finds this program, so that the file also works on another machine.
fn own_name(environment: &Environment) -> Result<String, Exit> {
    if environment.is_own_program("semula") {
        return Ok("semula".to_owned());
    }
    let path = std::env::current_exe()
        .map_err(|error| Exit::failed(format!("cannot find this program: {error}")))?;
    Ok(as_text(&path)?.to_owned())
}

/// Never replaces a file: the operator may have edited it.
fn write_side_file(dir: &Path, name: &str, text: &str) -> Result<(), Exit> {
    let path = dir.join(name);
    let written = fs::create_dir_all(dir)
        .and_then(|()| fs::File::create_new(&path)?.write_all(text.as_bytes()));
    match written {
        Ok(()) => exit::tell([format!("wrote {}, which the command reads", path.display())]),
        Err(_) if fs::read(&path).is_ok_and(|found| found == text.as_bytes()) => {}
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.exists() => {
            return Err(Exit::failed(format!(
                "{path:?} exists and differs: remove it, or choose another --dir"
            )));
        }
        Err(error) => {
            return Err(Exit::failed(format!(
                "cannot write {path:?}: {error}. Choose another --dir"
            )));
        }
    }
    Ok(())
}
