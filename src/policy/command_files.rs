//! The files that a command is made of: its programs, their interpreters, and the files that its
//! arguments name. Rules judge them as `command.files`, and a confined run is shown them.

use std::path::{Path, PathBuf};

use super::facts::{Fact, Place};
use super::names::COMMAND;
use super::settings::Reader;
use super::{Environment, executable, files};

/// How many scripts Linux lets stand in for each other's interpreter.
const MOST_INTERPRETERS: usize = 4;

pub struct CommandFile {
    pub place: Place,
    /// Absolute, with symlinks unresolved.
    pub path: PathBuf,
}

/// `argv` begins with the program's absolute path.
pub fn read(reader: &mut Reader, argv: &[String]) -> Vec<CommandFile> {
    let (env, script_at) = (reader.env, script_position(reader, argv));
    let mut found = Vec::new();
    let mut after_option = false;
    for (index, argument) in argv.iter().enumerate() {
        let (word, place) = (value_of(argument), Place::item(COMMAND, index));
        let path = if word.starts_with('/') {
            // A script that is missing now can be put there later, so it counts as it is.
            Some(PathBuf::from(word)).filter(|path| path.is_file() || script_at == Some(index))
        } else if after_option || word.contains('/') {
            None
        } else {
            // A wrapper such as timeout is followed by the real program.
            env.find_program(argument).map(PathBuf::from)
        };
        after_option = argument.starts_with('-') && argument != "--";
        // What /dev/stdin or /proc/self lead to here says nothing of a run.
        let path = path.filter(|path| !reader.policy.paths.is_own(path));
        for path in path
            .map(|it| with_interpreters(env, it))
            .unwrap_or_default()
        {
            note(reader, &path, &place);
            let place = place.clone();
            found.push(CommandFile { place, path });
        }
    }
    if let Some(index) = script_at {
        note_script(reader, argv, index);
    }
    found
}

pub fn note(reader: &mut Reader, path: &Path, place: &Place) {
    let (user, facts) = (reader.env.user, &mut reader.facts);
    facts.path(Fact::CommandFiles, place, path);
    facts.flag(
        Fact::CommandFilesOwnedByRoot,
        place,
        files::owned_by_root(path),
    );
    if path.exists() {
        let is_open = files::others_can_write(path, user);
        facts.flag(Fact::CommandFilesOthersCanWrite, place, is_open);
    }
}

/// The value of `--name=value`, else the whole argument.
fn value_of(argument: &str) -> &str {
    let pair = argument
        .strip_prefix("--")
        .and_then(|it| it.split_once('='));
    pair.map_or(argument, |(_, value)| value)
}

fn with_interpreters(env: &Environment, file: PathBuf) -> Vec<PathBuf> {
    let mut found = vec![file];
    for _ in 0..MOST_INTERPRETERS {
        let script = found.last().filter(|path| files::is_executable(path));
        found.extend(
            script
                .map(|it| executable::interpreters(env, it))
                .unwrap_or_default(),
        );
    }
    found
}

/// Where the script is, if the program is an interpreter that is known. Behind any other program a
/// path may exist that does not exist here.
fn script_position(reader: &Reader, argv: &[String]) -> Option<usize> {
    let interpreter = reader.policy.programs.interpreter(argv.first()?.as_ref())?;
    let mut arguments = argv.iter().enumerate().skip(1);
    let (index, script) = arguments.find(|(_, argument)| !interpreter.flags.is_match(argument))?;
    (!script.starts_with(['-', '+'])).then_some(index)
}

fn note_script(reader: &mut Reader, argv: &[String], index: usize) -> Option<()> {
    let (env, script) = (reader.env, argv.get(index)?);
    let interpreter = reader.policy.programs.interpreter(argv.first()?.as_ref())?;
    let is_found = if script.starts_with('/') {
        let mut endings = interpreter.endings.iter().map(String::as_str).chain([""]);
        endings.any(|ending| files::is_readable(Path::new(&format!("{script}{ending}"))))
    } else {
        // The rules on relative paths report these, and a shell looks for its script on PATH.
        script.contains(['.', '~', '$'])
            || env.absolute(Path::new(script)).is_file()
            || env.find_program(script).is_some()
    };
    let place = Place::item(COMMAND, index);
    reader
        .facts
        .flag(Fact::CommandScriptFound, &place, is_found);
    Some(())
}
