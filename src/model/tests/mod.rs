//! Tests of the model's rules, with no database and no waiting.

mod parked;
mod queue_properties;
mod rules;
