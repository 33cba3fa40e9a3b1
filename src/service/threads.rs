//! Running slow work without holding up other calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::wire::{Problem, Result};

/// Far fewer than the runtime's blocking threads, which the database needs too.
const THREADS_FOR_CALLERS: usize = 16;

/// For work whose cost a caller decides, such as checking a schema. Meanwhile another thread serves
/// this one's other calls.
pub async fn slow_work<T>(work: impl FnOnce() -> T) -> Result<T> {
    static THREADS: Semaphore = Semaphore::const_new(THREADS_FOR_CALLERS);
    let turn = THREADS.acquire().await.map_err(|_| Problem::internal())?;
    let began = Instant::now();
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

/// Goes on after a panic: no lock here guards anything that one could leave broken for good.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
