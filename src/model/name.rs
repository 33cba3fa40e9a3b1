//! Short text that people choose, such as the name of a project, a token or a model.

pub const LONGEST_NAME: usize = 200;

pub fn is_name(text: &str) -> bool {
    (1..=LONGEST_NAME).contains(&text.chars().count()) && !text.contains(char::is_control)
}

/// As much of an unknown name as an error repeats.
pub fn shortened(name: &str) -> String {
    name.chars().take(64).collect()
}
