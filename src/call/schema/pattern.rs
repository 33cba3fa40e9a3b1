//! The regular expressions in a schema: what they cost, and a string that matches one.

use regex_syntax::hir::{Class, Hir, HirKind};

/// For one match of a pattern with lookaround or backreferences. The others run in linear time.
pub const BACKTRACKS: usize = 20_000;

/// What compiling even the smallest pattern weighs.
pub const COMPILE_WEIGHT: u64 = 200;

const MAX_SAMPLE_BYTES: usize = 1024;

/// About the number of states that the pattern compiles to, with its counted repeats written out.
pub fn weight(pattern: &str) -> u64 {
    // Classes that reach beyond ASCII compile to many states.
    const WIDE: u64 = 10;
    const UNICODE_PROPERTY: u64 = 300;
    let mut outer = Vec::new();
    let (mut sum, mut last) = (0_u64, 0_u64);
    let mut in_class = false;
    let mut letters = pattern.chars().peekable();
    while let Some(letter) = letters.next() {
        let atom = match letter {
            '\\' => match letters.next() {
                Some(kind @ ('p' | 'P' | 'u' | 'x')) => {
                    if letters.next_if_eq(&'{').is_some() {
                        while letters.next_if(|inner| inner.is_ascii_alphanumeric() || "_=".contains(*inner)).is_some()
                        {
                        }
                        letters.next_if_eq(&'}');
                    }
                    if matches!(kind, 'p' | 'P') { UNICODE_PROPERTY } else { WIDE }
                }
                Some('s' | 'S' | 'D' | 'W') => WIDE,
                _ => 1,
            },
            '[' | '(' if !in_class => {
                in_class = letter == '[';
                outer.push(std::mem::take(&mut sum));
                // What follows a lookaround is compiled as a pattern of its own.
                if letters.next_if_eq(&'?').is_some() && letters.peek() != Some(&':') { COMPILE_WEIGHT } else { 0 }
            }
            ']' | ')' if in_class == (letter == ']') => {
                in_class = false;
                std::mem::replace(&mut sum, outer.pop().unwrap_or(0))
            }
            '{' if !in_class => {
                let counts: String =
                    std::iter::from_fn(|| letters.next_if(|next| "0123456789, ".contains(*next))).collect();
                letters.next_if_eq(&'}');
                let times = counts.split(',').filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1_u64);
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
    outer.into_iter().fold(sum, u64::saturating_add).max(pattern.len() as u64)
}

/// The most steps that one match can take, in the unit of [`super::cost`].
pub fn match_steps(pattern: &str, text: &str) -> u64 {
    let length = text.len() as u64;
    let looks_around = pattern.split("(?").skip(1).any(|rest| !rest.starts_with(':'));
    let refers_back = pattern.split('\\').skip(1).any(|rest| rest.starts_with(|next| "123456789kbB".contains(next)));
    let linear = weight(pattern).saturating_mul(length) / 512 + pattern.len() as u64 / 16;
    if looks_around || refers_back { linear.saturating_add(BACKTRACKS as u64 * (32 + length) / 1024) } else { linear }
}

/// A short string that matches, with open repeats stretched towards `min_length`. None if the pattern has lookaround.
pub fn sample(pattern: &str, min_length: usize) -> Option<String> {
    let parsed = regex_syntax::parse(pattern).ok()?;
    let (mut shortest, mut stretched) = (String::new(), String::new());
    write(&parsed, &mut shortest, &mut 0)?;
    write(&parsed, &mut stretched, &mut min_length.saturating_sub(shortest.chars().count()))?;
    Some(stretched)
}

fn write(pattern: &Hir, out: &mut String, spare: &mut usize) -> Option<()> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => out.push_str(std::str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            out.push("xaXA0 ".chars().find(holds).or_else(|| Some(class.ranges().first()?.start()))?);
        }
        HirKind::Class(Class::Bytes(class)) => out.push(class.ranges().first()?.start().into()),
        HirKind::Repetition(repeat) => {
            let mut once = String::new();
            if repeat.min > 0 || *spare > 0 {
                write(&repeat.sub, &mut once, &mut 0)?;
            }
            let room = repeat.max.map_or(usize::MAX, |max| max.saturating_sub(repeat.min) as usize);
            let extra = spare.div_ceil(once.chars().count().max(1)).min(room);
            *spare = spare.saturating_sub(extra * once.chars().count());
            let times = Some(extra + repeat.min as usize).filter(|times| *times <= MAX_SAMPLE_BYTES)?;
            out.push_str(&once.repeat(times));
        }
        HirKind::Capture(group) => write(&group.sub, out, spare)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, out, spare))?,
        HirKind::Alternation(branches) => write(branches.first()?, out, spare)?,
    }
    (out.len() <= MAX_SAMPLE_BYTES).then_some(())
}
