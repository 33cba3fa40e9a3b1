//! With `SEMULA_TEST_POSTGRES` set to a server's URL, each test gets a database of its own there.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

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
        assert!(database.admin(&format!("CREATE DATABASE {}", database.name)), "psql could not create a database");
        Some(database)
    }

    pub fn url(&self) -> String {
        let mut url = url::Url::parse(&self.admin_url).unwrap();
        url.set_path(&self.name);
        url.into()
    }

    fn admin(&self, sql: &str) -> bool {
        Command::new("psql").args(["-Xq", "-c", sql, &self.admin_url]).status().is_ok_and(|status| status.success())
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.admin(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
    }
}
