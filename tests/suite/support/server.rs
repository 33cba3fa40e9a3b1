//! A real `semula serve` on a free port, in a directory of its own.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use rustix::process::Signal;
use tempfile::{NamedTempFile, TempDir};

use super::database::{self, Database};
use super::{Client, Ran, StandIn, run, semula, signal, wait_for};

/// Settings and storage, which outlive a server: starting twice from one `Setup` is a restart.
#[derive(Clone)]
pub struct Setup {
    dir: Arc<TempDir>,
    env: BTreeMap<String, String>,
    _database: Option<Arc<Database>>,
}

impl Setup {
    /// On PostgreSQL where the suite is run against it.
    pub fn new() -> Self {
        match Database::create() {
            Some(database) => {
                let setup = Self::on_sqlite().env("SEMULA_DATABASE_URL", &database.url());
                Self {
                    _database: Some(Arc::new(database)),
                    ..setup
                }
            }
            None => Self::on_sqlite(),
        }
    }

    pub fn on_sqlite() -> Self {
        Self {
            dir: Arc::new(TempDir::new().unwrap()),
            env: BTreeMap::new(),
            _database: None,
        }
        .env("SEMULA_PORT", "0")
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str)
    }

    pub fn answerer(self, stand_in: &StandIn) -> Self {
        self.env("SEMULA_ANSWERER_COMMAND", &stand_in.command())
    }

    /// Runs SQL behind the server's back.
    pub fn sql(&self, sql: &str) {
        match self.var("SEMULA_DATABASE_URL") {
            Some(url) => database::run_on_postgres(url, sql).unwrap(),
            None => rusqlite::Connection::open(self.data_dir().join("semula.db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
        }
    }

    /// The server's starting directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir()
            .join(self.var("SEMULA_DATA_DIR").unwrap_or(".semula"))
    }

    /// The binary with these settings, in this directory.
    pub fn command(&self) -> Command {
        self.apply_to(semula())
    }

    pub fn apply_to(&self, mut command: Command) -> Command {
        command.envs(&self.env).current_dir(self.dir());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        run(self.command().args(args))
    }

    #[track_caller]
    pub fn start(&self) -> Server {
        self.start_with(self.command().arg("serve"))
    }

    /// Starts a server and switches the answerer on for the project `default`.
    #[track_caller]
    pub fn start_answering(&self) -> Server {
        let server = self.start();
        server.configure(serde_json::json!({"answerer": true}));
        server
    }

    /// For a `serve` command line of the test's own making.
    #[track_caller]
    pub fn start_with(&self, serve: &mut Command) -> Server {
        match self.try_start(serve) {
            Ok(server) => server,
            Err(log) => panic!("the server stopped:\n{log}"),
        }
    }

    /// Gives the log of a server that stops before it listens.
    #[track_caller]
    pub fn try_start(&self, serve: &mut Command) -> Result<Server, String> {
        let log = NamedTempFile::new().unwrap();
        let child = serve
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut server = Server {
            child,
            log,
            client: Client::new(""),
            key: String::new(),
            setup: self.clone(),
        };
        let port: String = wait_for("the server to listen", || {
            if server.child.try_wait().unwrap().is_some() {
                return Some(Err(server.log()));
            }
            let log = server.log();
            let line = log
                .split_inclusive('\n')
                .find(|line| line.contains("listening") && line.ends_with('\n'))?;
            let address = line
                .split_once("address")?
                .1
                .trim_start_matches(['=', '"', ':'])
                .split([' ', '"'])
                .next()?;
            Some(Ok(address.rsplit(':').next()?.trim().to_owned()))
        })?;
        server.key = match self.var("SEMULA_API_KEY") {
            Some(key) => key.into(),
            None => fs::read_to_string(self.data_dir().join("operator.key"))
                .unwrap_or_default()
                .trim()
                .into(),
        };
        server.client = Client::new(&format!("http://127.0.0.1:{port}")).with_key(&server.key);
        Ok(server)
    }
}

/// Dereferences to a client that holds the operator key.
pub struct Server {
    pub child: Child,
    pub key: String,
    pub setup: Setup,
    client: Client,
    log: NamedTempFile,
}

impl Server {
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// A new server that has imported this one's export, which must have that label.
    #[track_caller]
    pub fn copied_by_bundle(&self, label: &str) -> Self {
        let bundle = self.get("/api/v1/projects/default/export").expect(200);
        assert_eq!(bundle["format"], label);
        let other = Setup::new().start();
        let body = serde_json::json!({"bundle": bundle});
        other.post("/api/v1/import", &body).expect(200);
        other
    }

    pub fn anonymous(&self) -> Client {
        Client::new(&self.url)
    }

    #[track_caller]
    pub fn stop_with(&mut self, how: Signal) -> ExitStatus {
        signal(&mut self.child, how);
        wait_for("the server to exit", || self.child.try_wait().unwrap())
    }

    #[track_caller]
    pub fn restart(mut self) -> Self {
        assert!(self.stop_with(Signal::TERM).success());
        self.setup.start()
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- server log ---\n{}", self.log());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
