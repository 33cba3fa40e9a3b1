//! Deleted text leaves the data directory, as a search of its bytes shows.

use std::collections::BTreeSet;
use std::fs;

use regex::bytes::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::source::files_under;
use crate::support::{Server, Setup, StandIn, chat, id, wait_until};

/// The names of the marks that are in any file.
pub fn marks_in(setup: &Setup) -> BTreeSet<String> {
    let mark = Regex::new(r"<<(\w+)>>").unwrap();
    let mut names = BTreeSet::new();
    for path in files_under(&setup.data_dir()) {
        let bytes = fs::read(path).unwrap_or_default();
        let found = mark.captures_iter(&bytes);
        names.extend(found.map(|found| String::from_utf8_lossy(&found[1]).into()));
    }
    names
}

#[track_caller]
pub fn wait_for_only(setup: &Setup, names: &[&str]) {
    wait_until(&format!("only {names:?} to be left"), || {
        marks_in(setup) == names.iter().map(|name| name.to_string()).collect()
    });
}

fn delete(server: &Server, path: &str) {
    let path = format!("/api/v1/{path}");
    server.send("DELETE", &path, &Value::Null).expect(200);
}

#[test]
fn an_entry_a_parked_call_and_a_project_each_go_with_all_their_text() {
    let stand_in = StandIn::parrot();
    stand_in.will_print("<<answer>>".repeat(3000));
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let server = setup.start_answering();
    server.ask(&"<<prompt>>".repeat(3000)).expect(200);
    server.configure(json!({"answerer": false, "mode": "record"}));
    let call = server.park(&chat("<<parked>>"));
    server.add_entry(&chat("<<kept>>"), "a");
    let project = json!({"id": "evals", "name": "<<project>>"});
    server.post("/api/v1/projects", &project).expect(201);
    let entry = json!({"request": chat("<<project>>"), "response": {"content": "<<project>>"}});
    server
        .post("/api/v1/projects/evals/entries", &entry)
        .expect(201);
    wait_for_only(&setup, &["answer", "kept", "parked", "project", "prompt"]);

    let entries = server.get("/api/v1/projects/default/entries").expect(200);
    delete(
        &server,
        &format!("entries/{}?version=1", id(&entries["entries"][0])),
    );
    wait_for_only(&setup, &["kept", "parked", "project"]);
    delete(&server, &format!("pending/{}", id(&call)));
    wait_for_only(&setup, &["kept", "project"]);
    delete(&server, "projects/evals");
    wait_for_only(&setup, &["kept"]);
    assert_eq!(server.ask("<<kept>>").content(), "a");
}

/// Rows that grow are moved between pages, and leave copies that `secure_delete` never reaches.
#[test]
fn copies_that_sqlite_left_while_it_moved_rows_go_too() {
    let setup = Setup::on_sqlite();
    let server = setup.start();
    let text = |number: usize, times| format!("<<n{number}>>").repeat(times + number * 37 % 60);
    let add = |number| server.add_entry(&chat(&text(number, 5)), "a");
    let entries: Vec<_> = (0..400).map(add).collect();
    let scattered = (0..400).map(|step| step * 151 % 400);
    let path = |number: usize| format!("entries/{}", id(&entries[number]));
    for number in scattered.clone() {
        let longer = json!({"version": 1, "response": {"content": text(number, 10)}});
        let path = format!("/api/v1/{}", path(number));
        server.send("PUT", &path, &longer).expect(200);
    }
    for number in scattered.filter(|number| number % 3 > 0) {
        delete(&server, &format!("{}?version=2", path(number)));
    }
    let kept: Vec<_> = (0..400).step_by(3).map(|it| format!("n{it}")).collect();
    wait_for_only(&setup, &kept.iter().map(|it| &**it).collect::<Vec<_>>());
}

#[test]
fn a_stop_finishes_it_and_so_does_the_start_after_a_crash() {
    for how in [Signal::TERM, Signal::KILL] {
        let setup = Setup::on_sqlite();
        let mut server = setup.start();
        let entry = server.add_entry(&chat("<<prompt>>"), "a");
        delete(&server, &format!("entries/{}?version=1", id(&entry)));
        server.stop_with(how);
        let _restarted = (how == Signal::KILL).then(|| setup.start());
        wait_for_only(&setup, &[]);
    }
}

#[test]
fn another_programs_reading_delays_it_and_the_log_says_so() {
    let setup = Setup::on_sqlite();
    let server = setup.start();
    let entry = server.add_entry(&chat("<<prompt>>"), "a");
    let reader = rusqlite::Connection::open(setup.data_dir().join("semula.db")).unwrap();
    reader
        .execute_batch("BEGIN; SELECT 1 FROM entries")
        .unwrap();
    delete(&server, &format!("entries/{}?version=1", id(&entry)));
    wait_until("the warning", || {
        server.log().contains("another program is reading")
    });
    server.add_entry(&chat("<<later>>"), "a");
    drop(reader);
    wait_for_only(&setup, &["later"]);
}

#[test]
fn what_release_0_1_left_of_deleted_text_goes_at_the_upgrade() {
    let setup = Setup::on_sqlite();
    fs::create_dir(setup.data_dir()).unwrap();
    setup.sql(include_str!("../fixtures/database-0.1.sql"));
    setup.sql(&format!(
        "INSERT INTO changes VALUES (1, 1, '{}'); DELETE FROM changes",
        "<<old>>".repeat(100_000)
    ));
    wait_for_only(&setup, &["old"]);
    let _server = setup.start();
    wait_for_only(&setup, &[]);
}
