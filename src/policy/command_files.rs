//! The files that a command is made of: its programs, their interpreters, and the files that its
//! arguments name. Rules judge them as `command.files`, and a confined run is shown them.

use std::path::{Path, PathBuf};

use super::facts::{Fact, Place};
use super::names::COMMAND;
use super::profile::Interpreter;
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
    let (env, programs) = (reader.env, &reader.policy.programs);
    let interpreter = argv
        .first()
        .and_then(|it| programs.interpreter(it.as_ref()));
    let script_at = interpreter.and_then(|it| script_position(it, argv));
    let mut found = Vec::new();
    let mut after_option = false;
    for (index, argument) in argv.iter().enumerate() {
        let (word, place) = (value_of(argument), Place::item(COMMAND, index));
        let path = Path::new(word);
        let file = if let Some(interpreter) = interpreter.filter(|_| script_at == Some(index)) {
            script(reader, interpreter, word, &place)
        } else if path.is_absolute() {
            // Behind options that are not known, any directory may be the script.
            if interpreter.is_some() && script_at.is_none() && path.is_dir() {
                reader.facts.path(Fact::CommandFiles, &place, path);
            }
            (path.is_file() && !is_descriptor(path)).then(|| path.to_owned())
        } else if after_option || word.contains('/') {
            None
        } else {
            // A wrapper such as timeout is followed by the real program.
            env.find_program(argument).map(PathBuf::from)
        };
        after_option = argument.starts_with('-') && argument != "--";
        for path in file.into_iter().flat_map(|it| with_interpreters(env, it)) {
            note(reader, &path, &place);
            let place = place.clone();
            found.push(CommandFile { place, path });
        }
    }
    found
}

/// What /dev/stdin leads to here says nothing of a run.
fn is_descriptor(path: &Path) -> bool {
    let directories = ["/dev", "/dev/fd", "/proc/self/fd"].map(Path::new);
    path.parent().is_some_and(|it| directories.contains(&it))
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

/// Where a known interpreter's script is. Behind any other program, a path may exist that does not
/// exist here.
fn script_position(interpreter: &Interpreter, argv: &[String]) -> Option<usize> {
    let mut arguments = argv.iter().enumerate().skip(1);
    let (index, script) = arguments.find(|(_, argument)| !interpreter.flags.is_match(argument))?;
    (!script.starts_with(['-', '+'])).then_some(index)
}

/// Notes whether the interpreter will find its script, and returns the script's file.
fn script(reader: &mut Reader, of: &Interpreter, name: &str, at: &Place) -> Option<PathBuf> {
    let (env, path) = (reader.env, Path::new(name));
    let (is_found, file) = if path.is_absolute() {
        let with_endings = of.endings.iter().map(|it| format!("{name}{it}").into());
        // Python runs a directory inside a zip file.
        let archive = path.ancestors().find(|it| it.is_file()).map(PathBuf::from);
        let mut files = [name.into()].into_iter().chain(with_endings).chain(archive);
        let found = files.find(|it: &PathBuf| files::is_readable(it));
        // A script that is missing now can be put there later, so it counts as it is.
        (found.is_some(), found.or(Some(name.into())))
    } else {
        // A shell looks on PATH too. The rules on relative paths report the other cases.
        let directories = env
            .paths("PATH")
            .into_iter()
            .filter(|_| !name.contains('/'));
        let mut on_path = directories.map(|it| env.absolute(&it.join(name)));
        let found = on_path.find(|it| it.is_file());
        let is_reported = name.contains(['.', '~', '$']) || env.absolute(path).is_file();
        (found.is_some() || is_reported, found)
    };
    reader.facts.flag(Fact::CommandScriptFound, at, is_found);
    file.filter(|file| !is_descriptor(file))
}
