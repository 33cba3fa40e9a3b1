//! Respells a JavaScript pattern in the strict syntax of JSON Schema.
//!
//! Without the `u` flag JavaScript takes much as a literal that is an error elsewhere: `[\w-\.]`,
//! `\<`, a lone `{`.

use std::ops::RangeInclusive;

const HIGH_SURROGATES: RangeInclusive<u32> = 0xD800..=0xDBFF;
const LOW_SURROGATES: RangeInclusive<u32> = 0xDC00..=0xDFFF;

enum Atom<'p> {
    /// A character, or half of a surrogate pair.
    Unit(u32),
    /// Such as `\w`: the same in both syntaxes.
    Verbatim(&'p str),
}

pub fn respell(pattern: &str) -> String {
    let (mut unread, mut out) = (Unread(pattern), String::new());
    while let Some(letter) = unread.next() {
        match letter {
            // Flags or a group that JavaScript does not have: it is some other language's pattern.
            '(' if unread
                .0
                .strip_prefix('?')
                .is_some_and(|kind| !kind.starts_with([':', '=', '!', '<'])) =>
            {
                return pattern.to_owned();
            }
            '[' => out.push_str(&unread.class()),
            // Only ASCII letters make a word.
            '\\' if unread.skip("b") => out.push_str(r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))"),
            '\\' => match unread.escape(false) {
                Atom::Verbatim(text) => out.extend(["\\", text]),
                Atom::Unit(unit) => match char::from_u32(unit) {
                    Some(letter) => push_literal(&mut out, letter, false),
                    None => out.push_str(&class_of(false, &range(unit, unit), true)),
                },
            },
            '{' => match unread.counts() {
                Some(counts) => out.extend(["{", counts]),
                None => out.push_str(r"\{"),
            },
            '}' | ']' => push_literal(&mut out, letter, false),
            _ => out.push(letter),
        }
    }
    out
}

struct Unread<'p>(&'p str);

impl<'p> Unread<'p> {
    fn next(&mut self) -> Option<char> {
        let letter = self.0.chars().next()?;
        self.take(letter.len_utf8()).map(|_| letter)
    }

