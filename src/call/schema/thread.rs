//! The threads on which schemas are compiled and checked, which takes a large stack.
//!
//! As a rule each piece of work gets a new one. A *judging thread* lasts for many answers, as when
//! recordings are loaded, and compiles a schema only once for all of those that have it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

use jsonschema::{Draft, Validator};

use super::document::Document;
use super::reading::Reading;

/// The deepest work that the budgets allow fits several times, also in a debug build. Unused pages
/// cost nothing.
const STACK_BYTES: usize = 64 << 20;

/// Of the schemas that a judging thread keeps. Patterns take far more memory than their text.
const MOST_KEPT_BYTES: usize = 256 << 10;
const BYTES_FOR_PATTERNS: usize = 32 << 10;

thread_local! {
    /// `None` on any other thread.
    static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Kept {
    /// By all that a validator is made from.
    validators: HashMap<(Reading, Draft, String), Arc<Validator>>,
    bytes: usize,
}

pub fn spawn_judging_thread(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    Builder::new().stack_size(STACK_BYTES).spawn(|| {
        KEPT.set(Some(Kept::default()));
        work();
    })
}

/// `None` if it panicked, or no thread could be had.
pub(super) fn on_large_stack<T: Send>(run: impl FnOnce() -> T + Send) -> Option<T> {
    if KEPT.with_borrow(Option::is_some) {
        return catch_unwind(AssertUnwindSafe(run)).ok();
    }
    std::thread::scope(|scope| {
        let thread = Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, run).ok()?.join().ok()
    })
}

/// The document has been charged to its request's budgets already, so keeping changes no verdict.
pub(super) fn kept_or_built<E>(
    document: &Document,
    build: impl FnOnce() -> Result<Validator, E>,
) -> Result<Arc<Validator>, E> {
    KEPT.with_borrow_mut(|kept| {
        let Some(kept) = kept else {
            return build().map(Arc::new);
        };
        let text = document.root.to_string();
        let bytes = text.len() + usize::from(document.has_patterns) * BYTES_FOR_PATTERNS;
        let source = (document.reading, document.draft, text);
        if let Some(validator) = kept.validators.get(&source) {
            return Ok(validator.clone());
        }
        if kept.bytes + bytes > MOST_KEPT_BYTES {
            *kept = Kept::default();
        }
        let validator = Arc::new(build()?);
        kept.validators.insert(source, validator.clone());
        kept.bytes += bytes;
        Ok(validator)
    })
}
