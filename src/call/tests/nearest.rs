//! Explaining a miss by the nearest stored request.

use std::collections::BTreeSet;

use super::*;

#[test]
fn the_first_difference_is_named() {
    let stored = |fields: Value| request(fields);
    let tools = |description: &str| {
        json!({
            "tools": [{"function": {"name": "a", "description": description}}],
        })
    };
    let called = |arguments| {
        json!({
            "messages": [{"role": "assistant", "tool_calls": [call("a", "f", arguments)]}],
        })
    };
    for (ours, theirs, place) in [
        (json!({}), json!({"temperature": 1}), ""),
        (
            json!({"messages": [user("Quéstion 10")]}),
            json!({"messages": [user("Quéstion 1")]}),
            "messages[0].content, character 11",
        ),
        (
            json!({"messages": [user("Hi"), user("More")]}),
            json!({}),
            "messages[1]",
        ),
        (
            json!({}),
            json!({"messages": [user("Hi"), user("More")]}),
            "messages[1]",
        ),
        (
            json!({"messages": [{"role": "system", "content": "Hi"}]}),
            json!({}),
            "messages[0].role",
        ),
        (
            called("{}"),
            called(r#"{"a":1}"#),
            "messages[0].tool_calls[0].function.arguments",
        ),
        (tools("a"), tools("b"), "tools[0]"),
        (json!({}), tools("b"), "tools"),
        (json!({"model": "other"}), json!({}), "params.model"),
        (
            json!({"tool_choice": "auto"}),
            json!({"stop": "x", "tool_choice": "auto"}),
            "params.stop",
        ),
    ] {
        assert_eq!(
            request(ours).compare(&stored(theirs), &exact()).differs_at,
            place
        );
    }
}

#[test]
fn a_nearer_request_scores_higher() {
    let score = |stored| {
        asking("Where is order 7, which I placed on Monday?")
            .compare(&asking(stored), &exact())
            .score
    };
    let scores = [
        "Write a poem.",
        "Where is order 9?",
        "Where is order 8, which I placed on Monday?",
        "Where is order 7,  which I placed on Monday?",
    ]
    .map(score);
    assert!(
        scores.is_sorted_by(|a, b| a < b) && scores[0] < 0.3 && scores[3] < 1.0,
        "{scores:?}"
    );
}

/// Words from a vocabulary of 3,000, the same for the same seed.
fn prose(seed: u64, words: u64) -> String {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut word = |_| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        format!("w{} ", (state >> 33) % 3000)
    };
    (0..words).map(&mut word).collect()
}

#[test]
fn probes_find_the_edited_prompt_among_thousands_that_share_a_template() {
    const ENTRIES: u64 = 3000;
    let (system, before, after) = (prose(1 << 40, 30), prose(1 << 41, 60), prose(1 << 42, 60));
    let prompt = |system: &str, before: &str, question: &str, after: &str| {
        request(json!({
            "messages": [{"role": "system", "content": system}, user([before, question, after].concat())],
        }))
    };
    let mut index = BTreeSet::new();
    for entry in 0..ENTRIES {
        for probe in prompt(&system, &before, &prose(entry, 15), &after).probes() {
            assert!(
                probe.len() <= 100
                    && probe
                        .bytes()
                        .all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase())
            );
            index.insert((probe, entry));
        }
    }
    let found = |edited: &dyn Fn(u64) -> Request| {
        let finds = |entry: &u64| {
            edited(*entry).probes().into_iter().any(|probe| {
                let at = (probe, 0);
                index
                    .range(&at..)
                    .take(2)
                    .chain(index.range(..&at).rev().take(2))
                    .any(|(_, near)| near == entry)
            })
        };
        (0..ENTRIES).step_by(30).filter(finds).count()
    };
    let question = |entry| prose(entry, 15);
    let with_word = |text: &str, entry: u64| format!("{text}new{entry} ");
    let hits = [
        found(&|entry| prompt(&prose(7, 40), &before, &question(entry), &after)),
        found(&|entry| prompt(&system, &prose(7, 70), &question(entry), &after)),
        found(&|entry| prompt(&system, &before, &question(entry), &prose(7, 70))),
        found(&|entry| {
            prompt(
                &system,
                &before,
                &question(entry).replacen(' ', &with_word(" ", entry), 1),
                &after,
            )
        }),
        found(&|entry| {
            prompt(
                &with_word(&system, entry),
                &before,
                &question(entry),
                &with_word(&after, entry + 1),
            )
        }),
    ];
    // Where half of the message is rewritten, only the question's first or last few words tell
    // entries apart.
    assert!(
        hits.iter()
            .zip([100, 70, 70, 100, 100])
            .all(|(of_100, least)| *of_100 >= least),
        "{hits:?}"
    );
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Probes are stored, so what counts as a word must not change unnoticed.
    #[test]
    fn words_end_at_a_gap_and_after_a_character_of_a_script_without_spaces(
        text in "[a-c1é .\n漢か、🙂]{0,24}",
    ) {
        let spaced = text.split(|letter: char| !letter.is_alphanumeric());
        let words = spaced.flat_map(|word| word.split_inclusive(|letter| letter >= '\u{2e80}'));
        prop_assert!(words.map(crate::call::nearest::hash).eq(crate::call::nearest::words(&text)));
    }
}

#[test]
fn both_texts_are_shown_around_the_first_difference() {
    let excerpts = |sent: Request, recorded: Request| {
        let excerpts = sent.compare(&recorded, &exact()).excerpts;
        [excerpts.sent, excerpts.recorded]
    };
    assert_eq!(excerpts(asking("Hi!"), asking("Hi")), ["Hi!", "Hi"]);

    let long = |word| asking(&format!("{}{word}{}", "é".repeat(500), "ü".repeat(500)));
    let around = |word| format!("…{}{word}{}…", "é".repeat(40), "ü".repeat(77));
    assert_eq!(
        excerpts(long("new"), long("old")),
        ["new", "old"].map(around)
    );

    let briefed = json!([{"role": "system", "content": "Be brief."}, user("Hi")]);
    assert_eq!(
        excerpts(request(json!({"messages": briefed})), asking("Hi")),
        ["system: Be brief.", "user: Hi"]
    );

    let offering = |name| request(json!({"tools": [tool(name, json!({}))]}));
    let [sent, recorded] = excerpts(offering("find"), offering("fetch"));
    assert!(sent.contains(r#""name":"find""#) && recorded.contains(r#""name":"fetch""#));

    let stopping = || request(json!({"stop": "x", "tool_choice": "auto"}));
    let plain = || request(json!({"tool_choice": "auto"}));
    assert_eq!(excerpts(stopping(), plain()), [r#"["x"]"#, ""]);
    assert_eq!(excerpts(plain(), stopping()), ["", r#"["x"]"#]);
}
