//! Asking the person at the terminal for one key.

use std::io::{self, IsTerminal};

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use crate::cli::exit;

const QUESTION: &str = "Is that answer right for this call too?  [a] accept  [s] skip  [q] quit  ";
const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;

#[derive(Clone, Copy)]
pub enum Choice {
    Accept,
    Skip,
    Quit,
}

/// Whether someone sees what is printed, and can answer.
pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub fn ask() -> io::Result<Choice> {
    let usual = tcgetattr(io::stdin())?;
    let mut by_key = usual.clone();
    // Ctrl-C arrives as a key, so that the terminal is put back and the tally printed.
    by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
    by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
    by_key.special_codes[SpecialCodeIndex::VTIME] = 0;
    // Flushing drops what was typed or pasted ahead, which must not accept what nobody has seen.
    tcsetattr(io::stdin(), OptionalActions::Flush, &by_key)?;
    exit::print(QUESTION);
    let choice = read_choice();
    let restored = tcsetattr(io::stdin(), OptionalActions::Flush, &usual);
    exit::print("\n");
    restored.map_err(Into::into).and(choice)
}

fn read_choice() -> io::Result<Choice> {
    let mut keys = [0; 256];
    loop {
        let count = rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut keys))?;
        // Several bytes at once are a paste or an escape sequence, either of which may hold an `a`.
        match keys.get(..count).unwrap_or_default() {
            b"a" | b"a\n" => return Ok(Choice::Accept),
            b"s" | b"s\n" => return Ok(Choice::Skip),
            b"" | b"q" | b"q\n" | [CTRL_C | CTRL_D, ..] => return Ok(Choice::Quit),
            _ => {}
        }
    }
}
