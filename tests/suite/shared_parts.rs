//! Long requests share what they repeat in the database too, and a part goes with its last user.

use std::fs;

use serde_json::{Value, json};

use crate::bundles::sharing::{conversation, entries};
use crate::bundles::{bundle, export, id as numbered, import};
use crate::erasure::{marks_in, wait_for_only};
use crate::support::{Server, Setup, chat, id, wait_until, with};

/// The statement fails if the query has a row.
#[track_caller]
fn assert_none(setup: &Setup, query: &str) {
    setup.sql(&format!(
        "INSERT INTO write_test SELECT CAST(NULL AS TEXT) FROM ({query}) AS found"
    ));
}

/// Counts every part's references anew. A holder refers to one part at most once here.
#[track_caller]
fn assert_counts_are_right(setup: &Setup) {
    let holders = "SELECT project, request AS text FROM entries \
                   UNION ALL SELECT project, request FROM aliases \
                   UNION ALL SELECT project, request FROM parked_requests \
                   UNION ALL SELECT project, part FROM shared_parts";
    let uses = format!(
        "SELECT COUNT(*) FROM ({holders}) AS h \
         WHERE h.project = s.project AND h.text LIKE '%' || s.digest || '%'"
    );
    let wrong = format!("SELECT 1 FROM shared_parts s WHERE uses < 1 OR uses <> ({uses})");
    assert_none(setup, &wrong);
}

fn delete(server: &Server, path: &str) {
    let path = format!("/api/v1/{path}");
    server.send("DELETE", &path, &Value::Null).expect(200);
}

#[test]
fn every_kind_of_write_keeps_the_counts_and_nothing_is_left_at_the_end() {
    let server = Setup::recording().start();
    let check = || assert_counts_are_right(&server.setup);
    let with_alias = |name, turns| {
        let request = conversation(name, 15);
        let alias = json!({"id": numbered(99), "entry_id": numbered(10), "request": request});
        with(
            bundle("default", entries(name, turns)),
            json!({"aliases": [alias]}),
        )
    };
    import(&server, &with_alias("a", 9..14)).expect(200);
    check();
    assert_eq!(server.call(&conversation("a", 15)).content(), "10");
    // The same ids, with other requests.
    assert_eq!(
        import(&server, &with_alias("b", 9..13)).expect(200)["updated"],
        3
    );
    check();
    let _two_samples = server.open_call(&with(conversation("c", 12), json!({"n": 2})));
    let answered = server.wait_for_pending(2).remove(0);
    let dropped = server.park(&conversation("c", 13));
    check();
    let entry = server
        .answer(&answered, &json!({"content": "c"}))
        .expect(200);
    check();
    let shown = server.get(&format!("/api/v1/pending/{}", id(&dropped)));
    assert!(shown.expect(200).to_string().contains("<<c11>>"));
    for call in server.pending() {
        delete(&server, &format!("pending/{}", id(&call)));
        check();
    }
    for id in (9..14)
        .map(numbered)
        .chain([entry["entry_id"].as_str().unwrap().into()])
    {
        let version = server.get(&format!("/api/v1/entries/{id}")).expect(200)["version"].take();
        delete(&server, &format!("entries/{id}?version={version}"));
        check();
    }
    assert_none(&server.setup, "SELECT 1 FROM shared_parts");
}

#[test]
fn shared_text_is_erased_with_its_last_user_and_projects_share_nothing() {
    let setup = Setup::on_sqlite();
    let server = setup.start();
    let long = |mark: &str, question: &str| {
        let system = json!({"role": "system", "content": mark.repeat(5000)});
        json!({"model": "m", "messages": [system, {"role": "user", "content": question}]})
    };
    let [first, second] =
        ["<<one>>", "<<two>>"].map(|q| server.add_entry(&long("<<both>>", q), "a"));
    let third = server.add_entry(&long("<<tenants>>", "q"), "a");
    server.create_project("evals");
    let entry = json!({"request": long("<<tenants>>", "<<evals>>"), "response": {"content": "a"}});
    server
        .post("/api/v1/projects/evals/entries", &entry)
        .expect(201);

    delete(&server, &format!("entries/{}?version=1", id(&first)));
    wait_for_only(&setup, &["both", "evals", "tenants", "two"]);
    delete(&server, &format!("entries/{}?version=1", id(&second)));
    wait_for_only(&setup, &["evals", "tenants"]);
    delete(&server, &format!("entries/{}?version=1", id(&third)));
    assert!(export(&server, "evals").to_string().contains("<<tenants>>"));
    delete(&server, "projects/evals");
    wait_for_only(&setup, &[]);
}

