//! The current table of credentials. [`super::randomness`] tells them from names of the same shape.
//! The keys of recordings depend on this table, so any change in what it finds needs a new one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::constant::constant;
use super::randomness::{JUDGED_BYTES, looks_like_key, reads_as_words};

/// Prefixes that only letters and digits follow.
const BEFORE_LETTERS: &str = concat!(
    "hf_|gsk_|xai-|csk-|pplx-|r8_|tvly-(?:dev-|prod-)?|lsv2_(?:pt|sk)_|[sr]k_(?:live|test)_|whsec_|",
    "npm_|ntn_|sbp_|glsa_|lin_api_|do[opr]_v1_|shp(?:at|ca|pa|ss)_"
);

/// Prefixes of keys that may also have `-`, `_` and `.`.
const BEFORE_BASE64: &str = concat!(
    r"AIza|GOCSPX-|ya29\.|gl(?:pat|ptt|rt|dt)-|nvapi-|pcsk_|tgp_v1_|",
    r"pypi-AgE|dckr_pat_|hvs\.|sb_secret_|ATATT3|AGE-SECRET-KEY-1"
);

/// `{"`, also with a space or a new line between the two, in base64.
const JWT_START: &str = "(?:eyJ|eyAi|ewog)";

const URL_USER: &str = r":(?://|\\/\\/)[A-Za-z0-9._~%+@$\\[:^ascii:]-]*:";
const URL_PASSWORD: &str = r#"[^\x00-\x20/\\"`<>{}@]+"#;

/// Whether it must start a word, and a pattern whose one group is the prefix of a key.
static PREFIXES: LazyLock<[(bool, Regex); 3]> = LazyLock::new(|| {
    [
        (
            true,
            constant(&format!("({BEFORE_LETTERS})[A-Za-z0-9]{{16}}")),
        ),
        (
            true,
            constant(&format!(
                "(sk-|gh[pousr]_|github_pat_|smla_[a-z]{{1,16}}_|xox[a-z]-|xapp-|{BEFORE_BASE64})"
            )),
        ),
        (
            false,
            constant("(gh[pousr]_|github_pat_|smla_[a-z]{1,16}_)(?:[A-Za-z0-9]{22}|[0-9]+_eyJ)"),
        ),
    ]
});

/// A pattern whose one group is a credential, if that passes the test.
type Shape = (Regex, fn(&str) -> bool);

static SHAPES: LazyLock<[Shape; 12]> = LazyLock::new(|| {
    // `~B` is a character of base64url, and `~T` one of a bearer token.
    let shape = |pattern: &str, test: fn(&str) -> bool| {
        (
            constant(
                &pattern
                    .replace("~B", "[A-Za-z0-9_-]")
                    .replace("~T", "[A-Za-z0-9._~+/|-]"),
            ),
            test,
        )
    };
    [
        shape(
            &format!("{WORD_START}((?:AKIA|ASIA)[A-Z0-9]{{16}})(?-u:\\b|[a-z_])"),
            |id| !id.strip_prefix("ASIA").is_some_and(reads_as_words),
        ),
        shape(
            r#"(?i-u:secret[_ -]?access[_ -]?key)[\\"' :=]{1,8}([A-Za-z0-9/+=]{40,})"#,
            |_| true,
        ),
        shape(
            "((?:xox[a-z]-(?:[0-9]-)?|xapp-[0-9]-[A-Z0-9]+-)[0-9]{9,}-[A-Za-z0-9-]{10,})",
            |_| true,
        ),
        // These keys are too short to always look random, so they are recognised by exact length.
        shape(
            r"(gl(?:pat|rt|dt)-~B{20}|AIza~B{35}|[sr]k_live_[A-Za-z0-9]{24}|smla_live_[A-Za-z0-9]{32})(?:[^A-Za-z0-9_-]|$)",
            |key| {
                key.get(key.len() - 20..)
                    .is_some_and(|end| end.contains(char::is_uppercase) && !reads_as_words(end))
            },
        ),
        shape(r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})", |_| true),
        shape(r"(SG\.~B{22}\.~B{43,})", looks_like_key),
        shape(
            r#"(?i-u:authorization *[\\"':=][\\"' :=]{0,7}bearer)[ \t]+(~T{7,}[A-Za-z0-9_~+/-]=*)"#,
            |_| true,
        ),
        shape(
            r"(?i-u:bearer)(?:[ \t]+|%20)(~T{15,}[A-Za-z0-9_~+/-]=*)",
            looks_like_key,
        ),
        // A JWT: encrypted, or else signed or not.
        shape(
            &format!(
                r"({JWT_START}~B{{9,}}\.(?:~B*\.~B{{16,}}\.~B+\.~B{{16,}}|e[wy3]~B+(?:\.~B+)?))"
            ),
            looks_like_key,
        ),
        // `ssh://git@host:repo@tag` and `docker://image:tag@sha256:…` have no password, so they
        // match with no group.
        shape(
            &format!(
                "://git@[a-z.]+:|{URL_USER}(?:{URL_PASSWORD}@sha(?:256|512):|({URL_PASSWORD}(?:@[A-Za-z0-9!#$%&*+.:^_~-]*)*)@)"
            ),
            is_password,
        ),
        // A PEM key: a whole block, and as much of one as was pasted.
        shape(
            &format!("({PEM_BEGIN}(?:-?[^-])*-?-----END [A-Z0-9 ]{{0,48}}-----)"),
            is_mostly_key,
        ),
        shape(
            &format!(r"({PEM_BEGIN}(?:(?:[ \t\r\n]|\\[nr])*[A-Za-z0-9+/=]{{16,}})+)"),
            is_mostly_key,
        ),
    ]
});

