//! The door that every request comes through: the guards, then the credential, then the route.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, Request};
use axum::response::Response;
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use serde_json::json;

use super::body::Intake;
use super::v1::Route;
use super::{admin, reply, v1};
use crate::dialect::Dialect;
use crate::policy::{Principal, PrincipalKind, Role};
use crate::service::{Code, Problem, Result, Service, built_in, looks_like_ours};

/// What a handler works with.
pub struct App {
    pub service: Arc<Service>,
    pub intake: Intake,
}

pub struct Front {
    app: Arc<App>,
    admin: TowerToHyperService<Router>,
    /// Whether `/v1` needs no key.
    is_open: bool,
}

impl Front {
    pub fn new(service: Arc<Service>, is_open: bool) -> Self {
        let app = Arc::new(App { intake: Intake::new(service.quotas.body_bytes), service });
        Self { admin: TowerToHyperService::new(admin::router(app.clone())), app, is_open }
    }

    pub async fn respond(&self, request: Request<Body>) -> Response {
        let route = Route::parse(request.uri().path());
        let dialect = route.as_ref().map_or(Dialect::Chat, Route::dialect);
        let posted_to = (request.method() == Method::POST).then(|| request.uri().clone());
        let problem = match self.dispatch(route, request).await {
            Ok(response) => return response,
            Err(problem) => problem,
        };
        if let Some(uri) = posted_to.filter(|uri| !is_for_admin(uri.path())) {
            Box::pin(self.app.service.note_refusal(uri.path(), &problem)).await;
        }
        reply::problem(dialect, problem)
    }

    async fn dispatch(&self, route: Option<Route>, mut request: Request<Body>) -> Result<Response> {
        if request.headers().contains_key(ORIGIN) {
            let message = "semula takes no request from a web page. Send it without an Origin header.";
            return Err(Problem::new(Code::ORIGIN_NOT_ALLOWED, message));
        }
        if request.uri().path() == "/health" && matches!(*request.method(), Method::GET | Method::HEAD) {
            Box::pin(self.app.service.check_storage()).await?;
            return Ok(reply::json(200, &json!({"status": "ok"})));
        }
        if self.is_open && !names_loopback(request.headers()) {
            let message = "Without SEMULA_API_KEY, semula answers only to localhost or a loopback address as the Host.";
            return Err(Problem::new(Code::HOST_NOT_ALLOWED, message));
        }
        let who = self.identify(request.headers(), route.is_some() && self.is_open).await?;
        if let Some(route) = route {
            return v1::respond(&self.app, &who, route, request).await;
        }
        if request.method() == Method::POST && !is_for_admin(request.uri().path()) {
            return Err(reply::no_such_route());
        }
        request.extensions_mut().insert(who);
        Box::pin(self.admin.call(request)).await.map_err(|never| match never {})
    }

    async fn identify(&self, headers: &HeaderMap, is_open: bool) -> Result<Principal> {
        let bearer = headers.get(AUTHORIZATION).and_then(|value| {
            let (scheme, key) = value.as_bytes().split_at_checked("Bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"Bearer ").then(|| key.trim_ascii())
        });
        let keys = [bearer, headers.get("x-api-key").map(|value| value.as_bytes())];
        let mut refusal = None;
        // An app's key for the real provider is ignored where no key is needed. One of ours is always judged.
        for key in keys.into_iter().flatten().filter(|key| !is_open || looks_like_ours(key)) {
            match self.app.service.authenticate(key).await {
                Err(problem) if problem.code == Code::INVALID_API_KEY => refusal = Some(problem),
                known => return known,
            }
        }
        match refusal {
            Some(problem) => Err(problem),
            None if is_open => Ok(built_in(PrincipalKind::Open, Role::Record, None)),
            None => {
                let message =
                    "This needs a key: send the operator key or a token as `Authorization: Bearer` or `X-API-Key`.";
                Err(Problem::new(Code::INVALID_API_KEY, message))
            }
        }
    }
}

/// Any other POST is an app's call, if perhaps to the wrong address.
fn is_for_admin(path: &str) -> bool {
    path.starts_with("/api/v1/") || ["/mcp", "/mcp/", "/metrics"].contains(&path)
}

/// A page on a name that was made to resolve to loopback still sends its own name.
fn names_loopback(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_start_matches('[').trim_end_matches(']');
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
