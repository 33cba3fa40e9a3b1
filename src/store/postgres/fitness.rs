//! What a start finds out about a database before it writes or sets anything there.

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgConnection};
use sqlx::{ConnectOptions, Connection, Executor, Row};
use tokio::time::timeout;

use crate::store::error::{Result, StoreError};

/// An idle pooler shows itself in the first. The others are for one that other clients keep busy.
const ROUNDS: usize = 8;

/// `patience` is for each step.
pub async fn check(
    first: &mut PgConnection,
    options: &PgConnectOptions,
    patience: Duration,
) -> Result<()> {
    // SQL_ASCII converts nothing, and so keeps UTF-8 as it is.
    let encoding = text(first, "SHOW server_encoding", patience).await?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding.as_str()) {
        return Err(StoreError::Encoding);
    }
    let second = timeout(patience, options.connect()).await;
    let mut second = second.map_err(|_| StoreError::TooFewConnections)??;
    let verdict = have_sessions(first, &mut second, patience).await;
    let _ = timeout(patience, second.close()).await;
    verdict
}

/// No pooler tells its mode. But with a session each, two clients keep one backend each, and not
/// the same. A pooler that lends the backend last used gives both the same one, and one that takes
/// turns gives a client that asks twice two different ones.
async fn have_sessions(
    first: &mut PgConnection,
    second: &mut PgConnection,
    patience: Duration,
) -> Result<()> {
    let backend = async |client: &mut PgConnection| {
        text(client, "SELECT pg_backend_pid()::text", patience).await
    };
    let of_first = backend(first).await?;
    let of_second = backend(second).await.map_err(|error| match error {
        StoreError::Unreachable => StoreError::TooFewConnections,
        other => other,
    })?;
    if of_first == of_second {
        return Err(StoreError::SharedSessions);
    }
    for _ in 0..ROUNDS {
        for (client, own) in [(&mut *first, &of_first), (&mut *second, &of_second)] {
            if backend(client).await? != *own || backend(client).await? != *own {
                return Err(StoreError::SharedSessions);
            }
        }
    }
    Ok(())
}

/// Not prepared, which would fail behind the very poolers that are looked for.
async fn text(client: &mut PgConnection, sql: &'static str, patience: Duration) -> Result<String> {
    let rows = timeout(patience, client.fetch_all(sqlx::raw_sql(sql))).await;
    let rows = rows.map_err(|_| StoreError::Unreachable)??;
    Ok(rows.first().ok_or(StoreError::Other)?.try_get(0)?)
}
