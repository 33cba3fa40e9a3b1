//! Paths in commands that are shown for a user to paste.

use std::path::Path;

/// None for a path that shells do not all read alike.
pub fn shell_word(path: &Path) -> Option<String> {
    let path = path.to_str()?;
    let lead = if path.starts_with('-') { "./" } else { "" };
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-".contains(it);
    if path.chars().all(is_plain) {
        return Some(format!("{lead}{path}"));
    }
    let can_quote = !path.contains(|it: char| it.is_control() || it == '\\');
    can_quote.then(|| format!("'{lead}{}'", path.replace('\'', r"'\''")))
}
