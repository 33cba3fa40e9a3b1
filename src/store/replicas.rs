//! Hearing what other servers on the same PostgreSQL have changed. The `changes` table is the
//! truth; NOTIFY only makes the news arrive before the next poll.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::connection::Pool;
use super::postgres::Address;
use super::value::params;
use super::{Change, Listener, Result};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// With the interval, this bounds how long a cache can outlive another replica's edit.
const POLL_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Follower {
    pub pool: Arc<Pool>,
    pub listener: Listener,
    pub generation: i64,
    pub seen: i64,
}

impl Follower {
    pub fn start(mut self, address: Arc<Address>) {
        let news = Arc::new(Notify::new());
        tokio::spawn(listen(address, news.clone()));
        tokio::spawn(async move {
            let mut was_cut_off = false;
            loop {
                let _ = timeout(POLL_INTERVAL, news.notified()).await;
                let is_cut_off =
                    !matches!(timeout(POLL_TIMEOUT, self.catch_up()).await, Ok(Ok(())));
                if is_cut_off || was_cut_off {
                    (self.listener)(&Change::Everything);
                }
                was_cut_off = is_cut_off;
            }
        });
    }

    async fn catch_up(&mut self) -> Result<()> {
        // The newest row always comes along, so a database that went back to a backup is noticed
        // too.
        let sql = "SELECT seq, generation, items FROM changes WHERE seq >= LEAST($1 + 1, \
                   (SELECT MAX(seq) FROM changes)) ORDER BY seq";
        let mut db = self.pool.lease().await?;
        let read = |row: &mut super::value::Row| Ok((row.column()?, row.column()?, row.column()?));
        let rows: Vec<(i64, i64, String)> = db.all(sql, params![self.seen], read).await?;
        for (seq, generation, items) in rows {
            let changes = match seq - self.seen {
                0 => continue,
                1 if generation == self.generation => Vec::new(),
                1 => serde_json::from_str(&items).unwrap_or_else(|_| vec![Change::Everything]),
                _ => vec![Change::Everything],
            };
            changes.iter().for_each(&*self.listener);
            self.seen = seq;
        }
        Ok(())
    }
}

async fn listen(address: Arc<Address>, news: Arc<Notify>) {
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .connect_lazy_with(address.options.clone());
    loop {
        if let Ok(mut listener) = PgListener::connect_with(&pool).await
            && listener.listen("semula").await.is_ok()
        {
            while listener.recv().await.is_ok() {
                news.notify_one();
            }
        }
        sleep(POLL_INTERVAL).await;
    }
}
