//! The PostgreSQL driver.

use std::time::Duration;

use futures_util::TryStreamExt;
use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Either, Executor, Row as _};
use tokio::time::timeout;

use super::error::{Result, StoreError};
use super::value::{Executed, Param, Row};
use crate::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// A replica that freezes in a transaction must not hold the write lock for ever.
const SETUP: &str = "SET idle_in_transaction_session_timeout = '30s'";

/// Has no `Debug`, which would show the password.
pub struct Address(pub(super) PgConnectOptions);

impl Address {
    pub fn parse(url: &Secret) -> Result<Self> {
        Ok(Self(
            url.expose_secret()
                .parse::<PgConnectOptions>()?
                .disable_statement_logging(),
        ))
    }
}

pub struct Connection(PgConnection);

impl Connection {
    pub async fn open(address: &Address) -> Result<Self> {
        let connected = timeout(CONNECT_TIMEOUT, address.0.connect())
            .await
            .map_err(|_| StoreError::Unreachable)?;
        let mut connection = Self(connected?);
        connection.execute(SETUP, None).await?;
        Ok(connection)
    }

    pub async fn execute(&mut self, sql: &str, params: Option<&[Param]>) -> Result<Executed> {
        let mut results = match params {
            None => self.0.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql))),
            Some(params) => self.0.fetch_many(params.iter().fold(
                sqlx::query(AssertSqlSafe(sql)),
                |query, param| match param {
                    Param::Number(number) => query.bind(number),
                    Param::Text(text) => query.bind(text),
                },
            )),
        };
        let reading = async {
            let mut executed = Executed::default();
            while let Some(result) = results.try_next().await? {
                match result {
                    Either::Left(done) => executed.changed += done.rows_affected(),
                    Either::Right(row) => executed.rows.push(columns(&row)),
                }
            }
            Ok(executed)
        };
        timeout(STATEMENT_TIMEOUT, reading)
            .await
            .unwrap_or(Err(StoreError::Unreachable))
    }

    pub async fn close(self) {
        let _ = self.0.close().await;
    }
}

/// A column of another type, such as the `void` of a lock, counts as NULL.
fn columns(row: &PgRow) -> Row {
    let column = |(index, column): (usize, &sqlx::postgres::PgColumn)| match sqlx::TypeInfo::name(
        sqlx::Column::type_info(column),
    ) {
        "INT8" => Param::Number(row.try_get(index).ok().flatten()),
        "TEXT" => Param::Text(row.try_get(index).ok().flatten()),
        _ => Param::Text(None),
    };
    Row::new(row.columns().iter().enumerate().map(column).collect())
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(error) => match error.code().as_deref().unwrap_or_default() {
                "28000" | "28P01" => Self::LoginRefused,
                "3D000" => Self::NoSuchDatabase,
                "25006" | "42501" => Self::NotWritable,
                "53100" => Self::DiskFull,
                "42P07" => Self::Damaged,
                state if state.starts_with("08") || state.starts_with("57") => Self::Unreachable,
                _ => Self::Other,
            },
            sqlx::Error::Configuration(_) => Self::BadUrl,
            sqlx::Error::Tls(_) => Self::Tls,
            sqlx::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => Self::Tls,
            sqlx::Error::Io(_) => Self::Unreachable,
            _ => Self::Other,
        }
    }
}
