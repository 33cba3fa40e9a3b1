//! How long a 429 asks us to wait, read in the order of the OpenAI and Anthropic SDKs.

use std::time::{Duration, SystemTime};

const UNSTATED: Duration = Duration::from_secs(1);
/// Beyond every deadline, and still safe to add to an instant.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// From the values of the headers `retry-after-ms` and `Retry-After`.
pub fn wait(milliseconds: Option<&str>, retry_after: Option<&str>, now: SystemTime) -> Duration {
    let until = |text| {
        let date = httpdate::parse_http_date(text).ok()?;
        Some(date.duration_since(now).unwrap_or_default())
    };
    milliseconds
        .and_then(|text| length(text, 1000.0))
        .or_else(|| length(retry_after?, 1.0))
        .or_else(|| until(retry_after?))
        .map_or(UNSTATED, |wait| wait.min(LONGEST))
}

fn length(text: &str, per_second: f64) -> Option<Duration> {
    let number = text.parse::<f64>().ok().filter(|it| it.is_finite())?;
    Duration::try_from_secs_f64((number / per_second).min(LONGEST.as_secs_f64())).ok()
}
