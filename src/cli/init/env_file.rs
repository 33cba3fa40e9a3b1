//! A recipe with its blanks filled in, as the lines of an env file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::trial::COMMAND;
use crate::call::shorten;
use crate::cli::exit::{self, Exit};
use crate::policy::{LONGEST_LABEL, Recipe, recipes};

type Settings<'a> = Vec<(&'a str, String)>;

/// What a recipe's placeholders stand for.
pub struct Blanks<'a> {
    pub semula: String,
    pub model: &'a str,
    pub dir: PathBuf,
}

impl Blanks<'_> {
    /// An item has at most one placeholder, so what the user wrote is never taken for another.
    pub fn fill(&self, item: &str) -> Result<String, Exit> {
        let around = |opening| item.strip_suffix('}')?.split_once(opening);
        if let Some((before, name)) = around("{file:") {
            // A JSON string is a TOML string too.
            return Ok(format!("{before}{}", Value::from(self.path(name)?)));
        }
        if let Some((before, name)) = around("{path:") {
            return Ok(format!("{before}{}", self.path(name)?));
        }
        Ok(match item {
            "{semula}" => self.semula.clone(),
            "{model}" => self.model.to_owned(),
            _ => item.replace("{instruction}", &recipes().instruction),
        })
    }

    fn path(&self, name: &str) -> Result<String, Exit> {
        as_text(&self.dir.join(name)).map(str::to_owned)
    }

    pub fn settings<'r>(&self, cli: &str, recipe: &'r Recipe) -> Result<Settings<'r>, Exit> {
        let line = |items: &Vec<String>| {
            let quoted = items
                .iter()
                .map(|item| Ok(Value::from(self.fill(item)?).to_string()));
            Ok(quoted.collect::<Result<Vec<_>, Exit>>()?.join(", "))
        };
        let lines = recipe.command.iter().map(line);
        let command = lines.collect::<Result<Vec<_>, Exit>>()?.join(",\n  ");
        let passed = recipe.credential.iter().chain(recipe.variables.keys());
        let passed: Vec<&str> = passed.map(String::as_str).collect();
        // A model may be named by a path or a URL, whose start is not for recordings.
        let label = format!(
            "{cli} {}",
            self.model.rsplit('/').next().unwrap_or_default()
        );
        let mut settings = vec![
            // An apostrophe would end the quotes around the whole, so it takes JSON's escape.
            (COMMAND, format!("[{}]", command.replace('\'', "\\u0027"))),
            ("SEMULA_ANSWERER_ENV", passed.join(",")),
            ("SEMULA_ANSWERER_LABEL", shorten(&label, LONGEST_LABEL)),
        ];
        let fixed = recipe.settings.iter().chain(&recipe.variables);
        settings.extend(fixed.map(|(name, value)| (name.as_str(), value.clone())));
        Ok(settings)
    }

    /// The settings that put the recipe under a profile, with its side files in view.
    pub fn confining(&self, recipe: &Recipe, profile: &str) -> Result<Settings<'static>, Exit> {
        let files = recipe.files.keys().map(|name| self.path(name));
        let files = files.collect::<Result<Vec<_>, Exit>>()?;
        let mut settings = vec![("SEMULA_ANSWERER_CONFINE", profile.to_owned())];
        if !files.is_empty() {
            settings.push(("SEMULA_ANSWERER_READ", files.join(":")));
        }
        Ok(settings)
    }
}

pub fn as_text(path: &Path) -> Result<&str, Exit> {
    let unfit = || {
        format!("an env file cannot name {path:?}: use a path in UTF-8, with no control character")
    };
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| Exit::new(exit::USAGE, unfit()))
}

pub fn header(cli: &str, recipe: &Recipe) -> String {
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

/// Each value is written so that semula and a shell read it alike.
pub fn lines(margin: &str, settings: &[(&str, String)]) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/".contains(c);
    let line = |(name, value): &(&str, String)| match value.chars().all(is_plain) {
        true => format!("{margin}{name}={value}\n"),
        false => format!("{margin}{name}='{}'\n", value.replace('\'', r"'\''")),
    };
    settings.iter().map(line).collect()
}
