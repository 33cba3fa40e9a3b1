//! The database's own settings, and libpq's variables.

use crate::cluster::{Cluster, psql, refusal, setup};
use crate::support::{Setup, chat, run};

#[test]
fn an_acknowledged_answer_survives_a_crash_of_a_database_that_does_not_sync() {
    let cluster = Cluster::with(&[], "synchronous_commit = off\nwal_writer_delay = 10s");
    let setup = setup(&cluster.url(""));
    let server = setup.start();
    cluster.query("CHECKPOINT");
    server.add_entry(&chat("hello"), "Hi.");
    cluster.crash();
    drop(server);
    cluster.start();
    assert_eq!(setup.start().ask("hello").content(), "Hi.");
}

#[test]
fn synchronous_commit_is_raised_from_off_and_otherwise_kept() {
    let cluster = Cluster::create();
    let setup = setup(&cluster.url(""));
    drop(setup.start());
    cluster
        .query("ALTER TABLE entries ADD level TEXT DEFAULT current_setting('synchronous_commit')");
    for (set, used) in [
        ("off", "on"),
        ("local", "local"),
        ("remote_apply", "remote_apply"),
    ] {
        cluster.query(&format!("ALTER ROLE semula SET synchronous_commit = {set}"));
        let entry = setup.start().add_entry(&chat(set), "Hi.");
        let id = crate::support::id(&entry);
        let level = cluster.query(&format!("SELECT level FROM entries WHERE id = '{id}'"));
        assert_eq!(level, used);
    }
}

#[test]
fn an_encoding_that_cannot_hold_all_text_is_refused_before_anything_is_written() {
    let cluster = Cluster::create();
    let database = |encoding: &str| {
        cluster.query(&format!(
            "CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0"
        ));
        cluster.url(&format!("dbname={encoding}"))
    };
    for url in ["latin1", "win1252", "euc_jp"].map(database) {
        let log = refusal(&setup(&url));
        assert!(log.contains("ENCODING 'UTF8'"), "{log}");
        let tables = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'";
        assert_eq!(run(&mut psql(&url, tables)).exits(0).stdout, "0\n");
    }

    let (text, server) = ("é 語 🦀", setup(&database("sql_ascii")).start());
    server.add_entry(&chat(text), text);
    assert_eq!(server.restart().ask(text).content(), text);
}

#[test]
fn a_limit_on_connections_is_named_as_the_cause() {
    let cluster = Cluster::create();
    cluster.query("CREATE ROLE guest LOGIN CONNECTION LIMIT 1");
    let log = refusal(&setup(&cluster.url("user=guest")));
    assert!(log.contains("allow 7 for each replica"), "{log}");
}

#[test]
fn the_app_gets_pgpassword_only_if_the_server_does_not_use_it() {
    let hba = "hostssl all semula 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256";
    let cluster = Cluster::with(&[("pg_hba.conf", hba)], "");
    cluster.query("CREATE ROLE guest SUPERUSER LOGIN PASSWORD 'of-the-variable'");
    let seen = |setup: Setup, flags: &[&str]| {
        let app = ["--", "sh", "-c", "printf %s \"${PGPASSWORD-unset}\""];
        let setup = setup.env("PGPASSWORD", "of-the-variable");
        let ran = setup.run(&[&["run"], flags, &app].concat()).exits(0);
        assert!(!ran.stderr.contains("of-the-variable"), "{}", ran.stderr);
        ran.stdout
    };
    let url = cluster.url(&format!(
        "sslmode=require&sslrootcert={}",
        cluster.certificate()
    ));
    let without_password = url.replace("semula:the-password", "guest");
    assert!(refusal(&setup(&without_password)).contains("refused the login"));
    assert_eq!(seen(setup(&without_password), &[]), "unset");

    let from_a_file = Setup::on_sqlite().env("SEMULA_DATABASE_URL_FILE", "url");
    std::fs::write(from_a_file.dir().join("url"), &without_password).unwrap();
    assert_eq!(seen(from_a_file, &[]), "unset");

    assert_eq!(seen(setup(&url), &[]), "of-the-variable");
    assert_eq!(seen(Setup::on_sqlite(), &[]), "of-the-variable");
    let in_memory = ["--recordings", "recordings", "--mode", "record"];
    assert_eq!(
        seen(setup(&without_password), &in_memory),
        "of-the-variable"
    );
}
