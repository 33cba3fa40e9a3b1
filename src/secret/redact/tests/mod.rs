//! What redaction guarantees for any text and any pattern.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

mod tables;

fn with(defaults: bool, patterns: &[&str]) -> Redactor {
    Redactor::new(
        defaults,
        &patterns
            .iter()
            .map(|pattern| pattern.to_string())
            .collect::<Vec<_>>(),
    )
    .unwrap()
}

/// Put together here, so that no scanner takes this file for a leak.
fn credentials() -> Vec<String> {
    let tail = "Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue4";
    let pem = |kind: &str, body: &str| {
        format!("-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----")
    };
    let prefixes = [
        "sk-",
        "sk-proj-",
        "sk-ant-api03-",
        "ghp_",
        "ghs_",
        "github_pat_11",
        "xoxb-12-",
        "smla_live_",
    ];
    let mut all = prefixes.map(|prefix| format!("{prefix}{tail}")).to_vec();
    all.extend(["AKIA", "ASIA"].map(|prefix| format!("{prefix}ZQ7LW2XV9KP4RT6Y")));
    all.push(pem(
        "RSA PRIVATE",
        &format!("Proc-Type: 4,ENCRYPTED\n\n{tail}\nAB=="),
    ));
    all.push(pem("PRIVATE", tail).replace('\n', "\\n"));
    all.push(format!("-----BEGIN OPENSSH {} KEY-----\n{tail}", "PRIVATE"));
    all
}

#[test]
fn each_kind_of_credential_goes_and_the_words_around_it_stay() {
    let redactor = with(true, &[]);
    for credential in credentials() {
        for (before, after) in [
            ("", ""),
            ("use ", " now"),
            ("KEY=\"", "\";"),
            ("a\\n", "."),
            ("x%3D", "&y"),
            ("鍵", "を"),
        ] {
            assert_eq!(
                redactor.redact(&format!("{before}{credential}{after}")),
                format!("{before}{MARKER}{after}")
            );
        }
    }
    for (text, redacted) in [
        (
            "Authorization: Bearer abc12345",
            "Authorization: Bearer [REDACTED]",
        ),
        (
            "send bearer eyJhbGciOi.eyJzdWIiOi.c2ln.",
            "send bearer [REDACTED].",
        ),
        (
            &format!("aws_secret_access_key = {}", "a/B3".repeat(10)),
            "aws_secret_access_key = [REDACTED]",
        ),
        (
            &format!("https://hooks.slack.com/services/{}", "T0/B".repeat(8)),
            "https://hooks.slack.com/services/[REDACTED]",
        ),
    ] {
        assert_eq!(redactor.redact(text), redacted);
    }
}

#[test]
fn ordinary_words_stay() {
    for text in [
        "a risk-assessment-of-the-whole-project and a task-force-for-everything",
        "the bearer of bad news, and sk-learn",
        "MKAKIAGHLLPQRSTVWYACDEFGHIK",
        "What does -----BEGIN PRIVATE KEY----- mean? Question 1",
    ] {
        assert!(
            matches!(with(true, &[]).redact(text), Cow::Borrowed(_)),
            "{text}"
        );
    }
}

#[test]
fn defaults_can_be_switched_off_and_overlapping_matches_go_as_one() {
    let text = format!("password={}!more end", credentials()[0]);
    assert_eq!(with(false, &[]).redact(&text), text);
    assert_eq!(
        with(true, &[r"password=\S+"]).redact(&text),
        "[REDACTED] end"
    );
}

#[test]
fn text_that_never_settles_is_redacted_whole() {
    assert_eq!(
        with(false, &[r"\ba"]).redact(&format!("keep {}", "a".repeat(100))),
        MARKER
    );
}

#[test]
fn a_bad_pattern_is_named_by_its_position() {
    for bad in ["(", "(?=x)", "", r"\w{1000}{1000}", &"a".repeat(1025)] {
        assert_eq!(
            Redactor::new(true, &["ok".into(), bad.into()])
                .err()
                .unwrap()
                .position,
            1,
            "{bad}"
        );
    }
    assert_eq!(
        Redactor::new(true, &vec!["ok".to_owned(); 65])
            .err()
            .unwrap()
            .position,
        64
    );
    assert!(Redactor::new(true, &vec!["a".repeat(1024); 64]).is_ok());
}

