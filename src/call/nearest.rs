//! Explains a miss: finds the few stored requests worth comparing, and says where they differ.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::key::Place;
use super::message::{Message, Part, Role};
use super::spelling::canonical;
use super::{KeyVersion, Matching, Request};

/// Hashes in one probe, two characters each.
const SLOTS: usize = 48;

/// Of a longer text, only this many bytes at each end are scored.
const SCORED_BYTES: usize = 32 * 1024;
const SCORED_WORDS: usize = 50_000;

/// An excerpt starts this many characters before the difference, and has three times as many.
const CHARACTERS_BEFORE: usize = 40;

/// The two requests' texts around their first difference. One is empty if it has no such piece.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Excerpts {
    pub recorded: String,
    pub sent: String,
}

#[derive(Clone, PartialEq)]
pub struct Difference {
    /// The share of words and word pairs in common; 1 only when the keys are equal.
    pub score: f64,
    /// Such as `messages[2].content, character 41` or `params.model`; empty when the keys are
    /// equal.
    pub differs_at: String,
    /// Holds stored text, unlike the rest.
    pub excerpts: Excerpts,
}

impl Request {
    /// Four short fingerprints in `[0-9a-z]`. Similar requests have fingerprints that sort close
    /// together, so an index finds them, even if all prompts share a long template.
    pub fn probes(&self) -> Vec<String> {
        let all: Vec<_> = self.messages.iter().flat_map(message_words).collect();
        let question = self
            .messages
            .iter()
            .rfind(|message| message.role == Role::User);
        let question = question.map(message_words).unwrap_or_default();
        // Breaks the tie between one conversation's recordings for several models.
        let model = mix(0, hash(self.model().unwrap_or_default()));
        let probes = [
            ('f', chain(all.iter())),
            ('b', chain(all.iter().rev())),
            ('s', sketch(&all, 1)),
            ('q', sketch(&question, 2)),
        ];
        let spell = |(kind, slots): (char, Vec<u64>)| {
            let digits = slots
                .into_iter()
                .chain([model])
                .flat_map(|slot| [slot & 31, (slot >> 5) & 31]);
            std::iter::once(kind)
                .chain(digits.filter_map(|digit| char::from_digit(digit as u32, 32)))
                .collect()
        };
        probes.into_iter().map(spell).collect()
    }

    pub fn compare(&self, stored: &Self, matching: &Matching) -> Difference {
        let (ours, theirs) = (self.pieces(matching), stored.pieces(matching));
        let same = ours
            .iter()
            .zip(&theirs)
            .take_while(|(a, b)| a.0.kind() == b.0.kind() && a.1 == b.1)
            .count();
        let sent = ours.get(same).map(|piece| self.readable(piece));
        let recorded = theirs.get(same).map(|piece| stored.readable(piece));
        let excerpts = Excerpts::of(sent.as_ref(), recorded.as_ref());
        let differs_at = match (ours.get(same), theirs.get(same)) {
            (None, None) => {
                return Difference {
                    score: 1.0,
                    differs_at: String::new(),
                    excerpts,
                };
            }
            (Some((place @ Place::Text { .. }, a)), Some((Place::Text { .. }, b))) => {
                let character = 1 + a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
                format!("{}, character {character}", path(*place))
            }
            (Some((a, _)), Some((b, _))) if a.kind() == b.kind() => path(*a),
            // One side has something that the other lacks: whichever comes first in a request.
            (Some((a, _)), Some((b, _))) => missing(if order(*a) <= order(*b) { *a } else { *b }),
            (Some((only, _)), None) | (None, Some((only, _))) => missing(*only),
        };
        let score = (overlap(&features(&ours), &features(&theirs)) * 1e4).floor() / 1e4;
        Difference {
            score: score.min(0.9999),
            differs_at,
            excerpts,
        }
    }

    /// One of its pieces, as a person would know it again.
    fn readable<'a>(&self, (place, text): &'a Piece<'a>) -> Piece<'a> {
        let text = match *place {
            Place::Role { message } => {
                let said = self.messages.get(message).map(Message::preview);
                format!("{text}: {}", said.unwrap_or_default()).into()
            }
            Place::Tool { index } => canonical(&json!(self.tools.get(index))).into(),
            _ => Cow::Borrowed(&**text),
        };
        (*place, text)
    }

    fn pieces<'a>(&'a self, matching: &'a Matching) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        self.walk(matching, KeyVersion::CURRENT, &mut |place, text| {
            pieces.push((place, text))
        });
        pieces
    }
}

type Piece<'a> = (Place<'a>, Cow<'a, str>);

impl Excerpts {
    fn of(ours: Option<&Piece<'_>>, theirs: Option<&Piece<'_>>) -> Self {
        // Of two unlike pieces, the earlier is what the other request lacks.
        let (ours, theirs) = match (ours, theirs) {
            (Some((a, _)), Some((b, _))) if a.kind() == b.kind() => (ours, theirs),
            (Some((a, _)), Some((b, _))) if order(*a) <= order(*b) => (ours, None),
            (Some(_), Some(_)) => (None, theirs),
            _ => (ours, theirs),
        };
        let [ours, theirs] = [ours, theirs].map(|it| it.map_or("", |(_, text)| text));
        let pairs = ours.chars().zip(theirs.chars());
        let same = pairs.take_while(|(a, b)| a == b).count();
        let skipped = same.saturating_sub(CHARACTERS_BEFORE);
        let excerpt = |text: &str| {
            let mut rest = text.chars().skip(skipped);
            let shown = String::from_iter(rest.by_ref().take(3 * CHARACTERS_BEFORE));
            let cut = |is_cut| if is_cut { "…" } else { "" };
            format!("{}{shown}{}", cut(skipped > 0), cut(rest.next().is_some()))
        };
        Self {
            recorded: excerpt(theirs),
            sent: excerpt(ours),
        }
    }
}

