//! The logger and the panic hook are global, so each is tried in a copy of the test process.

use std::fs::File;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::process::Command;

use rustix::stdio::dup2_stderr;
use serde_json::{Value, json};

use crate::secret::log::{Format, Level, dropped_lines, hide_panic_messages, log, start};
use crate::secret::stderr::flush;

/// What `act` writes to stderr in a process that runs only the calling test.
fn stderr_of(act: impl FnOnce()) -> String {
    if std::env::var_os("IN_A_COPY").is_some() {
        act();
        flush();
        std::process::exit(0);
    }
    let mut copy = Command::new(std::env::current_exe().unwrap());
    copy.args([
        "--exact",
        std::thread::current().name().unwrap(),
        "--nocapture",
    ])
    .env("IN_A_COPY", "1");
    String::from_utf8(copy.output().unwrap().stderr).unwrap()
}

#[test]
fn libraries_are_not_logged_even_at_trace() {
    let logged = stderr_of(|| {
        start(Level::TRACE, Format::Text);
        tracing::error!(target: "sqlx::query", "a row's values");
        log!(TRACE, "ours", count = 3_u32);
    });
    assert!(
        logged.ends_with("TRACE ours count=3\n") && logged.lines().count() == 1,
        "{logged}"
    );
}

#[test]
fn json_lines_hold_each_kind_of_field_and_obey_the_level() {
    let logged = stderr_of(|| {
        start(Level::INFO, Format::Json);
        let address = SocketAddr::from(([127, 0, 0, 1], 80));
        log!(DEBUG, "too fine");
        log!(
            INFO,
            "ours",
            word = "w",
            at = address,
            kind = ErrorKind::NotFound,
            some = Some(1),
            none = None::<i32>
        );
    });
    let mut line: Value = serde_json::from_str(&logged).unwrap();
    line.as_object_mut().unwrap().remove("timestamp");
    let kind = ErrorKind::NotFound.to_string();
    assert_eq!(
        line,
        json!({
            "level": "INFO",
            "message": "ours",
            "word": "w",
            "at": "127.0.0.1:80",
            "kind": kind,
            "some": 1,
        })
    );
}

#[test]
fn a_panic_prints_its_place_and_not_its_message() {
    let logged = stderr_of(|| {
        hide_panic_messages();
        panic!("private");
    });
    assert!(
        logged.starts_with("semula: internal error at src/secret/tests/log.rs:")
            && !logged.contains("private"),
        "{logged}"
    );
}

#[test]
fn a_burst_is_written_whole_and_in_order_and_a_panic_after_it() {
    const LINES: usize = 9_000;
    let logged = stderr_of(|| {
        hide_panic_messages();
        start(Level::INFO, Format::Text);
        (0..LINES).for_each(|number| log!(INFO, "burst", number = number));
        assert!(std::panic::catch_unwind(|| panic!("private")).is_err());
        log!(INFO, "end", dropped = dropped_lines());
    });
    let mut lines = logged.lines();
    for number in 0..LINES {
        let (_time, line) = lines.next().unwrap().split_once("  INFO ").unwrap();
        assert_eq!(line, format!("burst number={number}"));
    }
    assert!(lines.next().unwrap().starts_with("semula: internal error"));
    assert!(lines.next().unwrap().ends_with("end dropped=0"));
}

#[test]
fn lines_that_stderr_refuses_are_counted_and_told_when_it_takes_one() {
    let logged = stderr_of(|| {
        let real = rustix::io::dup(std::io::stderr()).unwrap();
        start(Level::INFO, Format::Text);
        dup2_stderr(File::create("/dev/full").unwrap()).unwrap();
        (0..3).for_each(|_| log!(INFO, "refused"));
        (0..100).for_each(|_| flush());
        dup2_stderr(real).unwrap();
        log!(INFO, "taken", so_far = dropped_lines());
    });
    let untimed = logged.lines().map(|line| line.split_once(' ').unwrap().1);
    assert_eq!(
        untimed.collect::<Vec<_>>(),
        [
            " INFO taken so_far=3",
            "ERROR stderr did not take some log lines dropped=3"
        ]
    );
}