const PEM_BEGIN: &str = "-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----";

/// Not the middle of a word: also after an escape of JSON or of a URL, and after a colour code
/// however it is spelt.
const WORD_START: &str = concat!(
    r"(?:^|[^A-Za-z0-9]|\\[nrt]|(?:%|%25|\\x|\\u[0-9A-Fa-f]{2})[0-9A-Fa-f]{2}|",
    r"(?:\[|%5B)[0-9;:]{1,24}m|(?:\x1b|1[bB]|033|\\e|\^\[)(?:\[[0-9;?]{0,24}[A-Za-z]|\(B))"
);

/// A pattern for the quick test. It matches each credential that [`super::v1::HINTS`] misses.
pub fn hints() -> String {
    format!(
        r"(?:{BEFORE_LETTERS}|{BEFORE_BASE64}|SG\.)[A-Za-z0-9_.-]{{16}}|{JWT_START}[A-Za-z0-9_-]{{9}}|{URL_USER}{URL_PASSWORD}@"
    )
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for (starts_word, pattern) in &*PREFIXES {
        let mut from = 0;
        while let Some(prefix) = pattern
            .captures_at(text, from)
            .and_then(|groups| groups.get(1))
        {
            from = prefix.end();
            let Some((before, rest)) = text.get(..prefix.start()).zip(text.get(from..)) else {
                break;
            };
            if (!starts_word || ends_between_words(before))
                && looks_like_key(body(rest, JUDGED_BYTES))
            {
                from += without_words_after_dots(body(rest, rest.len())).len();
                spans.push(prefix.start()..from);
            }
        }
    }
    for (pattern, test) in &*SHAPES {
        let found = pattern
            .captures_iter(text)
            .filter_map(|groups| groups.get(1));
        spans.extend(
            found
                .filter(|found| test(found.as_str()))
                .map(|found| found.range()),
        );
    }
    spans
}

fn ends_between_words(before: &str) -> bool {
    static AT_END: LazyLock<Regex> = LazyLock::new(|| constant(&format!("{WORD_START}$")));
    before
        .get(before.floor_char_boundary(before.len().saturating_sub(40))..)
        .is_some_and(|end| AT_END.is_match(end))
}

/// The characters that a key can have, at the start of `rest`.
fn body(rest: &str, most: usize) -> &str {
    let length = rest
        .bytes()
        .take(most)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
    rest.get(..length.count())
        .unwrap_or_default()
        .trim_end_matches('.')
}

/// Some keys have dots, but `.json` or the first word of the next sentence is no part of one. The
/// search reads the dropped words again, so at most three are dropped, to keep it linear.
fn without_words_after_dots(body: &str) -> &str {
    (0..3).fold(body, |body, _| {
        body.rsplit_once('.')
            .filter(|(_, last)| reads_as_words(last))
            .map_or(body, |(key, _)| key)
    })
}

/// Not a port with more text after it, a query, or what stands for a password in a template.
fn is_password(found: &str) -> bool {
    static OTHER: LazyLock<Regex> = LazyLock::new(|| {
        constant(
            r"^[0-9]+[?#,;)\]|'&[:^ascii:]]|[?#].*=|;[A-Za-z]+=|^(?:\$[A-Z_]+|%s|%\([a-z_]+\)s|\*+)$",
        )
    });
    !OTHER.is_match(found)
}

/// Beside its base64 a PEM key may have headers, indentation, or the quotes of source code. Prose
/// has far more.
fn is_mostly_key(block: &str) -> bool {
    let inside = block.split("-----").nth(2).unwrap_or_default();
    let lines =
        inside.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/=".contains(letter));
    let key_bytes: usize = lines
        .filter(|line| looks_like_key(line))
        .map(str::len)
        .sum();
    key_bytes > 0 && key_bytes * 4 >= inside.bytes().filter(u8::is_ascii_alphanumeric).count()
}
