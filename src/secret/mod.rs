//! What must not leak, and the types that keep it so.

#[cfg(debug_assertions)]
pub mod drill;
pub mod log;
pub mod redact;
pub mod terminal;
pub mod tripwire;

#[cfg(test)]
mod tests;

pub use secrecy::SecretString as Secret;
