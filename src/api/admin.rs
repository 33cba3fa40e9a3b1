//! The routes of the admin API. The service's method says which permit and which request each
//! takes.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::response::Response;
use axum::routing::{get, post};

use super::app::App;
use super::asked::Asked;
use super::{bundle, reply};
use crate::service::Payload;
use crate::wire::{Code, Problem, Result};

pub fn router(app: Arc<App>) -> Router {
    let api = Router::new()
        .route("/status", get(status))
        .route("/mode", get(get_mode).put(set_mode))
        .route("/projects", get(list_projects).post(create_project))
        .route(
            "/projects/{id}",
            get(get_project)
                .patch(update_project)
                .delete(delete_project),
        )
        .route("/projects/{id}/runs", post(start_run))
        .route("/projects/{id}/scopes/{name}/reset", post(reset_scope))
        .route("/projects/{id}/upstream", get(get_upstream))
        .route("/projects/{id}/upstream/reset", post(reset_upstream))
        .route(
            "/projects/{id}/entries",
            get(list_entries).post(upsert_entry),
        )
        .route("/projects/{id}/test-match", post(test_match))
        .route("/projects/{id}/export", get(bundle::export))
        .route("/import", post(bundle::import))
        .route(
            "/entries/{id}",
            get(get_entry).put(update_entry).delete(delete_entry),
        )
        .route("/entries/{id}/history", get(entry_history))
        .route("/pending", get(list_pending))
        .route("/pending/claim", post(claim_next))
        .route("/pending/{id}", get(get_pending).delete(drop_pending))
        .route("/pending/{id}/retry", post(retry_pending))
        .route("/pending/{id}/answer", post(answer_pending))
        .route("/log", get(call_log))
        .route("/log/stats", get(call_stats))
        .route("/spend", get(spend))
        .route("/audit", get(audit_log))
        .route("/tokens", get(list_tokens).post(create_token))
        .route("/tokens/{id}/revoke", post(revoke_token));
    let root = Router::new()
        .nest("/api/v1", api)
        .route("/metrics", get(metrics));
    #[cfg(feature = "mcp")]
    let root = root
        .route("/mcp", post(super::mcp::respond))
        .route("/mcp/", post(super::mcp::respond));
    root.method_not_allowed_fallback(async || reply::wrong_method())
        .fallback(async || reply::no_such_route())
        .with_state(app)
}

async fn status(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().projects.status(permit);
    reply::json(200, &done.await?)
}

async fn get_mode(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().projects.get_mode(permit, request);
    reply::json(200, &done.await?)
}

async fn set_mode(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().projects.set_mode(permit, request);
    reply::json(200, &done.await?)
}

async fn list_projects(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().projects.list(permit, request);
    reply::json(200, &done.await?)
}

async fn create_project(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().projects.create(permit, request);
    reply::json(201, &done.await?)
}

async fn get_project(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().projects.get(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn update_project(asked: Asked) -> Result<Response> {
    let request = asked.request().await?;
    let done = asked
        .service()
        .projects
        .update(&asked.who, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn delete_project(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().projects.delete(permit, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn start_run(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().projects.start_run(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn reset_scope(
    path: std::result::Result<Path<(String, String)>, PathRejection>,
    asked: Asked,
) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let Path((project, name)) = path.map_err(|_| Problem::invalid_scope())?;
    let calls = &asked.service().calls;
    reply::json(
        200,
        &calls.reset_scope(permit, &project, &name, request).await?,
    )
}

async fn get_upstream(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().projects.upstream(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn reset_upstream(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let projects = &asked.service().projects;
    reply::json(
        200,
        &projects.reset_upstream(permit, &asked.id, request).await?,
    )
}

async fn list_entries(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().entries.list(permit, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn upsert_entry(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let entries = &asked.service().entries;
    let (is_new, entry) = entries
        .upsert(permit, &asked.id, request, asked.origin())
        .await?;
    reply::json(if is_new { 201 } else { 200 }, &entry)
}

async fn test_match(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().calls.test_match(permit, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn get_entry(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().entries.get(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn update_entry(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let entries = &asked.service().entries;
    let done = entries.update(permit, &asked.id, request, asked.origin());
    reply::json(200, &done.await?)
}

async fn delete_entry(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().entries.delete(permit, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn entry_history(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().entries.history(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn list_pending(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().pending.list(permit, request);
    reply::json(200, &done.await?)
}

async fn claim_next(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().pending.claim_next(permit, request);
    reply::json(200, &done.await?)
}

async fn get_pending(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().pending.get(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn answer_pending(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let mut received = asked.body().await?;
    received.json().await?;
    let text = String::from_utf8(std::mem::take(&mut received.bytes));
    let text = text.map_err(|_| Problem::new(Code::INVALID_JSON, "The body must be UTF-8."))?;
    let answering = &asked.service().answering;
    let done = answering.answer_pending(permit, &asked.id, Payload::Json(text), asked.origin());
    reply::json(200, &done.await?)
}

async fn retry_pending(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().steering.retry(permit, &asked.id, request);
    reply::json(200, &done.await?)
}

async fn drop_pending(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let steering = &asked.service().steering;
    reply::json(200, &steering.drop_call(permit, &asked.id, request).await?)
}

async fn call_log(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().reports.call_log(permit, request);
    reply::json(200, &done.await?)
}

async fn call_stats(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().reports.call_stats(permit, request);
    reply::json(200, &done.await?)
}

async fn spend(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().reports.spend(permit, request);
    reply::json(200, &done.await?)
}

async fn audit_log(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().reports.audit_log(permit, request);
    reply::json(200, &done.await?)
}

async fn list_tokens(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().tokens.list(permit, request);
    reply::json(200, &done.await?)
}

async fn create_token(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let done = asked.service().tokens.create(permit, request);
    reply::json(201, &done.await?)
}

async fn revoke_token(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let done = asked.service().tokens.revoke(permit, &asked.id);
    reply::json(200, &done.await?)
}

async fn metrics(asked: Asked) -> Result<Response> {
    let text = asked.service().reports.metrics(asked.permit()?).await?;
    Ok(reply::of_type(
        "application/openmetrics-text; version=1.0.0; charset=utf-8",
        text,
    ))
}
