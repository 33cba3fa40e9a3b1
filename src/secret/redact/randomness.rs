//! Tells the body of a key from a name such as `learn-v2-classifier` or `andLowsForTheWholeSeason`.

use std::sync::LazyLock;

use regex::Regex;

use super::constant::constant;

/// The score from which text counts as random.
const RANDOM: i32 = 4;

/// Only this much of a body is read, which keeps the time linear.
pub const JUDGED_BYTES: usize = 160;

const SHORTEST_BODY: usize = 16;

/// Shorter pieces of a name are often abbreviations (`k8s`, `lgbm`), which look as random as any
/// key.
const SHORTEST_PIECE: usize = 12;

/// For each of `a` to `z`, the letters that often follow it in English words and in identifiers.
const FOLLOWERS: &str = "bcdefgiklmnprstuvwxy aceilorsuy acehiklorstuy adeilorsuy abcdefghilmnopqrstuvwxy aefilortu \
    aeghilnorsuy aeilortuy abcdefgklmnoprstuvxz eou aeils adeilopstuy abeimopsuy abcdefghiklmnoprstuvy \
    abcdefgiklmnoprstuvwx aehiloprstuy u abcdefghiklmnoprstuvy acehiklmnopstuy acefhilmoprstuwy abcdefgilmnoprst aeio \
    aehinor ceipt acelmnoprst aeo";

/// Whether `body` is random, or made up as the keys in tests are.
pub fn looks_like_key(body: &str) -> bool {
    // Hex, a UUID, more letters than a word has, counting, or `my-secret-3f9a`: a name that calls
    // itself a key and ends in a tag that is no year.
    static KEY_SHAPED: LazyLock<Regex> = LazyLock::new(|| {
        constant(concat!(
            "[0-9a-f]{16}|[0-9A-F]{16}|(?:[0-9a-fA-F]{4}-){4}[0-9a-fA-F]{12}|[a-z]{46}|123456789|",
            "(?:key|secret|token|credential)[-_](?:[0-9]{5,}|[a-f]{3,}[0-9]+|[0-9a-f]+(?:[0-9][a-f]|[a-f][0-9])[0-9a-f]+|",
            "[0-9a-f]{2,}[0-9][a-f])$"
        ))
    });
    let Some(body) = body
        .get(..body.floor_char_boundary(JUDGED_BYTES))
        .filter(|body| body.len() >= SHORTEST_BODY)
    else {
        return false;
    };
    let pieces = body.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    // Base64 has `-` and `_` anywhere, so its pieces may all be short. Unlike most names, it also
    // mixes cases.
    let capitals_after = |kind: fn(&u8) -> bool| {
        body.bytes()
            .zip(body.bytes().skip(1))
            .filter(|(last, next)| kind(last) && next.is_ascii_uppercase())
            .count()
    };
    let mixes_cases =
        capitals_after(u8::is_ascii_lowercase) > 0 || capitals_after(u8::is_ascii_digit) > 2;
    let is_long_and_no_number =
        |piece: &&[u8]| piece.len() >= SHORTEST_PIECE && !piece.iter().all(u8::is_ascii_digit);
    (mixes_cases && is_random(body.as_bytes()))
        || pieces
            .filter(is_long_and_no_number)
            .any(|piece| is_random(piece) || repeats(piece))
        || KEY_SHAPED.is_match(body)
}

/// The score of words falls with their length, so the threshold is lower for a long text. A high
/// score on the way is enough too, so that words after a key cannot hide it.
fn is_random(text: &[u8]) -> bool {
    let enough = if text.len() < 32 { RANDOM } else { -RANDOM };
    scores(text).last().is_some_and(|score| score >= enough)
        || scores(text).any(|score| score >= 6 * RANDOM)
}

/// Whether `text` is letters that read as words, with hardly a doubt.
pub fn reads_as_words(text: &str) -> bool {
    let enough = if text.len() < 8 {
        RANDOM
    } else {
        -i32::try_from(text.len() * 5 / 4).unwrap_or(0)
    };
    !text.contains(|letter: char| letter.is_ascii_digit())
        && scores(text.as_bytes()).last().unwrap_or(0) <= enough
}

/// The running score after each character. Words lose about 2 a letter, and random text gains about
/// 2.
fn scores(text: &[u8]) -> impl Iterator<Item = i32> {
    text.iter()
        .scan((0, [b' '; 2]), |(score, [earlier, last]), &next| {
            *score = surprise(*earlier, *last, next).saturating_add(*score);
            (*earlier, *last) = (*last, next);
            Some(*score)
        })
}

fn surprise(earlier: u8, last: u8, next: u8) -> i32 {
    let step = next.wrapping_sub(last);
    match (earlier, last, next) {
        _ if !next.is_ascii_alphanumeric() => -2,
        _ if !last.is_ascii_alphanumeric() => 0,
        // `xxx`, `abc`, `123`
        _ if step <= 1 && step == last.wrapping_sub(earlier) => 4,
        (_, b'0'..=b'9', b'0'..=b'9') => 0,
        (_, b'0'..=b'9', _) | (_, _, b'0'..=b'9') | (_, b'a'..=b'z', b'A'..=b'Z') => 3,
        // A word starts here, as in `XMLFile`.
        (b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z') if often_follows(last, next) => 1,
        _ if often_follows(last, next) => -2,
        _ => 4,
    }
}

fn often_follows(last: u8, next: u8) -> bool {
    static BY_LETTER: LazyLock<Vec<&str>> = LazyLock::new(|| FOLLOWERS.split(' ').collect());
    let followers = BY_LETTER.get(usize::from(last.to_ascii_lowercase().wrapping_sub(b'a')));
    followers.is_some_and(|followers| followers.as_bytes().contains(&next.to_ascii_lowercase()))
}

/// Whether it is one short piece over and over, like `testtesttesttest`.
fn repeats(piece: &[u8]) -> bool {
    let has_period = |period| {
        piece
            .iter()
            .zip(piece.iter().skip(period))
            .all(|(one, other)| one == other)
    };
    piece.len() >= SHORTEST_BODY && (1..=piece.len() / 3).any(has_period)
}
