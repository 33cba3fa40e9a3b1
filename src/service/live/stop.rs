//! The order to shut down, which everything that waits listens for.

use std::time::Duration;

use tokio::sync::watch;

/// How soon a database that has failed is asked again.
pub const RETRY_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<bool>);

impl Stop {
    /// Held calls get their 503, and the worker kills its runs.
    pub fn begin(&self) {
        self.0.send_replace(true);
    }

    pub fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn begun(&self) {
        let _ = self.0.subscribe().wait_for(|stopping| *stopping).await;
    }
}
