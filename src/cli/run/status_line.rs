//! The terminal's bottom line, set apart so that the app's own output scrolls above it untouched.

use std::io::stderr;

use rustix::process::getpgrp;
use rustix::termios::{LocalModes, isatty, tcgetattr, tcgetpgrp, tcgetwinsize};

use crate::cli::exit::eprint;
use crate::policy::Environment;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const CLEAR_LINE: &str = "\x1b[2K";

pub struct StatusLine {
    /// The line that is set apart now.
    row: Option<u16>,
}

impl StatusLine {
    pub fn new() -> Option<Self> {
        let can_draw = Environment::from_process()
            .plain("TERM")
            .is_some_and(|terminal| terminal != "dumb");
        (can_draw && isatty(stderr())).then_some(Self { row: None })
    }

    pub fn show(&mut self, text: &str) {
        // An app that has switched line editing off draws the whole screen itself.
        let is_plain =
            tcgetattr(stderr()).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        let is_ours = is_plain && tcgetpgrp(stderr()) == Ok(getpgrp());
        let Some(size) = tcgetwinsize(stderr())
            .ok()
            .filter(|size| is_ours && size.ws_row > 2)
        else {
            return self.hide();
        };
        let row = size.ws_row;
        if self.row != Some(row) {
            self.hide();
            // Down and up again makes room if the cursor is on the last line. Then the rest scrolls
            // without it.
            eprint(&format!(
                "\x1bD\x1bM{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}",
                row - 1
            ));
            self.row = Some(row);
        }
        let text: String = text
            .chars()
            .take(usize::from(size.ws_col).saturating_sub(1))
            .collect();
        eprint(&format!(
            "{SAVE_CURSOR}\x1b[{row};1H{CLEAR_LINE}{text}{RESTORE_CURSOR}"
        ));
    }

    fn hide(&mut self) {
        if let Some(row) = self.row.take() {
            eprint(&format!(
                "{SAVE_CURSOR}\x1b[r\x1b[{row};1H{CLEAR_LINE}{RESTORE_CURSOR}"
            ));
        }
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.hide();
    }
}
