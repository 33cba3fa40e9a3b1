//! What an approval holds.

use std::os::unix::fs::symlink;
use std::time::Duration;

use secrecy::ExposeSecret;

use super::*;
use crate::secret::log::{Format, Level};

fn command(approved: &Approved) -> &Command {
    match approved.answerer().unwrap().target() {
        Target::Command(command) => command,
        Target::Webhook(_) => panic!("a webhook"),
    }
}

fn tripwire(approved: &Approved) -> Vec<&str> {
    approved
        .answerer()
        .unwrap()
        .tripwire()
        .iter()
        .map(ExposeSecret::expose_secret)
        .collect()
}

#[test]
fn the_defaults() {
    let machine = Machine::new();
    let approved = machine.approve("S_PORT= ; S_MODE=");
    let (server, answerer) = (approved.server(), approved.answerer().unwrap());
    assert_eq!(
        (server.host.to_string(), server.port),
        ("127.0.0.1".into(), 8080)
    );
    assert_eq!(
        (&server.data_dir, server.mode, server.hosted),
        (&machine.path(".semula"), None, false)
    );
    assert_eq!(
        (
            server.record_timeout.as_secs(),
            &server.models,
            server.cache_bytes
        ),
        (300, &vec!["semula".into()], 128 << 20)
    );
    assert_eq!(
        (server.log_level, server.log_format),
        (Level::INFO, Format::Text)
    );
    assert_eq!(
        server.quotas,
        Quotas {
            entries: None,
            bytes: None,
            parked_per_project: Some(10_000),
            body_bytes: Some(32 << 20),
            import_bytes: None
        }
    );
    assert!(server.api_key.is_none() && server.database_url.is_none());
    assert_eq!(
        (
            answerer.timeout().as_secs(),
            answerer.claim_margin().as_secs()
        ),
        (120, 30)
    );
    assert_eq!(
        (
            answerer.concurrency(),
            answerer.output_cap(),
            answerer.attempts()
        ),
        (2, 1 << 20, 2)
    );
    assert!(
        answerer.output() == crate::policy::Output::Auto
            && !command(&approved).fresh_home
            && answerer.tripwire().is_empty()
    );

    let hosted = machine
        .approve("S_HOSTED=1; S_API_KEY_FILE=key")
        .server()
        .quotas;
    assert_eq!(
        hosted,
        Quotas {
            entries: Some(50_000),
            bytes: Some(250_000_000),
            parked_per_project: Some(50),
            body_bytes: Some(1_000_000),
            import_bytes: Some(1_000_000)
        }
    );
    assert_eq!(
        machine
            .approve("S_HOSTED=1; S_API_KEY_FILE=key; S_QUOTA_BYTES=None")
            .server()
            .quotas
            .bytes,
        None
    );
}

#[test]
fn chosen_values() {
    let approved = Machine::new().approve(
        "S_HOST=[::1]; S_PORT= 0 ; S_MODE=RECORD; S_MODELS=a, b; S_LOG=trace; S_LOG_FORMAT=json; S_DATA_DIR=run; \
         S_API_KEY_FILE=key; S_DATABASE_URL=POSTGRES://h/d; A_HOME=fresh; A_OUTPUT=payload; A_TIMEOUT=1.5; A_CONCURRENCY=7",
    );
    let (server, answerer) = (approved.server(), approved.answerer().unwrap());
    assert_eq!(
        (server.host.to_string(), server.port, server.mode),
        ("::1".into(), 0, Some(Mode::Record))
    );
    assert_eq!(
        (&server.models, server.log_level, server.log_format),
        (&vec!["a".into(), "b".into()], Level::TRACE, Format::Json)
    );
    assert_eq!(
        server.api_key.as_ref().unwrap().expose_secret(),
        "0123456789abcdef"
    );
    assert_eq!(
        server.database_url.as_ref().unwrap().expose_secret(),
        "postgres://h/d?sslmode=prefer"
    );
    assert_eq!(
        (answerer.timeout(), answerer.concurrency()),
        (Duration::from_millis(1500), 7)
    );
    assert!(answerer.output() == crate::policy::Output::Payload && command(&approved).fresh_home);
}

