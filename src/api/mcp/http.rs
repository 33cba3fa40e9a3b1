//! `/mcp`: each tool is one method of the service, under the same permit as its REST route.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, Method, Request};
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Map, Value};

use super::{Adapter, Backend, Outcome};
use crate::api::admin::Asked;
use crate::dialect::Dialect;
use crate::policy::Principal;
use crate::service::{Code, Fields, Payload, Problem, Result, Service};
use crate::store::Origin;

/// Below the minute after which clients commonly give up on a tool.
const DEFAULT_WAIT_SECONDS: u32 = 25;

/// Keeps no session: every message brings its own credential, and any replica can take it.
pub async fn respond(headers: HeaderMap, asked: Asked) -> Result<Response> {
    let received = asked.body().await?;
    // Read by our own parser first, for its limits.
    let message = received.json()?.to_string();
    let mut request = Request::new(Body::from(message));
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);

    // The front door has judged the host and the size already.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let caller = Caller { service: asked.app.service.clone(), who: asked.who };
    let transport = StreamableHttpService::new(
        move || Ok(Adapter(caller.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    Ok(transport.handle(request).await.map(Body::new))
}

#[derive(Clone)]
struct Caller {
    service: Arc<Service>,
    who: Principal,
}

impl Backend for Caller {
    async fn call(&self, tool: &str, mut arguments: Map<String, Value>) -> Outcome {
        if tool == "wait_for_pending" && arguments.get("wait").is_none_or(Value::is_null) {
            arguments.insert("wait".into(), DEFAULT_WAIT_SECONDS.into());
        }
        let done = async { Box::pin(self.run(tool, Fields::from_json(arguments.into())?)).await };
        done.await.map_err(|problem| Dialect::Chat.error_body(&problem))
    }
}

impl Caller {
    async fn run(&self, tool: &str, mut fields: Fields) -> Result<Value> {
        let (service, who) = (&self.service, &self.who);
        match tool {
            "get_status" => {
                let permit = service.permit(who)?;
                fields.finish()?;
                service.status(permit).await
            }
            "list_projects" => service.list_projects(service.permit(who)?, fields).await,
            "get_project_settings" => {
                let (permit, project) = (service.permit(who)?, self.project(&mut fields)?);
                fields.finish()?;
                service.get_project(permit, &project).await
            }
            "update_project_settings" => service.update_project(who, &self.project(&mut fields)?, fields).await,
            "list_pending" | "wait_for_pending" => service.list_pending(service.permit(who)?, fields).await,
            "get_pending" => {
                let (permit, id) = (service.permit(who)?, id(&mut fields, "pending_id")?);
                fields.finish()?;
                service.get_pending(permit, &id).await
            }
            "claim_next" => service.claim_next(service.permit(who)?, fields).await,
            "answer_pending" => {
                let (permit, id) = (service.permit(who)?, id(&mut fields, "pending_id")?);
                let response: Value = fields.required("response", r#"a payload, such as {"content": "Hello"}"#)?;
                fields.finish()?;
                service.answer_pending(permit, &id, Payload::Json(response.to_string()), Origin::Agent).await
            }
            "list_entries" => service.list_entries(service.permit(who)?, &self.project(&mut fields)?, fields).await,
            "get_entry" => {
                let (permit, id) = (service.permit(who)?, id(&mut fields, "entry_id")?);
                fields.finish()?;
                service.get_entry(permit, &id).await
            }
            "upsert_entry" => {
                let (permit, project) = (service.permit(who)?, self.project(&mut fields)?);
                service.upsert_entry(permit, &project, fields, Origin::Agent).await.map(|(_, entry)| entry)
            }
            "update_entry" => service.update_entry(service.permit(who)?, &id(&mut fields, "entry_id")?, fields).await,
            "delete_entry" => service.delete_entry(service.permit(who)?, &id(&mut fields, "entry_id")?, fields).await,
            "test_match" => service.test_match(service.permit(who)?, &self.project(&mut fields)?, fields).await,
            _ => Err(Problem::new(Code::NOT_FOUND, "There is no such tool.")),
        }
    }

    /// The project asked for, else the token's, else `default`.
    fn project(&self, fields: &mut Fields) -> Result<String> {
        let asked = fields.optional("project", "a project's id")?;
        Ok(asked.or_else(|| self.who.project.clone()).unwrap_or_else(|| "default".into()))
    }
}

fn id(fields: &mut Fields, name: &'static str) -> Result<String> {
    fields.required(name, "an id, as a list shows it")
}
