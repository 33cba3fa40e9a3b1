//! What each table takes and what it leaves. Keys are generated, so that no scanner takes this file
//! for a leak.

use sha2::{Digest, Sha256};

use super::*;

/// Real formats, as patterns to generate from. `!` is a letter or a digit, and `~` may also be `-`
/// or `_`.
const FORMATS: &[&str] = &[
    "sk-!{48}",
    "sk-(proj|svcacct|ant-api03|ant-oat01)-~{95}",
    "sk-(or-v1-)?[0-9a-f]{32}",
    "sk-[a-z]{48}",
    "sk-lf-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"sk-[0-9a-f]{32}\.!{16}",
    r"sk-ws-H\.[A-Z]{7}\.!{4}\.~{90}",
    "gh[pousr]_!{36}",
    r"ghs_[0-9]{6}_eyJ~{33}\.eyJ~{200}\.~{86}",
    "github_pat_11[A-Z0-9]{20}_!{59}",
    "glpat-~{20}",
    r"glpat-~{40}\.01\.1[0-9a-z]{8}",
    "AIza~{35}",
    r"(GOCSPX-|ya29\.|nvapi-|pcsk_|tgp_v1_|pypi-AgE|dckr_pat_|hvs\.|sb_secret_|ATATT3|glrt-)~{28,90}",
    "hf_[A-Za-z]{34}",
    "(gsk_|xai-|pplx-|r8_|tvly-|tvly-dev-|whsec_|npm_|ntn_|lin_api_)!{32,80}",
    "csk-[a-z0-9]{48}",
    "(sbp_|dop_v1_|shpat_)[0-9a-f]{32,64}",
    "(lsv2_pt_|glsa_)[0-9a-f]{32}_[0-9a-f]{10}",
    "[sr]k_(live|test)_!{24,99}",
    r"SG\.~{22}\.~{43}",
    "AGE-SECRET-KEY-1[02-9AC-HJ-NP-Z]{58}",
    "A[KS]IA[A-Z2-7]{16}",
    "xox[bp]-[0-9]{12}-[0-9]{13}-!{24}",
    "xapp-1-A[A-Z0-9]{10}-[0-9]{13}-[0-9a-f]{64}",
    "smla_live_!{32}",
    r"eyJ~{33}\.eyJ~{20,200}\.~{43}",
    r"eyJ~{36}\.\.~{16}\.~{60}\.~{22}",
    "-----BEGIN (RSA |EC )?PRIVATE KEY-{5}(\n[A-Za-z0-9+/]{64}){1,5}\n!{2,60}==\n-----END PRIVATE KEY-{5}",
];

const BEFORE: &[&str] = &[
    "",
    "use ",
    "KEY=",
    "\"",
    "a\\n",
    "x%3D",
    "鍵",
    "my-",
    "\x1b[32m",
    "\x1b[01;31m\x1b[K",
    "\\u001b[1;32m",
    "\\033[0m",
    "\\x1b[m",
    "^[[32m",
    "[32m",
    "\\u003e",
    "\x1b(B",
];
const AFTER: &[&str] = &[
    "", " now", ".", ". Then", ".json", "\";", "&y", "\\n", "を", "\x1b[0m",
];

const PREFIXES: &[&str] = &[
    "sk-",
    "task-",
    "sk-learn-",
    "xapp-",
    "linuxapp-",
    "xoxo-",
    "ghs_",
    "highs_",
    "ghp_",
    "github_pat_",
    "hf_",
    "xai-",
    "gsk_",
    "glpat-",
    "npm_",
    "sk_live_",
    "disk_test_",
    "pplx-",
    "AIza",
    "bearer ",
    "standard-bearer ",
    "smla_live_",
];

const WORDS: &str = "a of the spam classifier production east responsibilities internationalization strengths rhythms \
    twelfths catchphrase latchstring jukebox quizzically syzygy bookkeeper queueing onomatopoeia zigzagging subjectivity \
    counterrevolutionaries antidisestablishmentarianism pneumonoultramicroscopicsilicovolcanoconiosis acknowledgment \
    deadbeef facade defaced secret key token credential download upgrade workflow lightweight hyperparameter \
    geschwindigkeitsbegrenzung zakaznicka podpora";
