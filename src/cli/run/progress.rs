//! Progress while the app runs: a live line on a terminal, and now and then a plain line elsewhere.

use std::time::{Duration, Instant};

use super::status_line::StatusLine;
use crate::cli::exit;
use crate::service::Tally;

const BETWEEN_PLAIN_LINES: Duration = Duration::from_secs(10);

pub struct Progress {
    status_line: Option<StatusLine>,
    last_line: Instant,
    last_tally: Instant,
    /// How long the answerer has had work.
    busy: Duration,
    said: Tally,
    is_paused: bool,
}

impl Progress {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            status_line: StatusLine::new(),
            last_line: now,
            last_tally: now,
            busy: Duration::ZERO,
            said: Tally::default(),
            is_paused: false,
        }
    }

    pub fn show(&mut self, tally: &Tally) {
        if tally.running > 0 {
            self.busy += self.last_tally.elapsed();
        }
        self.last_tally = Instant::now();
        if let Some(pause) = tally.pause.as_ref().filter(|_| !self.is_paused) {
            exit::eprint(&format!("semula: {pause}\n"));
        }
        self.is_paused = tally.pause.is_some();
        let line = self.line(tally);
        if let Some(status_line) = &mut self.status_line {
            status_line.show(&line);
        } else if *tally != self.said && self.last_line.elapsed() >= BETWEEN_PLAIN_LINES {
            exit::eprint(&(line + "\n"));
            (self.last_line, self.said) = (Instant::now(), tally.clone());
        }
    }

    fn line(&self, tally: &Tally) -> String {
        let Tally {
            running,
            queued,
            recorded,
            hits,
            ..
        } = tally;
        let failed: u64 = tally.failures.values().sum();
        let mut line = format!(
            "semula: {running} running, {queued} queued, {recorded} recorded, {failed} failed, \
             {hits} hits"
        );
        // For the calls made so far, at the pace so far.
        if self.is_paused {
            line += ", paused";
        } else if let (left @ 1.., done @ 1..) = (running + queued, recorded + failed) {
            let seconds = (self.busy.as_secs_f64() * left as f64 / done as f64).ceil() as u64;
            line += &format!(", about {}:{:02} left", seconds / 60, seconds % 60);
        }
        line
    }
}
