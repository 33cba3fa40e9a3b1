//! Reading requests from their fields.

use serde_json::{Value, json};

use super::requests::{ANSWER_FIELDS, DeleteEntry, Forcing, ListEntries, UpdateEntry};
use super::{Fields, Unread};

fn unread<T>(body: Value, query: &str) -> Unread<T> {
    Fields::from_json(body)
        .ok()
        .unwrap()
        .with_query(query)
        .into()
}

#[test]
fn a_query_spells_numbers_and_flags_and_the_body_wins() {
    let read = unread::<ListEntries>(json!({"limit": 3}), "limit=9&offset=2&pinned=True&q=7")
        .read()
        .ok()
        .unwrap();
    assert_eq!(
        (read.limit, read.offset, read.pinned, read.q.as_deref()),
        (Some(3), Some(2), Some(true), Some("7"))
    );
    assert!(
        unread::<ListEntries>(json!({"limit": "3"}), "")
            .read()
            .is_err()
    );
}

#[test]
fn an_unknown_field_is_refused_with_the_known_ones() {
    let problem = unread::<DeleteEntry>(json!({"version": 1, "forse": true}), "")
        .read()
        .err()
        .unwrap();
    assert_eq!(
        problem.message,
        r#"Unknown field "forse". Known here: force, version."#
    );
}

#[test]
fn a_peek_sees_only_its_own_fields_and_takes_none() {
    let request = unread::<DeleteEntry>(json!({"version": "wrong"}), "force=1");
    assert_eq!(request.peek::<Forcing>().ok().unwrap().force, Some(true));
    assert_eq!(
        request.read().err().unwrap().param.as_deref(),
        Some("version")
    );
}

#[test]
fn an_answer_keeps_the_spelling_of_its_numbers() {
    let body = br#"{"version": 1, "add_response": {"n": 1.10}}"#;
    let fields = Fields::from_json(serde_json::from_slice(body).unwrap())
        .ok()
        .unwrap();
    let read = Unread::<UpdateEntry>::from(fields.with_answers_of(body, &ANSWER_FIELDS))
        .read()
        .ok()
        .unwrap();
    assert_eq!(read.add_response.unwrap().get(), r#"{"n": 1.10}"#);
}
