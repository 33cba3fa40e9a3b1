//! One request to the upstream, against a loopback server that a test plays by hand.

use std::future::{pending, ready};
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

use crate::policy::tests::Machine;
use crate::runner::{Endpoint, Posted, Upstream, retry_after};

const KEY: &str = "key-0123456789";

struct Link {
    listener: TcpListener,
    upstream: Upstream,
}

type Connection = BufReader<TcpStream>;

impl Link {
    async fn new(changes: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let settings = format!("U_URL=http://{address}/v1; U_KEY={KEY}; {changes}");
        let approved = Machine::new().evaluate(&settings).approved.unwrap();
        let upstream = Upstream::new(&approved, vec!["the-operators".into()]);
        Self {
            listener,
            upstream: upstream.unwrap().unwrap(),
        }
    }

    async fn post(&self, endpoint: Endpoint) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        told(
            self.upstream
                .post(endpoint, b"{}".into(), deadline, pending())
                .await,
        )
    }

    async fn accept(&self) -> Connection {
        BufReader::new(self.listener.accept().await.unwrap().0)
    }

    /// One call on a new connection, which is returned open.
    async fn call(&self, endpoint: Endpoint, response: &[u8]) -> (String, Connection) {
        tokio::join!(self.post(endpoint), async {
            let mut connection = self.accept().await;
            respond(&mut connection, response).await;
            connection
        })
    }

    fn has_no_new_connection(self) -> bool {
        self.listener.into_std().unwrap().accept().is_err()
    }
}

async fn respond(connection: &mut Connection, response: &[u8]) {
    while connection.read_line(&mut String::new()).await.unwrap() > 2 {}
    connection.read_exact(&mut [0; 2]).await.unwrap();
    // A reply that is too long is hung up on.
    let _ = connection.write_all(response).await;
}

fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn told(posted: Posted) -> String {
    match posted {
        Posted::Replied(printed) => format!("{} bytes", printed.text().len()),
        Posted::Busy(wait) => format!("busy for {wait:?}"),
        Posted::Failed(failure) => match failure.status {
            Some(status) => format!("{} {status}", failure.reason.code()),
            None => failure.reason.code().to_owned(),
        },
        Posted::Cancelled => "cancelled".to_owned(),
    }
}

#[tokio::test]
async fn each_ending_of_a_request_has_its_reason_and_none_is_sent_again() {
    // The body of an error never comes, and is not waited for.
    let head = |rest: &str| format!("HTTP/1.1 {rest}\r\ncontent-length: 9\r\n\r\n").into_bytes();
    let split = r#"{"a": [null, true, -1, 1, 0.5], "ch\u0075nks": ["key-01234", "56789"]}"#;
    for (response, expected) in [
        (ok("x".repeat(100)), "100 bytes"),
        (ok("x".repeat(101)), "upstream_too_long"),
        (ok(" "), "upstream_no_answer"),
        (ok(b"\xff"), "upstream_no_answer"),
        (ok(KEY.replace('-', r"\u002d")), "upstream_secret"),
        (ok(split), "upstream_secret"),
        (ok("the-operators"), "upstream_secret"),
        (head("500 No"), "upstream_status 500"),
        (head("503 No\r\nretry-after: 0"), "upstream_status 503"),
        (head("307 No\r\nlocation: /v2"), "upstream_status 307"),
        (head("429 No"), "busy for 1s"),
        (head("429 No\r\nRetry-After: 7"), "busy for 7s"),
        (head("429 No\r\nretry-after-ms: 20"), "busy for 20ms"),
        (b"not HTTP\r\n\r\n".to_vec(), "upstream_unreachable"),
    ] {
        let link = Link::new("!site limits.output_bytes = 100").await;
        assert_eq!(link.call(Endpoint::Chat, &response).await.0, expected);
        assert!(link.has_no_new_connection(), "{expected}");
    }
}

