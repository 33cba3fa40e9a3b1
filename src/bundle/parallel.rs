//! Working through a bundle's items on several cores, and getting the results in order.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{JoinHandle, available_parallelism};

use crate::call::spawn_judging_thread;
use crate::wire::{Code, Problem, Result};

/// One thread takes all the results, so more would only wait for it.
const MOST_THREADS: usize = 4;

/// A batch ends at either. A thread is at most three batches ahead, which bounds the memory.
const BATCH_ITEMS: usize = 64;
const BATCH_BYTES: u64 = 1 << 20;
/// An item takes many times its size while it is parsed, so with a larger one there is one thread.
const LARGE_ITEM_BYTES: u64 = 8 << 20;

struct Threads<R> {
    /// The threads take the batches in turns, so asking them in turns keeps the order.
    results: Vec<Receiver<Result<Vec<R>>>>,
    threads: Vec<JoinHandle<()>>,
    batches: std::ops::Range<usize>,
}

/// The results, a batch at a time. A batch is an error if one of its items is. No thread starts
/// before the first is asked for.
pub fn in_parallel<T: Send + 'static, R: Send + 'static>(
    items: Vec<T>,
    bytes_of: fn(&T) -> u64,
    work: impl Fn(T) -> Result<R> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<Vec<R>>> {
    std::iter::once_with(move || start(items, bytes_of, work)).flat_map(|started| {
        let (threads, failure) = match started {
            Ok(threads) => (Some(threads), None),
            Err(problem) => (None, Some(Err(problem))),
        };
        threads.into_iter().flatten().chain(failure)
    })
}

fn start<T: Send + 'static, R: Send + 'static>(
    items: Vec<T>,
    bytes_of: fn(&T) -> u64,
    work: impl Fn(T) -> Result<R> + Send + Sync + 'static,
) -> Result<Threads<R>> {
    let cores = match items.iter().any(|item| bytes_of(item) > LARGE_ITEM_BYTES) {
        true => 1,
        false => available_parallelism().map_or(1, NonZero::get),
    };
    let (batches, work) = (batched(items, bytes_of), Arc::new(work));
    let mut started = Threads {
        results: Vec::new(),
        threads: Vec::new(),
        batches: 0..batches.len(),
    };
    for share in dealt(batches, cores.min(MOST_THREADS)) {
        let ((sender, receiver), work) = (sync_channel(2), work.clone());
        let working = move || {
            let mut done = (share.into_iter()).map(|batch| batch.into_iter().map(&*work).collect());
            let _ = done.try_for_each(|batch| sender.send(batch));
        };
        let thread = spawn_judging_thread(working);
        started.threads.push(thread.map_err(|error| {
            let message = format!("Cannot start a thread to read the recordings: {error}.");
            Problem::new(Code::RECORDINGS_UNAVAILABLE, message)
        })?);
        started.results.push(receiver);
    }
    Ok(started)
}

fn batched<T>(items: Vec<T>, bytes_of: fn(&T) -> u64) -> Vec<Vec<T>> {
    let (mut batches, mut bytes) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let more_bytes = bytes_of(&item);
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH_ITEMS && bytes < BATCH_BYTES => {
                batch.push(item);
                bytes = bytes.saturating_add(more_bytes);
            }
            _ => {
                batches.push(vec![item]);
                bytes = more_bytes;
            }
        }
    }
    batches
}

/// Like cards, to as many hands as get one.
fn dealt<T>(cards: Vec<T>, most_hands: usize) -> Vec<Vec<T>> {
    let mut hands: Vec<Vec<T>> = Vec::new();
    for (turn, card) in cards.into_iter().enumerate() {
        match hands.get_mut(turn % most_hands) {
            Some(hand) => hand.push(card),
            None => hands.push(vec![card]),
        }
    }
    hands
}

impl<R> Iterator for Threads<R> {
    type Item = Result<Vec<R>>;

    /// A thread that panicked is an error, and never an early end.
    fn next(&mut self) -> Option<Self::Item> {
        let turn = self.batches.next()? % self.results.len();
        let batch = self.results.get(turn).and_then(|it| it.recv().ok());
        Some(batch.unwrap_or_else(|| Err(Problem::internal())))
    }
}

impl<R> Drop for Threads<R> {
    fn drop(&mut self) {
        // Each thread ends when it finds that nobody takes its batch.
        self.results.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(count: u64, work: fn(u64) -> Result<u64>) -> Result<Vec<u64>> {
        // Some batches end for their bytes, and some for their number of items.
        let bytes_of = |number: &u64| u64::from(number.is_multiple_of(100)) * BATCH_BYTES;
        let batches = in_parallel((0..count).collect(), bytes_of, work);
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    }

    #[test]
    fn every_result_comes_in_order() {
        for count in [0, 1, 2, 64, 65, 66, 3001] {
            assert_eq!(results(count, Ok).ok(), Some((0..count).collect()));
        }
    }

    #[test]
    fn the_first_error_is_the_earliest_items() {
        let failing = |number| match number {
            ..700 => Ok(number),
            _ => Err(Problem::new(Code::INVALID_BUNDLE, number.to_string())),
        };
        assert_eq!(results(3000, failing).err().unwrap().message, "700");
    }

    #[test]
    fn a_panic_is_an_error() {
        let panicking = |number| match number {
            2999 => panic!("as the test asks"),
            _ => Ok(number),
        };
        assert!(results(3000, panicking).is_err());
    }
}
