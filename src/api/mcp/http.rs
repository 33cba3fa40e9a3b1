//! `/mcp`: each tool is one method of the service, under the same permit as its REST route.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, Method, Request};
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Map, Value, json};

use super::tools::Name;
use super::{Adapter, Backend, Outcome};
use crate::api::asked::Asked;
use crate::dialect::Dialect;
use crate::model::Origin;
use crate::policy::Action;
use crate::service::{Payload, Permit, Principal, Service};
use crate::wire::requests::{
    AnswerArgument, EntryArgument, ListPending, PendingArgument, ProjectArgument,
};
use crate::wire::{Fields, Readable, Result, Unread, field};

/// Below the minute after which clients commonly give up on a tool.
const DEFAULT_WAIT_SECONDS: u32 = 25;

/// Keeps no session: every message brings its own credential, and any replica can take it.
pub async fn respond(headers: HeaderMap, asked: Asked) -> Result<Response> {
    let received = asked.body().await?;
    // Read by our own parser first, for its limits.
    let message = received.json().await?.to_string();
    let mut request = Request::new(Body::from(message));
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);

    // `front.rs` has judged the host and the size already.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX);
    let config = config
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let caller = Caller {
        service: asked.app.service.clone(),
        who: asked.who,
    };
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
    async fn call(&self, tool: Name, mut arguments: Map<String, Value>) -> Outcome {
        let wait = field!(ListPending.wait);
        if tool == Name::WaitForPending && arguments.get(wait).is_none_or(Value::is_null) {
            arguments.insert(wait.into(), DEFAULT_WAIT_SECONDS.into());
        }
        let done = async { Box::pin(self.run(tool, Fields::from_json(arguments.into())?)).await };
        let done = done.await;
        if let Err(problem) = &done {
            self.service.evidence.note_refusal(problem).await;
        }
        done.map_err(|problem| Dialect::Chat.error_body(&problem))
    }
}

impl Caller {
    async fn run(&self, tool: Name, mut fields: Fields) -> Result<Value> {
        let Service {
            projects,
            pending,
            answering,
            steering,
            entries,
            calls,
            ..
        } = &*self.service;
        Ok(match tool {
            Name::GetStatus => {
                let permit = self.permit()?;
                fields.finish()?;
                json!(projects.status(permit).await?)
            }
            Name::ListProjects => json!(projects.list(self.permit()?, fields.into()).await?),
            Name::GetProjectSettings => {
                let (permit, project) = (self.permit()?, self.project(&mut fields)?);
                fields.finish()?;
                json!(projects.get(permit, &project).await?)
            }
            Name::UpdateProjectSettings => {
                let project = self.project(&mut fields)?;
                json!(projects.update(&self.who, &project, fields.into()).await?)
            }
            Name::ListPending | Name::WaitForPending => {
                json!(pending.list(self.permit()?, fields.into()).await?)
            }
            Name::GetPending => {
                let (permit, id) = (self.permit()?, pending_id(&mut fields)?);
                fields.finish()?;
                json!(pending.get(permit, &id).await?)
            }
            Name::ClaimNext => json!(pending.claim_next(self.permit()?, fields.into()).await?),
            Name::AnswerPending => {
                let (permit, id) = (self.permit()?, pending_id(&mut fields)?);
                let AnswerArgument { response } = Unread::from(fields).read()?;
                let payload = Payload::Json(response.to_string());
                json!(
                    answering
                        .answer_pending(permit, &id, payload, Origin::Agent)
                        .await?
                )
            }
            Name::RetryPending => {
                let (permit, id) = (self.permit()?, pending_id(&mut fields)?);
                json!(steering.retry(permit, &id, fields.into()).await?)
            }
            Name::DropPending => {
                let (permit, id) = (self.permit()?, pending_id(&mut fields)?);
                json!(steering.drop_call(permit, &id, fields.into()).await?)
            }
            Name::ListEntries => {
                let (permit, project) = (self.permit()?, self.project(&mut fields)?);
                json!(entries.list(permit, &project, fields.into()).await?)
            }
            Name::GetEntry => {
                let (permit, id) = (self.permit()?, entry_id(&mut fields)?);
                fields.finish()?;
                json!(entries.get(permit, &id).await?)
            }
            Name::UpsertEntry => {
                let (permit, project) = (self.permit()?, self.project(&mut fields)?);
                let (_, entry) = entries
                    .upsert(permit, &project, fields.into(), Origin::Agent)
                    .await?;
                json!(entry)
            }
            Name::UpdateEntry => {
                let (permit, id) = (self.permit()?, entry_id(&mut fields)?);
                let updating = entries.update(permit, &id, fields.into(), Origin::Agent);
                json!(updating.await?)
            }
            Name::DeleteEntry => {
                let (permit, id) = (self.permit()?, entry_id(&mut fields)?);
                json!(entries.delete(permit, &id, fields.into()).await?)
            }
            Name::TestMatch => {
                let (permit, project) = (self.permit()?, self.project(&mut fields)?);
                json!(calls.test_match(permit, &project, fields.into()).await?)
            }
        })
    }

    fn permit<A: Action>(&self) -> Result<Permit<'_, A>> {
        self.service.gate.permit(&self.who)
    }

    fn project(&self, fields: &mut Fields) -> Result<String> {
        let asked = ProjectArgument::take_from(fields)?.project;
        Ok(asked.unwrap_or_else(|| self.who.home().into()))
    }
}

fn pending_id(fields: &mut Fields) -> Result<String> {
    Ok(PendingArgument::take_from(fields)?.pending_id)
}

fn entry_id(fields: &mut Fields) -> Result<String> {
    Ok(EntryArgument::take_from(fields)?.entry_id)
}
