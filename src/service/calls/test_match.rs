//! Saying what a call would get, without making it.

use serde_json::{Value, json};

use super::{Call, Calls};
use crate::call::Api;
use crate::model::Responses;
use crate::policy::action;
use crate::service::catalog::parse_request;
use crate::service::gate::Permit;
use crate::wire::replies::Match;
use crate::wire::requests::TestMatch;
use crate::wire::{Code, Fields, Problem, Result, Unread, field};

impl Calls {
    pub async fn test_match(
        &self,
        permit: Permit<'_, action::ReadEntries>,
        project: &str,
        asked: Unread<TestMatch>,
    ) -> Result<Match> {
        let project = self.projects.named(&permit, project).await?;
        let TestMatch {
            prompt,
            request,
            model,
        } = asked.read()?;
        let body = match (&prompt, request) {
            (Some(prompt), None) => request_of(prompt, model.as_deref()),
            (None, Some(request)) => request,
            _ => {
                let message = "Give either `prompt` or `request`.";
                return Err(
                    Problem::new(Code::INVALID_REQUEST, message).at(field!(TestMatch.prompt))
                );
            }
        };
        let n = choices(&body)?;
        let request = parse_request(body)?;
        let api = if request.is_embedding() {
            Api::Embeddings
        } else {
            Api::Chat
        };
        let mut call = Call::new(project.clone(), request, api, n);
        let look_up = async |call: &Call| {
            let recording = self.recording(call).await?;
            let nearest = if recording.is_none() {
                self.explainer.nearest(call).await?
            } else {
                None
            };
            Result::Ok((recording, nearest))
        };
        let (mut recording, mut nearest) = look_up(&call).await?;

        // A bare prompt names no model, so it is tried with that of the nearest entry.
        if let (Some(prompt), None, Some(near)) = (&prompt, &model, &nearest) {
            let entry = self.store.read().await?.entry(near.entry_id).await?;
            let model = entry.as_ref().and_then(|entry| entry.request.model());
            call = Call::new(
                project.clone(),
                parse_request(request_of(prompt, model))?,
                api,
                1,
            );
            (recording, nearest) = look_up(&call).await?;
        }
        let would = self
            .parking
            .would(permit.principal(), &call, recording.as_deref())
            .await?;
        let entry_id = recording.map(|recording| recording.id);
        Ok(Match {
            matched: entry_id.is_some(),
            entry_id,
            nearest,
            would,
        })
    }
}

fn request_of(prompt: &str, model: Option<&str>) -> Value {
    json!({
        "messages": [{"role": "user", "content": prompt}],
        "tools": [],
        "params": {"model": model},
    })
}

fn choices(body: &Value) -> Result<u32> {
    let n = Fields::from_json(json!({"n": body.get("n")}))?.number("n", 1, Responses::MOST);
    Ok(
        n.map_err(|problem| problem.within(field!(TestMatch.request)))?
            .unwrap_or(1),
    )
}
