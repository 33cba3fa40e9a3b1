//! With `SEMULA_TEST_POSTGRES` set to a server's URL, each test gets a database of its own there.

use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::{AnyConnection, AssertSqlSafe, Connection};

pub fn run_sql(url: &str, sql: &str) -> sqlx::Result<usize> {
    sqlx::any::install_default_drivers();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut connection = AnyConnection::connect(url).await?;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
        connection.close().await.map(|()| rows.len())
    })
}

pub fn postgres_url() -> Option<String> {
    std::env::var("SEMULA_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
}

pub struct Database {
    name: String,
    admin_url: String,
}

impl Database {
    pub fn create() -> Option<Self> {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("semula_{}_{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
        let database = Self { name, admin_url: postgres_url()? };
        run_sql(&database.admin_url, &format!("CREATE DATABASE {}", database.name)).unwrap();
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
        let _ = run_sql(&self.admin_url, &format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
