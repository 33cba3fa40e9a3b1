//! A PostgreSQL server of the test's own, which it can stop and start.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::run;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Cluster {
    dir: TempDir,
    port: u16,
}

impl Cluster {
    /// It takes TLS connections only, with a certificate for `localhost` that is in
    /// [`Self::certificate`].
    pub fn create() -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let cluster = Self {
            dir: TempDir::new().unwrap(),
            port,
        };
        let owner = rustix::process::geteuid().is_root().then_some(NOBODY);
        chown(cluster.dir.path(), owner, owner).unwrap();
        run(cluster
            .tool("initdb")
            .args(["--no-sync", "--auth=trust", "--username=semula"]))
        .exits(0);

        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nssl = on\n"
        );
        for (name, text) in [
            ("server.crt", identity.cert.pem()),
            ("server.key", identity.signing_key.serialize_pem()),
            ("postgresql.auto.conf", settings),
            ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n".into()),
        ] {
            let path = cluster.dir.path().join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            chown(&path, owner, owner).unwrap();
        }
        cluster.start();
        cluster
    }

    fn tool(&self, name: &str) -> Command {
        let programs =
            std::env::var("SEMULA_TEST_POSTGRES_PROGRAMS").expect("run this through .ci/postgres");
        let mut command = Command::new(PathBuf::from(programs).join(name));
        command.env("PGDATA", self.dir.path()).current_dir("/");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub fn certificate(&self) -> String {
        self.dir.path().join("server.crt").display().to_string()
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
