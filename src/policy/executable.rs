//! The facts of a program's file: where it is, who can change it, and whether it can be started.

use std::path::Path;

use super::facts::{Fact, Place};
use super::settings::Reader;
use super::{Environment, files};

/// As much of a script as Linux reads to find its interpreter.
const SHEBANG_BYTES: usize = 256;

pub fn note_executable(reader: &mut Reader, program: &Path, place: &Place) {
    let (env, facts) = (reader.env, &mut reader.facts);
    facts.flag(Fact::CommandExecutable, place, true);
    facts.text(Fact::CommandPaths, place, &program.to_string_lossy());
    facts.text(
        Fact::CommandPaths,
        place,
        &program.canonicalize().unwrap_or_default().to_string_lossy(),
    );
    facts.flag(
        Fact::CommandOthersCanWrite,
        place,
        files::others_can_write(program, env.user),
    );
    facts.flag(
        Fact::CommandOwnedByRoot,
        place,
        files::owned_by_root(program),
    );

    // A binary may be executable and yet unreadable.
    let Some(head) = files::head(program, SHEBANG_BYTES) else {
        return;
    };
    match String::from_utf8_lossy(&head).strip_prefix("#!") {
        Some(script) => facts.flag(
            Fact::CommandInterpreterFound,
            place,
            has_interpreter(env, script),
        ),
        None => facts.flag(Fact::CommandLacksShebang, place, !head.contains(&0)),
    }
}

/// Splits as the kernel does, so that the carriage return of a Windows line end stays part of the
/// name.
fn has_interpreter(env: &Environment, script: &str) -> bool {
    let line = script.split('\n').next().unwrap_or_default();
    let mut words = line.split([' ', '\t']).filter(|word| !word.is_empty());
    let interpreter = words.next().unwrap_or_default();
    let through_env = words
        .next()
        .filter(|word| basename(interpreter) == "env" && !word.starts_with('-'));
    interpreter.starts_with('/')
        && files::is_executable(Path::new(interpreter))
        && through_env.is_none_or(|program| env.find_program(program).is_some())
}

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
