//! The facts of a program's file: where it is, who can change it, and whether it can be started.

use std::path::{Path, PathBuf};

use super::facts::{Fact, Place};
use super::settings::Reader;
use super::{Environment, files};

/// As much of a script as Linux reads to find its interpreter.
const SHEBANG_BYTES: usize = 256;
/// Linkers put the loader's name right after the program headers, well within this.
const HEAD_BYTES: usize = 4096;
/// Where an ELF file says which kind of processor it is for.
const MACHINE: std::ops::Range<usize> = 18..20;

pub fn note_executable(reader: &mut Reader, program: &Path, place: &Place) {
    let (env, facts) = (reader.env, &mut reader.facts);
    facts.flag(Fact::CommandExecutable, place, true);
    facts.path(Fact::CommandPaths, place, program);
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
    let Some(head) = files::head(program, HEAD_BYTES) else {
        return;
    };
    if let Some(line) = Shebang::of(&head) {
        facts.flag(Fact::CommandInterpreterFound, place, line.is_found(env));
        facts.flag(Fact::CommandShebangJoined, place, line.is_joined());
    } else if head.iter().take(SHEBANG_BYTES).any(|byte| *byte == 0) {
        facts.flag(Fact::CommandLacksShebang, place, false);
        facts.text(Fact::CommandBinary, place, kind_of_binary(env, &head));
    } else {
        facts.flag(Fact::CommandLacksShebang, place, true);
    }
}

/// The programs that a script's `#!` line starts: the one that it names, then the one behind `env`.
pub fn interpreters(env: &Environment, script: &Path) -> Vec<PathBuf> {
    let line = files::head(script, SHEBANG_BYTES).and_then(|head| Shebang::of(&head));
    let Some(line) = line.filter(|line| line.interpreter.starts_with('/')) else {
        return Vec::new();
    };
    let is_program = |word: &&String| !word.starts_with('-') && !word.contains('=');
    let behind_env = line.for_env().iter().find(is_program);
    let found = behind_env.and_then(|program| env.find_program(program));
    [line.interpreter]
        .into_iter()
        .chain(found)
        .map(PathBuf::from)
        .collect()
}

struct Shebang {
    interpreter: String,
    words: Vec<String>,
}

impl Shebang {
    /// Splits as the kernel does, so that the carriage return of a Windows line end stays part of
    /// the name.
    fn of(head: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(head.get(..SHEBANG_BYTES).unwrap_or(head));
        let line = text.strip_prefix("#!")?.split('\n').next()?;
        let mut words = line.split([' ', '\t']).filter(|word| !word.is_empty());
        Some(Self {
            interpreter: words.next().unwrap_or_default().to_owned(),
            words: words.map(str::to_owned).collect(),
        })
    }

    /// The words that `env` is given, if that is the interpreter.
    fn for_env(&self) -> &[String] {
        let is_env = basename(&self.interpreter) == "env";
        if is_env { &self.words } else { &[] }
    }

    fn is_found(&self, env: &Environment) -> bool {
        let program = self.for_env().first().filter(|word| !word.starts_with('-'));
        self.interpreter.starts_with('/')
            && files::is_executable(Path::new(&self.interpreter))
            && program.is_none_or(|program| env.find_program(program).is_some())
    }

    /// Linux passes the rest of the line as one argument, which `env` takes for a program's name.
    fn is_joined(&self) -> bool {
        let has_options = matches!(self.for_env(), [program, _, ..] if !program.starts_with('-'));
        has_options && cfg!(target_os = "linux")
    }
}

pub fn is_elf(head: &[u8]) -> bool {
    head.starts_with(b"\x7fELF")
}

/// The value of the fact `command.binary`.
fn kind_of_binary(env: &Environment, head: &[u8]) -> &'static str {
    let own = env
        .own_program()
        .and_then(|it| files::head(it, MACHINE.end));
    let Some(own) = own.filter(|own| is_elf(own)) else {
        return "native";
    };
    // The kernel may have been taught to run these, as WSL and emulating containers do.
    let is_foreign =
        head.starts_with(b"MZ") || is_elf(head) && head.get(MACHINE) != own.get(MACHINE);
    let mut texts = head.split(|byte| *byte == 0).flat_map(str::from_utf8);
    let loader = texts.find(|text| text.starts_with('/') && basename(text).starts_with("ld-"));
    if is_foreign {
        "foreign"
    } else if !is_elf(head) || loader.is_some_and(|loader| !Path::new(loader).exists()) {
        "unloadable"
    } else {
        "native"
    }
}

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