#[tokio::test]
async fn a_kept_connection_that_breaks_under_a_request_does_not_send_it_again() {
    let half = b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    for (sent, expected) in [(&b""[..], "upstream_unreachable"), (half, "upstream_cut")] {
        let link = Link::new("").await;
        let (_, mut kept) = link.call(Endpoint::Chat, &ok("1")).await;
        let breaking = async move { respond(&mut kept, sent).await };
        assert_eq!(
            tokio::join!(link.post(Endpoint::Chat), breaking).0,
            expected
        );
        assert!(link.has_no_new_connection());
    }
}

#[tokio::test]
async fn a_connection_is_used_again_and_closed_once_it_is_idle() {
    let link = Link::new("").await;
    let ((_, mut kept), reply) = (link.call(Endpoint::Chat, &ok("1")).await, ok("22"));
    let (second, ()) = tokio::join!(link.post(Endpoint::Chat), respond(&mut kept, &reply));
    assert_eq!(second, "2 bytes");
    let closing = tokio::time::timeout(Duration::from_secs(30), kept.read(&mut [0])).await;
    assert_eq!(closing.unwrap().unwrap(), 0);
    assert_eq!(link.call(Endpoint::Chat, &ok("333")).await.0, "3 bytes");
}

#[tokio::test]
async fn a_connection_that_the_upstream_closed_while_idle_fails_no_call() {
    let link = Link::new("").await;
    for _ in 0..3 {
        let (ending, mut kept) = link.call(Endpoint::Chat, &ok("1")).await;
        assert_eq!(ending, "1 bytes");
        kept.shutdown().await.unwrap();
        assert_eq!(kept.read(&mut [0]).await.unwrap(), 0);
    }
}

#[tokio::test]
async fn nothing_is_sent_after_the_deadline_or_once_cancelled() {
    let (link, now) = (Link::new("").await, Instant::now());
    let late = link
        .upstream
        .post(Endpoint::Chat, Vec::new(), now, pending());
    assert_eq!(told(late.await), "upstream_timeout");
    let later = now + Duration::from_secs(60);
    let unwanted = link
        .upstream
        .post(Endpoint::Chat, Vec::new(), later, ready(()));
    assert_eq!(told(unwanted.await), "cancelled");
    assert!(link.has_no_new_connection());
}

#[tokio::test]
async fn a_reply_that_stalls_ends_at_the_timeout_whatever_deadline_is_given() {
    let link = Link::new("U_TIMEOUT=500ms").await;
    let stalled = b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf";
    let (ending, mut connection) = link.call(Endpoint::Chat, stalled).await;
    assert_eq!(ending, "upstream_timeout");
    assert_eq!(connection.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn a_long_reply_is_searched_to_its_end() {
    let numbers = "-0.012345678,\n".repeat(300_000);
    for endpoint in [Endpoint::Chat, Endpoint::Embeddings] {
        for (last, expected) in [("model", "4200009 bytes"), (KEY, "upstream_secret")] {
            let reply = ok(format!("[{numbers}\"{last}\"]"));
            assert_eq!(Link::new("").await.call(endpoint, &reply).await.0, expected);
        }
    }
}

#[test]
fn the_wait_after_a_429_is_read_as_the_sdks_read_it() {
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(784_111_770);
    for (milliseconds, retry_after, expected) in [
        (None, None, 1000),
        (Some("250"), Some("9"), 250),
        (Some("soon"), Some("9"), 9000),
        (None, Some("0"), 0),
        (None, Some("1.5"), 1500),
        (None, Some("Sun, 06 Nov 1994 08:49:37 GMT"), 7000),
        (None, Some("Sun, 06 Nov 1994 08:00:00 GMT"), 0),
        (None, Some("Fri, 31 Dec 9999 23:59:59 GMT"), 86_400_000),
        (None, Some("1e300"), 86_400_000),
        (Some("-5"), Some("NaN"), 1000),
        (Some("inf"), Some(""), 1000),
    ] {
        let wait = retry_after::wait(milliseconds, retry_after, now);
        assert_eq!(wait.as_millis(), expected, "{retry_after:?}");
    }
}
