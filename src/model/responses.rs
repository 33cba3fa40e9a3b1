//! An entry's answers, by sample number.

use std::sync::Arc;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::Provenance;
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
    /// Nor this.
    pub provenance: Option<Arc<Provenance>>,
    /// Gained by a pinned entry for `n` or `samples`, and left out of its `selection`.
    pub is_spare: bool,
}

impl Response {
    pub fn new(sample: u32, answer: Arc<Answer>, provenance: Arc<Provenance>, now: Time) -> Self {
        Self {
            sample,
            answer,
            recorded_at: Some(now),
            provenance: Some(provenance),
            is_spare: false,
        }
    }

    /// As it is stored and shown. An answer from before provenance was kept has only its time.
    pub fn source(&self) -> Option<Value> {
        match &self.provenance {
            Some(provenance) => Some(provenance.source(self.recorded_at)),
            None => self.recorded_at.map(|time| json!({"recorded_at": time})),
        }
    }

    pub fn says(&self, answer: &Answer) -> bool {
        self.answer.plainest() == answer.plainest()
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

    /// Gives an answer with no provenance the source of the same answer in `known`, unless their
    /// times tell them apart. True if that changed any.
    pub fn inherit_sources(&mut self, known: &Self) -> bool {
        let mut has_changed = false;
        for bare in self.0.iter_mut().filter(|it| it.provenance.is_none()) {
            let same = known.get(bare.sample).filter(|known| {
                known.provenance.is_some()
                    && (bare.recorded_at.is_none() || bare.recorded_at == known.recorded_at)
                    && known.says(&bare.answer)
            });
            if let Some(same) = same {
                (bare.recorded_at, bare.provenance) = (same.recorded_at, same.provenance.clone());
                has_changed = true;
            }
        }
        has_changed
    }

    /// For the cache: replay has no use for it.
    pub fn forget_provenance(&mut self) {
        self.0.iter_mut().for_each(|it| it.provenance = None);
    }

    /// Without what makes no difference to a call.
    pub fn plainest(&self) -> Self {
        let plainest = |it: &Response| Response {
            answer: Arc::new(it.answer.plainest().into_owned()),
            recorded_at: None,
            provenance: None,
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
        for response in self.iter() {
            let sample = response.sample;
            let mut item = serde_json::to_value(&*response.answer).map_err(S::Error::custom)?;
            if let Some(fields) = item.as_object_mut() {
                fields.extend((sample != expected).then(|| ("sample".into(), json!(sample))));
                fields.extend(response.source().map(|source| ("source".into(), source)));
                fields.extend(response.is_spare.then(|| ("spare".into(), true.into())));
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
            let source = item.remove("source").unwrap_or_default();
            let recorded_at = source.get("recorded_at").and_then(Value::as_str);
            let is_spare = item.remove("spare") == Some(true.into());
            let answer =
                Arc::new(Answer::deserialize(Value::Object(item)).map_err(D::Error::custom)?);
            responses.set(Response {
                sample: sample.unwrap_or(responses.next_sample()),
                answer,
                recorded_at: recorded_at.and_then(Time::parse),
                provenance: Provenance::read(&source).map(Arc::new),
                is_spare,
            });
        }
        Ok(responses)
    }
}
