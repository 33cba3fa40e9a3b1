//! Which characters are escaped for a terminal, and how.

use crate::secret::terminal::{printable, printable_as_json, printable_keeping};

#[test]
fn both_notations_escape_exactly_the_unsafe_characters() {
    let ranges = [
        0..=0x1f,
        0x7f..=0x9f,
        0x61c..=0x61c,
        0x200e..=0x200f,
        0x2028..=0x202e,
        0x2066..=0x2069,
    ];
    for c in ('\0'..='\u{3000}').chain(['\u{feff}', '😀', char::MAX]) {
        let (text, is_unsafe) = (
            c.to_string(),
            ranges.iter().any(|range| range.contains(&u32::from(c))),
        );
        assert_eq!(printable(&text) != text, is_unsafe, "{c:?}");
        assert_eq!(printable_as_json(&text, &[]) != text, is_unsafe, "{c:?}");
    }
}

#[test]
fn each_notation_has_its_own_spelling() {
    let text = "é\x1b[2J\n\r\t\u{202e}\\";
    assert_eq!(printable(text), r"é\u{1b}[2J\n\r\t\u{202e}\");
    assert_eq!(printable_as_json(text, &[]), r"é\u001b[2J\n\r\t\u202e\");
}

#[test]
fn kept_characters_stay() {
    assert_eq!(printable_keeping("a\tb\n", &['\t']), "a\tb\\n");
    assert_eq!(printable_as_json("a\tb\n", &['\n']), "a\\tb\n");
}

#[test]
fn escaped_json_has_the_same_value() {
    let value = serde_json::json!({"\u{9b}": ["\u{7f}\u{2028}\u{61c}\n"]});
    let shown = printable_as_json(&format!("{value:#}"), &['\n']);
    assert!(shown.is_ascii());
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&shown).unwrap(),
        value
    );
}
