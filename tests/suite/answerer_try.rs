//! `semula answerer try`

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::support::{Ran, Setup, StandIn};

const CALL: &str =
    r#"echo '{"tool_calls":[{"function":{"name":"get_weather","arguments":{"city":"Paris"}}}]}'"#;

fn attempt(stand_in: &StandIn, flags: &[&str]) -> Ran {
    let setup = Setup::on_sqlite()
        .answerer(stand_in)
        .env("SEMULA_ANSWERER_ENV", "X_KEY")
        .env("X_KEY", "CANARY-1234");
    let ran = setup.run(&[&["answerer", "try"], flags].concat());
    assert_eq!(
        setup.dir().read_dir().unwrap().count(),
        0,
        "something was stored"
    );
    assert!(!format!("{ran:?}").contains("CANARY"), "{ran:?}");
    ran
}

#[test]
fn an_answer_is_reported_with_its_time_and_cannot_drive_the_terminal() {
    let stand_in = StandIn::new(r"printf 'Paris\033[2J'");
    let ran = attempt(&stand_in, &[]).exits(0);
    assert!(ran.stdout.contains("\nanswered in "), "{ran:?}");
    assert!(
        ran.stdout
            .ends_with(" s (attempt 1)\n  content  Paris\\u{1b}[2J\n"),
        "{ran:?}"
    );
    assert_eq!(
        stand_in.prompts(),
        ["In one word, what is the capital of France?"]
    );
}

#[test]
fn with_tools_the_answer_is_validated_and_rerun_once() {
    let learner = StandIn::new(&format!(
        "if grep -q rejection \"$INPUT\"; then {CALL}; else echo sunny; fi"
    ));
    let ran = attempt(&learner, &["--tools"]).exits(0);
    assert!(
        ran.stdout.contains("rejected in ") && ran.stdout.contains("output   sunny\n"),
        "{ran:?}"
    );
    assert!(
        ran.stdout
            .ends_with("(attempt 2)\n  call     get_weather {\"city\":\"Paris\"}\n"),
        "{ran:?}"
    );
    assert_eq!(learner.inputs()[1]["previous_output"], "sunny");

    let stubborn = StandIn::new(&CALL.replace("\"Paris\"", "7"));
    assert!(
        attempt(&stubborn, &["--tools"])
            .exits(4)
            .stdout
            .contains("would stay parked")
    );
    assert_eq!(stubborn.runs(), 2);
}

#[test]
fn stderr_is_shown_only_on_request_and_with_secrets_masked() {
    let stand_in = StandIn::new("echo \"not logged in with $X_KEY\" >&2; exit 3");
    let quiet = attempt(&stand_in, &[]).exits(1);
    assert!(
        quiet.stdout.contains("exit_status 3") && quiet.stdout.contains("--show-stderr"),
        "{quiet:?}"
    );
    assert!(!format!("{quiet:?}").contains("not logged in"));
    assert!(
        attempt(&stand_in, &["--show-stderr"])
            .exits(1)
            .stderr
            .contains("stderr| not logged in with ")
    );
    assert_eq!(stand_in.runs(), 2);
}

#[test]
fn stdout_of_a_made_up_call_that_fails_is_capped_masked_and_escaped() {
    let shown = |script: &str| attempt(&StandIn::new(script), &[]).exits(1).stdout;
    let error = shown(r#"printf 'Invalid key %s\033[2J\nTry again' "$X_KEY"; exit 1"#);
    assert!(
        error.contains("  stdout| Invalid key ")
            && error.ends_with("\\u{1b}[2J\n  stdout| Try again\n"),
        "{error}"
    );

    let long = shown("head -c 16384 /dev/zero | tr '\\0' x; echo more; exit 1");
    assert!(long.contains("xxxx") && !long.contains("more"), "{long}");
    assert!(shown("yes loud").len() < 100_000);

    let split = shown(r#"echo '{"chunks": ["CAN", "ARY-1234"]}'; exit 1"#);
    assert!(
        split.ends_with("stdout| (not shown: it holds a secret)\n"),
        "{split}"
    );
    let at_the_cap = shown("head -c 16377 /dev/zero | tr '\\0' x; echo $X_KEY; exit 1");
    assert!(at_the_cap.ends_with("it holds a secret)\n"), "{at_the_cap}");
}

#[test]
fn an_answer_that_echoes_a_secret_is_not_shown() {
    assert!(
        attempt(&StandIn::new("echo $X_KEY"), &[])
            .exits(1)
            .stdout
            .contains("secret_in_output")
    );
}

#[test]
fn a_webhook_is_tried_too() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/CANARY", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        assert!(socket.read(&mut [0; 64]).unwrap() > 0);
        socket
            .write_all(b"HTTP/1.1 401 No\r\ncontent-length: 0\r\n\r\n")
            .unwrap();
        let _ = socket.read_to_end(&mut Vec::new());
    });
    let ran = Setup::on_sqlite()
        .env("SEMULA_ANSWERER_URL", &url)
        .run(&["answerer", "try"])
        .exits(1);
    assert!(
        ran.stdout.contains("http_status 401") && !format!("{ran:?}").contains("CANARY"),
        "{ran:?}"
    );
}

#[test]
fn nothing_runs_without_an_answerer_or_when_hosted() {
    assert!(
        Setup::on_sqlite()
            .run(&["answerer", "try"])
            .exits(78)
            .stderr
            .contains("answerer-missing")
    );
    let stand_in = StandIn::unique();
    let hosted = Setup::on_sqlite()
        .answerer(&stand_in)
        .env("SEMULA_HOSTED", "1")
        .env("SEMULA_API_KEY", "0123456789abcdef");
    hosted.run(&["answerer", "try"]).exits(78);
    assert_eq!(stand_in.runs(), 0);
}
