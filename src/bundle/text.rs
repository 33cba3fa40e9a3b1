//! JSON as editors and git leave it, and as semula writes it.

use std::borrow::Cow;

use serde_json::Value;

use crate::call::parse_json_up_to;

/// A bundle may hold more values than a call, in proportion to its size. Real ones take over 8
/// bytes for each.
const VALUES_AT_ANY_SIZE: usize = 1_000_000;
const BYTES_PER_VALUE: usize = 8;

const CONFLICT_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];

/// The error continues a sentence that starts with the file's name, and quotes nothing of the file.
pub fn parse_bundle_text(bytes: &[u8]) -> Result<Value, String> {
    let text = decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    parse_json_up_to(
        text.as_bytes(),
        VALUES_AT_ANY_SIZE.max(text.len() / BYTES_PER_VALUE),
    )
    .map_err(|invalid| {
        let is_marker = |line: &str| {
            CONFLICT_MARKERS
                .iter()
                .any(|marker| line.starts_with(marker))
        };
        if let Some(index) = text.lines().position(is_marker) {
            format!(
                "has a git conflict marker at line {}. Resolve the conflict, then try again.",
                index + 1
            )
        } else if text.starts_with("version https://git-lfs") {
            "is a Git LFS pointer. Fetch its content with `git lfs pull`.".into()
        } else if text.trim().is_empty() {
            "is empty. Restore it, or delete it.".into()
        } else {
            invalid.message.trim_start_matches("The body ").into()
        }
    })
}

/// UTF-8 or UTF-16, with or without a byte-order mark. Any other encoding is refused: a guess could
/// change a prompt.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let unit = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => {
            return Err(resave("is neither UTF-8 nor UTF-16"));
        }
        [0xff, 0xfe, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, ..] => u16::from_be_bytes,
        _ => {
            return str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
                let line = 1 + bytes
                    .iter()
                    .take(error.valid_up_to())
                    .filter(|byte| **byte == b'\n')
                    .count();
                resave(&format!("is not UTF-8 at line {line}"))
            });
        }
    };
    let (pairs, odd_byte) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd_byte.is_empty())
        .map(Cow::Owned)
        .ok_or_else(|| resave("is damaged UTF-16"))
}

fn resave(fault: &str) -> String {
    format!("{fault}. Save it as UTF-8.")
}

/// Sorted keys, two spaces and a final newline, so that equal values give equal files.
pub fn render(mut value: Value) -> String {
    value.sort_all_objects();
    format!("{value:#}\n")
}

/// As [`render`], but on one line.
pub fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}
