//! Reaching the database, and losing it.

use serde_json::json;

use crate::cluster::Cluster;
use crate::support::{Setup, StandIn, chat, wait_until};

#[test]
fn tls_is_verified_and_no_error_shows_the_url() {
    let cluster = Cluster::create();
    let with = |url: &str| {
        Setup::on_sqlite()
            .env("SEMULA_DATABASE_URL", url)
            .env("SEMULA_LOG", "trace")
    };
    let verified = cluster.url(&format!(
        "sslmode=verify-full&sslrootcert={}",
        cluster.certificate()
    ));
    let server = with(&verified).start();
    server.add_entry(&chat("hello"), "Hi.");
    assert_eq!(server.ask("hello").content(), "Hi.");

    for (url, cause) in [
        (
            cluster.url("sslmode=verify-full"),
            "TLS to the database failed",
        ),
        (cluster.url("sslmode=disable"), "refused the login"),
        (
            cluster.url("statement-cache-capacity=the-password"),
            "does not accept",
        ),
        (verified.replace("/postgres?", "/absent?"), "does not exist"),
    ] {
        let stderr = with(&url).run(&["serve"]).exits(1).stderr;
        assert!(
            stderr.contains(cause) && !stderr.contains("the-password"),
            "{stderr}"
        );
    }
}

#[test]
fn a_restart_gives_503s_then_recovery_and_the_finished_answer_is_kept() {
    let (cluster, stand_in) = (Cluster::create(), StandIn::gated());
    let setup = Setup::on_sqlite()
        .env("SEMULA_DATABASE_URL", &cluster.url(""))
        .answerer(&stand_in);
    // With a root certificate, TLS is not the driver's, and must fail and recover as well.
    let verified = format!("sslmode=verify-full&sslrootcert={}", cluster.certificate());
    let replica = setup
        .replica()
        .env("SEMULA_DATABASE_URL", &cluster.url(&verified));
    let (first, second) = (setup.start_answering(), replica.start());
    first.add_entry(&chat("cached"), "Hi.");
    first.ask("cached").expect(200);
    let held = first.ask_in_background("paid for");
    stand_in.wait_for_runs(1);

    cluster.crash();
    stand_in.open_gate();
    stand_in.wait_until_gone();
    let refusal = second.ask("new").refused(503, "storage_unavailable");
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .contains("does not answer"),
        "{refusal}"
    );
    first.get("/health").refused(503, "storage_unavailable");
    assert_eq!(first.metric("semula_storage_up"), 0.0);
    // A replica that cannot hear of edits must not go on serving from memory.
    wait_until("the cache to be dropped", || {
        first.ask("cached").status == 503
    });

    cluster.start();
    assert_eq!(
        held.join().unwrap().content(),
        format!("answer {}", stand_in.pids()[0])
    );
    assert_eq!(second.ask("cached").content(), "Hi.");
    second.ask("new").expect(200);
    assert_eq!(stand_in.prompts(), ["paid for", "new"]);
    assert_eq!(first.get("/health").expect(200), json!({"status": "ok"}));
}
