//! A PostgreSQL server of the test's own, which it can stop and start.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Setup, command_with_clean_environment, run};

/// PostgreSQL and PgBouncer refuse to run as root.
const NOBODY: u32 = 65_534;

pub fn unprivileged() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// Settings with this database, which log all that they can.
pub fn setup(url: &str) -> Setup {
    Setup::on_sqlite()
        .env("SEMULA_DATABASE_URL", url)
        .env("SEMULA_LOG", "trace")
}

/// What a server says as it refuses to start.
#[track_caller]
pub fn refusal(setup: &Setup) -> String {
    let Err(log) = setup.try_start(setup.command().arg("serve")) else {
        panic!("it started on {:?}", setup.var("SEMULA_DATABASE_URL"));
    };
    assert!(!log.contains("the-password"), "{log}");
    log
}

fn program(name: &str) -> PathBuf {
    let programs =
        std::env::var("SEMULA_TEST_POSTGRES_PROGRAMS").expect("run this through .ci/postgres");
    PathBuf::from(programs).join(name)
}

pub fn psql(url: &str, sql: &str) -> Command {
    let mut command = command_with_clean_environment(program("psql"));
    command.args(["--no-password", "-At", "--command", sql, url]);
    command
}

pub struct Cluster {
    dir: TempDir,
    pub port: u16,
}

impl Cluster {
    /// It takes TLS connections only, with a certificate for `localhost` that is in
    /// [`Self::certificate`].
    pub fn create() -> Self {
        Self::with(&[], "")
    }

    /// `files` replace those of its directory, and `settings` are added to its own.
    pub fn with(files: &[(&str, &str)], settings: &str) -> Self {
        let port = free_port();
        let cluster = Self {
            dir: TempDir::new().unwrap(),
            port,
        };
        let owner = unprivileged();
        chown(cluster.dir.path(), owner, owner).unwrap();
        run(cluster
            .tool("initdb")
            .args(["--no-sync", "--auth=trust", "--username=semula"])
            .args(["--encoding=UTF8", "--locale=C"]))
        .exits(0);

        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let (certificate, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             ssl = on\n{settings}\n"
        );
        let own = [
            ("server.crt", certificate.as_str()),
            ("server.key", &key),
            ("postgresql.auto.conf", &settings),
            ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n"),
        ];
        for (name, text) in own.iter().chain(files) {
            let path = cluster.dir.path().join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            chown(&path, owner, owner).unwrap();
        }
        cluster.start();
        cluster
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env("PGDATA", self.dir.path()).current_dir("/");
        if let Some(user) = unprivileged() {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn certificate(&self) -> String {
        self.file("server.crt")
    }

    pub fn file(&self, name: &str) -> String {
        self.dir.path().join(name).display().to_string()
    }

    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let ran = run(&mut psql(&self.url(""), sql)).exits(0);
        ran.stdout.trim().into()
    }

    pub fn url(&self, options: &str) -> String {
        format!(
            "postgresql://semula:the-password@localhost:{}/postgres?{options}",
            self.port
        )
    }

    pub fn start(&self) {
        run(self
            .tool("pg_ctl")
            .args(["start", "--wait", "--log"])
            .arg(self.dir.path().join("log")))
        .exits(0);
    }

    pub fn crash(&self) {
        run(self
            .tool("pg_ctl")
            .args(["stop", "--wait", "--mode=immediate"]))
        .exits(0);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self
            .tool("pg_ctl")
            .args(["stop", "--wait", "--mode=immediate"])
            .output();
    }
}
