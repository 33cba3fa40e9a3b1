//! The webhook, against loopback servers that misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{PATIENCE, Server, Setup, Webhook};

const CHUNKED: &[u8] = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

fn calling(webhook: &Webhook) -> Setup {
    Setup::new().env(
        "SEMULA_ANSWERER_URL",
        &format!("{}/answer?token=t0", webhook.url),
    )
}

/// The reason and status of the failure of one call, which stays parked.
#[track_caller]
fn failure(setup: Setup) -> Value {
    let server = setup.start_answering();
    server.configure(json!({"fail_fast": true}));
    server.ask("hello").refused(424, "semula_answerer_failed");
    let row = server.wait_for_failure();
    server
        .answer(&row, &json!({"content": "by hand"}))
        .expect(200);
    json!([row["answerer"]["reason"], row["answerer"]["status"]])
}

/// Sends a byte now and then until the caller hangs up, and then says so.
fn trickle() -> (Webhook, mpsc::Receiver<()>) {
    let (hung_up, has_hung_up) = mpsc::channel();
    let webhook = Webhook::new(move |_, socket| {
        socket.write_all(CHUNKED)?;
        while socket.write_all(b"1\r\nx\r\n").is_ok() {
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = hung_up.send(());
        Ok(())
    });
    (webhook, has_hung_up)
}

fn trusting(setup: Setup, certificate: &str) -> Setup {
    std::fs::write(setup.dir().join("roots.pem"), certificate).unwrap();
    setup.env("SSL_CERT_FILE", "roots.pem")
}

fn answer(server: &Server) -> String {
    server.ask("hello").content().to_owned()
}

#[test]
fn one_post_carries_the_input_and_the_bearer() {
    let webhook = Webhook::replying(201, r#"{"content": "from the hook"}"#);
    let server = calling(&webhook)
        .env("SEMULA_ANSWERER_BEARER", "bearer-0123")
        .start_answering();
    assert_eq!(answer(&server), "from the hook");
    let [request] = &webhook.received()[..] else {
        panic!("not one request")
    };
    assert!(
        request
            .head
            .starts_with("post /answer?token=t0 http/1.1\r\n")
    );
    assert!(
        request
            .head
            .contains("\r\nauthorization: bearer bearer-0123\r\n")
    );
    assert!(
        request
            .head
            .contains("\r\ncontent-type: application/json\r\n")
    );
    assert!(!request.head.contains("accept-encoding"));
    let input: Value = serde_json::from_str(&request.body).unwrap();
    assert_eq!(
        (
            &input["request"]["messages"][0]["content"],
            &input["attempt"]
        ),
        (&json!("hello"), &json!(1))
    );
}

#[test]
fn a_redirect_is_not_followed() {
    for status in [302, 307] {
        let elsewhere = Webhook::replying(200, "followed");
        let response = format!(
            "HTTP/1.1 {status} Moved\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n",
            elsewhere.url
        );
        let webhook = Webhook::new(move |_, socket| socket.write_all(response.as_bytes()));
        assert_eq!(failure(calling(&webhook)), json!(["http_status", status]));
        assert!(elsewhere.received().is_empty());
    }
}

#[test]
fn a_500_is_a_failure_and_is_not_retried() {
    let webhook = Webhook::replying(500, r#"{"content": "not an answer"}"#);
    assert_eq!(failure(calling(&webhook)), json!(["http_status", 500]));
    assert_eq!(webhook.received().len(), 1);
}

#[test]
fn a_dropped_connection_is_a_failure_and_is_not_retried() {
    for sent in [
        "",
        "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\nhalf an ans",
    ] {
        let webhook = Webhook::new(move |_, socket| socket.write_all(sent.as_bytes()));
        assert_eq!(failure(calling(&webhook)), json!(["unreachable", null]));
        assert_eq!(webhook.received().len(), 1);
    }
}

#[test]
fn an_empty_reply_is_a_failure() {
    assert_eq!(
        failure(calling(&Webhook::replying(204, ""))),
        json!(["no_output", null])
    );
}

#[test]
fn a_trickle_that_never_ends_meets_the_deadline() {
    let (webhook, _) = trickle();
    assert_eq!(
        failure(calling(&webhook).env("SEMULA_ANSWERER_TIMEOUT", "1")),
        json!(["timeout", null])
    );
}

#[test]
fn an_answer_by_hand_hangs_up_on_the_webhook() {
    let (webhook, has_hung_up) = trickle();
    let server = calling(&webhook).start_answering();
    let held = server.ask_in_background("hello");
    crate::support::wait_until("the request", || webhook.received().len() == 1);
    server
        .answer(
            &server.wait_for_pending(1)[0],
            &json!({"content": "by hand"}),
        )
        .expect(200);
    assert_eq!(held.join().unwrap().content(), "by hand");
    has_hung_up.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn a_reply_is_capped_like_stdout() {
    let exact = "x".repeat(1 << 20);
    assert!(answer(&calling(&Webhook::replying(200, &exact)).start_answering()) == exact);
    let endless = Webhook::new(|_, socket| {
        socket.write_all(CHUNKED)?;
        loop {
            write!(socket, "1000\r\n{}\r\n", "x".repeat(0x1000))?;
        }
    });
    for webhook in [
        Webhook::replying(200, &format!("{exact}x")),
        Webhook::replying(200, &exact.repeat(2)),
        endless,
    ] {
        assert_eq!(failure(calling(&webhook)), json!(["output_too_long", null]));
    }
}

#[test]
fn a_compressed_reply_is_not_decompressed() {
    const GZIPPED_HI: &[u8] =
        b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xcb\xc8\x04\0\xac\x2a\x93\xd8\x02\0\0\0";
    let webhook = Webhook::new(|_, socket: &mut dyn Write| {
        write!(
            socket,
            "HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: {}\r\n\r\n",
            GZIPPED_HI.len()
        )?;
        socket.write_all(GZIPPED_HI)
    });
    assert_eq!(failure(calling(&webhook)), json!(["not_utf8", null]));
}

#[test]
fn a_trusted_certificate_is_accepted() {
    let (webhook, certificate) = Webhook::with_tls("127.0.0.1");
    assert_eq!(
        answer(&trusting(calling(&webhook), &certificate).start_answering()),
        "over TLS"
    );
}

#[test]
fn an_untrusted_or_misnamed_certificate_gets_no_request() {
    let (untrusted, _) = Webhook::with_tls("127.0.0.1");
    let (misnamed, certificate) = Webhook::with_tls("other.example");
    for webhook in [untrusted, misnamed] {
        assert_eq!(
            failure(trusting(calling(&webhook), &certificate)),
            json!(["unreachable", null])
        );
        assert!(webhook.received().is_empty());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn without_roots_http_works_and_https_does_not_start() {
    assert_eq!(
        answer(&trusting(calling(&Webhook::replying(200, "plain")), "").start_answering()),
        "plain"
    );
    let rootless = trusting(calling(&Webhook::with_tls("127.0.0.1").0), "");
    assert!(
        rootless
            .run(&["serve"])
            .exits(78)
            .stderr
            .contains("SSL_CERT_FILE")
    );
    assert!(
        rootless
            .run(&["--check"])
            .exits(78)
            .stdout
            .contains("error[webhook-no-roots]")
    );
}

#[test]
fn proxy_variables_are_ignored() {
    let (webhook, proxy) = (
        Webhook::replying(200, "direct"),
        Webhook::replying(200, "through the proxy"),
    );
    let names = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"];
    let setup = names
        .iter()
        .fold(calling(&webhook), |setup, name| setup.env(name, &proxy.url));
    assert_eq!(answer(&setup.start_answering()), "direct");
    assert!(proxy.received().is_empty());
}

#[test]
fn a_reply_that_holds_the_bearer_or_the_url_is_a_failure() {
    let echo = Webhook::new(|request, socket| Webhook::reply(socket, 200, &request.head));
    assert_eq!(
        failure(calling(&echo).env("SEMULA_ANSWERER_BEARER", "bearer-0123")),
        json!(["secret_in_output", null])
    );

    // As PHP writes JSON, with each slash escaped.
    let own_url = Webhook::new(|request, socket| {
        let host = request
            .head
            .lines()
            .find_map(|line| line.strip_prefix("host: "))
            .unwrap();
        Webhook::reply(
            socket,
            200,
            &format!(r#"{{"content": "http:\/\/{host}\/answer?token=t0"}}"#),
        )
    });
    assert_eq!(
        failure(calling(&own_url)),
        json!(["secret_in_output", null])
    );
}

/// A webhook that is busy: the kernel takes the connection, and nothing reads from it.
fn not_reading(timeout: &str) -> (TcpListener, Server) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = Setup::new()
        .env("SEMULA_ANSWERER_URL", &url)
        .env("SEMULA_ANSWERER_TIMEOUT", timeout)
        .start_answering();
    server.configure(json!({"fail_fast": true}));
    (listener, server)
}

/// More than a socket takes unread.
fn large_prompt() -> String {
    "word ".repeat(200_000)
}

#[test]
fn a_webhook_may_take_over_30_s_to_read_a_large_request() {
    let (listener, server) = not_reading("100");
    let call = server.ask_in_background(&large_prompt());
    let (mut socket, _) = listener.accept().unwrap();
    // The delay is what is tested.
    std::thread::sleep(Duration::from_secs(34));
    assert!(!call.is_finished(), "{}", server.log());
    let mut request = BufReader::new(&socket);
    let head = request.by_ref().lines().map(Result::unwrap);
    let length = head
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse::<usize>().ok())
        .sum();
    request.read_exact(&mut vec![0; length]).unwrap();
    Webhook::reply(&mut socket, 200, "at last").unwrap();
    assert_eq!(call.join().unwrap().content(), "at last");
}

#[test]
fn a_webhook_that_never_reads_meets_the_deadline() {
    let (_listener, server) = not_reading("1");
    server
        .ask(&large_prompt())
        .refused(424, "semula_answerer_failed");
    assert_eq!(server.wait_for_failure()["answerer"]["reason"], "timeout");
}
