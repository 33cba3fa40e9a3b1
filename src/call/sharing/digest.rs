//! The name of a shared part.

use std::fmt;

use sha2::{Digest as _, Sha256};

use crate::call::Key;

pub(super) const REFERENCE: (&str, &str) = (r#"{"shared":""#, r#""}"#);

/// The SHA-256 of a part's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(Key);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self(Key::from_bytes(Sha256::digest(text).into()))
    }

    /// Only lower case, so that a part has one name.
    pub fn parse(hex: &str) -> Option<Self> {
        let is_lower_case = !hex.bytes().any(|digit| digit.is_ascii_uppercase());
        Key::from_hex(hex).filter(|_| is_lower_case).map(Self)
    }

    pub(super) fn reference(self) -> String {
        format!("{}{self}{}", REFERENCE.0, REFERENCE.1)
    }

    pub(super) fn in_reference(text: &str) -> Option<Self> {
        Self::parse(text.strip_prefix(REFERENCE.0)?.strip_suffix(REFERENCE.1)?)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.hex())
    }
}
