//! The command line.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    crate::secret::log::hide_panic_messages();
    ExitCode::from(2)
}
