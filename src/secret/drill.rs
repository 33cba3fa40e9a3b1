//! Lets a test see what a panic prints. This file is not compiled into release builds.

/// Panics with the output as its message, if the output contains the value of
/// `SEMULA_DRILL_PANIC_ON`.
pub fn panic_if_asked(output: &[u8]) {
    if let Ok(word) = std::env::var("SEMULA_DRILL_PANIC_ON") {
        let output = String::from_utf8_lossy(output);
        assert!(word.is_empty() || !output.contains(&word), "{output}");
    }
}
