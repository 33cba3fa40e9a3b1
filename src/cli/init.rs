//! `semula answerer init`: a recipe from `policy/recipes.toml`, as an env file and its side files.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::Value;

use super::exit::{self, Done, Exit};
use crate::policy::{Environment, Recipe, is_model_name, recipes};
use crate::secret::terminal::printable;

#[derive(clap::Args)]
#[command(after_help = "Example:
  semula answerer init claude > semula.env
  export ANTHROPIC_API_KEY=your-key
  semula --check --env-file semula.env
  semula run --env-file semula.env --max-misses 50 -- python eval.py")]
pub struct Init {
    /// claude, codex, llm or ollama
    cli: String,
    /// The model that answers [default: the recipe's, which the file shows]
    #[arg(long, value_parser = model_name)]
    model: Option<String>,
    /// Where to write the side files, if the recipe has any
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
}

pub fn model_name(text: &str) -> Result<String, &'static str> {
    let rule = "a model's name is not empty, does not start with -, and has no control character";
    is_model_name(text).then(|| text.to_owned()).ok_or(rule)
}

/// What a recipe's placeholders stand for.
struct Blanks<'a> {
    semula: String,
    model: &'a str,
    dir: PathBuf,
}

impl Init {
    pub fn run(self) -> Done {
        let (recipe, environment) = (self.recipe()?, Environment::from_process());
        let dir = std::path::absolute(&self.dir)
            .map_err(|error| Exit::new(exit::USAGE, format!("--dir: {error}")))?;
        let model = self.model.as_deref().unwrap_or(&recipe.model);
        let blanks = Blanks {
            semula: own_name(&environment)?,
            model,
            dir,
        };
        let settings = settings(recipe, &blanks)?;
        for (name, text) in &recipe.files {
            write_side_file(&blanks.dir, name, &blanks.fill(text)?)?;
        }
        exit::print(&header(&self.cli, recipe));
        exit::print(
            &settings
                .iter()
                .map(|(name, value)| format!("{name}={value}\n"))
                .collect::<String>(),
        );

        let is_set = |name: &&str| environment.plain(name).is_some();
        let overridden = settings
            .iter()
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
        recipes().recipe.get(&self.cli).ok_or_else(|| {
            let known = recipes()
                .recipe
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            let why = recipes()
                .no_recipe
                .get(&self.cli)
                .map(|why| format!(": {why}"))
                .unwrap_or_default();
            let cli = printable(&self.cli);
            Exit::new(
                exit::USAGE,
                format!("there is no recipe for {cli}{why}. There are recipes for {known}"),
            )
        })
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

fn as_text(path: &Path) -> Result<&str, Exit> {
    let unfit = || {
        format!("an env file cannot name {path:?}: use a path in UTF-8, with no control character")
    };
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| Exit::new(exit::USAGE, unfit()))
}

impl Blanks<'_> {
    /// An item has at most one placeholder, so what the user wrote is never taken for another.
    fn fill(&self, item: &str) -> Result<String, Exit> {
        if let Some((before, name)) = item
            .strip_suffix('}')
            .and_then(|item| item.split_once("{file:"))
        {
            // A JSON string is a TOML string too.
            return Ok(format!(
                "{before}{}",
                Value::from(as_text(&self.dir.join(name))?)
            ));
        }
        Ok(match item {
            "{semula}" => self.semula.clone(),
            "{model}" => self.model.to_owned(),
            _ => item.replace("{instruction}", &recipes().instruction),
        })
    }
}

fn header(cli: &str, recipe: &Recipe) -> String {
    let mut lines = vec![
        format!(
            "{cli} as semula's answerer. Run with {cli} {}, against a mock of its provider.",
            recipe.version
        ),
        format!("To install it: {}", recipe.install),
    ];
    lines.extend(
        recipe
            .credential
            .as_ref()
            .map(|name| format!("This file holds no credential: export {name}.")),
    );
    lines.extend(recipe.remarks.lines().map(str::to_owned));
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

/// Each value is written so that semula, a shell and systemd all read it alike.
fn settings<'a>(recipe: &'a Recipe, blanks: &Blanks) -> Result<Vec<(&'a str, String)>, Exit> {
    let line = |items: &Vec<String>| {
        let quoted = items
            .iter()
            .map(|item| Ok(Value::from(blanks.fill(item)?).to_string()));
        Ok(quoted.collect::<Result<Vec<_>, Exit>>()?.join(", "))
    };
    let command = recipe
        .command
        .iter()
        .map(line)
        .collect::<Result<Vec<_>, Exit>>()?
        .join(",\n  ");
    let passed: Vec<&str> = recipe
        .credential
        .iter()
        .chain(recipe.variables.keys())
        .map(String::as_str)
        .collect();
    let mut settings = vec![
        // An apostrophe would end the quotes around the whole, so it takes JSON's escape.
        (
            "SEMULA_ANSWERER_COMMAND",
            format!("'[{}]'", command.replace('\'', "\\u0027")),
        ),
        ("SEMULA_ANSWERER_ENV", passed.join(",")),
    ];
    settings.extend(
        recipe
            .settings
            .iter()
            .chain(&recipe.variables)
            .map(|(name, value)| (name.as_str(), value.clone())),
    );
    Ok(settings)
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