const JARGON: &str =
    "v2 2024 k8s i18n e2e s3 gpt4o xgb lgbm cfg x86 resnet50 word2vec 7B fp16 20240115 utf8 API";

fn redacted(table: Table, text: &str) -> String {
    with(true, &[]).with_table(table).redact(text).into_owned()
}

fn key() -> impl Strategy<Value = String> {
    // A class in a pattern would draw `-` as often as all the capitals together.
    let alphabet: Vec<_> = ('a'..='z')
        .chain('A'..='Z')
        .chain('0'..='9')
        .chain(['-', '_'])
        .collect();
    let formats = prop::strategy::Union::new(
        FORMATS
            .iter()
            .map(|format| prop::string::string_regex(format).unwrap()),
    );
    formats.prop_perturb(move |format, mut random| {
        let draw = |letter| match letter {
            '!' => alphabet[random.next_u32() as usize % 62],
            '~' => alphabet[random.next_u32() as usize % 64],
            fixed => fixed,
        };
        format.chars().map(draw).collect()
    })
}

fn words(lists: &[&'static str]) -> impl Strategy<Value = Vec<&'static str>> + use<> {
    let all: Vec<_> = lists
        .iter()
        .flat_map(|list| list.split_whitespace())
        .collect();
    prop::collection::vec(prop::sample::select(all), 1..7)
}

fn pem(inside: &str) -> String {
    format!(
        "-----BEGIN {0} KEY-----{inside}-----END {0} KEY-----",
        "PRIVATE"
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(14), failure_persistence: None, cases: 1500, ..Default::default() })]

    #[test]
    fn a_real_key_goes_whole_wherever_it_stands(key in key(), before in prop::sample::select(BEFORE), after in prop::sample::select(AFTER)) {
        let text = format!("{before}{key}{after}");
        let once = redacted(Table::V2, &text);
        prop_assert_eq!(&once, &format!("{before}{MARKER}{after}"));
        prop_assert!(holds_credential(&text) && !holds_credential(&once));
    }

    #[test]
    fn joined_words_stay_after_any_prefix(prefix in prop::sample::select(PREFIXES), words in words(&[WORDS, JARGON]), joint in "[-_]") {
        // `key-20240115` is how a made-up key ends, and real keys have these lengths.
        let body = words.join(&joint);
        prop_assume!(!body.ends_with("20240115") && ![("glpat-", 20), ("AIza", 35)].contains(&(prefix, body.len())));
        let text = format!("Review {prefix}{body}.");
        prop_assert_eq!(redacted(Table::V2, &text), text);
    }

    #[test]
    fn the_fast_look_misses_nothing_that_a_table_changes(key in key(), kept in 10..60_usize, other in "(Bearer |x://u:|secret_access_key=)[a-zA-Z0-9]{8,44}@?") {
        for text in [&key, key.get(..kept).unwrap_or_default(), &other] {
            let changed = !v1::find(text).is_empty() || !v2::find(text).is_empty();
            prop_assert!(may_hold_credential(text) || !changed, "{text}");
        }
    }
}

#[test]
fn the_fast_look_passes_ordinary_text() {
    let text = "See https://example.com:8443/a@b and ssh://git@example.com, then call hf_hub_download or npm_config.";
    assert!(!may_hold_credential(text));
}

#[test]
fn made_up_keys_go() {
    let alphabet: String = ('a'..='z').chain('0'..='9').collect();
    let repeated = ["x", "e", "0", "A", "a1B2", "test"].map(|unit| unit.repeat(36 / unit.len()));
    let others = [
        &alphabet,
        "0123456789abcdef",
        "abc123def456ghi789jkl",
        "test1234567890abcdefghij",
    ];
    for body in repeated.iter().map(String::as_str).chain(others) {
        for prefix in [
            "sk-",
            "sk-proj-",
            "sk-ant-api03-",
            "ghp_",
            "xoxb-",
            "hf_",
            "AIza",
            "glpat-",
            "sk_live_",
        ] {
            assert_eq!(
                redacted(Table::V2, &format!("{prefix}{body}")),
                MARKER,
                "{prefix}{body}"
            );
        }
    }
    for body in [
        "canary-credential-f18a",
        "fake-api-key-12345",
        "my-test-secret-abc123",
    ] {
        assert_eq!(redacted(Table::V2, &format!("sk-{body}")), MARKER, "{body}");
    }
}

