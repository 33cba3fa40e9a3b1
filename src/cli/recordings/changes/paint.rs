//! Changes for a terminal: the old line after `-`, the new one after `+`, and the words that differ
//! in ⟦brackets⟧. Colour only repeats that. Each line of recorded text is escaped and has a margin,
//! so none can pass for one of ours.

use std::io::{self, IsTerminal};

use super::words::Span;
use super::{Change, Kind};
use crate::policy::Environment;
use crate::secret::terminal::{printable, printable_keeping};

const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const BOLD: &str = "\x1b[1m";
const DIM: &str = "\x1b[2m";
const RESET: &str = "\x1b[0m";
const REVERSED: [&str; 2] = ["\x1b[7m", "\x1b[27m"];

#[derive(Clone, Copy)]
pub struct Painter {
    has_colour: bool,
}

/// Whole lines of both texts, already escaped. Only a change has a line break in it.
#[derive(Default)]
struct Hunk {
    old: String,
    new: String,
    has_change: bool,
}

impl Painter {
    pub fn for_stdout() -> Self {
        let environment = Environment::from_process();
        let is_unwanted = environment.plain("NO_COLOR").is_some()
            || environment.plain("TERM").as_deref() == Some("dumb");
        Self {
            has_colour: io::stdout().is_terminal() && !is_unwanted,
        }
    }

    /// One line. `text` is escaped already.
    pub fn heading(self, text: &str) -> String {
        self.line(BOLD, text)
    }

    pub fn changes(self, changes: &[Change]) -> String {
        changes.iter().map(|change| self.change(change)).collect()
    }

    fn change(self, change: &Change) -> String {
        let at = printable(&change.at);
        let whole = |how: &str, colour: &str, sign: char| {
            let texts = change.spans.iter().filter_map(|span| match span {
                Span::Removed(text) | Span::Added(text) => Some(escaped(text)),
                _ => None,
            });
            format!("  {at} ({how})\n") + &self.side(colour, sign, &texts.collect::<String>())
        };
        match change.kind {
            Kind::Added => whole("added", GREEN, '+'),
            Kind::Removed => whole("removed", RED, '-'),
            Kind::Changed => format!("  {at}\n") + &self.spans(&change.spans),
        }
    }

    fn spans(self, spans: &[Span]) -> String {
        let (mut painted, mut hunk) = (String::new(), Hunk::default());
        for span in spans {
            match span {
                Span::Same(text) => {
                    for (index, line) in escaped(text).split('\n').enumerate() {
                        if index > 0 {
                            painted += &self.hunk(std::mem::take(&mut hunk));
                        }
                        hunk.old += line;
                        hunk.new += line;
                    }
                }
                Span::Removed(text) => hunk.old += &self.marked(text),
                Span::Added(text) => hunk.new += &self.marked(text),
                Span::LeftOut(count) => {
                    painted += &self.unless_empty(std::mem::take(&mut hunk));
                    painted += &self.line(DIM, &format!("    ⋮ {count} characters are the same"));
                }
            }
            hunk.has_change |= matches!(span, Span::Removed(_) | Span::Added(_));
        }
        painted + &self.unless_empty(hunk)
    }

    fn unless_empty(self, hunk: Hunk) -> String {
        match hunk.old.is_empty() && hunk.new.is_empty() {
            true => String::new(),
            false => self.hunk(hunk),
        }
    }

    fn hunk(self, hunk: Hunk) -> String {
        match hunk.has_change {
            true => self.side(RED, '-', &hunk.old) + &self.side(GREEN, '+', &hunk.new),
            false => format!("      {}\n", hunk.old),
        }
    }

    fn side(self, colour: &str, sign: char, text: &str) -> String {
        let line = |line| self.line(colour, &format!("    {sign} {line}"));
        text.split('\n').map(line).collect()
    }

    fn line(self, style: &str, text: &str) -> String {
        match self.has_colour {
            true => format!("{style}{text}{RESET}\n"),
            false => format!("{text}\n"),
        }
    }

    /// Shows what would be invisible, such as a tab, a line break or a no-break space.
    fn marked(self, text: &str) -> String {
        let [on, off] = if self.has_colour { REVERSED } else { ["", ""] };
        let is_blank = text.trim().is_empty();
        let visible = |(index, character): (usize, char)| match character {
            ' ' if is_blank => "·".into(),
            '\t' => "→".into(),
            '\n' => "↵".into(),
            '\\' | '\'' | '"' => character.to_string(),
            // An accent may stay on its letter.
            _ if index > 0 && character.is_alphabetic() => character.to_string(),
            _ => escaped(&character.escape_debug().to_string()),
        };
        let line = |line: &str| {
            let shown: String = line.chars().enumerate().map(visible).collect();
            let end = if line.ends_with('\n') { "\n" } else { "" };
            format!("{on}⟦{shown}⟧{off}{end}")
        };
        text.split_inclusive('\n').map(line).collect()
    }
}

fn escaped(text: &str) -> String {
    let text = printable_keeping(text, &['\n', '\t']);
    text.replace('⟦', r"\u{27e6}").replace('⟧', r"\u{27e7}")
}
