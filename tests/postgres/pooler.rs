//! Behind a real PgBouncer.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use crate::cluster::{Cluster, free_port, psql, refusal, setup, unprivileged};
use crate::support::{StandIn, chat, command_with_clean_environment, run, wait_until};

const TABLES: &str = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'";

struct Pooler {
    child: Child,
    port: u16,
    _dir: TempDir,
}

impl Pooler {
    fn start(cluster: &Cluster, settings: &str) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let configuration = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\nserver_tls_sslmode = require\n\
             {settings}\n",
            cluster.port
        );
        let owner = unprivileged();
        chown(dir.path(), owner, owner).unwrap();
        for (name, text) in [
            ("pgbouncer.ini", configuration.as_str()),
            ("users", "\"semula\" \"the-password\"\n"),
        ] {
            fs::write(dir.path().join(name), text).unwrap();
            chown(dir.path().join(name), owner, owner).unwrap();
        }
        let mut command = command_with_clean_environment("/usr/sbin/pgbouncer");
        if let Some(user) = owner {
            command.uid(user).gid(user);
        }
        let command = command.arg("pgbouncer.ini").current_dir(dir.path());
        let mut pooler = Self {
            child: command.stderr(Stdio::null()).spawn().unwrap(),
            port,
            _dir: dir,
        };
        wait_until("PgBouncer to listen", || {
            assert_eq!(pooler.child.try_wait().unwrap(), None, "{configuration}");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        pooler
    }

    fn url(&self) -> String {
        let port = self.port;
        format!("postgres://semula:the-password@127.0.0.1:{port}/postgres")
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn replicas_work_through_a_pooler_in_session_mode() {
    let (cluster, stand_in) = (Cluster::create(), StandIn::gated());
    stand_in.open_gate();
    let pooler = Pooler::start(&cluster, "pool_mode = session\ndefault_pool_size = 14");
    let setup = setup(&pooler.url()).answerer(&stand_in);
    let (first, second) = (setup.start_answering(), setup.replica().start());
    let prompts: Vec<_> = (0..20).map(|number| format!("known {number}")).collect();
    for prompt in &prompts {
        first.add_entry(&chat(prompt), prompt);
    }
    let calls = prompts.iter().map(|it| second.ask_in_background(it));
    for (call, prompt) in calls.collect::<Vec<_>>().into_iter().zip(&prompts) {
        assert_eq!(call.join().unwrap().content(), prompt);
    }
    assert_eq!(first.ask("new").content(), second.ask("new").content());
    assert_eq!(stand_in.prompts(), ["new"]);

    // The next start is given backends that the last one prepared statements on.
    assert_eq!(first.restart().ask("known 1").content(), "known 1");
}

#[test]
fn a_pooler_that_shares_sessions_is_refused_before_anything_is_written() {
    let cluster = Cluster::create();
    for mode in ["transaction", "statement"] {
        for (settings, backends) in [
            ("", 0),
            ("", 3),
            ("default_pool_size = 1", 0),
            ("server_round_robin = 1", 2),
            ("server_round_robin = 1", 3),
            ("server_reset_query_always = 1", 2),
            ("ignore_startup_parameters = extra_float_digits", 0),
        ] {
            let pooler = Pooler::start(&cluster, &format!("pool_mode = {mode}\n{settings}"));
            fill(&cluster, &pooler, backends);
            let log = refusal(&setup(&pooler.url()));
            assert!(
                log.contains("transaction or statement mode")
                    && log.contains("pool_mode = session"),
                "{mode}, {settings}: {log}"
            );
        }
    }
    assert_eq!(cluster.query(TABLES), "0");
}

/// Leaves the pooler with this many idle backends, by statements that wait for each other.
fn fill(cluster: &Cluster, pooler: &Pooler, backends: usize) {
    cluster.query("DROP SEQUENCE IF EXISTS arrived; CREATE SEQUENCE arrived");
    let meet = format!(
        "DO $$ BEGIN PERFORM nextval('arrived'); \
         WHILE (SELECT last_value FROM arrived) < {backends} \
         LOOP PERFORM pg_sleep(0.01); END LOOP; END $$"
    );
    std::thread::scope(|scope| {
        for _ in 0..backends {
            scope.spawn(|| run(&mut psql(&pooler.url(), &meet)).exits(0));
        }
    });
}

#[test]
fn a_poolers_own_refusals_name_their_cause() {
    let cluster = Cluster::create();
    let pooler = Pooler::start(&cluster, "pool_mode = session\ndefault_pool_size = 1");
    let url = pooler.url();
    for (url, cause) in [
        (url.replace("the-password", "wrong"), "refused the login"),
        (format!("{url}-absent"), "does not exist"),
        (format!("{url}?options[work_mem]=1MB"), "remove options"),
        (url, "allow 7 for each replica"),
    ] {
        let log = refusal(&setup(&url));
        assert!(log.contains(cause), "{cause}: {log}");
    }
}
