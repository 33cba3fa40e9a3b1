//! The routes that apps call.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, Request};
use axum::response::Response;
use serde_json::{Value, json};

use super::app::App;
use super::body::{Arriving, Received, run_in};
use super::places::Stay;
use super::route::{Endpoint, Route, without_scope};
use super::{answers, reply};
use crate::call::{Answer, Time};
use crate::dialect::{self, Dialect, Incoming, read_embeddings};
use crate::policy::action;
use crate::service::{Batch, Call, Lane, Permit, Principal, Project, Resolved, Witness};
use crate::wire::{Code, Problem, Result};

type Calling<'p> = Permit<'p, action::Call>;

/// The body of a call that has been read, and what it takes to keep.
struct Posted {
    received: Received,
    body: Value,
}

/// Sets `witness` as soon as the call's project and scope are known.
pub async fn respond(
    app: &App,
    who: &Principal,
    route: Route,
    request: Request<Body>,
    stay: Stay,
    witness: &mut Witness,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let permit = app.service.gate.permit(who)?;
    let in_header = head
        .headers
        .get("x-semula-project")
        .map(|value| value.to_str().unwrap_or_default());
    let project = route.project.as_deref().or(in_header).unwrap_or(who.home());
    let project = app.service.calls.project(&permit, project).await?;
    let scope = route.scope(&head.headers)?;
    if head.method == Method::POST {
        let path = || without_scope(head.uri.path());
        *witness = app.service.calls.witness(&permit, &project, scope, path)?;
    }
    let body = Arriving::new(&head.headers, body);
    // The headers point into the connection's buffer, which a held call should not keep.
    drop(head.headers);
    let posted = read(app, who, body, route.deployment);
    match (route.endpoint, head.method) {
        (Endpoint::Call(dialect), Method::POST) => {
            call(app, permit, project, dialect, posted.await?, stay, witness).await
        }
        (Endpoint::Embeddings, Method::POST) => {
            Box::pin(embed(app, permit, project, posted.await?, stay, witness)).await
        }
        (Endpoint::CountTokens(dialect), Method::POST) => {
            Box::pin(count_tokens(app, permit, &project, dialect, posted.await?)).await
        }
        (Endpoint::Models, Method::GET) => list_models(&project),
        (Endpoint::Model(id), Method::GET) => get_model(&project, &id),
        (Endpoint::Unknown, _) => Err(reply::no_such_route()),
        _ => Err(reply::wrong_method()),
    }
}

async fn read(app: &App, who: &Principal, body: Arriving, model: Option<String>) -> Result<Posted> {
    let received = app.intake.read(&app.service.gate, who, body).await?;
    let mut body = received.json().await?;
    if let (Some(model), Some(fields)) = (model, body.as_object_mut()) {
        fields.insert("model".into(), model.into());
    }
    Ok(Posted { received, body })
}

/// The whole way of a call: body, dialect, service, and back.
async fn call(
    app: &App,
    permit: Calling<'_>,
    project: Arc<Project>,
    dialect: Dialect,
    Posted { received, body }: Posted,
    stay: Stay,
    witness: &Witness,
) -> Result<Response> {
    let earlier = earlier_answers(app, &permit, &project, dialect, &body).await?;
    let Incoming {
        request,
        n,
        stream,
        writer,
    } = received
        .work(|| dialect.parse(body, &earlier, Time::now(), Answer::expand))
        .await??;
    let lane = keying_lane(&project, &received);
    let call = run_in(lane, || Call::new(project, request, dialect.into(), n)).await?;
    let call = call.with(witness.clone());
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

async fn embed(
    app: &App,
    permit: Calling<'_>,
    project: Arc<Project>,
    Posted { received, body }: Posted,
    stay: Stay,
    witness: &Witness,
) -> Result<Response> {
    let (request, writer) = received.work(|| read_embeddings(body)).await??;
    let lane = keying_lane(&project, &received);
    let batch = run_in(lane, || Batch::new(project, request, witness.clone())).await?;
    let vectors = app.service.calls.embed(&permit, batch).await?;
    drop(received);
    answers::send_vectors(&app.service, writer, vectors, stay).await
}

/// Where a request is redacted and keyed, if that must not hold up other calls.
fn keying_lane(project: &Project, received: &Received) -> Option<Lane> {
    let patterns = project.settings.has_patterns().then_some(Lane::Patterns);
    patterns.or(received.lane())
}

/// The estimate that a reply has where no count was recorded. Nobody is asked.
async fn count_tokens(
    app: &App,
    permit: Calling<'_>,
    project: &Project,
    dialect: Dialect,
    Posted { received, body }: Posted,
) -> Result<Response> {
    let earlier = earlier_answers(app, &permit, project, dialect, &body).await?;
    let parse = || dialect.parse(body, &earlier, Time::now(), Answer::expand);
    let tokens = received.work(parse).await??.request.prompt_tokens();
    let count = match dialect {
        Dialect::Responses => json!({"object": "response.input_tokens", "input_tokens": tokens}),
        Dialect::Chat | Dialect::Messages => json!({"input_tokens": tokens}),
    };
    reply::json(200, &count)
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

fn get_model(project: &Project, id: &str) -> Result<Response> {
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
