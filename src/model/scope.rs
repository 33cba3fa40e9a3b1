//! A scope: calls that count their samples on their own, such as those of one test.

use sha2::{Digest, Sha256};

use super::is_name;

/// A hash of its name. The name is a stranger's text, and so is never kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ScopeId(u128);

impl ScopeId {
    pub const RULE: &str = "A scope's name is 1 to 200 characters of UTF-8 with no control \
                            character, and is not `.` or `..`. In a path, percent-encode it.";

    pub fn named(name: &[u8]) -> Option<Self> {
        // Clients resolve those two in a URL, so such a scope could not be reset.
        let is_fit = |name: &&str| is_name(name) && !matches!(*name, "." | "..");
        let hash = Sha256::digest(str::from_utf8(name).ok().filter(is_fit)?);
        Some(Self(u128::from_be_bytes(*hash.first_chunk()?)))
    }

    pub fn hex(self) -> String {
        format!("{:032x}", self.0)
    }
}
