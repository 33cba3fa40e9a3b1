//! An entry's answers, by sample number.

use std::sync::Arc;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::call::Answer;

/// Samples are answered in any order and one may fail, so there can be gaps. In JSON this is a list in which an
/// answer has a `sample` field only when its number is not the one after its predecessor's.
#[derive(Clone, Default, PartialEq)]
pub struct Responses(Vec<(u32, Arc<Answer>)>);

impl Responses {
    pub const MOST: u32 = 128;

    pub fn only(sample: u32, answer: Arc<Answer>) -> Self {
        Self(vec![(sample, answer)])
    }

    pub fn get(&self, sample: u32) -> Option<&Arc<Answer>> {
        self.0.iter().find(|(number, _)| *number == sample).map(|(_, answer)| answer)
    }

    pub fn set(&mut self, sample: u32, answer: Arc<Answer>) {
        self.0.retain(|(number, _)| *number != sample);
        self.0.insert(self.0.partition_point(|(number, _)| *number < sample), (sample, answer));
    }

    /// The number after the highest one in use.
    pub fn next_sample(&self) -> u32 {
        self.0.last().map_or(0, |(number, _)| number.saturating_add(1))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u32, &Arc<Answer>)> {
        self.0.iter().map(|(number, answer)| (*number, answer))
    }
}

impl Serialize for Responses {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut items = Vec::new();
        let mut expected = 0;
        for (sample, answer) in self.iter() {
            let mut item = serde_json::to_value(&**answer).map_err(S::Error::custom)?;
            if let Some(fields) = item.as_object_mut().filter(|_| sample != expected) {
                fields.insert("sample".into(), sample.into());
            }
            items.push(item);
            expected = sample + 1;
        }
        items.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Responses {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Vec::<Map<String, Value>>::deserialize(deserializer)?;
        let mut responses = Self(Vec::with_capacity(items.len()));
        for mut item in items {
            let sample = item.remove("sample").map(u32::deserialize).transpose().map_err(D::Error::custom)?;
            let answer = Answer::deserialize(Value::Object(item)).map_err(D::Error::custom)?;
            responses.set(sample.unwrap_or(responses.next_sample()), Arc::new(answer));
        }
        Ok(responses)
    }
}
