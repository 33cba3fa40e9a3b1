//! The one way in which the APIs' forms of tools and formats differ.

use crate::call::Invalid;
use crate::call::fields::Fields;

/// Chat Completions puts the details of `{"type": "x"}` under `"x"`; the other APIs put them beside
/// the type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nesting {
    Nested,
    Flat,
}

impl Nesting {
    pub(super) fn details(self, mut fields: Fields, kind: &str) -> Result<Fields, Invalid> {
        match self {
            Self::Flat => Ok(fields),
            Self::Nested => {
                let details = fields.need(kind)?.object()?;
                fields.finish().map(|()| details)
            }
        }
    }

    /// Whether this is how the stored form wraps what is kept as it stands.
    pub(super) fn wraps(self, fields: &Fields, kind: &str) -> bool {
        self == Self::Nested && fields.peek(kind).is_some()
    }
}
