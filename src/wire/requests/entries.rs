//! Requests about entries.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Origin, Responses, Selection};
use crate::wire::unread::{field, request};

const VERSION: &str = "the entry's current version, as last read";

/// The fields that hold an answer, whose numbers must keep their spelling.
pub const ANSWER_FIELDS: [&str; 3] = [
    field!(UpsertEntry.response),
    field!(UpdateEntry.response),
    field!(UpdateEntry.add_response),
];

request! {
    /// `GET /projects/{id}/entries`
    #[derive(Default)]
    ListEntries {
        /// Text to find in the request or an answer.
        q: Option<String> = name(),
        pinned: Option<bool> = flag(),
        origin: Option<Origin> = optional("answerer, upstream, agent, human or import"),
        never_hit: Option<bool> = flag(),
        limit: Option<u32> = limit(),
        offset: Option<u32> = offset(),
    }
}

request! {
    /// `POST /projects/{id}/entries`
    UpsertEntry {
        request: Value = json("a Chat Completions request"),
        response: Option<Box<RawValue>> = answer(),
        /// Needed to replace the response of an entry that exists.
        version: Option<i64> = optional(VERSION),
    }
}

request! {
    /// The part of [`UpsertEntry`] that is checked first.
    Asking {
        request: Value = json("a Chat Completions request"),
    }
}

request! {
    /// `PUT /entries/{id}`
    #[derive(Default)]
    UpdateEntry {
        pinned: Option<bool> = flag(),
        /// Change it even if it is pinned.
        force: Option<bool> = flag(),
        version: i64 = required(VERSION),
        /// Replaces all answers, or with `sample` only that one.
        response: Option<Box<RawValue>> = answer(),
        sample: Option<u32> = number(0, Responses::MOST - 1),
        /// One more answer.
        add_response: Option<Box<RawValue>> = answer(),
        selection: Option<Selection> = optional("first, sequence or cycle"),
    }
}

request! {
    /// `DELETE /entries/{id}`
    DeleteEntry {
        /// Delete it even if it is pinned.
        force: Option<bool> = flag(),
        version: i64 = required(VERSION),
    }
}

request! {
    /// The part of [`UpdateEntry`] that needs the permit to pin.
    Pinning {
        pinned: Option<bool> = flag(),
    }
}

request! {
    /// The part of a request that needs the permit to overrule a pin.
    Forcing {
        force: Option<bool> = flag(),
    }
}

request! {
    /// `POST /projects/{id}/test-match`, with either `prompt` or `request`.
    #[derive(Default)]
    TestMatch {
        /// The request is this one user message.
        prompt: Option<String> = optional("text"),
        request: Option<Value> = optional("a Chat Completions request"),
        /// The model that `prompt` is for. The default is that of the nearest entry.
        model: Option<String> = name(),
    }
}
