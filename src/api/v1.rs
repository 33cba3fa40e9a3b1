//! The routes that apps call.

use std::collections::HashMap;

use axum::body::Body;
use axum::http::{HeaderValue, Method, Request};
use axum::response::Response;
use serde_json::{Value, json};

use super::body::Arriving;
use super::front::App;
use super::{held_stream, reply};
use crate::call::{Answer, Served, Time};
use crate::dialect::{Dialect, Incoming, Writer};
use crate::policy::Principal;
use crate::service::{Answers, Call, Code, Problem, Resolved, Result};
use crate::store::CallOutcome;

pub struct Route {
    project: Option<String>,
    endpoint: Endpoint,
}

enum Endpoint {
    Call(Dialect),
    Models,
    Model(String),
    Unknown,
}

impl Route {
    /// `None` outside `/v1`.
    pub fn parse(path: &str) -> Option<Self> {
        let rest = path.strip_prefix("/v1/")?;
        let (project, rest) = match rest.strip_prefix("projects/").and_then(|rest| rest.split_once('/')) {
            Some((project, rest)) => (Some(project.to_owned()), rest),
            None => (None, rest),
        };
        // The Anthropic SDK adds a `/v1` of its own to the base URL.
        let endpoint = match rest.strip_prefix("v1/").unwrap_or(rest).trim_end_matches('/') {
            "chat/completions" => Endpoint::Call(Dialect::Chat),
            "responses" => Endpoint::Call(Dialect::Responses),
            "messages" => Endpoint::Call(Dialect::Messages),
            "models" => Endpoint::Models,
            other => other.strip_prefix("models/").map_or(Endpoint::Unknown, |id| Endpoint::Model(id.into())),
        };
        Some(Self { project, endpoint })
    }

    pub fn dialect(&self) -> Dialect {
        if let Endpoint::Call(dialect) = self.endpoint { dialect } else { Dialect::Chat }
    }
}

pub async fn respond(app: &App, who: &Principal, route: Route, request: Request<Body>) -> Result<Response> {
    let (service, (head, body)) = (&app.service, request.into_parts());
    let permit = service.permit(who)?;
    let in_header = head.headers.get("x-semula-project").map(|value| value.to_str().unwrap_or_default());
    let project = route.project.as_deref().or(in_header).or(who.project.as_deref()).unwrap_or("default");
    let project = service.project(&permit, project).await?;

    let dialect = match (route.endpoint, head.method) {
        (Endpoint::Call(dialect), Method::POST) => dialect,
        (Endpoint::Models, Method::GET) => {
            let models: Value = service.models(&permit, &project).iter().map(|id| model(id)).collect();
            return Ok(reply::json(200, &json!({"object": "list", "data": models, "has_more": false})));
        }
        (Endpoint::Model(escaped), Method::GET) => {
            let id = percent_encoding::percent_decode_str(&escaped).decode_utf8_lossy();
            let missing =
                || Problem::new(Code::MODEL_NOT_FOUND, "This model is not listed. SEMULA_MODELS sets the list.");
            let id = service.models(&permit, &project).iter().find(|listed| **listed == id).ok_or_else(missing)?;
            return Ok(reply::json(200, &model(id)));
        }
        (Endpoint::Unknown, _) => return Err(reply::no_such_route()),
        _ => return Err(reply::wrong_method()),
    };

    let received = app.intake.read(service, who, Arriving::new(&head.headers, body)).await?;
    let body = received.json()?;
    let mut resolved = HashMap::new();
    for reference in dialect.references(&body)? {
        if !resolved.contains_key(&reference.answer) {
            let found = Box::pin(service.referenced(&permit, &project, reference.answer)).await?;
            let needed = found.map(|(request, answer)| (reference.is_previous.then_some(request), answer));
            resolved.extend(needed.map(|needed| (reference.answer, needed)));
        }
    }
    let Incoming { request, n, stream, writer } =
        received.work(|| dialect.parse(body, &resolved, Time::now(), Answer::expand))?;
    let call = received.work(|| Call::new(project, request, n));
    let Resolved { answers, differs } = service.call(permit, call).await?;
    drop((received, resolved, head.headers));
    let response = match answers {
        Answers::Hit(served) => whole_reply(writer, stream, &served, CallOutcome::Hit),
        Answers::Held(held) if stream => Box::pin(held_stream::respond(writer, held)).await?,
        Answers::Held(held) => whole_reply(writer, false, &Box::pin(held.wait()).await?, CallOutcome::Recorded),
    };
    Ok(reply::with_list(response, "x-semula-differs", differs.names()))
}

pub fn whole_reply(mut writer: Writer, stream: bool, served: &[Served], outcome: CallOutcome) -> Response {
    let mut response = match served.first().filter(|_| stream) {
        Some(first) => reply::events(writer.open(first.id) + &writer.finish(served)),
        None => reply::of_type(reply::JSON, writer.plain(served)),
    };
    response.headers_mut().insert("x-semula-outcome", HeaderValue::from_static(outcome.as_str()));
    response
}

/// Has the fields that either vendor's SDK reads.
fn model(id: &str) -> Value {
    json!({
        "id": id,
        "object": "model",
        "created": 0,
        "owned_by": "semula",
        "type": "model",
        "display_name": id,
        "created_at": "1970-01-01T00:00:00Z",
    })
}
