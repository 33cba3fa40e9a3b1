//! How a command ends: its exit status, and what it prints on the way.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use crate::secret::stderr;
use crate::secret::terminal::printable;

pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const NOT_FOUND: u8 = 3;
pub const REJECTED: u8 = 4;
pub const NOT_AUTHENTICATED: u8 = 5;
pub const CONFIGURATION: u8 = 78;

/// Why stdout did not take what a command printed.
static NOT_PRINTED: OnceLock<io::Error> = OnceLock::new();

/// What every command returns.
pub type Done = Result<ExitCode, Exit>;

#[derive(Debug)]
pub struct Exit {
    code: u8,
    message: String,
}

impl Exit {
    pub fn new(code: u8, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
        }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(FAILED, message)
    }

    /// For a command whose status 1 is a result.
    pub fn failing_as(self, code: u8) -> Self {
        match self.code {
            FAILED => Self { code, ..self },
            _ => self,
        }
    }

    #[cfg(feature = "mcp")]
    pub fn message(&self) -> &str {
        &self.message
    }

    /// For one failure of several, after which the command goes on.
    pub fn report(self) -> ExitCode {
        eprint(&self.line());
        self.code.into()
    }

    fn line(&self) -> String {
        format!("semula: {}\n", self.message)
    }
}

/// The last step of every command. One whose output was lost has failed, whatever else it did.
pub fn finish(done: Done) -> ExitCode {
    let (mut status, mut last_words) = match done {
        Ok(status) => (status, String::new()),
        Err(exit) => (exit.code.into(), exit.line()),
    };
    if let Some(error) = NOT_PRINTED.get() {
        last_words += &format!(
            "semula: cannot write to stdout: {error}. The command ran, but its output is \
             incomplete: make room, or send it elsewhere.\n"
        );
        if status == ExitCode::SUCCESS {
            status = FAILED.into();
        }
    }
    // Even with nothing to say, this waits a short while for the log.
    eprint(&last_words);
    status
}

/// A failure is reported by [`finish`]. Nothing is printed after one, so the output has no hole.
pub fn print(text: &str) {
    if NOT_PRINTED.get().is_none() {
        note(stderr::write_whole(io::stdout(), text.as_bytes()));
    }
}

pub fn has_lost_output() -> bool {
    NOT_PRINTED.get().is_some()
}

/// Help, the version, or what is wrong with the command line.
pub fn print_usage(usage: &clap::Error) -> ExitCode {
    let printed = usage.print().and_then(|()| io::stdout().flush());
    if usage.use_stderr() {
        return USAGE.into();
    }
    note(printed);
    ExitCode::SUCCESS
}

/// A reader that has gone, as under `| head`, has all that it wanted.
fn note(printed: io::Result<()>) {
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => _ = NOT_PRINTED.set(error),
        _ => {}
    }
}

/// For what is worth knowing and is no failure.
pub fn tell(notices: impl IntoIterator<Item = impl AsRef<str>>) {
    let notes = notices
        .into_iter()
        .map(|notice| format!("semula: note: {}\n", printable(notice.as_ref())));
    eprint(&notes.collect::<String>());
}

pub fn eprint(text: &str) {
    stderr::say(text);
}
