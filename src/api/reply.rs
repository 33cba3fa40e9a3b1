//! Making HTTP responses.

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use crate::call::shorten;
use crate::dialect::Dialect;
use crate::wire::{Code, Problem, Result};

pub const JSON: &str = "application/json";

pub fn of_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn json(status: u16, reply: &impl Serialize) -> Result<Response> {
    let text = serde_json::to_string(reply).map_err(|_| Problem::internal())?;
    Ok(json_text(status, text))
}

fn json_text(status: u16, text: String) -> Response {
    let mut response = of_type(JSON, text);
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    response
}

pub fn events(body: impl Into<Body>) -> Response {
    let mut response = of_type("text/event-stream", body);
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    // Asks a proxy in front not to hold back the events that keep a held call alive.
    response
        .headers_mut()
        .insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

/// Adds a header with the first of these items, if there are any. They may be a caller's text, and
/// are escaped.
pub fn with_list<'a>(
    mut response: Response,
    name: &'static str,
    items: impl Iterator<Item = &'a str>,
) -> Response {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    let escaped = |item| utf8_percent_encode(&shorten(item, 64), ESCAPED).to_string();
    let list = items.take(20).map(escaped).collect::<Vec<_>>().join(", ");
    if !list.is_empty() {
        response
            .headers_mut()
            .extend(HeaderValue::try_from(list).map(|list| (HeaderName::from_static(name), list)));
    }
    response
}

pub fn problem(dialect: Dialect, problem: Problem) -> Response {
    let mut response = json_text(problem.code.0, dialect.error_body(&problem).to_string());
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// The problem goes along, for `front.rs` to count refused callers.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = problem(Dialect::Chat, self.clone());
        response.extensions_mut().insert(self);
        response
    }
}

pub fn no_such_route() -> Problem {
    let message = "There is no such route. Apps call /v1/chat/completions, /v1/responses, \
                   /v1/messages, /v1/embeddings or /v1/models, and the admin API is under \
                   /api/v1.";
    Problem::new(Code::NOT_FOUND, message)
}

pub fn wrong_method() -> Problem {
    Problem::new(
        Code::METHOD_NOT_ALLOWED,
        "This route does not take that method.",
    )
}
