//! The ways to read one schema. An answer is good if it fits in any of them.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reading {
    /// By the letter of JSON Schema, as version 0.1 reads it.
    Standard,
    /// As zod means it: patterns are JavaScript's, and a length counts UTF-16 units.
    Zod,
    /// As pydantic means it: patterns are Rust's or Python's, where `\w` and `\d` reach beyond
    /// ASCII.
    Pydantic,
}