#[test]
fn a_key_goes_when_it_is_glued_to_a_word_or_follows_a_name() {
    let tail = "Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue4";
    for prefix in ["ghp_", "github_pat_", "smla_live_", "xoxb-123456789012-"] {
        assert_eq!(
            redacted(Table::V2, &format!("token{prefix}{tail}")),
            "token[REDACTED]"
        );
    }
    let name = format!("sk-{}", "learn-".repeat(40));
    assert_eq!(
        redacted(Table::V2, &format!("{name}sk-{tail}")),
        format!("{name}{MARKER}")
    );
}

#[test]
fn names_stay() {
    for text in [
        "sk-learn-v2-classifier-2024 and sk-learn-1.4.2.tar.gz and sk-learn-pipeline-20240115123000",
        "sk-learn-XGBoost-LightGBM-PyTorch and sk-learn-key-2024-summary-2025",
        "highs_andLowsForTheWholeSeason, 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, ghs_HazardClassificationAndLabelling",
        "task-123e4567-e89b-42d3-a456-426614174000 and linuxapp-7d9f8b6c5d-x2k4p-production",
        "hf_cache_0123456789abcdef0123456789abcdef and [msk-123e4567-e89b-42d3-a456-426614174000]",
        "xoxo-2024-valentines-campaign, glpat-your-access-token-goes-here, ASIAPACIFICMARKETING",
        "the authorization bearer responsibilities, and Bearer YOUR_ACCESS_TOKEN_HERE",
        "monkeyJumpingOnTheBed.eyes.length",
        &pem(
            " starts a key, whose internationalization is a matter for another day, and the end is ",
        ),
        &pem("\nPaste your key here\n"),
        &pem(" ... "),
        "glpat-Internationalization, glpat-your-token-is-here-2, AIza-your-own-key-goes-right-in-here-v2",
    ] {
        assert_eq!(redacted(Table::V2, text), text);
    }
}

#[test]
fn a_short_key_of_the_exact_length_goes_though_it_does_not_look_random() {
    let key = format!("glpat-{}", "Tera-nes-tion-al-re7");
    assert_eq!(redacted(Table::V2, &key), MARKER);
    assert_eq!(redacted(Table::V2, &format!("{key}s")), format!("{key}s"));
}

#[test]
fn a_pem_key_goes_however_it_is_quoted() {
    let line = "Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue4+Wo8/Ti5Ek3Gn7Bx1Vr6Ml0Ps9Cy";
    for gap in [
        "\n",
        "\\r\\n",
        " ",
        "\\n\" +\n            \"",
        "\n# ",
        "<br>",
        "\n2027-01-05 09:00:00 INFO app: ",
    ] {
        assert_eq!(
            redacted(Table::V2, &pem(&format!("{gap}{line}{gap}AB=={gap}"))),
            MARKER,
            "{gap}"
        );
    }
}

#[test]
fn only_the_password_of_a_url_goes() {
    for (start, password, end) in [
        ("postgres://app:", "hunter2", "@db:5432/x"),
        ("redis://:", "1234", "@cache"),
        (
            "smtp://me@example.com:",
            "p?ss@w:#rd!",
            "@mail.example.com,bob@example.com",
        ),
        (r"https:\/\/u:", "p%40ss", r"@shop.example.com\/"),
        ("amqp://u:", "pässword", "@[::1]"),
    ] {
        assert_eq!(
            redacted(Table::V2, &format!("{start}{password}{end}")),
            format!("{start}{MARKER}{end}")
        );
    }
    for url in [
        "http://localhost:8080/users/@me",
        "ssh://git@example.com:22/a.git",
        "http://example.com:8080?to=bob@example.com",
        "http://example.com:8080,bob@example.com",
        r"http://example.com:8080\nbob@example.com",
        r#"{"url":"http://example.com:80","to":"bob@example.com"}"#,
        "http://[::1]:80 bob@example.com",
        "docker://alpine:3.20@sha256:0123",
        "postgres://app:${PASSWORD}@db and postgres://app:$PASSWORD@db and postgres://app:<password>@db",
    ] {
        assert_eq!(redacted(Table::V2, url), url);
    }
}

