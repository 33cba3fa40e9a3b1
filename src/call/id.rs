//! Identifiers and random text.

use std::sync::{Mutex, PoisonError};
use std::{fmt, io};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use ulid::{Generator, Ulid};

use crate::secret::log::Loggable;

/// A ULID. Those that one process makes sort in the order of their making.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Ulid);

impl Id {
    pub fn new() -> Self {
        static GENERATOR: Mutex<Generator> = Mutex::new(Generator::new());
        let mut generator = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
        Self(
            generator
                .generate()
                .unwrap_or_else(|overflow| overflow.commit_overflow_increment()),
        )
    }

    pub fn parse(text: &str) -> Option<Self> {
        // The decoder ignores overflow, which would give one id several spellings.
        let fits = text.starts_with(|first| ('0'..='7').contains(&first));
        Ulid::from_string(text).ok().filter(|_| fits).map(Self)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.array_to_str(&mut [0; ulid::ULID_LEN]))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Loggable for Id {
    fn field(&self) -> impl tracing::field::Value {
        tracing::field::display(*self)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| de::Error::custom("expected a ULID such as 01K00000000000000000000001"))
    }
}

/// Uniform, and from the operating system, so fit for a token.
pub fn random_base62(len: usize) -> io::Result<String> {
    const ALPHABET: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let mut text = String::with_capacity(len);
    while text.len() < len {
        let mut bytes = [0_u8; 64];
        getrandom::fill(&mut bytes)
            .map_err(|_| io::Error::other("the system has no random numbers"))?;
        // Two of the 64 values are thrown away rather than folded, which would favour two letters.
        let letters = bytes
            .iter()
            .filter_map(|byte| ALPHABET.get(usize::from(byte & 63)));
        text.extend(letters.take(len - text.len()).copied().map(char::from));
    }
    Ok(text)
}

/// 80 bits that are unique, but not for secrets.
pub fn random_bits() -> u128 {
    Ulid::generate().random()
}

pub fn uuid_v4() -> String {
    let (high, low) = (random_bits(), random_bits());
    let variant = 0x8000 | (low >> 48) & 0x3fff;
    let (first, second, third) = (high >> 48, (high >> 32) & 0xffff, high & 0xfff);
    format!(
        "{first:08x}-{second:04x}-4{third:03x}-{variant:04x}-{:012x}",
        low & 0xffff_ffff_ffff
    )
}
