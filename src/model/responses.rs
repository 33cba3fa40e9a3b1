//! An entry's answers, by sample number.

use std::sync::Arc;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::call::{Answer, Time};

/// Samples are answered in any order and one may fail, so there can be gaps. In JSON this is a list
/// in which an answer has a `sample` field only when its number is not the one after its
/// predecessor's.
#[derive(Clone, Default)]
pub struct Responses(Vec<Response>);

#[derive(Clone)]
pub struct Response {
    pub sample: u32,
    pub answer: Arc<Answer>,
    /// Release 0.1 and `semula/1` do not keep it.
    pub recorded_at: Option<Time>,
    /// Gained by a pinned entry for `n` or `samples`, and left out of its `selection`.
    pub is_spare: bool,
}

impl Response {
    pub fn new(sample: u32, answer: Arc<Answer>, now: Time) -> Self {
        Self {
            sample,
            answer,
            recorded_at: Some(now),
            is_spare: false,
        }
    }
}

impl Responses {
    pub const MOST: u32 = 128;

    pub fn only(response: Response) -> Self {
        Self(vec![response])
    }

    pub fn get(&self, sample: u32) -> Option<&Response> {
        self.0.iter().find(|response| response.sample == sample)
    }

    pub fn set(&mut self, response: Response) {
        self.0.retain(|other| other.sample != response.sample);
        self.0.insert(
            self.0
                .partition_point(|other| other.sample < response.sample),
            response,
        );
    }

    /// The number after the highest one in use.
    pub fn next_sample(&self) -> u32 {
        self.0
            .last()
            .map_or(0, |last| last.sample.saturating_add(1))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Response> + Send {
        self.0.iter()
    }

    /// Gives this time to the answers that have none.
    pub fn date(&mut self, time: Time) {
        self.0
            .iter_mut()
            .for_each(|response| response.recorded_at = response.recorded_at.or(Some(time)));
    }

    /// Without what makes no difference to a call.
    pub fn plainest(&self) -> Self {
        let plainest = |it: &Response| Response {
            answer: Arc::new(it.answer.plainest().into_owned()),
            recorded_at: None,
            ..*it
        };
        Self(self.iter().map(plainest).collect())
    }

    pub fn serve_the_same_as(&self, other: &Self) -> bool {
        let same = |(a, b): (&Response, &Response)| {
            (a.sample, a.is_spare, a.answer.plainest())
                == (b.sample, b.is_spare, b.answer.plainest())
        };
        self.0.len() == other.0.len() && self.iter().zip(other.iter()).all(same)
    }
}

impl Serialize for Responses {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut items = Vec::new();
        let mut expected = 0;
        for Response {
            sample,
            answer,
            recorded_at,
            is_spare,
        } in self.iter()
        {
            let mut item = serde_json::to_value(&**answer).map_err(S::Error::custom)?;
            if let Some(fields) = item.as_object_mut() {
                fields.extend((*sample != expected).then(|| ("sample".into(), json!(sample))));
                fields.extend(
                    recorded_at.map(|time| ("source".into(), json!({"recorded_at": time}))),
                );
                fields.extend(is_spare.then(|| ("spare".into(), true.into())));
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
            let sample = item
                .remove("sample")
                .map(u32::deserialize)
                .transpose()
                .map_err(D::Error::custom)?;
            let recorded_at = item
                .remove("source")
                .and_then(|source| Time::parse(source.get("recorded_at")?.as_str()?));
            let is_spare = item.remove("spare") == Some(true.into());
            let answer =
                Arc::new(Answer::deserialize(Value::Object(item)).map_err(D::Error::custom)?);
            responses.set(Response {
                sample: sample.unwrap_or(responses.next_sample()),
                answer,
                recorded_at,
                is_spare,
            });
        }
        Ok(responses)
    }
}
