//! A disk with no room left, and backups.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use crate::source::root;
use crate::support::{Server, Setup, StandIn, chat, column, wait_until};

/// The write-ahead log may grow by this much, or without limit.
fn leave_room(server: &Server, bytes: Option<u64>) {
    let log = fs::metadata(server.setup.data_dir().join("semula.db-wal")).unwrap();
    let limit = Rlimit {
        current: bytes.map(|bytes| log.len() + bytes),
        maximum: None,
    };
    prlimit(Some(Pid::from_child(&server.child)), Resource::Fsize, limit).unwrap();
}

#[test]
fn a_full_disk_gives_503s_and_the_finished_answer_is_stored_when_there_is_room() {
    let stand_in = StandIn::gated();
    let server = Setup::on_sqlite().answerer(&stand_in).start_answering();
    let held = server.ask_in_background("paid for");
    stand_in.wait_for_runs(1);

    leave_room(&server, Some(0));
    stand_in.open_gate();
    wait_until("the answer to find no room", || {
        server.log().contains("storage failed")
    });
    let refusal = server.ask("new").refused(503, "storage_unavailable");
    let message = refusal["error"]["message"].as_str().unwrap();
    assert!(message.contains("disk"), "{refusal}");

    leave_room(&server, None);
    assert_eq!(
        held.join().unwrap().content(),
        format!("answer {}", stand_in.pids()[0])
    );
    server.ask("new").expect(200);
    assert_eq!(stand_in.prompts(), ["paid for", "new"]);
    let spend = server.get("/api/v1/spend").expect(200);
    assert_eq!(spend["projects"][0]["runs"], 2);
}

#[test]
fn reading_goes_on_and_health_tells_and_no_export_escapes_the_audit_log() {
    let server = Setup::on_sqlite().start();
    server.add_entry(&chat("hello"), "Hi.");
    leave_room(&server, Some(0));
    let bundle = server.get("/api/v1/projects/default/export").expect(200);
    assert_eq!(bundle["entries"].as_array().unwrap().len(), 1);
    assert_eq!(server.ask("hello").content(), "Hi.");
    for path in [
        "projects/default/entries",
        "log",
        "audit",
        "spend",
        "pending",
    ] {
        server.get(&format!("/api/v1/{path}")).expect(200);
    }
    let refusal = server.get("/health").refused(503, "storage_unavailable");
    assert!(refusal.to_string().contains("disk"), "{refusal}");
    wait_until("the export's line", || {
        let log = server.log();
        log.lines()
            .any(|line| line.contains("project.export") && line.contains("stored=false"))
    });

    leave_room(&server, None);
    server.get("/health").expect(200);
    wait_until("the export's event", || {
        column(&server.events("action=project.export"), "target") == json!(["default"])
    });
}

#[test]
fn room_for_a_few_pages_is_not_health() {
    let server = Setup::on_sqlite().start();
    leave_room(&server, Some(100_000));
    let entry = json!({"request": chat(&"x".repeat(200_000)), "response": {"content": "a"}});
    server
        .post("/api/v1/projects/default/entries", &entry)
        .refused(503, "storage_unavailable");
    server.get("/health").expect(503);
}

#[test]
fn the_documented_backup_of_a_busy_server_ends_and_restores() {
    let manual = fs::read_to_string(root().join("docs/operations.md")).unwrap();
    let (_, statement) = manual.split_once("sqlite3 .semula/semula.db \"").unwrap();
    let (statement, _) = statement.split_once('"').unwrap();

    let (setup, restored) = (Setup::on_sqlite(), Setup::on_sqlite());
    let server = setup.start();
    server.add_entry(&chat("hello"), "Hi.");
    (0..8).for_each(|it| drop(server.add_entry(&chat(&it.to_string()), &"x".repeat(900_000))));
    fs::create_dir(restored.data_dir()).unwrap();
    let copy = restored.data_dir().join("semula.db");
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let busy = (0..).take_while(|_| !is_done.load(Ordering::SeqCst));
            busy.for_each(|number| server.create_project(&format!("p{number}")));
        });
        wait_until("the writes", || {
            server.get("/api/v1/projects/p1").status == 200
        });
        let database = rusqlite::Connection::open(setup.data_dir().join("semula.db")).unwrap();
        let backed_up =
            database.execute_batch(&statement.replace("semula-backup.db", copy.to_str().unwrap()));
        is_done.store(true, Ordering::SeqCst);
        backed_up.unwrap();
    });
    assert_eq!(restored.start().ask("hello").content(), "Hi.");
}
