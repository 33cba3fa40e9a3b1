//! The error for what cannot be put to the upstream whole.

use crate::call::{Api, Invalid};

pub fn cannot_send(field: &str, why: &str) -> Invalid {
    Invalid::at(
        field,
        format_args!(
            "cannot be put to the upstream: {why}. Leave it out, or record this call with an \
             answerer"
        ),
    )
}

/// Translation moves the messages, so only the field that holds them all can be named.
pub fn conversation_field(api: Api) -> &'static str {
    if api == Api::Responses {
        "input"
    } else {
        "messages"
    }
}
