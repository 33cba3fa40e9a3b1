//! The command and its facts: its form, its executable, and its arguments.

use std::path::Path;

use serde_json::Value;

use super::env_file::CURLY_QUOTES;
use super::executable::{basename, note_executable};
use super::facts::{Fact, Place, Value as Seen};
use super::names::{COMMAND, ENV};
use super::settings::{Reader, boolean};
use super::{
    AnswererName, Command, Private, SecretBytes, adapter, command_files, confinement, files,
    recipes,
};
use crate::secret::terminal::printable;

/// What the answerer's other settings give a command.
pub struct Surroundings<'a> {
    pub variables: Vec<(String, SecretBytes)>,
    pub fresh_home: bool,
    pub memory_bytes: Option<u64>,
    pub file_bytes: Option<u64>,
    /// `None` if the profile is unknown.
    pub chosen: Option<confinement::Choice<'a>>,
    pub private: Private,
}

pub fn read(
    reader: &mut Reader,
    text: &str,
    around: Surroundings,
) -> Option<(Command, AnswererName)> {
    let env = reader.env;
    let temp_root = env.absolute(Path::new(&env.plain("TMPDIR").unwrap_or("/tmp".to_owned())));
    let writable = files::is_writable_directory(&temp_root);
    reader.facts.flag(
        Fact::CommandTempDirWritable,
        &Place::setting("TMPDIR"),
        writable,
    );
    note_variables(reader, &around);

    let mut argv = parse(text)
        .map_err(|(fault, place)| reader.facts.fault(fault, &place))
        .ok()?;
    let first = argv.first_mut()?;
    let program = env.find_program(first);
    match &program {
        Some(program) => first.clone_from(program),
        None if first.contains(' ') && !first.contains('/') => {
            reader.facts.fault(Fact::CommandShellLine, &item(0))
        }
        None => reader.facts.flag(Fact::CommandExecutable, &item(0), false),
    }
    note_arguments(reader, &argv);
    let adapter_at = adapter::position(env, &argv);
    reader.facts.flag(
        Fact::CommandAdapter,
        &Place::setting(COMMAND),
        adapter_at.is_some(),
    );
    let text_only = adapter_at.is_none() && names_a_text_only_cli(reader);
    reader
        .facts
        .flag(Fact::CommandTextOnly, &Place::setting(COMMAND), text_only);
    let program = program?;
    note_executable(reader, Path::new(&program), &item(0));
    let for_the_adapter = adapter_at
        .map(|at| adapter::read(reader, &argv, at, &around.variables))
        .unwrap_or_default();

    let name = printable(basename(&program));
    reader.show(COMMAND, &format!("set ({name})"));
    let made_of = command_files::read(reader, &argv);
    let confinement = confinement::read(reader, &around.chosen?, &argv, &made_of, &around.private)?;
    let args = argv
        .into_iter()
        .skip(1)
        .chain(for_the_adapter)
        .map(Into::into)
        .collect();
    let command = Command {
        program: program.into(),
        args,
        env: around.variables,
        fresh_home: around.fresh_home,
        temp_root,
        text_only,
        memory_bytes: around.memory_bytes,
        file_bytes: around.file_bytes,
        confinement,
        private: around.private,
    };
    Some((command, AnswererName(name)))
}

fn note_variables(reader: &mut Reader, around: &Surroundings) {
    let env = reader.env;
    // A run always gets a TMPDIR of its own.
    let passed = around
        .variables
        .iter()
        .map(|(name, _)| name.as_str())
        .filter(|name| env.is_set(name));
    for name in passed
        .clone()
        .filter(|name| env.plain(name).as_deref().and_then(boolean) != Some(true))
    {
        reader
            .facts
            .text(Fact::CommandVariablesOff, &Place::setting(name), name);
    }
    for name in passed
        .chain(around.fresh_home.then_some("HOME"))
        .chain(["TMPDIR"])
    {
        reader
            .facts
            .text(Fact::CommandVariables, &Place::setting(ENV), name);
    }
}

fn names_a_text_only_cli(reader: &Reader) -> bool {
    let mut programs = reader.facts.of(Fact::CommandPrograms).iter();
    programs.any(
        |(_, program)| matches!(program, Seen::Text(name) if recipes().text_only.contains(name)),
    )
}

fn item(index: usize) -> Place {
    Place::item(COMMAND, index)
}

fn parse(text: &str) -> Result<Vec<String>, (Fact, Place)> {
    let whole = |fault| Err((fault, Place::setting(COMMAND)));
    let items = match serde_json::from_str::<Vec<Value>>(text) {
        Ok(items) if items.is_empty() => return whole(Fact::CommandNotArray),
        Ok(items) => items,
        Err(_) if text.contains(CURLY_QUOTES) => return whole(Fact::CommandCurlyQuotes),
        Err(_) if text.trim_start_matches(['\'', '"']).starts_with(['[', '{']) => {
            return whole(Fact::CommandNotArray);
        }
        Err(_) => return whole(Fact::CommandShellLine),
    };
    let string = |(index, value): (usize, &Value)| {
        value
            .as_str()
            .filter(|text| !text.contains('\0'))
            .map(str::to_owned)
            .ok_or((Fact::CommandNotArray, item(index)))
    };
    items.iter().enumerate().map(string).collect()
}

fn note_arguments(reader: &mut Reader, argv: &[String]) {
    let (env, facts) = (reader.env, &mut reader.facts);
    let mut after_option = false;
    for (index, argument) in argv.iter().enumerate() {
        let place = item(index);
        facts.text(Fact::CommandArgv, &place, argument);
        // A wrapper such as bwrap or timeout is followed by the real program.
        if index == 0
            || !after_option && (argument.starts_with('/') || env.find_program(argument).is_some())
        {
            facts.text(Fact::CommandPrograms, &place, basename(argument));
        }
        after_option = argument.starts_with('-') && argument != "--";

        let mut word = argument.as_str();
        if let Some((option, value)) = argument
            .split_once('=')
            .filter(|_| argument.starts_with("--"))
        {
            facts.text(Fact::CommandWords, &place, option);
            word = value;
        }
        facts.text(Fact::CommandWords, &place, word);
        if index > 0 && !word.starts_with('/') {
            // A word that merely matches a directory here, such as "run" or bwrap's "usr/bin", is
            // rarely meant as one.
            let path = env.absolute(Path::new(word));
            if path.is_file() || word.contains("./") && path.exists() {
                facts.fault(Fact::CommandRelativeFile, &place);
            } else {
                facts.text(Fact::CommandAbsentFiles, &place, word);
            }
        }
    }
}
