//! An entry or an alias taken apart into texts. That needs none of the others, so any thread can
//! do it.

use serde_json::Value;

use super::shared;
use crate::call::sharing::references;

pub struct Unpacked {
    /// An object with only its `id`; or the item itself, if that is no object.
    pub(super) named: Value,
    /// The shared parts that came with it.
    pub(super) attached: Option<Value>,
    /// All but the request, as a JSON object.
    pub(super) fields: String,
    pub(super) request: String,
    pub(super) has_references: bool,
}

impl From<Value> for Unpacked {
    fn from(mut item: Value) -> Self {
        let attached = shared::take_attached(&mut item);
        let request = (item.as_object_mut()).and_then(|it| it.shift_remove("request"));
        let (request, fields) = (request.unwrap_or_default(), compact(&item));
        let (is_object, request) = (request.is_object(), compact(&request));
        Self {
            named: match item.is_object() {
                true => Value::from_iter(item.get("id").map(|id| ("id", id.clone()))),
                false => item,
            },
            attached,
            fields,
            has_references: is_object && !references(&request).is_empty(),
            request,
        }
    }
}

/// With no room to spare, since a whole bundle is held like this.
fn compact(value: &Value) -> String {
    let mut text = serde_json::to_string(value).unwrap_or_default();
    text.shrink_to_fit();
    text
}
