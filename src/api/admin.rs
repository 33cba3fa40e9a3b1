//! The admin API. A handler only picks a request apart; the service decides.

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::response::Response;
use axum::routing::{get, post};
use serde_json::Value;

use super::body::{Arriving, Received};
use super::front::App;
use super::{bundle, reply};
use crate::policy::{Action, Permit, Principal, PrincipalKind};
use crate::service::{Code, Fields, Payload, Problem, Result, Service};
use crate::store::Origin;

pub fn router(app: Arc<App>) -> Router {
    let api = Router::new()
        .route("/status", get(status))
        .route("/mode", get(get_mode).put(set_mode))
        .route("/projects", get(list_projects).post(create_project))
        .route("/projects/{id}", get(get_project).patch(update_project).delete(delete_project))
        .route("/projects/{id}/runs", post(start_run))
        .route("/projects/{id}/entries", get(list_entries).post(upsert_entry))
        .route("/projects/{id}/test-match", post(test_match))
        .route("/projects/{id}/export", get(bundle::export))
        .route("/import", post(bundle::import))
        .route("/entries/{id}", get(get_entry).put(update_entry).delete(delete_entry))
        .route("/entries/{id}/history", get(entry_history))
        .route("/pending", get(list_pending))
        .route("/pending/claim", post(claim_next))
        .route("/pending/{id}", get(get_pending))
        .route("/pending/{id}/answer", post(answer_pending))
        .route("/log", get(call_log))
        .route("/log/stats", get(call_stats))
        .route("/audit", get(audit_log))
        .route("/tokens", get(list_tokens).post(create_token))
        .route("/tokens/{id}/revoke", post(revoke_token));
    let root = Router::new().nest("/api/v1", api).route("/metrics", get(metrics));
    #[cfg(feature = "mcp")]
    let root = root.route("/mcp", post(super::mcp::respond)).route("/mcp/", post(super::mcp::respond));
    root.method_not_allowed_fallback(async || reply::wrong_method())
        .fallback(async || reply::no_such_route())
        .with_state(app)
}

/// An authenticated request whose body is still unread.
pub struct Asked {
    pub app: Arc<App>,
    pub who: Principal,
    /// The path's `{id}`, if it has one.
    pub id: String,
    pub query: String,
    body: std::sync::Mutex<Arriving>,
}

impl FromRequest<Arc<App>> for Asked {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let who = head.extensions.remove::<Principal>().ok_or_else(Problem::internal)?;
        let id = Path::<String>::from_request_parts(&mut head, app).await.map(|Path(id)| id).unwrap_or_default();
        let (query, body) = (head.uri.query().unwrap_or_default().into(), Arriving::new(&head.headers, body).into());
        Ok(Self { app: app.clone(), who, id, query, body })
    }
}

impl Asked {
    pub fn service(&self) -> &Service {
        &self.app.service
    }

    pub fn permit<A: Action>(&self) -> Result<Permit<'_, A>> {
        self.service().permit(&self.who)
    }

    pub async fn body(&self) -> Result<Received> {
        let body = self.body.lock().map(|mut body| std::mem::take(&mut *body)).unwrap_or_default();
        self.app.intake.read(self.service(), &self.who, body).await
    }

    /// The query string and the JSON body together.
    pub async fn fields(&self) -> Result<Fields> {
        Ok(self.body().await?.fields()?.with_query(&self.query))
    }

    /// The operator key is taken for a person's, and a token for an agent's.
    fn origin(&self) -> Origin {
        if self.who.kind == PrincipalKind::Operator { Origin::Human } else { Origin::Agent }
    }
}

pub fn ok(value: Result<Value>) -> Result<Response> {
    Ok(reply::json(200, &value?))
}

async fn status(asked: Asked) -> Result<Response> {
    ok(asked.service().status(asked.permit()?).await)
}

async fn get_mode(asked: Asked) -> Result<Response> {
    ok(asked.service().get_mode(asked.permit()?, asked.fields().await?).await)
}

async fn set_mode(asked: Asked) -> Result<Response> {
    ok(asked.service().set_mode(asked.permit()?, asked.fields().await?).await)
}

