//! Upper limits on the answerer. Rules refer to them by name, and a site can lower them.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    TimeoutSeconds,
    Concurrency,
    OutputBytes,
    Attempts,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Limits(pub BTreeMap<Limit, NonZeroU32>);

impl Limits {
    pub fn get(&self, limit: Limit) -> u32 {
        self.0.get(&limit).map_or(0, |value| value.get())
    }
}
