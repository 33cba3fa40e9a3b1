//! Tests of the model's rules, with no database and no waiting.

mod breaker;
mod parked;
mod queue_properties;
mod routes;
mod rules;

use super::{Routes, SourceKind};

const TO_ANSWERER: Routes = Routes {
    conversations: Some(SourceKind::Answerer),
    embeddings: None,
};
