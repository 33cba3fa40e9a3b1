//! What every request passes, in this order: the guards against web pages, the gate, the route.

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

use super::app::App;
use super::body::Intake;
use super::places::Stay;
use super::route::{Route, without_scope};
use super::{admin, reply, v1};
use crate::dialect::Dialect;
use crate::policy::Quotas;
use crate::service::{Service, Witness};
use crate::wire::replies::Health;
use crate::wire::{Code, Problem, Result};

pub struct Front {
    app: Arc<App>,
    admin: TowerToHyperService<Router>,
}

impl Front {
    pub fn new(service: Arc<Service>, quotas: Quotas) -> Self {
        let app = Arc::new(App {
            intake: Intake::new(quotas.body_bytes, quotas.import_bytes),
            service,
        });
        Self {
            admin: TowerToHyperService::new(admin::router(app.clone())),
            app,
        }
    }

    pub async fn respond(&self, request: Request<Body>, stay: Stay) -> Response {
        let route = Route::parse(request.uri().path());
        let dialect = route.as_ref().map_or(Dialect::Chat, Route::dialect);
        let posted_to = (request.method() == Method::POST).then(|| request.uri().clone());
        let mut witness = Witness::default();
        let problem = match self.dispatch(route, request, stay, &mut witness).await {
            Ok(response) => return response,
            Err(problem) => problem,
        };
        if let Some(uri) = posted_to.filter(|uri| !is_for_admin(uri.path())) {
            let calls = &self.app.service.calls;
            Box::pin(calls.note_problem(&without_scope(uri.path()), &witness, &problem)).await;
        }
        Box::pin(self.app.service.evidence.note_refusal(&problem)).await;
        reply::problem(dialect, problem)
    }

    async fn dispatch(
        &self,
        route: Option<Route>,
        mut request: Request<Body>,
        stay: Stay,
        witness: &mut Witness,
    ) -> Result<Response> {
        if request.headers().contains_key(ORIGIN) {
            let message =
                "semula takes no request from a web page. Send it without an Origin header.";
            return Err(Problem::new(Code::ORIGIN_NOT_ALLOWED, message));
        }
        if request.uri().path() == "/health"
            && matches!(*request.method(), Method::GET | Method::HEAD)
        {
            Box::pin(self.app.service.check_health()).await?;
            return reply::json(
                200,
                &Health {
                    status: "ok".into(),
                },
            );
        }
        let gate = &self.app.service.gate;
        if gate.is_open() && !names_loopback(request.headers()) {
            let message = "Without SEMULA_API_KEY, semula answers only to localhost or a loopback \
                           address as the Host.";
            return Err(Problem::new(Code::HOST_NOT_ALLOWED, message));
        }
        let who = gate
            .identify(keys(request.headers()), route.is_some())
            .await?;
        if let Some(route) = route {
            return v1::respond(&self.app, &who, route, request, stay, witness).await;
        }
        if request.method() == Method::POST && !is_for_admin(request.uri().path()) {
            return Err(reply::no_such_route());
        }
        request.extensions_mut().insert(who);
        let Ok(mut response) = Box::pin(self.admin.call(request)).await;
        if let Some(problem) = response.extensions_mut().remove() {
            Box::pin(self.app.service.evidence.note_refusal(&problem)).await;
        }
        Ok(response)
    }
}

fn keys(headers: &HeaderMap) -> [Option<&[u8]>; 3] {
    let bearer = headers.get(AUTHORIZATION).and_then(|value| {
        let (scheme, key) = value.as_bytes().split_at_checked("Bearer ".len())?;
        scheme
            .eq_ignore_ascii_case(b"Bearer ")
            .then(|| key.trim_ascii())
    });
    let header = |name| headers.get(name).map(|value| value.as_bytes());
    [bearer, header("x-api-key"), header("api-key")]
}

/// Any other POST is an app's call, if perhaps to the wrong address.
fn is_for_admin(path: &str) -> bool {
    path.starts_with("/api/v1/") || ["/mcp", "/mcp/", "/metrics"].contains(&path)
}

/// An attacker can point a web page's name at 127.0.0.1, but the browser still sends that name as
/// `Host`.
fn names_loopback(headers: &HeaderMap) -> bool {
    let authority = headers
        .get(HOST)
        .and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority
            .host()
            .trim_start_matches('[')
            .trim_end_matches(']');
        host.eq_ignore_ascii_case("localhost")
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
    })
}
