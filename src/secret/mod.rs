//! What must not leak, and the types that keep it so.

pub mod log;
pub mod redact;
pub mod tripwire;

pub use secrecy::SecretString as Secret;
