//! Makes a stranger's text safe to print, so that it cannot drive a terminal or forge a line.

/// Escapes in Rust's notation, such as `\u{1b}`. The result is one line.
pub fn printable(text: &str) -> String {
    printable_keeping(text, &[])
}

/// Like [`printable`], but the characters in `kept` stay as they are.
pub fn printable_keeping(text: &str, kept: &[char]) -> String {
    escape(text, kept, |c| c.escape_default().to_string())
}

/// Escapes in JSON's notation, such as `\u001b`, so that JSON text keeps its value.
/// The characters in `kept` stay as they are.
pub fn printable_as_json(text: &str, kept: &[char]) -> String {
    escape(text, kept, |c| match c {
        '\n' | '\r' | '\t' => c.escape_default().to_string(),
        _ => format!("\\u{:04x}", u32::from(c)),
    })
}

fn escape(text: &str, kept: &[char], notation: fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) && !kept.contains(&c) {
            safe.push_str(&notation(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

fn is_unsafe(c: char) -> bool {
    let breaks_the_line = matches!(c, '\u{2028}' | '\u{2029}');
    let marks_a_direction = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || breaks_the_line || marks_a_direction || reorders_text
}
