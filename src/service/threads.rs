//! Running slow work without holding up other calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::wire::{Problem, Result};

/// A kind of slow work. Each has threads of its own, so that a flood of one kind leaves room for
/// the others. Together they are fewer than the runtime's spare threads, which the database needs
/// too.
#[derive(Clone, Copy)]
pub enum Lane {
    Judging,
    LargeBodies,
    /// A tenant's own patterns, on an app's call.
    Patterns,
}

impl Lane {
    fn threads(self) -> &'static Semaphore {
        static JUDGING: Semaphore = Semaphore::const_new(16);
        static LARGE_BODIES: Semaphore = Semaphore::const_new(8);
        static PATTERNS: Semaphore = Semaphore::const_new(8);
        match self {
            Self::Judging => &JUDGING,
            Self::LargeBodies => &LARGE_BODIES,
            Self::Patterns => &PATTERNS,
        }
    }

    /// Meanwhile another thread serves this one's other calls.
    pub async fn run<T>(self, work: impl FnOnce() -> T) -> Result<T> {
        let turn = self.threads().acquire().await;
        let (turn, began) = (turn.map_err(|_| Problem::internal())?, Instant::now());
        let done = tokio::task::block_in_place(|| {
            catch_unwind(AssertUnwindSafe(work)).map_err(|_| Problem::internal())
        });
        drop(turn);
        if began.elapsed() > Duration::from_millis(1) {
            // If the caller has hung up, its work ends here instead of going on to the next piece.
            tokio::task::yield_now().await;
        }
        done
    }
}

/// For work whose cost a caller decides, such as checking a schema.
pub fn slow_work<T>(work: impl FnOnce() -> T) -> impl Future<Output = Result<T>> {
    Lane::Judging.run(work)
}

/// Goes on after a panic: no lock here guards anything that one could leave broken for good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
