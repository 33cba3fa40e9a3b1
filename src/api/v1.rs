//! The routes that apps call.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, Request};
use axum::response::Response;
use serde_json::{Value, json};

use super::app::App;
use super::body::{Arriving, run_in};
use super::places::Stay;
use super::{answers, reply};
use crate::call::{Answer, Time};
use crate::dialect::{self, Dialect, Incoming};
use crate::policy::action;
use crate::service::{Call, Lane, Permit, Principal, Project, Resolved};
use crate::wire::{Code, Problem, Result};

type Calling<'p> = Permit<'p, action::Call>;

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
        let (project, rest) = match rest
            .strip_prefix("projects/")
            .and_then(|rest| rest.split_once('/'))
        {
            Some((project, rest)) => (Some(project.to_owned()), rest),
            None => (None, rest),
        };
        // The Anthropic SDK adds a `/v1` of its own to the base URL.
        let endpoint = match rest
            .strip_prefix("v1/")
            .unwrap_or(rest)
            .trim_end_matches('/')
        {
            "chat/completions" => Endpoint::Call(Dialect::Chat),
            "responses" => Endpoint::Call(Dialect::Responses),
            "messages" => Endpoint::Call(Dialect::Messages),
            "models" => Endpoint::Models,
            other => other
                .strip_prefix("models/")
                .map_or(Endpoint::Unknown, |id| Endpoint::Model(id.into())),
        };
        Some(Self { project, endpoint })
    }

    pub fn dialect(&self) -> Dialect {
        if let Endpoint::Call(dialect) = self.endpoint {
            dialect
        } else {
            Dialect::Chat
        }
    }
}

pub async fn respond(
    app: &App,
    who: &Principal,
    route: Route,
    request: Request<Body>,
    stay: Stay,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let permit = app.service.gate.permit(who)?;
    let in_header = head
        .headers
        .get("x-semula-project")
        .map(|value| value.to_str().unwrap_or_default());
    let project = route.project.as_deref().or(in_header).unwrap_or(who.home());
    let project = app.service.calls.project(&permit, project).await?;
    let body = Arriving::new(&head.headers, body);
    // The headers point into the connection's buffer, which a held call should not keep.
    drop(head.headers);
    match (route.endpoint, head.method) {
        (Endpoint::Call(dialect), Method::POST) => {
            call(app, permit, project, dialect, body, stay).await
        }
        (Endpoint::Models, Method::GET) => list_models(&project),
        (Endpoint::Model(escaped), Method::GET) => get_model(&project, &escaped),
        (Endpoint::Unknown, _) => Err(reply::no_such_route()),
        _ => Err(reply::wrong_method()),
    }
}

/// The whole way of a call: body, dialect, service, and back.
async fn call(
    app: &App,
    permit: Calling<'_>,
    project: Arc<Project>,
    dialect: Dialect,
    body: Arriving,
    stay: Stay,
) -> Result<Response> {
    let received = app
        .intake
        .read(&app.service.gate, permit.principal(), body)
        .await?;
    let body = received.json().await?;
    let earlier = earlier_answers(app, &permit, &project, dialect, &body).await?;
    let Incoming {
        request,
        n,
        stream,
        writer,
    } = received
        .work(|| dialect.parse(body, &earlier, Time::now(), Answer::expand))
        .await??;
    let patterns = project.settings.has_patterns().then_some(Lane::Patterns);
    let lane = patterns.or(received.lane());
    let call = run_in(lane, || Call::new(project, request, n)).await?;
    let Resolved { answers, differs } = app.service.calls.call(permit, call).await?;
    // Freed before a wait that may be long.
    drop((received, earlier));
    let response = answers::send(writer, stream, answers, stay).await?;
    Ok(reply::with_list(
        response,
        "x-semula-differs",
        differs.names(),
    ))
}

/// The answers that the body names by their ids instead of repeating them.
async fn earlier_answers(
    app: &App,
    permit: &Calling<'_>,
    project: &Project,
    dialect: Dialect,
    body: &Value,
) -> Result<dialect::Resolved> {
    let mut earlier = dialect::Resolved::new();
    for reference in dialect.references(body)? {
        if !earlier.contains_key(&reference.answer) {
            let found = Box::pin(
                app.service
                    .calls
                    .referenced(permit, project, reference.answer),
            )
            .await?;
            let needed =
                found.map(|(request, answer)| (reference.is_previous.then_some(request), answer));
            earlier.extend(needed.map(|needed| (reference.answer, needed)));
        }
    }
    Ok(earlier)
}

fn list_models(project: &Project) -> Result<Response> {
    let models: Value = project.models.iter().map(|id| model(id)).collect();
    reply::json(
        200,
        &json!({"object": "list", "data": models, "has_more": false}),
    )
}

fn get_model(project: &Project, escaped: &str) -> Result<Response> {
    let id = percent_encoding::percent_decode_str(escaped).decode_utf8_lossy();
    let missing = || {
        Problem::new(
            Code::MODEL_NOT_FOUND,
            "This model is not listed. SEMULA_MODELS sets the list.",
        )
    };
    let id = project
        .models
        .iter()
        .find(|listed| **listed == id)
        .ok_or_else(missing)?;
    reply::json(200, &model(id))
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
