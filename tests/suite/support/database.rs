//! With `SEMULA_TEST_POSTGRES` set to a server's URL, each test gets a database of its own there.

use std::sync::atomic::{AtomicU32, Ordering};

#[cfg(feature = "postgres")]
pub fn run_on_postgres(url: &str, sql: &str) -> Result<(), String> {
    use sqlx::{AssertSqlSafe, Connection, PgConnection};
    let running = async {
        let mut connection = PgConnection::connect(url).await?;
        sqlx::raw_sql(AssertSqlSafe(sql))
            .execute(&mut connection)
            .await?;
        connection.close().await
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(running).map_err(|error| error.to_string())
}

#[cfg(not(feature = "postgres"))]
pub fn run_on_postgres(_url: &str, _sql: &str) -> Result<(), String> {
    Err("built without the postgres feature".into())
}

fn postgres_url() -> Option<String> {
    std::env::var("SEMULA_TEST_POSTGRES")
        .ok()
        .filter(|url| !url.is_empty())
}

pub struct Database {
    name: String,
    admin_url: String,
}

impl Database {
    pub fn create() -> Option<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "semula_{}_{}",
            std::process::id(),
            NEXT.fetch_add(1, Ordering::Relaxed)
        );
        let database = Self {
            name,
            admin_url: postgres_url()?,
        };
        run_on_postgres(
            &database.admin_url,
            &format!("CREATE DATABASE {}", database.name),
        )
        .unwrap();
        Some(database)
    }

    pub fn url(&self) -> String {
        let mut url = url::Url::parse(&self.admin_url).unwrap();
        url.set_path(&self.name);
        url.into()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = run_on_postgres(
            &self.admin_url,
            &format!("DROP DATABASE {} WITH (FORCE)", self.name),
        );
    }
}
