//! `semula answerer try` and `probe` with an upstream, and through them the guards of its request.

use serde_json::{Value, json};

use crate::support::{Ran, Setup, StandIn, Webhook};

const KEY: &str = "canary-key-0123";

fn completion(message: Value) -> String {
    let choice = json!({"index": 0, "message": message, "finish_reason": "stop"});
    json!({"object": "chat.completion", "choices": [choice]}).to_string()
}

fn saying(content: &str) -> Webhook {
    let message = json!({"role": "assistant", "content": content});
    Webhook::replying(200, &completion(message))
}

fn calling(provider: &Webhook) -> Setup {
    let url = format!("{}/canary-path/v1/?api-version=1", provider.url);
    Setup::on_sqlite()
        .env("SEMULA_UPSTREAM_URL", &url)
        .env("SEMULA_UPSTREAM_KEY", KEY)
}

fn attempt(setup: &Setup, flags: &[&str]) -> Ran {
    let ran = setup.run(&[&["answerer", "try"], flags].concat());
    assert!(!setup.data_dir().exists(), "something was stored");
    assert!(!format!("{ran:?}").contains("canary"), "{ran:?}");
    ran
}

#[track_caller]
fn failure(setup: &Setup) -> String {
    attempt(setup, &[]).exits(1).stdout
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
fn the_request(provider: &Webhook) -> (String, Value) {
    let [request] = &provider.received()[..] else {
        panic!("not one request")
    };
    let body = serde_json::from_str(&request.body).unwrap();
    (request.head.clone(), body)
}

#[test]
fn an_upstream_alone_is_tried_with_its_key_and_the_named_model() {
    let provider = saying("Paris\x1b[2J");
    let ran = attempt(&calling(&provider), &["--model", "small"]).exits(0);
    assert_has(
        &ran.stdout,
        &["\nanswered in ", "content  Paris\\u{1b}[2J\n"],
    );
    let (head, body) = the_request(&provider);
    assert!(head.starts_with("post /canary-path/v1/chat/completions?api-version=1 http/1.1\r\n"));
    assert_has(&head, &[&format!("\r\nauthorization: bearer {KEY}\r\n")]);
    assert!(!head.contains("accept-encoding"));
    let question = "In one word, what is the capital of France?";
    assert_eq!(
        body,
        json!({"model": "small", "messages": [{"role": "user", "content": question}]})
    );
}

#[test]
fn beside_an_answerer_the_upstream_is_tried_only_on_request() {
    let (provider, stand_in) = (saying("upstream"), StandIn::new("echo command"));
    let setup = calling(&provider).answerer(&stand_in);
    assert_has(&attempt(&setup, &[]).exits(0).stdout, &["content  command"]);
    for flags in [&["--upstream"][..], &["--model", "m"]] {
        assert_has(
            &attempt(&setup, flags).exits(0).stdout,
            &["content  upstream"],
        );
    }
    assert_eq!((stand_in.runs(), provider.received().len()), (1, 2));

    let without = Setup::on_sqlite().answerer(&stand_in);
    let hosted = calling(&provider)
        .env("SEMULA_HOSTED", "1")
        .env("SEMULA_API_KEY", "0123456789abcdef");
    for setup in [without, hosted] {
        let ran = attempt(&setup, &["--upstream"]).exits(78);
        assert_has(&ran.stderr, &["no upstream to try"]);
    }
    assert_eq!((stand_in.runs(), provider.received().len()), (1, 2));
}

#[test]
fn an_embedding_can_be_tried() {
    let reply = json!({"data": [{"index": 0, "embedding": [0.5, 0.25, -1.0]}]});
    let provider = Webhook::replying(200, &reply.to_string());
    let ran = attempt(&calling(&provider), &["--embeddings", "--model", "e"]).exits(0);
    assert_has(&ran.stdout, &["to embed: Paris is", "vector   3 numbers\n"]);
    let (head, body) = the_request(&provider);
    assert!(head.starts_with("post /canary-path/v1/embeddings?api-version=1 "));
    assert_eq!(
        body,
        json!({"model": "e", "input": ["Paris is the capital of France."]})
    );
}

#[test]
fn a_tool_call_is_judged_and_never_asked_for_twice() {
    let function = json!({"name": "get_weather", "arguments": r#"{"city":"Paris"}"#});
    let call = json!({"id": "c", "type": "function", "function": function});
    let message = json!({"role": "assistant", "tool_calls": [call]});
    let able = Webhook::replying(200, &completion(message));
    let ran = attempt(&calling(&able), &["--tools"]).exits(0);
    assert_has(&ran.stdout, &["call     get_weather {"]);

    let unable = saying("sunny");
    let ran = attempt(&calling(&unable), &["--tools"]).exits(4);
    assert_has(&ran.stdout, &["content  sunny", "\"valid\": false"]);
    assert_eq!(the_request(&unable).1["tool_choice"], "required");
}

#[test]
fn a_providers_error_is_shown_capped_masked_and_escaped() {
    let echo = Webhook::new(|request, socket| {
        let behind = "sk-proj-canary0123456789abcdefghijklmnop";
        let words = format!("Bad key\x1b[2J {behind}\n{}", request.head);
        Webhook::reply(socket, 401, &words)
    });
    assert_has(
        &failure(&calling(&echo)),
        &[
            "upstream_status 401",
            "Check SEMULA_UPSTREAM_KEY",
            "reply| Bad key\\u{1b}[2J [REDACTED]",
            "reply| post /[REDACTED]/v1/chat/completions?api-version=1",
        ],
    );
    let short_key = Webhook::replying(404, "no model for canary");
    assert_has(
        &failure(&calling(&short_key).env("SEMULA_UPSTREAM_KEY", "canary")),
        &["with --model", "reply| no model for [REDACTED]"],
    );
    let long = Webhook::replying(500, &("x ".repeat(8192) + "more"));
    let shown = failure(&calling(&long));
    assert!(shown.contains("x x") && !shown.contains("more"), "{shown}");
}

#[test]
fn each_fault_of_a_provider_is_named_after_one_request() {
    let raw = |sent: &'static str| Webhook::new(move |_, socket| socket.write_all(sent.as_bytes()));
    let busy = raw("HTTP/1.1 429 No\r\nretry-after: 3\r\ncontent-length: 4\r\n\r\nslow");
    let cut = raw("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{");
    let html = Webhook::replying(200, "<html>canary-path</html>");
    for (provider, expected) in [
        (busy, &["upstream_status 429", "3.0 s", "reply| slow"][..]),
        (cut, &["upstream_cut"]),
        (raw(""), &["upstream_unreachable"]),
        (html, &["upstream_no_answer", "reply| <html>[REDACTED]"]),
        (saying(KEY), &["upstream_secret"]),
    ] {
        assert_has(&failure(&calling(&provider)), expected);
        assert_eq!(provider.received().len(), 1);
    }
}

#[test]
fn an_answer_may_hold_a_plain_url_and_a_placeholder_key() {
    let provider = Webhook::new(|request, socket| {
        let host = request
            .head
            .lines()
            .find_map(|it| it.strip_prefix("host: "));
        let content = format!("Use http://{}/v1 and sk-no-key-required", host.unwrap());
        let message = json!({"role": "assistant", "content": content});
        Webhook::reply(socket, 200, &completion(message))
    });
    let url = format!("{}/v1", provider.url);
    let setup = Setup::on_sqlite()
        .env("SEMULA_UPSTREAM_URL", &url)
        .env("SEMULA_UPSTREAM_KEY", "sk-no-key-required");
    assert_has(&attempt(&setup, &[]).exits(0).stdout, &[&url]);
}

#[test]
fn the_upstreams_key_follows_no_redirect_and_no_proxy() {
    let elsewhere = saying("elsewhere");
    let moved = format!(
        "HTTP/1.1 307 Moved\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n",
        elsewhere.url
    );
    let provider = Webhook::new(move |_, socket| socket.write_all(moved.as_bytes()));
    let setup = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"]
        .iter()
        .fold(calling(&provider), |it, name| it.env(name, &elsewhere.url));
    assert_has(&failure(&setup), &["upstream_status 307"]);
    assert!(elsewhere.received().is_empty());
}

#[test]
fn an_upstream_gets_a_request_only_with_a_trusted_certificate() {
    let (trusted, certificate) = Webhook::with_tls("127.0.0.1");
    let (untrusted, _) = Webhook::with_tls("127.0.0.1");
    for (provider, expected, requests) in [
        (trusted, "reply| over TLS", 1),
        (untrusted, "upstream_unreachable", 0),
    ] {
        let setup = calling(&provider).env("SSL_CERT_FILE", "roots.pem");
        std::fs::write(setup.dir().join("roots.pem"), &certificate).unwrap();
        assert_has(&failure(&setup), &[expected]);
        assert_eq!(provider.received().len(), requests);
    }
}

#[test]
fn a_command_neither_gets_the_upstreams_secrets_nor_may_print_its_key() {
    let provider = saying("unused");
    let listing = attempt(&calling(&provider).answerer(&StandIn::new("env")), &[]).exits(0);
    assert!(listing.stdout.contains("PATH=") && !listing.stdout.contains("UPSTREAM"));
    let knowing = StandIn::new(&format!("echo {KEY}"));
    let setup = calling(&provider).answerer(&knowing);
    assert_has(&failure(&setup), &["secret_in_output"]);
}

#[test]
fn the_probe_has_nothing_to_measure_for_an_upstream() {
    let provider = saying("unused");
    let ran = calling(&provider).run(&["answerer", "probe"]).exits(78);
    assert_has(&ran.stderr, &["nothing to measure", "an upstream"]);
    assert!(provider.received().is_empty());
}