/// The keys of released recordings depend on these very mistakes.
#[test]
fn the_first_table_stays_as_it_was_released() {
    let tail = "Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue4";
    for (text, expected) in [
        ("sk-learn-spam-classifier", MARKER),
        ("linuxapp-production-east", "linu[REDACTED]"),
        ("highs_andLowsForTheWholeSeason", "hi[REDACTED]"),
        (
            "standard-bearer responsibilities",
            "standard-bearer [REDACTED]",
        ),
        (&pem(" and "), MARKER),
        (&format!("sk-{tail}.a1"), "[REDACTED].a1"),
    ] {
        assert_eq!(redacted(Table::V1, text), expected);
    }
    for text in [
        format!("\x1b[32msk-{tail}"),
        format!("hf_{tail}"),
        "x://u:pw@h".to_owned(),
    ] {
        assert_eq!(redacted(Table::V1, &text), text);
    }
    for credential in credentials() {
        assert_eq!(redacted(Table::V1, &credential), MARKER);
    }
    let own = with(false, &["pin"]).with_table(Table::V1);
    assert_eq!(
        own.redact(&format!("pin sk-{tail}")),
        format!("{MARKER} sk-{tail}")
    );
}

/// The keys of recordings depend on every verdict, so other weights or thresholds need a new table.
#[test]
fn the_second_table_keeps_its_verdicts_on_text_between_words_and_keys() {
    let pieces: Vec<_> = "the ion er st Re Al XML Q K x z j abc 123 7 40 - _"
        .split(' ')
        .collect();
    let mut verdicts = Sha256::new();
    let mut keys = 0;
    for number in 0..20_000_u32 {
        let draws = Sha256::digest(number.to_le_bytes());
        // Each text draws from a part of the pieces, so that some are mostly words and others
        // hardly.
        let (count, choice) = (
            4 + usize::from(draws[0]) % 26,
            6 + usize::from(draws[1]) % (pieces.len() - 5),
        );
        let text: String = draws[2..]
            .iter()
            .take(count)
            .map(|&draw| pieces[usize::from(draw) % choice])
            .collect();
        let verdict = [
            randomness::looks_like_key(&text),
            randomness::reads_as_words(&text),
        ]
        .map(u8::from);
        keys += u32::from(verdict[0]);
        verdicts.update(verdict);
    }
    assert_eq!(
        (keys, &verdicts.finalize()[..4]),
        (11_990, &[66, 48, 71, 23][..])
    );
}

#[test]
fn credentials_go_in_the_forms_in_which_they_are_pasted() {
    let (redactor, key) = (with(true, &[]), "Zq7Lw2Xv9Kp4Rt6Yb8Nm3Hc5Jd1Fg0Sa2Ue4");
    for text in [
        format!("\x1b[38:5:196msk-{key}"),
        format!("Authorization: Bearer 12|{key}"),
        format!("?auth=Bearer%20{key}"),
        format!("eyAiYWxnIjogIkhTMjU2IiB9.eyAic3ViIjogMSB9.{key}"),
        format!(r"mssql://CORP\bob:{key}@db and smtp://josé:{key}@mail"),
        format!(
            "------BEGIN {0} KEY-----\n-{key}\n-{key}\n------END {0} KEY-----",
            "PRIVATE"
        ),
    ] {
        assert!(!redactor.redact(&text).contains("Zq7Lw2"), "{text}");
    }
    for text in [
        "git+ssh://git@github.com:repo.git@v1.2",
        "oci://app:v1.2@sha512:0a",
        "jdbc:sqlserver://db:port;user=bob@corp",
    ] {
        assert_eq!(redactor.redact(text), text);
    }
}