fn path(place: Place<'_>) -> String {
    match place {
        Place::Role { message } => format!("messages[{message}].role"),
        Place::Text {
            message,
            part: None,
        } => format!("messages[{message}].content"),
        Place::Text {
            message,
            part: Some(part),
        }
        | Place::Attachment { message, part }
        | Place::Block { message, part } => {
            format!("messages[{message}].content[{part}]")
        }
        Place::CallName { message, call } => {
            format!("messages[{message}].tool_calls[{call}].function.name")
        }
        Place::Arguments { message, call } => {
            format!("messages[{message}].tool_calls[{call}].function.arguments")
        }
        Place::Pairing { message } => format!("messages[{message}].tool_call_id"),
        Place::Extra { message } => format!("messages[{message}]"),
        Place::Tool { index } => format!("tools[{index}]"),
        Place::Param { name } => format!("params.{name}"),
    }
}

fn missing(place: Place<'_>) -> String {
    match place {
        Place::Role { message } => format!("messages[{message}]"),
        Place::CallName { message, call } => format!("messages[{message}].tool_calls[{call}]"),
        Place::Tool { .. } => "tools".to_owned(),
        place => path(place),
    }
}

/// After a common beginning, the rest of a message comes before the next message, the tools and the
/// parameters.
fn order(place: Place<'_>) -> (u8, &str) {
    match place {
        Place::Text { .. } | Place::Attachment { .. } | Place::Block { .. } => (0, ""),
        Place::CallName { .. }
        | Place::Arguments { .. }
        | Place::Pairing { .. }
        | Place::Extra { .. } => (1, ""),
        Place::Role { .. } => (2, ""),
        Place::Tool { .. } => (3, ""),
        Place::Param { name } => (4, name),
    }
}

fn message_words(message: &Message) -> Vec<u64> {
    let mut found = Vec::new();
    for part in &message.content {
        match part {
            Part::Text(text) => found.extend(words(text)),
            Part::Image(image) => found.push(hash(&image.url)),
            Part::File(_) | Part::Tools(_) => {}
            Part::Other(block) => found.push(hash(block.kind())),
        }
    }
    for call in &message.tool_calls {
        found.extend(words(&call.function.name).chain(words(&call.function.arguments)));
    }
    found
}

/// Hashes of the words at both ends of a text. In scripts without spaces each character is a word.
pub(super) fn words(text: &str) -> impl Iterator<Item = u64> + use<> {
    let head = text.floor_char_boundary(SCORED_BYTES);
    let tail = text
        .ceil_char_boundary(text.len().saturating_sub(SCORED_BYTES))
        .max(head);
    let mut found = Vec::new();
    for end in [text.get(..head), text.get(tail..)].into_iter().flatten() {
        let mut start = 0;
        let mut word =
            |range| found.extend(end.get(range).filter(|it: &&str| !it.is_empty()).map(hash));
        for (at, letter) in end.char_indices() {
            let (is_gap, next) = (!letter.is_alphanumeric(), at + letter.len_utf8());
            if is_gap || letter >= '\u{2e80}' {
                word(start..if is_gap { at } else { next });
                start = next;
            }
        }
        word(start..end.len());
    }
    found.into_iter()
}

/// FNV-1a. It is stored, so this cannot be a hash that changes between releases of Rust.
pub(super) fn hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

fn mix(state: u64, word: u64) -> u64 {
    let mixed = (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ (mixed >> 32))
        .wrapping_mul(0xd6e8_feb8_6659_fd93)
        .rotate_left(32)
}

/// Hashes of ever longer beginnings: requests that start alike sort together.
fn chain<'a>(words: impl Iterator<Item = &'a u64>) -> Vec<u64> {
    let mut slots = Vec::new();
    let (mut state, mut next) = (0, 1);
    let mut words = words.zip(1_usize..).peekable();
    while let Some((word, seen)) = words.next().filter(|_| slots.len() < SLOTS) {
        state = mix(state, *word);
        if seen == next || words.peek().is_none() {
            slots.push(state);
            next += 1 + next / 5;
        }
    }
    slots
}

/// Each word is summed into the slot that its hash picks, so an edit anywhere changes a slot or two
/// and no more.
fn sketch(words: &[u64], seed: u64) -> Vec<u64> {
    let mut slots = vec![0_u64; SLOTS];
    for word in words.iter().map(|word| mix(seed, *word)) {
        if let Some(slot) = slots.get_mut((word >> 32) as usize % SLOTS) {
            *slot = slot.wrapping_add(word);
        }
    }
    slots
}

/// Words and pairs of words, sorted.
fn features(pieces: &[Piece<'_>]) -> Vec<u64> {
    let mut features = Vec::new();
    for (place, text) in pieces.iter().rev() {
        if matches!(
            place,
            Place::Text { .. } | Place::Block { .. } | Place::Arguments { .. }
        ) {
            let mut previous = 0;
            features.extend(
                words(text)
                    .flat_map(|word| [word, mix(std::mem::replace(&mut previous, word), word)]),
            );
        } else {
            features.push(hash(text));
        }
        if features.len() > 2 * SCORED_WORDS {
            break;
        }
    }
    features.sort_unstable();
    features
}

/// The Dice coefficient of two sorted lists.
fn overlap(ours: &[u64], theirs: &[u64]) -> f64 {
    let mut rest = theirs.iter().peekable();
    let shared = ours.iter().filter(|feature| {
        while rest.next_if(|other| other < feature).is_some() {}
        rest.next_if_eq(feature).is_some()
    });
    2.0 * shared.count() as f64 / (ours.len() + theirs.len()).max(1) as f64
}
