//! A request that waits for a call to park, or to be answered.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::fields::must_be;
use super::{Fields, Result, Service};
use crate::call::Time;
use crate::policy::Principal;

const LONGEST_WAIT_SECONDS: f64 = 60.0;

pub(super) struct LongPoll<'a> {
    service: &'a Service,
    who: &'a Principal,
    deadline: Instant,
    news: watch::Receiver<()>,
}

impl<'a> LongPoll<'a> {
    /// Takes the field `wait`. Made before the first look, so that no change goes unnoticed.
    pub fn new(
        service: &'a Service,
        who: &'a Principal,
        news: watch::Receiver<()>,
        fields: &mut Fields,
    ) -> Result<Self> {
        let expected = "a number of seconds from 0 to 60";
        let wait = fields.optional::<f64>("wait", expected)?.unwrap_or(0.0).min(LONGEST_WAIT_SECONDS);
        let deadline = Instant::now() + Duration::try_from_secs_f64(wait).map_err(|_| must_be("wait", expected))?;
        Ok(Self { service, who, deadline, news })
    }

    /// Waits until it is worth looking again, at the latest until `lapse`. False when the time is up.
    pub async fn look_again(&mut self, lapse: Option<Time>) -> Result<bool> {
        let until_lapse = lapse.map(|lapse| u64::try_from(lapse.0 - Time::now().0).unwrap_or(0) + 1);
        tokio::select! {
            biased;
            () = sleep_until(self.deadline) => return Ok(false),
            () = self.service.stopping() => return Ok(false),
            _ = self.news.changed() => {}
            () = sleep(until_lapse.map_or(Duration::MAX, Duration::from_millis)) => {}
        }
        // A token that has been revoked meanwhile must not be shown what arrived after that.
        self.service.check_still_valid(self.who).await?;
        Ok(true)
    }
}
