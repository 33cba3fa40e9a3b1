//! Explaining a miss: which entry is nearest, and where the two requests first differ.

use serde::Serialize;
use serde_json::{Value, json};

use super::replay::Call;
use super::tally::Miss;
use super::{Code, Fields, Problem, Project, Result, Service, costly};
use crate::call::{Id, KeyVersion, Request};
use crate::policy::{Mode, Permit, Principal, action};
use crate::store::{Recording, Responses};

#[derive(Serialize)]
struct Nearest {
    entry_id: Id,
    score: f64,
    differs_at: String,
    last_message: Option<String>,
}

impl Nearest {
    /// An exact position or score would let a caller spell out a stored prompt by trial.
    fn without_stored_text(self) -> Self {
        let field = self.differs_at.split(',').next().unwrap_or_default().to_owned();
        Self { score: (self.score * 10.0).floor() / 10.0, differs_at: field, last_message: None, ..self }
    }
}

impl Service {
    async fn nearest(&self, call: &Call) -> Result<Option<Nearest>> {
        let probes = costly(|| call.request.probes()).await?;
        let candidates = self.store.read().await?.neighbours(&call.project.id, &probes).await?;
        let mut nearest: Option<Nearest> = None;
        for entry_id in candidates {
            let Some(entry) = self.store.read().await?.entry(entry_id).await? else { continue };
            let (request, project) = (&call.request, &call.project);
            let candidate = costly(move || {
                let stored = project.shown(&entry.request, KeyVersion::CURRENT);
                let difference = request.compare(&stored, &project.keying.matching);
                let (score, differs_at) = (difference.score, difference.differs_at);
                Nearest { entry_id, score, differs_at, last_message: Some(stored.last_message()) }
            });
            let candidate = candidate.await?;
            if nearest.as_ref().is_none_or(|best| candidate.score > best.score) {
                nearest = Some(candidate);
            }
        }
        Ok(nearest.map(|nearest| Nearest { score: (nearest.score * 1000.0).floor() / 1000.0, ..nearest }))
    }

    /// `recording` is the call's entry, where only a sample is missing.
    pub(super) async fn no_match(&self, who: &Principal, call: &Call, recording: Option<&Recording>) -> Problem {
        let project = &call.project.id;
        let cause = match call.project.mode {
            Mode::Replay => format!("project '{project}' is in replay mode"),
            Mode::Record => format!("this key may only replay project '{project}'"),
        };
        if let Some(Recording { id, responses, .. }) = recording {
            self.note_miss(call, Miss::Sample { entry: *id });
            let count = responses.iter().len();
            let message = format!(
                "This call needs a sample that entry {id} lacks (it has {count}), and {cause}. \
                 Record the rest, or lower `samples` or `n`."
            );
            return Problem::new(Code::NO_MATCH, message).with("nearest", Value::Null);
        }
        let may_read = self.permit::<action::ReadEntries>(who).is_ok();
        let nearest = match self.nearest(call).await {
            Ok(nearest) => nearest.map(|nearest| if may_read { nearest } else { nearest.without_stored_text() }),
            Err(problem) => return problem,
        };
        self.note_miss(
            call,
            nearest
                .as_ref()
                .map_or(Miss::NoRecordings, |it| Miss::Differs { entry: it.entry_id, at: it.differs_at.clone() }),
        );
        let hint = match &nearest {
            None => "The project has no recordings yet.".into(),
            Some(Nearest { entry_id, differs_at, last_message, .. }) => {
                let quoted = last_message.as_ref().map(|text| format!(" ({text:?})")).unwrap_or_default();
                format!("The nearest is entry {entry_id}{quoted}, which first differs at {differs_at}.")
            }
        };
        let remedy = self.how_to_record(&call.project).filter(|_| may_read).unwrap_or_default();
        let message = format!("No recording matches this call, and {cause}. {hint}{remedy}");
        Problem::new(Code::NO_MATCH, message).with("nearest", json!(nearest))
    }

    fn note_miss(&self, call: &Call, miss: Miss) {
        self.eval_in(&call.project.id).into_iter().for_each(|eval| eval.seen().miss(call.keys.current, miss.clone()));
    }

    /// Only where nobody chose replay mode, as on a first start. `semula run` says it in its summary.
    fn how_to_record(&self, project: &Project) -> Option<String> {
        let is_chosen = project.settings.mode.or(self.defaults.mode).is_some() || self.eval.is_some();
        let id = &project.id;
        (project.mode == Mode::Replay && !is_chosen).then(|| match self.has_answerer {
            true => {
                format!(r#" To record: semula project settings {id} --set '{{"answerer": true, "max_misses": 200}}'"#)
            }
            false => format!(" To park calls for a person or an agent to answer: semula mode record --project {id}"),
        })
    }

    /// What a call would get. Changes nothing.
    pub async fn test_match(
        &self,
        permit: Permit<'_, action::ReadEntries>,
        project: &str,
        mut fields: Fields,
    ) -> Result<Value> {
        let project = self.project(&permit, project).await?;
        let (prompt, request) = (fields.optional::<String>("prompt", "text")?, fields.take("request"));
        let model = fields.label("model")?;
        fields.finish()?;
        let is_bare_prompt = model.is_none() && request.is_none();
        let request_of = |prompt: &str, model: Option<&str>| json!({"messages": [{"role": "user", "content": prompt}], "tools": [], "params": {"model": model}});
        let body = match (&prompt, request) {
            (Some(prompt), None) => request_of(prompt, model.as_deref()),
            (None, Some(request)) => request,
            _ => return Err(Problem::new(Code::INVALID_REQUEST, "Give either `prompt` or `request`.").at("prompt")),
        };
        let n = choices(&body)?;
        let mut call = Call::new(project.clone(), parse_request(body)?, n);
        let mut recording = self.recording(&project.id, call.keys).await?;
        let mut nearest = if recording.is_none() { self.nearest(&call).await? } else { None };

        // A bare prompt names no model, so it is tried with that of the nearest entry.
        if let (true, Some(prompt), Some(near)) = (is_bare_prompt, &prompt, &nearest) {
            let entry = self.store.read().await?.entry(near.entry_id).await?;
            let model = entry.as_ref().and_then(|entry| entry.request.model());
            call = Call::new(project.clone(), parse_request(request_of(prompt, model))?, 1);
            recording = self.recording(&project.id, call.keys).await?;
            nearest = if recording.is_none() { self.nearest(&call).await? } else { None };
        }
        let would = self.would(permit.principal(), &call, recording.as_deref()).await?;
        let entry_id = recording.map(|recording| recording.id);
        Ok(json!({"matched": entry_id.is_some(), "entry_id": entry_id, "nearest": nearest, "would": would}))
    }
}

fn choices(body: &Value) -> Result<u32> {
    let n = Fields::from_json(json!({"n": body.get("n")}))?.number("n", 1, Responses::MOST);
    Ok(n.map_err(|problem| problem.within("request"))?.unwrap_or(1))
}

pub(super) fn parse_request(body: Value) -> Result<Request> {
    Request::from_chat(body).map_err(|invalid| Problem::from(invalid).within("request"))
}
