//! Making keys, and the hash that is all the server keeps of one.

use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::call::random_base62;
use crate::policy::KEY_PREFIX;
use crate::secret::Secret;

const RANDOM_CHARACTERS: usize = 32;

pub fn new_key() -> std::io::Result<Secret> {
    Ok(format!("{KEY_PREFIX}{}", random_base62(RANDOM_CHARACTERS)?).into())
}

pub fn looks_like_ours(key: &[u8]) -> bool {
    key.starts_with(KEY_PREFIX.as_bytes())
}

/// Tells whether some secrets are the same as before. Without `key`, not even a right guess at them
/// can be confirmed.
pub fn fingerprint<'a>(key: &'a Secret, parts: impl IntoIterator<Item = &'a Secret>) -> i64 {
    let mut hash = Sha256::new();
    for part in [key].into_iter().chain(parts) {
        hash.update(KeyHash::of(part).0);
    }
    i64::from_be_bytes(hash.finalize().first_chunk().copied().unwrap_or_default())
}

pub struct KeyHash(pub [u8; 32]);

impl KeyHash {
    pub fn of(key: &Secret) -> Self {
        Self::of_bytes(key.expose_secret().as_bytes())
    }

    pub fn of_bytes(key: &[u8]) -> Self {
        Self(Sha256::digest(key).into())
    }

    /// Takes the same time wherever the two differ.
    pub fn is(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}
