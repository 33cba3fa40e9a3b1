//! The regular expressions in a schema: what they cost, and a string that matches one.

use std::sync::LazyLock;

use regex::Regex;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::javascript;
use super::reading::Reading;
use crate::secret::redact::constant;

/// For one match of a pattern with lookaround or backreferences. The others run in linear time.
pub const BACKTRACKS: usize = 20_000;

/// What compiling even the smallest pattern weighs.
pub const COMPILE_WEIGHT: u64 = 200;

const MAX_SAMPLE_BYTES: usize = 1024;

// Classes that reach beyond ASCII compile to many states.
const WIDE: u64 = 10;
const UNICODE_PROPERTY: u64 = 300;

/// About the number of states that the pattern compiles to, with its counted repeats written out.
pub fn weight(pattern: &str, reading: Reading) -> u64 {
    if reading == Reading::Pydantic {
        rust_weight(pattern, UNICODE_PROPERTY)
    } else {
        weigh(pattern, 1)
    }
}

/// Comments and nested classes would hide from [`weigh`] what a count repeats. Then every count
/// repeats everything.
fn rust_weight(pattern: &str, word: u64) -> u64 {
    static NAMED_CLASS: LazyLock<Regex> = LazyLock::new(|| constant(r"\[:\^?[a-z]+:\]"));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| constant(r"(?s)\\[^g]"));
    static OBSCURE: LazyLock<Regex> =
        LazyLock::new(|| constant(r"\(\?(?:#|[a-zA-Z-]*x)|\[\^?\]|\[[^\]]*\["));
    static CALL: LazyLock<Regex> = LazyLock::new(|| constant(r"\\g|\(\?(?:P>|[&R~]|[-+]?[0-9])"));
    let bare = ESCAPE.replace_all(pattern, "_");
    // A call of a group can double the work at each level.
    if CALL.is_match(&bare) {
        return u64::MAX;
    }
    if !OBSCURE.is_match(&NAMED_CLASS.replace_all(&bare, "_")) {
        return weigh(&NAMED_CLASS.replace_all(pattern, "a-zA-Z"), word);
    }
    let once = WIDE * pattern.len() as u64 + word * pattern.matches('\\').count() as u64;
    let counts = bare.split('{').skip(1).map(|rest| {
        let inside = rest.split('}').next().unwrap_or_default();
        let digits = |count: &str| {
            count
                .matches(|letter: char| letter.is_ascii_digit())
                .collect::<String>()
        };
        inside
            .split(',')
            .filter_map(|count| digits(count).parse().ok())
            .fold(1, u64::max)
    });
    counts.fold(once, u64::saturating_mul)
}

/// `word` is the weight of `\w`. Where that is beyond ASCII, so is `\d`, with a tenth as many
/// ranges.
fn weigh(pattern: &str, word: u64) -> u64 {
    let mut outer = Vec::new();
    let (mut sum, mut last) = (0_u64, 0_u64);
    let mut in_class = false;
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        let atom = match letter {
            '\\' => match letters.next() {
                Some(kind @ ('p' | 'P' | 'u' | 'x')) => {
                    if letters.next_if_eq(&'{').is_some() {
                        while letters
                            .next_if(|inner| inner.is_ascii_alphanumeric() || "_=".contains(*inner))
                            .is_some()
                        {}
                        letters.next_if_eq(&'}');
                    }
                    if matches!(kind, 'p' | 'P') {
                        UNICODE_PROPERTY
                    } else {
                        WIDE
                    }
                }
                Some('w') => word,
                Some('W') => word.max(WIDE),
                Some('d') => word.div_ceil(10),
                Some('D') => word.div_ceil(10).max(WIDE),
                Some('s' | 'S') => WIDE,
                _ => 1,
            },
            '[' | '(' if !in_class => {
                in_class = letter == '[';
                outer.push(std::mem::take(&mut sum));
                // What follows a lookaround is compiled as a pattern of its own.
                if letters.next_if_eq(&'?').is_some() && letters.peek() != Some(&':') {
                    COMPILE_WEIGHT
                } else {
                    0
                }
            }
            ']' | ')' if in_class == (letter == ']') => {
                in_class = false;
                std::mem::replace(&mut sum, outer.pop().unwrap_or(0))
            }
            '{' if !in_class => {
                let counts: String =
                    std::iter::from_fn(|| letters.next_if(|next| "0123456789, ".contains(*next)))
                        .collect();
                letters.next_if_eq(&'}');
                let times = counts
                    .split(',')
                    .filter_map(|count| count.trim().parse().ok())
                    .max()
                    .unwrap_or(1_u64);
                sum = sum.saturating_sub(last);
                last.saturating_mul(times.max(1))
            }
            '*' | '+' | '?' if !in_class => continue,
            '.' if !in_class => WIDE,
            '^' if in_class => WIDE,
            letter => letter.len_utf8() as u64,
        };
        last = atom;
        sum = sum.saturating_add(atom);
    }
    outer
        .into_iter()
        .fold(sum, u64::saturating_add)
        .max(pattern.len() as u64)
}

