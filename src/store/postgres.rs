//! The PostgreSQL driver.

mod fitness;
mod trust;
mod tunnel;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use secrecy::ExposeSecret;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgRow, PgSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection as _, Either, Executor, Row as _};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use url::Url;

use super::error::{Result, StoreError};
use super::value::{Executed, PARAMS_PER_STATEMENT, Param, Row, Work, insertion};
use crate::policy::is_pem;
use crate::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
/// A replica that freezes in a transaction must not hold the write lock for ever. And a commit
/// must be on disk. Every level but `off` sees to that, and is pinned so that no reload undoes it.
const SETUP: &str = "SET idle_in_transaction_session_timeout = '30s'; \
    SELECT set_config('synchronous_commit', \
    COALESCE(NULLIF(current_setting('synchronous_commit'), 'off'), 'on'), false)";

/// Has no `Debug`, which would show the password.
pub struct Address {
    pub(super) options: PgConnectOptions,
    is_fit: OnceCell<()>,
}

impl Address {
    /// Takes the URL that the policy made, which has settled how TLS is used.
    pub fn parse(url: &Secret) -> Result<Self> {
        let url = Url::parse(url.expose_secret()).map_err(|_| StoreError::BadUrl)?;
        let options = PgConnectOptions::from_url(&url)?
            .disable_statement_logging()
            // PgBouncer refuses this parameter, and no column holds a float.
            .extra_float_digits(None)
            // In place of PGSSLROOTCERT, which the driver has read for itself.
            .ssl_root_cert_from_pem(Vec::new());
        Ok(Self {
            options: with_certificates(options, &url)?,
            is_fit: OnceCell::new(),
        })
    }
}

fn with_certificates(mut options: PgConnectOptions, url: &Url) -> Result<PgConnectOptions> {
    let parameters: HashMap<_, _> = url.query_pairs().collect();
    let get = |name| parameters.get(name).map(AsRef::as_ref);
    let Some(roots) = get("sslrootcert") else {
        // In a URL, the driver takes only paths.
        if let Some(certificate) = get("sslcert").filter(|it| is_pem(it)) {
            options = options.ssl_client_cert_from_pem(certificate);
        }
        if let Some(key) = get("sslkey").filter(|it| is_pem(it)) {
            options = options.ssl_client_key_from_pem(key);
        }
        return Ok(options);
    };
    let pem = |value: &str| match is_pem(value) {
        true => Ok(value.as_bytes().to_vec()),
        false => std::fs::read(value).map_err(|_| StoreError::TlsFiles),
    };
    let client = match (get("sslcert"), get("sslkey")) {
        (Some(certificate), Some(key)) => Some((pem(certificate)?, pem(key)?)),
        (None, None) => None,
        _ => return Err(StoreError::TlsFiles),
    };
    let checks_name = !matches!(options.get_ssl_mode(), PgSslMode::VerifyCa);
    let config = trust::config(&pem(roots)?, checks_name, client.as_ref());
    let config = config.ok_or(StoreError::TlsFiles)?;
    tunnel::open(options, get("hostaddr"), config, CONNECT_TIMEOUT)
}

pub struct Connection(PgConnection);

impl Connection {
    /// The first one also finds out whether the database can be used at all.
    pub async fn open(address: &Address) -> Result<Self> {
        let connected = timeout(CONNECT_TIMEOUT, address.options.connect())
            .await
            .map_err(|_| StoreError::Unreachable)?;
        let mut connection = Self(connected?);
        let check = fitness::check(&mut connection.0, &address.options, CONNECT_TIMEOUT);
        address.is_fit.get_or_try_init(|| check).await?;
        // A pooler with no backend to spare accepts the login, and makes the first statement wait.
        timeout(CONNECT_TIMEOUT, connection.send(SETUP, None))
            .await
            .map_err(|_| StoreError::Unreachable)??;
        Ok(connection)
    }

    pub async fn execute(&mut self, work: Work<'_>) -> Result<Executed> {
        match work {
            Work::Script(sql) => self.send(sql, None).await,
            Work::Statement(sql, params) => self.send(sql, Some(params)).await,
            Work::Insert(into, rows) => {
                let at_once = PARAMS_PER_STATEMENT / rows.first().map_or(1, Vec::len);
                for rows in rows.chunks(at_once) {
                    (self.send(&insertion(into, rows), Some(&rows.concat()))).await?;
                }
                Ok(Executed::default())
            }
        }
    }

    /// With no list of parameters, `sql` may hold several statements.
    async fn send(&mut self, sql: &str, params: Option<&[Param]>) -> Result<Executed> {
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
                "53300" => Self::TooFewConnections,
                "42P07" => Self::Damaged,
                "08P01" => poolers_refusal(error.message()),
                tunnel::TLS_FAILED => Self::Tls,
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

/// PgBouncer gives all of its errors one code.
fn poolers_refusal(message: &str) -> StoreError {
    let says = |words| message.contains(words);
    if says("unsupported startup parameter") {
        StoreError::PoolerOptions
    } else if says("authentication failed") || says("no such user") || says("SSL required") {
        StoreError::LoginRefused
    } else if says("no such database") {
        StoreError::NoSuchDatabase
    } else {
        StoreError::Unreachable
    }
}