    fn take(&mut self, bytes: usize) -> Option<&'p str> {
        let (taken, rest) = self.0.split_at_checked(bytes)?;
        self.0 = rest;
        Some(taken)
    }

    fn skip(&mut self, text: &str) -> bool {
        self.0.starts_with(text) && self.take(text.len()).is_some()
    }

    /// Takes up to and with a `}`, if all before it is `allowed`.
    fn through_brace(&mut self, allowed: impl Fn(char) -> bool) -> Option<&'p str> {
        let after = self.0.trim_start_matches(allowed).strip_prefix('}')?;
        self.take(self.0.len() - after.len())
    }

    /// The rest of `{2}`, `{2,}` or `{2,5}`.
    fn counts(&mut self) -> Option<&'p str> {
        let starts_with_digit = self.0.starts_with(|letter: char| letter.is_ascii_digit());
        starts_with_digit
            .then(|| self.through_brace(|letter| letter.is_ascii_digit() || letter == ','))?
    }

    fn hex(&mut self, digits: usize) -> Option<u32> {
        self.0
            .get(..digits)
            .filter(|text| text.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        u32::from_str_radix(self.take(digits)?, 16).ok()
    }

    /// What follows `\u`. A surrogate pair is one character.
    fn code_point(&mut self) -> Option<u32> {
        let mut ahead = Unread(self.0);
        let mut code = if ahead.skip("{") {
            u32::from_str_radix(
                ahead
                    .through_brace(|letter| letter.is_ascii_hexdigit())?
                    .trim_end_matches('}'),
                16,
            )
            .ok()?
        } else {
            ahead.hex(4)?
        };
        self.0 = ahead.0;
        if HIGH_SURROGATES.contains(&code)
            && ahead.skip(r"\u")
            && let Some(low) = ahead.hex(4).filter(|low| LOW_SURROGATES.contains(low))
        {
            (code, self.0) = (pair(code, low), ahead.0);
        }
        Some(code)
    }

    /// What follows a backslash.
    fn escape(&mut self, in_class: bool) -> Atom<'p> {
        let start = self.0;
        let Some(letter) = self.next() else {
            return Atom::Verbatim("");
        };
        let is_verbatim = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => true,
            'p' | 'P' if self.skip("{") => {
                self.through_brace(|letter| {
                    letter.is_ascii_alphanumeric() || "_=".contains(letter)
                });
                true
            }
            'B' | '1'..='9' => !in_class,
            'k' => !in_class && self.0.starts_with('<'),
            _ => false,
        };
        if is_verbatim {
            return Atom::Verbatim(start.strip_suffix(self.0).unwrap_or_default());
        }
        let code = match letter {
            'b' => Some(8),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'c' if self.0.starts_with(|next: char| next.is_ascii_alphabetic()) => {
                self.next().map(|next| next as u32 % 32)
            }
            'x' => self.hex(2),
            'u' => self.code_point(),
            '0'..='7' => {
                let more = self
                    .0
                    .bytes()
                    .take(2)
                    .take_while(|byte| (b'0'..=b'7').contains(byte))
                    .count();
                self.take(more)
                    .and_then(|more| u32::from_str_radix(&format!("{letter}{more}"), 8).ok())
            }
            _ => None,
        };
        Atom::Unit(code.unwrap_or(letter.into()))
    }

    fn class_atom(&mut self) -> Option<Atom<'p>> {
        self.next().map(|letter| {
            if letter == '\\' {
                self.escape(true)
            } else {
                Atom::Unit(letter.into())
            }
        })
    }

    /// What follows a `[`.
    fn class(&mut self) -> String {
        let (negated, mut members) = (self.skip("^"), String::new());
        let has_members = !self.0.starts_with(']');
        while !self.skip("]") {
            let Some(first) = self.class_atom() else {
                return format!("[{members}");
            };
            let last = if !self.0.starts_with("-]") && self.skip("-") {
                self.class_atom()
            } else {
                None
            };
            let atoms = match (first, last) {
                (Atom::Unit(first), Some(Atom::Unit(last))) => {
                    members.push_str(&range(first, last));
                    continue;
                }
                // A class cannot end a range, so the dash is itself a member.
                (first, Some(last)) => vec![first, Atom::Unit('-'.into()), last],
                (only, None) => vec![only],
            };
            for atom in atoms {
                match atom {
                    Atom::Unit(unit) => members.push_str(&range(unit, unit)),
                    Atom::Verbatim(text) => members.extend(["\\", text]),
                }
            }
        }
        class_of(negated, &members, has_members)
    }
}

fn class_of(negated: bool, members: &str, had_members: bool) -> String {
    match (negated, members) {
        (true, "") => r"[\s\S]".to_owned(),
        // Low surrogates only: the high one before them has matched the whole character.
        (false, "") if had_members => "(?:)".to_owned(),
        (false, "") => r"[^\s\S]".to_owned(),
        (true, _) => format!("[^{members}]"),
        (false, _) => format!("[{members}]"),
    }
}

/// As members of a class. A high surrogate stands for every character that begins with it.
fn range(first: u32, last: u32) -> String {
    let (first_high, last_high) = (first.max(0xD800), last.min(0xDBFF));
    let beyond =
        (first_high <= last_high).then(|| (pair(first_high, 0xDC00), pair(last_high, 0xDFFF)));
    let around = [(first, last.min(0xD7FF)), (first.max(0xE000), last)]
        .into_iter()
        .filter(|(from, to)| from <= to);
    // A range that runs backwards stays the error that it is.
    let parts = around
        .chain(beyond)
        .chain((first > last).then_some((first, last)));
    let mut members = String::new();
    for (from, to) in parts.filter_map(|(from, to)| char::from_u32(from).zip(char::from_u32(to))) {
        push_literal(&mut members, from, true);
        if from != to {
            members.push('-');
            push_literal(&mut members, to, true);
        }
    }
    members
}

fn pair(high: u32, low: u32) -> u32 {
    0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00)
}

fn push_literal(out: &mut String, letter: char, in_class: bool) {
    if (if in_class {
        r"\^[]-"
    } else {
        r"\^$.*+?()[]{}|"
    })
    .contains(letter)
    {
        out.push('\\');
    }
    out.push(letter);
}
