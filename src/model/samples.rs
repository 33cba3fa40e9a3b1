//! Which of a request's answers a call gets, given `n`, the setting `samples` and the entry's
//! selection.

use std::collections::HashMap;

use super::{Recording, Selection};

/// What one call asks for.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Choices in the reply.
    n: u32,
    /// Samples to choose them from.
    pool: u32,
}

impl Demand {
    pub fn new(n: u32, samples: u32) -> Self {
        Self {
            n,
            pool: samples.max(n),
        }
    }

    /// Whether the choice depends on earlier calls of the run.
    pub fn is_counted(self, recording: Option<&Recording>) -> bool {
        match self.pool {
            1 => recording.is_some_and(|recording| recording.selection != Selection::First),
            pool => pool > self.n,
        }
    }

    /// Every sample that some call of this kind could be given.
    pub fn candidates(self, recording: Option<&Recording>) -> Vec<u32> {
        match recording {
            Some(recording) if self.pool == 1 => recording
                .responses
                .iter()
                .filter(|response| !response.is_spare)
                .map(|response| response.sample)
                .collect(),
            _ => (0..self.pool).collect(),
        }
    }

    /// `taken` says how often each sample has been delivered or reserved in this run.
    pub fn choose(self, recording: Option<&Recording>, taken: &HashMap<u32, u64>) -> Vec<u32> {
        let mut samples = self.candidates(recording);
        if self.pool > 1 {
            samples.sort_by_key(|sample| taken.get(sample).copied().unwrap_or(0));
            samples.truncate(self.n as usize);
            samples.sort_unstable();
            return samples;
        }
        let (turn, count) = (taken.values().sum::<u64>(), samples.len().max(1) as u64);
        let position = match recording
            .map(|recording| recording.selection)
            .unwrap_or_default()
        {
            Selection::First => 0,
            Selection::Sequence => turn.min(count - 1),
            Selection::Cycle => turn % count,
        };
        vec![samples.get(position as usize).copied().unwrap_or(0)]
    }
}
