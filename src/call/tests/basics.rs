//! Ids, times, random text and JSON errors.

use super::*;

#[test]
fn ids_sort_in_the_order_made_and_have_one_spelling() {
    let ids: Vec<_> = (0..2000).map(|_| Id::new().to_string()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(
        Id::parse(&ids[0].to_lowercase()).unwrap().to_string(),
        ids[0]
    );
    for bad in [
        "",
        "81K00000000000000000000001",
        "01K0000000000000000000000U",
        "01K000000000000000000000011",
        "../../../../../../etc/pass",
    ] {
        assert_eq!(Id::parse(bad), None, "{bad}");
    }
}

#[test]
fn times_are_utc_with_milliseconds() {
    assert_eq!(
        Time::parse("2027-01-05T10:00:00.123456+01:00")
            .unwrap()
            .to_string(),
        "2027-01-05T09:00:00.123Z"
    );
    assert_eq!(json!(Time(0)), "1970-01-01T00:00:00.000Z");
    assert_eq!(Time::parse("2027-01-05T09:00:00"), None);
}

#[test]
fn random_text_uses_the_whole_alphabet_and_nothing_else() {
    let text = random_base62(5000).unwrap();
    let letters: std::collections::HashSet<_> = text.chars().collect();
    assert_eq!((text.len(), letters.len()), (5000, 62));
    assert!(letters.iter().all(char::is_ascii_alphanumeric));
}

#[test]
fn bad_json_is_told_by_its_place_and_never_quoted() {
    assert_eq!(
        parse_json(b"\xef\xbb\xbf {\"a\": 1}\r\n").unwrap(),
        json!({"a": 1})
    );
    for (text, cause) in [
        ("{\n\"canary\": canary}", "line 2 column 11"),
        (r#"{"canary": 1, "canary": 2}"#, "duplicate key"),
        (
            r#"{"$serde_json::private::RawValue": "\"canary\""}"#,
            "reserved key",
        ),
        ("{} canary", "trailing"),
        (&"[".repeat(100_000), "120 levels"),
    ] {
        let message = parse_json(text.as_bytes()).unwrap_err().message;
        assert!(
            message.contains(cause) && !message.contains("canary"),
            "{message}"
        );
    }
    assert!(parse_json_up_to(b"[0,0]", 3).is_ok());
    assert!(
        parse_json_up_to(b"[0,0,0]", 3)
            .unwrap_err()
            .message
            .contains("more than 3 values")
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn json_is_read_as_it_was_written(value in any_json()) {
        let text = format!("{value:#}");
        prop_assert_eq!(&parse_json(text.as_bytes()).unwrap(), &value);
        prop_assert_eq!(json::write(&json::parse_exact(&text).unwrap(), json::Style::AsGiven), value.to_string());
    }
}
