//! What the front lets through to a route, and as whom.

use axum::body::{Body, to_bytes};
use axum::http::Request;
use serde_json::{Value, json};

use crate::api::front::Front;
use crate::api::places::Stay;
use crate::policy::Quotas;
use crate::service::tests::{OPERATOR_KEY, Server};

const LOCAL: (&str, &str) = ("host", "localhost:8080");
const AS_OPERATOR: &[(&str, &str)] = &[LOCAL, ("x-api-key", OPERATOR_KEY)];

struct Site {
    front: Front,
    _server: Server,
}

impl Site {
    async fn start(settings: &[(&str, &str)]) -> Self {
        let server = Server::start(settings).await;
        let quotas = Quotas {
            entries: None,
            bytes: None,
            parked_per_project: None,
            body_bytes: None,
            import_bytes: None,
        };
        Self {
            front: Front::new(server.service.clone(), quotas),
            _server: server,
        }
    }

    /// `line` is a method and a path.
    async fn send(&self, line: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Value {
        let (method, path) = line.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(path);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let request = request.body(body.into()).unwrap();
        let reply = self.front.respond(request, Stay::Long).await;
        let bytes = to_bytes(reply.into_body(), usize::MAX).await.unwrap();
        serde_json::from_slice(&bytes).unwrap()
    }

    /// The code of the refusal, or "ok".
    async fn verdict(&self, line: &str, headers: &[(&str, &str)]) -> String {
        code(&self.send(line, headers, "").await).into()
    }
}

fn code(reply: &Value) -> &str {
    reply["error"]["code"].as_str().unwrap_or("ok")
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_server_answers_only_to_a_loopback_host_and_to_no_origin() {
    let open = Site::start(&[]).await;
    for (host, expected) in [
        ("LocalHost", "ok"),
        ("127.0.0.2:1", "ok"),
        ("[::1]:8080", "ok"),
        ("localhost.example", "host_not_allowed"),
        ("192.0.2.1", "host_not_allowed"),
        ("", "host_not_allowed"),
    ] {
        let verdict = open.verdict("GET /v1/models", &[("host", host)]).await;
        assert_eq!(verdict, expected, "{host}");
    }
    let from_a_page = [LOCAL, ("origin", "null")];
    assert_eq!(
        open.verdict("GET /health", &from_a_page).await,
        "origin_not_allowed"
    );

    let keyed = Site::start(&[("SEMULA_API_KEY", OPERATOR_KEY)]).await;
    let by_name = [("host", "semula.example"), ("x-api-key", OPERATOR_KEY)];
    assert_eq!(keyed.verdict("GET /v1/models", &by_name).await, "ok");
}

#[tokio::test(flavor = "multi_thread")]
async fn all_but_reading_the_health_needs_a_key_in_either_header() {
    let site = Site::start(&[("SEMULA_API_KEY", OPERATOR_KEY)]).await;
    assert_eq!(
        site.send("GET /health", &[], "").await,
        json!({"status": "ok"})
    );
    for line in ["POST /health", "GET /api/v1/status", "GET /v1/models"] {
        assert_eq!(site.verdict(line, &[]).await, "invalid_api_key", "{line}");
    }
    for (name, scheme, expected) in [
        ("authorization", "Bearer ", "ok"),
        ("authorization", "bEARER  ", "ok"),
        ("authorization", "Digest ", "invalid_api_key"),
        ("x-api-key", "", "ok"),
    ] {
        let header = (name, &*format!("{scheme}{OPERATOR_KEY}"));
        let verdict = site.verdict("GET /api/v1/status", &[header]).await;
        assert_eq!(verdict, expected, "{name}: {scheme}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_post_outside_the_admin_api_is_an_apps_call_to_the_wrong_address() {
    let site = Site::start(&[]).await;
    for (line, expected) in [
        ("POST /chat/completions", "not_found"),
        ("POST /health", "not_found"),
        ("GET /chat/completions", "not_found"),
        ("POST /metrics", "method_not_allowed"),
        ("POST /api/v1/status", "method_not_allowed"),
    ] {
        assert_eq!(site.verdict(line, AS_OPERATOR).await, expected, "{line}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn what_the_operator_writes_is_a_persons_and_what_a_token_writes_is_an_agents() {
    let site = Site::start(&[]).await;
    let token = json!({"name": "agent", "scope": "admin"}).to_string();
    let token = site.send("POST /api/v1/tokens", AS_OPERATOR, token).await;
    let token = token["token"].as_str().unwrap();
    for (key, origin) in [(OPERATOR_KEY, "human"), (token, "agent")] {
        let entry = json!({
            "request": {"model": "m", "messages": [{"role": "user", "content": origin}]},
            "response": {"content": "Hello"},
        });
        let (line, headers) = (
            "POST /api/v1/projects/default/entries",
            [LOCAL, ("x-api-key", key)],
        );
        let written = site.send(line, &headers, entry.to_string()).await;
        assert_eq!(written["origin"], origin, "{written}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_body_that_is_no_json_is_blamed_on_its_encoding_if_it_has_one() {
    let site = Site::start(&[]).await;
    for (encoding, body, expected) in [
        ("Identity", &b"{"[..], "invalid_json"),
        ("br", b"{", "unsupported_encoding"),
        ("identity", b"\x1f\x8b", "unsupported_encoding"),
        ("br", br#"{"mode": "replay"}"#, "ok"),
    ] {
        let headers = [AS_OPERATOR, &[("content-encoding", encoding)]].concat();
        let reply = site.send("PUT /api/v1/mode", &headers, body).await;
        assert_eq!(code(&reply), expected, "{encoding}");
    }
}
