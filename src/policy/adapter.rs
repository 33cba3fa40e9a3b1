//! `semula adapter claude` as the command. The adapter starts `claude`, so that command line is
//! judged too: its items follow the operator's own in the facts, as if the adapter were a wrapper.

use std::path::Path;

use super::executable::{basename, note_executable};
use super::facts::{Fact, Place};
use super::names::{COMMAND, ENV};
use super::recipes::{Adapter, is_model_name, recipes};
use super::settings::Reader;
use super::{Environment, SecretBytes};

const CLI: &str = "claude";

/// The index of the item that is semula, if `adapter claude` follows it.
pub fn position(env: &Environment, argv: &[String]) -> Option<usize> {
    let is_semula = |program: &str| basename(program) == "semula" || env.is_own_program(program);
    argv.windows(3).position(|items| match items {
        [program, command, cli] => command == "adapter" && cli == CLI && is_semula(program),
        _ => false,
    })
}

/// Notes the facts of the CLI, and returns the arguments that tie the adapter to the file that was
/// judged.
pub fn read(
    reader: &mut Reader,
    argv: &[String],
    at: usize,
    variables: &[(String, SecretBytes)],
) -> Vec<String> {
    let (env, adapter, place) = (
        reader.env,
        &recipes().adapter.claude,
        Place::item(COMMAND, at + 2),
    );
    let model = model(argv.get(at + 3..).unwrap_or_default());
    reader.facts.flag(
        Fact::AdapterArgumentsKnown,
        &Place::item(COMMAND, at + 3),
        model.is_ok(),
    );

    // A wrapper such as bwrap may see other files, so the CLI is not looked for behind one.
    let is_wrapped = at > 0;
    let program = env.find_program(CLI).filter(|_| !is_wrapped);
    reader.facts.flag(
        Fact::AdapterCliFound,
        &place,
        is_wrapped || program.is_some(),
    );
    if let Some(program) = &program {
        note_executable(reader, Path::new(program), &place);
    }

    let has_api_key =
        env.is_set(Adapter::API_KEY) && variables.iter().any(|(name, _)| name == Adapter::API_KEY);
    let arguments = adapter.arguments(model.unwrap_or_default(), has_api_key);
    reader.facts.text(Fact::CommandPrograms, &place, CLI);
    for word in [program.as_deref().unwrap_or(CLI)]
        .into_iter()
        .chain(arguments.iter().map(String::as_str))
    {
        reader.facts.text(Fact::CommandArgv, &place, word);
        reader.facts.text(Fact::CommandWords, &place, word);
    }
    for name in adapter.variables.keys() {
        reader
            .facts
            .text(Fact::CommandVariables, &Place::setting(ENV), name);
    }
    program
        .into_iter()
        .flat_map(|program| ["--program".to_owned(), program])
        .collect()
}

/// An error if the options are anything but one `--model`.
fn model(options: &[String]) -> Result<Option<&str>, ()> {
    let model = match options {
        [] => return Ok(None),
        [joined] => joined.strip_prefix("--model="),
        [option, model] if option == "--model" => Some(model.as_str()),
        _ => None,
    };
    model
        .filter(|model| is_model_name(model))
        .map(Some)
        .ok_or(())
}
