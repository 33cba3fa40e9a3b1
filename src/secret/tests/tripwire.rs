//! Finding and masking known secrets in output.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::secret::tripwire::Tripwire;

fn tripwire(secrets: &[&str]) -> Tripwire {
    Tripwire::new(secrets.iter().map(|secret| (*secret).into()))
}

#[test]
fn an_empty_secret_matches_nothing() {
    assert!(!tripwire(&["", "swordfish"]).is_in("a fish"));
}

#[test]
fn every_json_escape_is_seen_through() {
    let secret = tripwire(&["a\"\\/\u{8}\u{c}\n\r\té😀z"]);
    assert!(secret.is_in(r#"\q \u12 a\"\\\/\b\f\n\r\t\u00E9\ud83d\ude00z \"#));
    assert!(!secret.is_in(r#"a\"\\\/\b\f\n\r\t\u00E8\ud83d\ude00z"#));
    assert!(tripwire(&[r"a\qb"]).is_in(r"\u0061\qb"));
}

#[test]
fn the_work_on_endless_escapes_is_bounded() {
    let escaped = |levels: usize| format!("\\{}u0073wordfish", "u005c".repeat(levels - 1));
    let secret = tripwire(&["swordfish"]);
    assert_eq!(
        [4, 5, 50_000].map(|levels| secret.is_in(&escaped(levels))),
        [true, false, false]
    );
}

#[test]
fn a_secret_split_over_chunks_is_found() {
    let delta =
        |text| json!({"id": "c", "choices": [{"delta": {"role": "assistant", "content": text}}]});
    let arguments = |text| json!({"tool_calls": [{"function": {"name": "f", "arguments": text}}]});
    let split = [
        json!({"chunks": ["sw", {"content": "ord"}, "fish"]}),
        json!([delta("sword"), delta("fish")]),
        json!({
            "content": [{"type": "text", "text": "sw"}, "ord", {"type": "text", "text": "fish"}],
        }),
        json!({"chunks": [arguments("{\"a\": \"sword"), arguments("\\u0066ish\"}")]}),
    ];
    let secret = tripwire(&["swordfish"]);
    assert!(
        split
            .iter()
            .all(|payload| secret.is_split_across(&payload.to_string()))
    );
    for apart in [
        json!({"content": "sword", "name": "fish"}),
        json!({"content": ["sword", {"type": "fish"}]}),
    ] {
        assert!(!secret.is_split_across(&apart.to_string()));
    }
}

#[test]
fn masking_hides_overlapping_escaped_and_cut_secrets() {
    let secrets = tripwire(&["swordfish", "fishcake", "or"]);
    assert_eq!(
        secrets.mask(b"a swordfishcake, a sw", false),
        "a [REDACTED], a sw\n"
    );
    assert_eq!(
        secrets.mask(b"a swordfish, a sw", true),
        "a [REDACTED], a [REDACTED]\n"
    );
    assert_eq!(
        secrets.mask(b"one\r\nthe \\u0066ishcake\ntwo", false),
        "one\n[REDACTED]\ntwo\n"
    );
}

#[test]
fn masking_leaves_nothing_that_a_terminal_obeys() {
    let shown = tripwire(&[]).mask("\u{1b}[2J\ra\tb\u{9b}\u{202e}é".as_bytes(), false);
    assert_eq!(shown, "\\u{1b}[2J\\ra\tb\\u{9b}\\u{202e}é\n");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_secret_is_found_and_masked_under_json_quoting(secret in "(?s)[a-z].{7,20}", around in ".{0,20}", levels in 0..4) {
        let text = (0..levels).fold(format!("{around}{secret}{around}"), |text, _| json!({"a": text}).to_string());
        let tripwire = tripwire(&[&secret]);
        prop_assert!(tripwire.is_in(&text));
        prop_assert!(!tripwire.is_in(&tripwire.mask(text.as_bytes(), false)));
    }
}
