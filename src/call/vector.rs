//! One embedding's numbers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Eight times the longest in use.
pub(super) const MAX_DIMENSIONS: usize = 65_536;

/// Little-endian 32-bit floats, all finite: the API's own precision, and the bytes of its base64.
#[derive(Clone, PartialEq, Eq)]
pub struct Vector(Box<[[u8; 4]]>);

impl Vector {
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = f32> {
        self.0.iter().copied().map(f32::from_le_bytes)
    }

    pub fn base64(&self) -> String {
        BASE64.encode(self.0.as_flattened())
    }

    /// From the JSON of an array of numbers, or of a string of base64.
    fn read(json: &str) -> Option<Self> {
        let vector = if json.starts_with('"') {
            let bytes = BASE64
                .decode(serde_json::from_str::<String>(json).ok()?)
                .ok()?;
            let (numbers, []) = bytes.as_chunks() else {
                return None;
            };
            Self(numbers.into())
        } else {
            let numbers = serde_json::from_str::<Vec<f32>>(json).ok()?;
            Self(numbers.into_iter().map(f32::to_le_bytes).collect())
        };
        let fits = (1..=MAX_DIMENSIONS).contains(&vector.0.len());
        (fits && vector.numbers().all(f32::is_finite)).then_some(vector)
    }
}

impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.base64())
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::read(Box::<RawValue>::deserialize(from)?.get())
            .ok_or_else(|| D::Error::custom("not a vector"))
    }
}
