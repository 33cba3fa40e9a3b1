//! Prometheus metrics. Labels come from enums only.

use std::sync::atomic::Ordering;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::model::CallOutcome;
use crate::runner::Reason;
use crate::secret::log;
use crate::wire::Code;

type ByLabel = Family<[(&'static str, &'static str); 1], Counter>;

/// How the answerer's work on one call ended.
#[derive(Clone, Copy)]
pub enum RunEnd {
    Answered,
    Cancelled,
    Failed(Reason),
}

impl RunEnd {
    fn label(self) -> [(&'static str, &'static str); 1] {
        let reason = match self {
            Self::Answered => "answered",
            Self::Cancelled => "cancelled",
            Self::Failed(reason) => reason.code(),
        };
        [("reason", reason)]
    }
}

pub struct Metrics {
    registry: Registry,
    calls: ByLabel,
    runs: ByLabel,
    refused: ByLabel,
    run_time: Histogram,
    running: Gauge,
    pub(super) held: Gauge,
    parked: Gauge,
    storage_up: Gauge,
    dropped_lines: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let [calls, runs, refused]: [ByLabel; 3] = Default::default();
        let [running, held, parked, storage_up]: [Gauge; 4] = Default::default();
        let run_time = Histogram::new(exponential_buckets(0.005, 3.0, 13));
        let mut registry = Registry::with_prefix("semula");
        registry.register("calls", "Calls from apps, by outcome", calls.clone());
        registry.register(
            "runs",
            "Calls that the answerer took, by how that ended",
            runs.clone(),
        );
        registry.register(
            "refused",
            "Requests that were refused access, by the error's code",
            refused.clone(),
        );
        registry.register_with_unit(
            "run_duration",
            "The answerer's time on one call",
            Unit::Seconds,
            run_time.clone(),
        );
        registry.register(
            "running",
            "Calls that this server's answerer has now",
            running.clone(),
        );
        registry.register(
            "held",
            "Connections that wait for an answer on this server",
            held.clone(),
        );
        registry.register(
            "queue_depth",
            "Parked calls in the database",
            parked.clone(),
        );
        registry.register(
            "storage_up",
            "1 if the database answered this scrape",
            storage_up.clone(),
        );
        let dropped_lines: Counter = Counter::default();
        registry.register(
            "log_lines_dropped",
            "Log lines that stderr did not take",
            dropped_lines.clone(),
        );
        let metrics = Self {
            registry,
            calls,
            runs,
            refused,
            run_time,
            running,
            held,
            parked,
            storage_up,
            dropped_lines,
        };
        // Every series exists from the start, so that its first increase is seen.
        CallOutcome::ALL
            .into_iter()
            .for_each(|outcome| _ = metrics.calls(outcome));
        let ends = Reason::ALL
            .into_iter()
            .map(RunEnd::Failed)
            .chain([RunEnd::Answered, RunEnd::Cancelled]);
        ends.for_each(|end| _ = metrics.runs(end));
        for code in Code::OF_ACCESS {
            drop(metrics.refused.get_or_create(&[("reason", code.1)]));
        }
        metrics
    }
}

impl Metrics {
    pub fn count_call(&self, outcome: CallOutcome) {
        self.calls
            .get_or_create(&[("outcome", outcome.as_str())])
            .inc();
    }

    pub fn calls(&self, outcome: CallOutcome) -> u64 {
        self.calls
            .get_or_create(&[("outcome", outcome.as_str())])
            .get()
    }

    pub fn count_refusal(&self, code: Code) {
        self.refused.get_or_create(&[("reason", code.1)]).inc();
    }

    pub fn time_run(&self) -> RunTimer<'_> {
        self.running.inc();
        RunTimer {
            metrics: self,
            started: Instant::now(),
            end: RunEnd::Failed(Reason::Refused),
        }
    }

    pub fn count_run(&self, end: RunEnd) {
        self.runs.get_or_create(&end.label()).inc();
    }

    pub fn runs(&self, end: RunEnd) -> u64 {
        self.runs.get_or_create(&end.label()).get()
    }

    pub fn running(&self) -> u64 {
        self.running.get().try_into().unwrap_or(0)
    }

    pub fn text(&self, parked: Option<u64>) -> Result<String, std::fmt::Error> {
        self.storage_up.set(parked.is_some().into());
        if let Some(parked) = parked {
            self.parked.set(parked.try_into().unwrap_or(i64::MAX));
        }
        let dropped = self.dropped_lines.inner();
        dropped.fetch_max(log::dropped_lines(), Ordering::Relaxed);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

/// Counts one run when it is dropped.
pub struct RunTimer<'a> {
    metrics: &'a Metrics,
    started: Instant,
    pub end: RunEnd,
}

impl Drop for RunTimer<'_> {
    fn drop(&mut self) {
        self.metrics.running.dec();
        self.metrics.count_run(self.end);
        self.metrics
            .run_time
            .observe(self.started.elapsed().as_secs_f64());
    }
}
