//! Keeps secrets and prompts from leaking: secret types, redaction, the log and terminal escaping.

#[cfg(debug_assertions)]
pub mod drill;
pub mod log;
mod pieces;
pub mod redact;
pub mod stderr;
pub mod terminal;
pub mod tripwire;

#[cfg(test)]
mod tests;

pub use secrecy::SecretString as Secret;
