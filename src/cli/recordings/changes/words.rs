//! Which words of a text have changed.

use std::time::Instant;

use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// Between the first change and the last, in both texts together. More is changed whole.
const MOST_BYTES: usize = 2 << 20;
/// Characters that are kept on each side of a change.
const CONTEXT: usize = 60;

#[derive(Serialize)]
#[cfg_attr(test, derive(Debug, PartialEq))]
#[serde(rename_all = "snake_case")]
pub(super) enum Span {
    Same(String),
    Removed(String),
    Added(String),
    /// This many characters that are the same.
    LeftOut(usize),
}

/// A stretch that is the same, and the change after it.
#[derive(Default)]
struct Step {
    same: String,
    removed: String,
    added: String,
}

pub(super) fn compare(old: &str, new: &str, is_full: bool, deadline: Instant) -> Vec<Span> {
    let steps = steps(old, new, deadline);
    let (last, mut spans) = (steps.len() - 1, Vec::new());
    for (index, step) in steps.into_iter().enumerate() {
        let kept = |is_beside_a_change| match (is_full, is_beside_a_change) {
            (true, _) => usize::MAX,
            (false, true) => CONTEXT,
            (false, false) => 0,
        };
        spans.extend(abridged(step.same, kept(index > 0), kept(index < last)));
        spans.extend([Span::Removed(step.removed), Span::Added(step.added)]);
    }
    spans.retain(|span| match span {
        Span::Same(text) | Span::Removed(text) | Span::Added(text) => !text.is_empty(),
        Span::LeftOut(_) => true,
    });
    spans
}

/// The last one has no change.
fn steps(old: &str, new: &str, deadline: Instant) -> Vec<Step> {
    let common = words(old).zip(words(new)).take_while(|(a, b)| a == b);
    let start = common.map(|(word, _)| word.len()).sum();
    let ((head, old), (_, new)) = (old.split_at(start), new.split_at(start));
    let common = old.bytes().rev().zip(new.bytes().rev());
    let end = old.ceil_char_boundary(old.len() - common.take_while(|(a, b)| a == b).count());
    let tail = old.split_at(end).1.trim_start_matches(is_letter);
    let middles = [old, new].map(|text| text.strip_suffix(tail).unwrap_or(text));
    let [old, new]: [Vec<_>; 2] = middles.map(|text| match middles.map(str::len) {
        [old, new] if old + new > MOST_BYTES => vec![text],
        _ => words(text).collect(),
    });

    let (mut steps, mut same) = (Vec::<Step>::new(), head.to_owned());
    for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
        let (tag, gone, come) = step.as_tag_tuple();
        let removed = old.get(gone).unwrap_or_default().concat();
        let added = new.get(come).unwrap_or_default().concat();
        match steps.last_mut() {
            _ if tag == DiffTag::Equal => same += &removed,
            // A phrase reads better as one change than as one for each word.
            Some(last) if same.is_empty() || same == " " => {
                last.removed.extend([same.as_str(), &removed]);
                last.added.extend([same.as_str(), &added]);
                same.clear();
            }
            _ => steps.push(Step {
                same: std::mem::take(&mut same),
                removed,
                added,
            }),
        }
    }
    steps.push(Step {
        same: same + tail,
        ..Step::default()
    });
    steps
}

/// In scripts without spaces each character is a word.
fn is_letter(character: char) -> bool {
    character.is_alphanumeric() && character < '\u{2e80}'
}

/// Runs of letters, and every other character alone.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let letters = text.len() - text.trim_start_matches(is_letter).len();
        let word;
        (word, text) = text.split_at(letters.max(text.chars().next()?.len_utf8()));
        Some(word)
    })
}

/// Keeps about so many characters at the start and the end, and never leaves out only a few.
fn abridged(text: String, head: usize, tail: usize) -> Vec<Span> {
    let count = text.chars().count();
    if count.saturating_sub(head).saturating_sub(tail) <= CONTEXT {
        return vec![Span::Same(text)];
    }
    let offset = |nth| text.char_indices().nth(nth).map_or(text.len(), |it| it.0);
    let (start, end) = (
        text.split_at(offset(head)).0,
        text.split_at(offset(count - tail)).1,
    );
    // Whole lines if there are any, and else whole words.
    let start = start
        .rsplit_once('\n')
        .map_or(start.trim_end_matches(is_letter), |it| it.0);
    let end = end.split_once('\n').map_or(
        end.trim_start_matches(is_letter).trim_start_matches(' '),
        |it| it.1,
    );
    vec![
        Span::Same(start.into()),
        Span::LeftOut(count - start.chars().count() - end.chars().count()),
        Span::Same(end.into()),
    ]
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;

    /// With a `?` for each character that is left out.
    fn sides(spans: &[Span]) -> [String; 2] {
        [true, false].map(|is_old| {
            let shown = |span: &Span| match (span, is_old) {
                (Span::Same(it), _) | (Span::Removed(it), true) | (Span::Added(it), false) => {
                    it.clone()
                }
                (Span::LeftOut(count), _) => "?".repeat(*count),
                _ => String::new(),
            };
            spans.iter().map(shown).collect()
        })
    }

    proptest! {
        #[test]
        fn the_spans_spell_both_texts_even_after_the_deadline(
            [a, b, c, d] in [(); 4].map(|()| "[aéÃ©日 \n-]{0,12}"),
            same in "[bĩ \n]{0,300}",
            seconds in 0..2_u64,
        ) {
            let texts = [format!("{a}{same}{b}{same}"), format!("{c}{same}{d}{same}")];
            let deadline = Instant::now() + Duration::from_secs(seconds * 60);
            prop_assert_eq!(&sides(&compare(&texts[0], &texts[1], true, deadline)), &texts);

            let short = sides(&compare(&texts[0], &texts[1], false, deadline));
            prop_assert_eq!(short[0] == short[1], texts[0] == texts[1]);
            for (short, text) in short.iter().zip(&texts) {
                prop_assert_eq!(short.chars().count(), text.chars().count());
                prop_assert!(short.chars().zip(text.chars()).all(|(a, b)| a == b || a == '?'));
            }
        }
    }

    #[test]
    fn one_word_is_found_in_a_text_beyond_the_limit() {
        let filler = "word ".repeat(MOST_BYTES / 4);
        let [old, new] = ["cat", "cart"].map(|word| format!("{filler}{word} {filler}"));
        let spans = compare(&old, &new, false, Instant::now() + Duration::from_secs(600));
        let changed = [Span::Removed("cat".into()), Span::Added("cart".into())];
        assert_eq!((spans.len(), &spans[2..4]), (6, &changed[..]));
    }
}
