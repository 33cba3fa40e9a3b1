//! How a command ends: its exit status, and what it prints on the way.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use crate::secret::terminal::printable;

pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const NOT_FOUND: u8 = 3;
pub const REJECTED: u8 = 4;
pub const NOT_AUTHENTICATED: u8 = 5;
pub const CONFIGURATION: u8 = 78;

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

    #[cfg(feature = "mcp")]
    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn report(self) -> ExitCode {
        eprint(&format!("semula: {}\n", self.message));
        ExitCode::from(self.code)
    }
}

/// Unlike `print!`, this does not panic when the reader has gone, as under `| head`.
pub fn print(text: &str) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

/// For what is worth knowing and is no failure.
pub fn tell(notices: impl IntoIterator<Item = impl AsRef<str>>) {
    notices
        .into_iter()
        .for_each(|notice| eprint(&format!("semula: note: {}\n", printable(notice.as_ref()))));
}

pub fn eprint(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