/// The most steps that one match can take, in the unit of [`super::cost`].
pub fn match_steps(pattern: &str, text: &str, reading: Reading) -> u64 {
    let length = text.len() as u64;
    let looks_around = pattern
        .split("(?")
        .skip(1)
        .any(|rest| !rest.starts_with(':'));
    let refers_back = pattern
        .split('\\')
        .skip(1)
        .any(|rest| rest.starts_with(|next| "123456789kbB".contains(next)));
    // A wide class has many states, but a match is in only a few of them at once.
    let states = if reading == Reading::Pydantic {
        rust_weight(pattern, WIDE)
    } else {
        weigh(pattern, 1)
    };
    let linear = states.saturating_mul(length) / 512 + pattern.len() as u64 / 16;
    let backtracks_in_rust = reading == Reading::Pydantic
        && [
            "*+", "++", "?+", "}+", r"\K", r"\G", r"\Z", r"\R", r"\<", r"\>",
        ]
        .iter()
        .any(|mark| pattern.contains(mark));
    if looks_around || refers_back || backtracks_in_rust {
        linear.saturating_add(BACKTRACKS as u64 * (32 + length) / 1024)
    } else {
        linear
    }
}

/// A short string that matches, with open repeats stretched towards `min_length`. None if the
/// pattern has lookaround.
pub fn sample(pattern: &str, min_length: usize) -> Option<String> {
    // zod writes `\<` for the character, which Rust would read as the start of a word.
    let as_rust = regex_syntax::parse(pattern)
        .ok()
        .filter(|_| !pattern.contains(r"\<") && !pattern.contains(r"\>"));
    let parsed = as_rust.or_else(|| regex_syntax::parse(&javascript::respell(pattern)).ok())?;
    let (mut shortest, mut stretched) = (String::new(), String::new());
    write(&parsed, &mut shortest, &mut 0)?;
    write(
        &parsed,
        &mut stretched,
        &mut min_length.saturating_sub(shortest.chars().count()),
    )?;
    Some(stretched)
}

fn write(pattern: &Hir, out: &mut String, spare: &mut usize) -> Option<()> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => out.push_str(std::str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |letter: &char| {
                class
                    .iter()
                    .any(|range| (range.start()..=range.end()).contains(letter))
            };
            out.push(
                "xaXA0 "
                    .chars()
                    .find(holds)
                    .or_else(|| Some(class.ranges().first()?.start()))?,
            );
        }
        HirKind::Class(Class::Bytes(class)) => out.push(class.ranges().first()?.start().into()),
        HirKind::Repetition(repeat) => {
            let mut once = String::new();
            if repeat.min > 0 || *spare > 0 {
                write(&repeat.sub, &mut once, &mut 0)?;
            }
            let room = repeat
                .max
                .map_or(usize::MAX, |max| max.saturating_sub(repeat.min) as usize);
            let extra = spare.div_ceil(once.chars().count().max(1)).min(room);
            *spare = spare.saturating_sub(extra * once.chars().count());
            let times =
                Some(extra + repeat.min as usize).filter(|times| *times <= MAX_SAMPLE_BYTES)?;
            out.push_str(&once.repeat(times));
        }
        HirKind::Capture(group) => write(&group.sub, out, spare)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, out, spare))?,
        HirKind::Alternation(branches) => write(branches.first()?, out, spare)?,
    }
    (out.len() <= MAX_SAMPLE_BYTES).then_some(())
}