#[test]
fn searching_matching_anew_and_the_nearest_entry_see_shared_text() {
    let server = Setup::new().start();
    import(&server, &bundle("default", entries("a", 9..14))).expect(200);
    server.add_entry(&chat("short"), "a");
    let found = |text: &str| {
        let path = format!("/api/v1/projects/default/entries?q={text}");
        server.get(&path).expect(200)["total"].take()
    };
    assert_eq!(
        [found("START2"), found("a10%3E"), found("shared")],
        [5, 3, 0]
    );

    let spaced = conversation("a", 12)
        .to_string()
        .replace("<<start2>>", "<<start2>>  ");
    let spaced: Value = serde_json::from_str(&spaced).unwrap();
    let asked = json!({"request": spaced});
    let tested = server.post("/api/v1/projects/default/test-match", &asked);
    assert_eq!(tested.expect(200)["nearest"]["entry_id"], numbered(12));
    server.configure(json!({"scrub": ["whitespace"]}));
    assert_eq!(server.call(&spaced).content(), "12");
}

#[test]
fn a_part_that_was_altered_or_lost_in_the_database_is_named() {
    let server = Setup::new().start();
    import(&server, &bundle("default", entries("a", 9..10))).expect(200);
    for damage in [
        "UPDATE shared_parts SET part = REPLACE(part, '<<start2>>', '<<other2>>')",
        "DELETE FROM shared_parts WHERE part LIKE '%<<other2>>%'",
    ] {
        server.setup.sql(damage);
        let read = server.get(&format!("/api/v1/entries/{}", numbered(9)));
        let told = read.refused(503, "storage_unavailable").to_string();
        assert!(
            told.contains("missing or altered") && told.contains("Its digest is"),
            "{told}"
        );
    }
}

#[test]
fn the_long_requests_of_a_database_of_release_0_1_come_to_share_and_stay_as_they_were() {
    let setup = Setup::on_sqlite();
    fs::create_dir(setup.data_dir()).unwrap();
    setup.sql(include_str!("../fixtures/database-0.1.sql"));
    let stored = |turns| {
        let messages = conversation("a", turns)["messages"].take();
        json!({"messages": messages, "tools": [], "params": {"model": "m"}})
    };
    let answer = r#"[{"message":{"role":"assistant","content":"Old."},"finish_reason":"stop","usage":null}]"#;
    let (key, mut sql) = ("0".repeat(64), String::new());
    for (turns, id, request) in
        (9..60).map(|turns| (turns, numbered(turns), stored(turns).to_string()))
    {
        let bytes = request.len();
        sql += &format!(
            "INSERT INTO entries VALUES ('{id}', 'shop', '{key}', 'human', 0, 'first', 1, {turns}, \
             {turns}, {bytes}, 90, '{answer}', '{request}'); INSERT INTO hits VALUES ('{id}', 0);"
        );
    }
    let (alias, entry, aliased, parked) = (numbered(99), numbered(9), stored(60), stored(61));
    setup.sql(&format!(
        "{sql} INSERT INTO aliases VALUES ('{alias}', 'shop', '{entry}', '{key}', 1, '{aliased}'); \
         UPDATE pending_requests SET request = '{parked}'"
    ));
    let size = || {
        fs::metadata(setup.data_dir().join("semula.db"))
            .unwrap()
            .len()
    };
    let before = size();

    let server = setup.start();
    wait_until("the file to shrink", || size() < before / 6);
    assert_counts_are_right(&setup);
    assert!(marks_in(&setup).contains("a60"));
    let shown = server
        .get(&format!("/api/v1/entries/{}", numbered(59)))
        .expect(200);
    assert_eq!(shown["request"].to_string(), stored(59).to_string());
    server
        .answer(&server.pending()[0], &json!({"content": "At last."}))
        .expect(200);
    let app = server.in_project("shop");
    let served = [30, 60, 61].map(|turns| app.call(&conversation("a", turns)).content().to_owned());
    assert_eq!(served, ["Old.", "Old.", "At last."]);
}
