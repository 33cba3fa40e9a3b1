//! A provider's faults: each is a clear error, stores nothing, and costs one call of the budget.

use std::io::Write;

use serde_json::{Value, json};

use super::{entries, recording_through, used};
use crate::support::{Provider, Setup, StandIn, UPSTREAM_KEY, chat, id, wait_until, with};

/// The error of a call that is made twice, and sent `requests` times.
#[track_caller]
fn error_of(provider: &Provider, code: &str, requests: usize) -> Value {
    let setup = Setup::new().upstream(provider);
    let timeout = if code == "semula_upstream_timeout" {
        "0.3"
    } else {
        "60"
    };
    let server = setup
        .env("SEMULA_UPSTREAM_TIMEOUT", timeout)
        .start_recording_through();
    let error = server.ask("hello").refused(424, code);
    assert_eq!(server.ask("hello").refused(424, code), error);
    assert_eq!(entries(&server), json!([]));
    assert_eq!(used(&server).0, requests as u64);
    wait_until("the requests", || provider.calls() == requests);
    for text in [error.to_string(), server.log()] {
        assert!(
            !text.contains(UPSTREAM_KEY) && !text.contains("their words"),
            "{text}"
        );
    }
    error
}

#[test]
fn a_status_is_told_without_its_body_and_not_tried_again() {
    for status in [400, 401, 404, 500, 503] {
        let body = json!({"error": {"message": format!("their words: {UPSTREAM_KEY}")}});
        let error = error_of(
            &Provider::replying(status, body),
            "semula_upstream_error",
            1,
        );
        assert_eq!(error["upstream_status"], status);
        let message = error["error"]["message"].as_str().unwrap();
        assert!(message.contains(&format!("status {status}")), "{message}");
    }
}

#[test]
fn a_reply_that_holds_no_answer_is_never_stored() {
    let mut failed = Provider::completion(json!({"content": "half"}));
    failed["choices"][0]["finish_reason"] = "error".into();
    for body in [
        "<html>their words</html>".into(),
        "their words".into(),
        String::new(),
        json!({"error": {"message": "their words"}}).to_string(),
        json!({"content": "their words"}).to_string(),
        json!({"object": "chat.completion", "choices": []}).to_string(),
        json!({"choices": [{"message": {"content": null}}]}).to_string(),
        Provider::completion(json!({"content": "their words", "images": [{}]})).to_string(),
        r#"{"choices": [{"message": {"content": "their words"#.into(),
        failed.to_string(),
    ] {
        let error = error_of(&Provider::replying(200, &body), "semula_upstream_error", 1);
        assert_eq!(error["reason"], "upstream_no_answer", "{body}");
    }
}

#[test]
fn a_cut_body_an_echoed_key_and_a_stall_each_have_their_reason() {
    let cut = Provider::new(|_, _, socket| {
        let whole = Provider::completion(json!({"content": "their words"}));
        write!(
            socket,
            "HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n{whole}"
        )
    });
    assert_eq!(
        error_of(&cut, "semula_upstream_error", 1)["reason"],
        "upstream_cut"
    );
    let echo = Provider::replying(200, Provider::completion(json!({"content": UPSTREAM_KEY})));
    assert_eq!(
        error_of(&echo, "semula_upstream_error", 1)["reason"],
        "upstream_secret"
    );
    let stall = Provider::new(|_, _, _| {
        loop {
            std::thread::park();
        }
    });
    assert_eq!(
        error_of(&stall, "semula_upstream_timeout", 1)["reason"],
        "upstream_timeout"
    );
}

fn busy(socket: &mut dyn Write, seconds: u32) -> std::io::Result<()> {
    Provider::reply(
        socket,
        429,
        &format!("retry-after: {seconds}\r\n"),
        "their words",
    )
}

#[test]
fn a_429_is_tried_once_more_after_its_wait_and_both_count() {
    let first = std::sync::OnceLock::new();
    let provider = Provider::new(move |number, body, socket| {
        let since = first.get_or_init(std::time::Instant::now).elapsed();
        match since.as_secs() {
            0 => busy(socket, 1),
            _ => Provider::work(number, body, socket),
        }
    });
    let server = recording_through(&provider);
    assert_eq!(server.ask("hello").content(), "answer 2");
    assert_eq!(used(&server), (2, 10));
    let spent = &server.get("/api/v1/spend").expect(200)["projects"][0];
    assert_eq!(
        [&spent["calls"], &spent["runs"], &spent["failures"]],
        [1, 2, 1]
    );

    let always = Provider::new(|_, _, socket| busy(socket, 0));
    assert_eq!(
        error_of(&always, "semula_upstream_error", 2)["upstream_status"],
        429
    );
}

#[test]
fn a_429_is_not_tried_again_past_the_deadline_the_budget_or_a_sites_attempts() {
    let late = Provider::new(|_, _, socket| busy(socket, 3600));
    assert_eq!(
        error_of(&late, "semula_upstream_error", 1)["upstream_status"],
        429
    );

    let provider = Provider::new(|_, _, socket| busy(socket, 0));
    let server = recording_through(&provider);
    server.configure(json!({"upstream_max_calls": 1}));
    server.ask("hello").refused(424, "semula_upstream_error");
    assert_eq!((provider.calls(), used(&server).0), (1, 1));

    let setup = Setup::new().upstream(&provider);
    std::fs::write(setup.dir().join("site.toml"), "[limits]\nattempts = 1\n").unwrap();
    let server = setup
        .env("SEMULA_POLICY", "site.toml")
        .start_recording_through();
    server.ask("hello").refused(424, "semula_upstream_error");
    assert_eq!(provider.calls(), 2);
}

#[test]
fn a_failed_call_is_sent_again_when_an_admin_asks() {
    let provider = Provider::new(|number, body, socket| match number {
        1 => Provider::reply(socket, 500, "", ""),
        _ => Provider::work(number, body, socket),
    });
    let server = recording_through(&provider);
    let streamed = with(chat("hello"), json!({"stream": true}));
    server.call(&streamed).refused(424, "semula_upstream_error");
    let retry = format!("/api/v1/pending/{}/retry", id(&server.pending()[0]));
    assert_eq!(
        server.post(&retry, &json!({})).expect(200)["answerer_on"],
        true
    );
    assert_eq!(server.ask("hello").content(), "answer 2");
}

#[test]
fn the_breaker_pauses_a_failing_upstream() {
    let provider = Provider::replying(500, "");
    let server = recording_through(&provider);
    server.configure(json!({"max_failures": 2}));
    server.ask("one").refused(424, "semula_upstream_error");
    server.ask("two").refused(424, "semula_upstream_error");
    let error = server.ask("three").refused(424, "semula_answerer_failed");
    let message = error["error"]["message"].as_str().unwrap();
    assert!(message.starts_with("The upstream is paused"), "{message}");
    assert_eq!(provider.calls(), 2);
}

#[test]
fn embeddings_that_work_do_not_hide_a_broken_answerer_from_the_breaker() {
    let (provider, stand_in) = (Provider::working(), StandIn::broken());
    let server = Setup::new()
        .upstream(&provider)
        .answerer(&stand_in)
        .start_answering();
    server.configure(json!({"record_through": true, "max_failures": 2, "fail_fast": true}));
    server.ask("one").refused(424, "semula_answerer_failed");
    server
        .post("/v1/embeddings", &json!({"model": "e", "input": "a"}))
        .expect(200);
    server.ask("two").refused(424, "semula_answerer_failed");
    assert_eq!(server.ask("three").expect(424)["reason"], "paused");
}