/// The built-in patterns, on texts that are nothing but the beginnings of credentials. Finishing is
/// the test.
#[test]
fn hostile_text_takes_linear_time() {
    for unit in [
        "ask-",
        "-----BEGIN PRIVATE KEY-----",
        "bearer ",
        "AKIA",
        "eyJ",
        "://a:b",
        "hf_",
    ] {
        let text = unit.repeat(200_000 / unit.len());
        for table in [Table::V1, Table::V2] {
            assert_eq!(with(true, &[]).with_table(table).redact(&text), text);
        }
    }
    let names = "sk-learn-".repeat(10_000);
    assert_eq!(with(true, &[]).redact(&names), names);
    assert!(holds_credential(
        &format!(".sk-{}", "test".repeat(4)).repeat(20_000)
    ));
}

#[test]
fn a_pattern_that_reads_to_the_end_is_given_a_linear_amount_to_read() {
    let (pattern, matches) = (Regex::new(".*x|a").unwrap(), 1000);
    let text = format!("{}{}", "a ".repeat(matches), " ".repeat(50_000));
    let mut allowance = 70 * text.len() + 512 * matches;
    let spans = search_in_windows(&text, |seen, from| {
        allowance = allowance
            .checked_sub(seen.len() - from)
            .expect("the searches read too much");
        pattern.find_at(seen, from)
    });
    assert_eq!(spans.len(), matches);
}

const PATTERNS: [&str; 7] = [
    r"\d{3}",
    "[A-Z]{3,}",
    r"pw=\S+",
    "a*",
    r"\bé+",
    r"\] ?b",
    "^x|y$",
];

fn soup() -> impl Strategy<Value = String> {
    let pieces = prop_oneof![
        prop::sample::select(credentials()),
        prop::sample::select(vec![MARKER, "pw=", "Bearer ", "sk-", "\\n", " ", "[", "]"])
            .prop_map(str::to_owned),
        "[abxyé0-9A-Z \n]{0,6}",
    ];
    prop::collection::vec(pieces, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, cases: 200, ..Default::default() })]

    #[test]
    fn nothing_matched_survives_and_twice_is_once(text in soup(), patterns in prop::sample::subsequence(&PATTERNS, 0..3)) {
        let redactor = with(true, &patterns);
        let once = redactor.redact(&text);
        prop_assert_eq!(redactor.redact(&once), &*once);
        let markers: Vec<_> = once.match_indices(MARKER).map(|(start, _)| start..start + MARKER.len()).collect();
        for found in redactor.patterns.iter().flat_map(|pattern| pattern.find_iter(&once)).filter(|found| !found.is_empty()) {
            prop_assert!(markers.iter().any(|marker| marker.start <= found.start() && found.end() <= marker.end), "{once}");
        }
    }

    #[test]
    fn no_credential_survives_among_others(chosen in prop::collection::vec((prop::sample::select(credentials()), "[ ,;\n\"]"), 1..40)) {
        let text: String = chosen.iter().flat_map(|(credential, gap)| [credential.as_str(), gap]).collect();
        let redacted = with(true, &[]).redact(&text).to_lowercase();
        prop_assert!(!redacted.contains("zq7lw2"), "{redacted}");
    }

    #[test]
    fn windows_find_what_whole_searches_find(text in "([aé0-9 ]{20,90}|1{600}|-{600}){0,20}", pattern in prop::sample::select(&[r"\d+", "a*", "é ?a", r"\d$"][..])) {
        let pattern = Regex::new(pattern).unwrap();
        let whole: Vec<_> = pattern.find_iter(&text).filter(|found| !found.is_empty()).map(|found| found.range()).collect();
        prop_assert_eq!(find_all(&pattern, &text), whole);
    }
}

#[test]
fn a_pattern_that_is_too_big_is_not_called_invalid() {
    let cause = |pattern: &str| Redactor::new(false, &[pattern.into()]).err().unwrap().cause;
    assert!(
        cause(r"\w{1000}").starts_with("is too big") && cause("(").starts_with("is not a valid")
    );
}
