//! The only way to write a log line: a literal message and fields of [`Loggable`] types.
//! `String` and borrowed text are not loggable, so a prompt, an output or a secret does not
//! compile.

use std::fmt;
use std::net::SocketAddr;

use tracing::field::{Value, display};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use tracing::level_filters::LevelFilter as Level;

use super::stderr;

pub const TARGET: &str = "semula";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// A type that cannot hold a secret, a prompt or a child's output.
pub trait Loggable {
    fn field(&self) -> impl Value;
}

macro_rules! loggable_as_is {
    ($($kind:ty),*) => {$(
        impl Loggable for $kind {
            fn field(&self) -> impl Value {
                *self
            }
        }
    )*};
}
loggable_as_is!(bool, u8, u16, u32, u64, usize, i32, i64);

impl Loggable for &'static str {
    fn field(&self) -> impl Value {
        display(*self)
    }
}

impl Loggable for SocketAddr {
    fn field(&self) -> impl Value {
        display(*self)
    }
}

impl Loggable for std::io::ErrorKind {
    fn field(&self) -> impl Value {
        display(*self)
    }
}

impl<T: Loggable> Loggable for Option<T> {
    fn field(&self) -> impl Value {
        self.as_ref().map(T::field)
    }
}

/// `log!(WARN, "run failed", pending = id, reason = reason.code())`
macro_rules! log {
    ($level:ident, $message:literal $(, $name:ident = $value:expr)* $(,)?) => {
        tracing::event!(
            target: $crate::secret::log::TARGET,
            tracing::Level::$level,
            $($name = $crate::secret::log::Loggable::field(&$value),)*
            "{}",
            $message
        )
    };
}
pub(crate) use log;

/// Log lines that stderr had no room for, or refused, since the start.
pub fn dropped_lines() -> u64 {
    stderr::dropped()
}

/// Admits our own target only: libraries log URLs, rows and payloads. This starts a thread.
pub fn start(level: Level, format: Format) {
    stderr::start(|count| log!(ERROR, "stderr did not take some log lines", dropped = count));
    let logger = tracing_subscriber::registry().with(Targets::new().with_target(TARGET, level));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(|| stderr::Lines)
        .with_target(false)
        .log_internal_errors(false);
    // A second start keeps the first logger.
    let _ = match format {
        Format::Text => tracing::subscriber::set_global_default(logger.with(lines)),
        Format::Json => {
            tracing::subscriber::set_global_default(logger.with(lines.json().flatten_event(true)))
        }
    };
}

/// A panic's message may quote the value that caused it, so only its place is printed.
pub fn hide_panic_messages() {
    std::panic::set_hook(Box::new(|panic| {
        let place: &dyn fmt::Display = match panic.location() {
            Some(location) => &location.to_string(),
            None => &"an unknown place",
        };
        stderr::say(&format!("semula: internal error at {place}\n"));
    }));
}
