//! Joins the strings of a payload as a client would join its chunks. It builds no tree, which for a
//! provider's longest replies would take gigabytes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Key<'j>(#[serde(borrow)] Cow<'j, str>);

const NO_KEY: Key = Key(Cow::Borrowed(""));
const CONTENT: Key = Key(Cow::Borrowed("content"));

/// Strings under the same key are joined. A vendor may use that key elsewhere too, so they are also
/// joined separately for each key of the enclosing object. JSON that breaks off counts up to there.
pub fn joined(json: &str) -> impl Iterator<Item = String> {
    let mut joined = BTreeMap::new();
    let whole = Under {
        outer: &NO_KEY,
        key: &NO_KEY,
        joined: &mut joined,
    };
    let _ = whole.deserialize(&mut serde_json::Deserializer::from_str(json));
    joined.into_values()
}

/// Reads one value, which stands under these keys.
struct Under<'a, 'j> {
    outer: &'a Key<'j>,
    key: &'a Key<'j>,
    joined: &'a mut BTreeMap<(Option<Key<'j>>, Key<'j>), String>,
}

impl<'j> Under<'_, 'j> {
    fn again(&mut self) -> Under<'_, 'j> {
        Under {
            outer: self.outer,
            key: self.key,
            joined: self.joined,
        }
    }
}

impl<'j> DeserializeSeed<'j> for Under<'_, 'j> {
    type Value = ();

    fn deserialize<D: Deserializer<'j>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'j> Visitor<'j> for Under<'_, 'j> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_str<E>(self, piece: &str) -> Result<(), E> {
        let is_a_chunk = self.key.0 == "chunks";
        let key = if is_a_chunk { &CONTENT } else { self.key };
        for outer in [None, Some(self.outer.clone())] {
            let text = self.joined.entry((outer, key.clone())).or_default();
            text.push_str(piece);
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'j>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self.again())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'j>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some(inner) = members.next_key::<Key>()? {
            let mut member = self.again();
            let is_a_part_of_content = *member.key == CONTENT && inner.0 == "text";
            if !is_a_part_of_content {
                (member.outer, member.key) = (member.key, &inner);
            }
            members.next_value_seed(member)?;
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}