async fn list_projects(asked: Asked) -> Result<Response> {
    ok(asked.service().list_projects(asked.permit()?, asked.fields().await?).await)
}

async fn create_project(asked: Asked) -> Result<Response> {
    Ok(reply::json(201, &asked.service().create_project(asked.permit()?, asked.fields().await?).await?))
}

async fn get_project(asked: Asked) -> Result<Response> {
    ok(asked.service().get_project(asked.permit()?, &asked.id).await)
}

async fn update_project(asked: Asked) -> Result<Response> {
    ok(asked.service().update_project(&asked.who, &asked.id, asked.fields().await?).await)
}

async fn delete_project(asked: Asked) -> Result<Response> {
    ok(asked.service().delete_project(asked.permit()?, &asked.id, asked.fields().await?).await)
}

async fn start_run(asked: Asked) -> Result<Response> {
    ok(asked.service().start_run(asked.permit()?, &asked.id).await)
}

async fn list_entries(asked: Asked) -> Result<Response> {
    ok(asked.service().list_entries(asked.permit()?, &asked.id, asked.fields().await?).await)
}

async fn upsert_entry(asked: Asked) -> Result<Response> {
    let (permit, fields) = (asked.permit()?, asked.fields().await?);
    let (is_new, entry) = asked.service().upsert_entry(permit, &asked.id, fields, asked.origin()).await?;
    Ok(reply::json(if is_new { 201 } else { 200 }, &entry))
}

async fn test_match(asked: Asked) -> Result<Response> {
    ok(asked.service().test_match(asked.permit()?, &asked.id, asked.fields().await?).await)
}

async fn get_entry(asked: Asked) -> Result<Response> {
    ok(asked.service().get_entry(asked.permit()?, &asked.id).await)
}

async fn update_entry(asked: Asked) -> Result<Response> {
    ok(asked.service().update_entry(asked.permit()?, &asked.id, asked.fields().await?).await)
}

async fn delete_entry(asked: Asked) -> Result<Response> {
    ok(asked.service().delete_entry(asked.permit()?, &asked.id, asked.fields().await?).await)
}

async fn entry_history(asked: Asked) -> Result<Response> {
    ok(asked.service().entry_history(asked.permit()?, &asked.id).await)
}

async fn list_pending(asked: Asked) -> Result<Response> {
    ok(asked.service().list_pending(asked.permit()?, asked.fields().await?).await)
}

async fn claim_next(asked: Asked) -> Result<Response> {
    ok(asked.service().claim_next(asked.permit()?, asked.fields().await?).await)
}

async fn get_pending(asked: Asked) -> Result<Response> {
    ok(asked.service().get_pending(asked.permit()?, &asked.id).await)
}

async fn answer_pending(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    let mut received = asked.body().await?;
    received.json()?;
    let text = String::from_utf8(std::mem::take(&mut received.bytes));
    let text = text.map_err(|_| Problem::new(Code::INVALID_JSON, "The body must be UTF-8."))?;
    ok(asked.service().answer_pending(permit, &asked.id, Payload::Json(text), asked.origin()).await)
}

async fn call_log(asked: Asked) -> Result<Response> {
    ok(asked.service().call_log(asked.permit()?, asked.fields().await?).await)
}

async fn call_stats(asked: Asked) -> Result<Response> {
    ok(asked.service().call_stats(asked.permit()?, asked.fields().await?).await)
}

async fn audit_log(asked: Asked) -> Result<Response> {
    ok(asked.service().audit_log(asked.permit()?, asked.fields().await?).await)
}

async fn list_tokens(asked: Asked) -> Result<Response> {
    ok(asked.service().list_tokens(asked.permit()?, asked.fields().await?).await)
}

async fn create_token(asked: Asked) -> Result<Response> {
    Ok(reply::json(201, &asked.service().create_token(asked.permit()?, asked.fields().await?).await?))
}

async fn revoke_token(asked: Asked) -> Result<Response> {
    ok(asked.service().revoke_token(asked.permit()?, &asked.id).await)
}

async fn metrics(asked: Asked) -> Result<Response> {
    let text = asked.service().metrics_text(asked.permit()?).await?;
    Ok(reply::of_type("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}
