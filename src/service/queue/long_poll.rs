//! A request that waits for a call to park, or to be answered.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::service::gate::{Gate, Principal};
use crate::service::live::Stop;
use crate::wire::Result;

pub struct LongPoll<'a> {
    gate: &'a Gate,
    stop: &'a Stop,
    who: &'a Principal,
    deadline: Instant,
    news: watch::Receiver<()>,
}

impl<'a> LongPoll<'a> {
    /// Make it before the first look, so that no change goes unnoticed.
    pub fn new(
        gate: &'a Gate,
        stop: &'a Stop,
        who: &'a Principal,
        news: watch::Receiver<()>,
        seconds: Option<f64>,
    ) -> Self {
        let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Self {
            gate,
            stop,
            who,
            deadline: Instant::now() + wait.unwrap_or_default(),
            news,
        }
    }

    /// Waits until there is news, or a claim lapses after `lapse`. False when the time is up.
    pub async fn look_again(&mut self, lapse: Option<Duration>) -> Result<bool> {
        tokio::select! {
            biased;
            () = sleep_until(self.deadline) => return Ok(false),
            () = self.stop.begun() => return Ok(false),
            _ = self.news.changed() => {}
            () = sleep(lapse.map_or(Duration::MAX, |lapse| lapse + Duration::from_millis(1))) => {}
        }
        // A token that has been revoked meanwhile must not be shown what arrived after that.
        self.gate.check_after_wait(self.who).await?;
        Ok(true)
    }
}