#[test]
fn times_sizes_and_booleans() {
    for (text, seconds) in [
        ("90s", 90.0),
        ("2m", 120.0),
        ("1 H", 3600.0),
        ("250ms", 0.25),
        (".5", 0.5),
    ] {
        assert_eq!(settings::seconds(text), Some(seconds), "{text}");
    }
    assert_eq!(
        ["s", "1e3", "NaN", "1,5", "1m30s", "1.2.3"].map(settings::seconds),
        [None; 6]
    );
    let sizes = ["7", "7B", "7kb", "7 MB", "7GB", "7KiB", "7mib", "7GiB"]
        .map(|text| settings::bytes(text).unwrap());
    assert_eq!(
        sizes,
        [
            7,
            7,
            7_000,
            7_000_000,
            7_000_000_000,
            7 << 10,
            7 << 20,
            7 << 30
        ]
    );
    assert_eq!(
        ["-1", "1.5MB", "MB", "9223372036854775808"].map(settings::bytes),
        [None; 4]
    );
    assert_eq!(
        ["1", "TRUE", "Yes", "on"].map(settings::boolean),
        [Some(true); 4]
    );
    assert_eq!(
        ["0", "False", "no", "OFF"].map(settings::boolean),
        [Some(false); 4]
    );
}

#[test]
fn the_program_is_made_absolute_without_resolving_symlinks() {
    let machine = Machine::new();
    symlink("../bin/python3", machine.path("run/py\x1bthon")).unwrap();
    machine.write("run/ok", "not executable", 0o644);
    let approved = machine.approve(r#"A_COMMAND=["./run/py\u001bthon","","a b"]; TMPDIR=run"#);
    assert_eq!(
        command(&approved).program.expose_secret(),
        machine.path("run/py\x1bthon").to_str().unwrap()
    );
    assert_eq!(
        command(&approved)
            .args
            .iter()
            .map(ExposeSecret::expose_secret)
            .collect::<Vec<_>>(),
        ["", "a b"]
    );
    assert_eq!(command(&approved).temp_root, machine.path("run"));
    assert_eq!(
        approved.answerer().unwrap().name().as_str(),
        r"py\u{1b}thon"
    );

    let program =
        |changes| PathBuf::from(command(&machine.approve(changes)).program.expose_secret());
    assert_eq!(program("PATH=/absent::run:bin"), machine.path("bin/ok"));
    assert!(program(r#"PATH=; A_COMMAND=["sh"]"#).ends_with("bin/sh"));
}

#[test]
fn the_child_gets_the_allowlist_and_the_named_variables_as_they_are() {
    let machine = Machine::new();
    let variables = |changes: &str| {
        let approved = machine.approve(&format!(
            "LANG=C; LC_ALL=C; OTHER=x; S_SECRET=x; RAW= ¿; A_ENV=RAW,,USER, UNSET; {changes}"
        ));
        assert!(
            command(&approved)
                .env
                .iter()
                .any(|(name, value)| name == "RAW" && value.expose_secret() == b" \xff")
        );
        command(&approved)
            .env
            .iter()
            .map(|(name, _)| name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        variables(""),
        ["HOME", "LANG", "LC_ALL", "PATH", "RAW", "TMPDIR", "USER"]
    );
    assert_eq!(
        variables("!site environment.inherit = ['PATH']"),
        ["PATH", "RAW", "USER"]
    );
}

#[test]
fn the_tripwire_holds_every_credential_that_the_answerer_could_echo() {
    let machine = Machine::new();
    let passed = "S_API_KEY_FILE=key; A_ENV=my_key,X_TOKEN,SECRETS,PASSWORD,SHORT_KEY,REGION; my_key=12345678; \
                  X_TOKEN= token-value ; SECRETS=secret-value; PASSWORD=password-value; SHORT_KEY=1234567; REGION=far-far-away";
    assert_eq!(
        tripwire(&machine.approve(passed)),
        [
            "0123456789abcdef",
            "12345678",
            "token-value",
            "secret-value",
            "password-value"
        ]
    );
    assert_eq!(
        tripwire(&machine.approve(WEBHOOK)),
        ["https://hook.example/answer"]
    );

    let approved = machine.approve("A_COMMAND=; A_URL=https://HOOK.example; A_BEARER=b");
    assert_eq!(
        tripwire(&approved),
        ["b", "https://hook.example/", "https://HOOK.example"]
    );
    assert_eq!(approved.answerer().unwrap().name().as_str(), "webhook");
    let Target::Webhook(webhook) = approved.answerer().unwrap().target() else {
        panic!("a command")
    };
    assert_eq!(
        (
            webhook.url.expose_secret(),
            webhook.bearer.as_ref().unwrap().expose_secret()
        ),
        ("https://hook.example/", "b")
    );
}

#[test]
fn a_url_points_here_under_any_spelling_of_this_listener() {
    let loops = |url: &str, listener: &str| webhook::points_at(url, listener.parse().ok());
    for url in [
        "http://localhost.",
        "http://127.1",
        "http://0.0.0.0:80",
        "http://[::ffff:127.0.0.1]",
    ] {
        assert!(
            loops(url, "127.0.0.1:80") && loops(url, "0.0.0.0:80"),
            "{url}"
        );
        assert!(
            !loops(url, "192.0.2.1:80") && !loops(url, "127.0.0.1:81"),
            "{url}"
        );
    }
    assert!(
        loops("https://192.0.2.1", "192.0.2.1:443") && !loops("http://192.0.2.1", "0.0.0.0:80")
    );
    assert!(
        !loops("http://127.0.0.2", "127.0.0.1:80") && !loops("http://hook.example", "0.0.0.0:80")
    );
}

#[test]
fn an_unknown_name_gets_the_nearest_as_a_suggestion() {
    let machine = Machine::new();
    for (typed, meant) in [
        ("A_CMD", "ANSWERER_ENV"),
        ("A_COMAND", "ANSWERER_COMMAND"),
        ("A_BEARER_PATH", "ANSWERER_BEARER_FILE"),
        ("A_TIMEOUT_SECONDS", "ANSWERER_TIMEOUT"),
        ("semula_answerer_url", "ANSWERER_URL"),
        ("S_ANSWER_COMMAND", "ANSWERER_COMMAND"),
        ("S_MODEL_S", "MODELS"),
        ("S_HOSTXD", "HOSTED"),
    ] {
        let report = machine.evaluate(&format!("{typed}=x")).report;
        assert_eq!(
            report.findings()[0].place.suggestion,
            Some(format!("SEMULA_{meant}")),
            "{typed}"
        );
    }
    assert_eq!(machine.broken("A_UNKNOWN="), NONE);
    for (from, to, edits) in [
        ("kitten", "sitting", 3),
        ("xabc", "abc", 1),
        ("abc", "xxabc", 2),
        ("ab", "", 2),
        ("", "ab", 2),
        ("ab", "xy", 2),
    ] {
        assert_eq!(settings::distance(from, to), edits, "{from} {to}");
    }
}

#[test]
fn a_client_reads_a_secret_or_learns_why_not() {
    let machine = Machine::new();
    let read = |changes: &str| {
        let secret = machine
            .setup(changes)
            .0
            .secret("K")
            .map_err(|error| error.to_string());
        secret.map(|secret| secret.map(|secret| secret.expose_secret().to_owned()))
    };
    assert_eq!((read(""), read("K= v ")), (Ok(None), Ok(Some("v".into()))));
    machine.write("windows", "\u{feff}v\r\n", 0o600);
    assert_eq!(read("K_FILE=windows"), Ok(Some("v".into())));
    for (changes, error) in [
        (
            "K=v; K_FILE=key",
            "K and its _FILE form are both set; unset one of them",
        ),
        ("K_FILE=empty", "K_FILE names an empty file"),
        (
            "K_FILE=absent",
            "K_FILE names a file that is missing or cannot be read",
        ),
        ("K_FILE=huge", "K_FILE names a file of more than 1 MiB"),
        ("K=¿", "K is not UTF-8 text"),
    ] {
        assert_eq!(read(changes), Err(error.into()));
    }
}

#[test]
fn an_app_is_shown_no_secret_setting() {
    let (env, _) = Machine::new()
        .setup("A_TIMEOUT=1; S_API_KEY_FILE=key; S_DATABASE_URL=x; S_SECRET=x; semula_x=x; S_URL=x; S_MODE=x");
    let hidden = [
        "SEMULA_ANSWERER_COMMAND",
        "SEMULA_ANSWERER_TIMEOUT",
        "SEMULA_API_KEY_FILE",
        "SEMULA_DATABASE_URL",
        "SEMULA_SECRET",
        "semula_x",
    ];
    assert_eq!(env.names_to_hide_from_app(), hidden);
}
