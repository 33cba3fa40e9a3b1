//! The model's reply as what the adapter prints. Text is content, JSON or not, unless it calls a
//! tool.

use serde_json::{Value, json};

use super::Error;
use super::events::Reply;
use crate::call::{self, Answer, Request};
use crate::policy::Output;
use crate::runner::Printed;

const CALLS_KEY: &str = "\"tool_calls\"";

pub fn from_reply(
    request: &Request,
    reply: &Reply,
    rejection: Option<&str>,
) -> Result<String, Error> {
    let text = reply.text.as_str();
    let seems_a_call = request.has_tools()
        && (text.contains(CALLS_KEY) || call::called_tool(request, text).is_some());
    if !reply.calls.is_empty() {
        let content = Some(text).filter(|text| !text.trim().is_empty());
        return Ok(payload(
            json!({"content": content, "tool_calls": reply.calls}),
            reply,
        ));
    }
    if reply.cut.is_some() {
        // A cut-off call is in the adapter's own notation, which the app must not get as text.
        return Ok(payload(
            json!({"content": if seems_a_call { "" } else { text }}),
            reply,
        ));
    }
    let printed = Printed::new(text.as_bytes())
        .map_err(|_| Error::Failed("the model's reply was empty".to_owned()))?;
    // A rejection that shows how to wrap content is written for any answerer, and the model may
    // follow it.
    let was_told_to_wrap = rejection.is_some_and(|rejection| rejection.contains(r#"{"content""#));
    if seems_a_call || was_told_to_wrap {
        match call::judge_output(request, &printed, Output::Auto) {
            Ok(answer) if answer.content() != Some(printed.text()) => {
                return Ok(payload(message(&answer), reply));
            }
            Ok(_) => {}
            // semula will judge the same text in the same way, and so ask again.
            Err(_) if seems_a_call => return Ok(printed.text().to_owned()),
            Err(_) => {}
        }
    }
    if let Some(calls) = refused_calls_within(request, text).filter(|_| seems_a_call) {
        return Ok(calls);
    }
    Ok(payload(
        json!({"content": if request.wants_json() { printed.verbatim(true) } else { text }}),
        reply,
    ))
}

/// Extracts invalid calls, such as of a tool that was not offered, from among other words. Printed
/// alone, they get a rejection that names the fault.
fn refused_calls_within(request: &Request, text: &str) -> Option<String> {
    let start = text
        .get(..text.find(CALLS_KEY)?)?
        .rfind('{')
        .filter(|_| !request.wants_json())?;
    let found = serde_json::Deserializer::from_str(text.get(start..)?)
        .into_iter::<Value>()
        .next()?
        .ok()?;
    let calls =
        json!({"tool_calls": found.get("tool_calls").filter(|calls| calls.get(0).is_some())?});
    call::judge_payload(request, calls.clone())
        .is_err()
        .then(|| calls.to_string())
}

fn message(answer: &Answer) -> Value {
    json!(answer).get("message").cloned().unwrap_or_default()
}

fn payload(message: Value, reply: &Reply) -> String {
    let cut = reply.cut.map(|reason| ("finish_reason", json!(reason)));
    let usage = reply.usage.clone().map(|usage| ("usage", usage));
    let model = reply.model.as_ref();
    let members = [("message", message)]
        .into_iter()
        .chain(cut)
        .chain(usage)
        .chain(model.map(|model| ("source", json!({"model": model}))))
        .chain([("templates", false.into())]);
    Value::from_iter(members).to_string()
}

/// The reverse of [`from_reply`], so that a second attempt shows the model its own words.
pub fn as_the_model_wrote_it(printed: &str) -> String {
    let payload = serde_json::from_str::<Value>(printed).unwrap_or_default();
    match payload
        .get("message")
        .filter(|_| payload.get("templates").is_some())
    {
        Some(message) if message.get("tool_calls").is_some() => message.to_string(),
        Some(message) => message
            .get("content")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned(),
        None => printed.to_owned(),
    }
}
