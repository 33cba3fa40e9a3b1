//! Decides whether an answer is one that the request allows, whoever gave it.

use serde_json::Value;

use super::author::HOW_TO_WRAP;
use super::calls::{check_calls, check_choice};
use super::request::Format;
use super::schema::{self, Schemas};
use super::{
    Answer, FinishReason, Invalid, Request, embedding, json, misplaced, payload, provider, template,
};
use crate::policy::Output;
use crate::runner::{Printed, Reply};

#[derive(Clone, Copy)]
pub enum Submission<'a> {
    /// The text of a request body, or of a JSON object or array that an answerer printed.
    Json(&'a str),
    /// The reply's content.
    Text(&'a str),
}

/// Reads and validates an answer, and makes the call ids that it lacks.
pub fn judge(request: &Request, submission: Submission<'_>) -> Result<Answer, Invalid> {
    if request.is_embedding() {
        let (Submission::Json(given) | Submission::Text(given)) = submission;
        return embedding::judge(request, given);
    }
    schema::with_schemas(request, |schemas| {
        accept(request, schemas, read(request, schemas, submission)?)
    })
}

/// [`judge`] for what an answerer printed, which is also cut at the request's stop sequences.
pub fn judge_output(
    request: &Request,
    printed: &Printed,
    output: Output,
) -> Result<Answer, Invalid> {
    let submission = submission(request, printed, output).map_err(rejection)?;
    schema::with_schemas(request, |schemas| {
        let mut answer = read(request, schemas, submission)?;
        answer.templates &= output != Output::Text;
        let was_cut = answer.cut_at_stop(request);
        accept(request, schemas, answer).map_err(|mut invalid| {
            invalid.message.extend(
                was_cut.then_some(" The content was cut at one of the request's `stop` sequences."),
            );
            invalid
        })
    })
}

/// [`judge`] for what is known to be a payload, such as an answer in a bundle: it is never taken as
/// JSON content. Only here does `"valid": false` spare an answer the checks.
pub fn judge_payload(request: &Request, mut payload: Value) -> Result<Answer, Invalid> {
    if request.is_embedding() {
        return embedding::judge(request, &payload.to_string());
    }
    let mark = payload
        .as_object_mut()
        .and_then(|it| it.shift_remove("valid"));
    if mark == Some(false.into()) {
        let mut answer = payload::read_even_if_blank(payload)?;
        answer.valid = false;
        answer.name_calls();
        return Ok(answer);
    }
    let answer = payload::read(payload)?;
    schema::with_schemas(request, |schemas| accept(request, schemas, answer))
}

fn submission<'p>(
    request: &Request,
    printed: &'p Printed,
    output: Output,
) -> Result<Submission<'p>, String> {
    let wants_json = request.wants_json();
    if output == Output::Text {
        return Ok(Submission::Text(printed.verbatim(wants_json)));
    }
    match printed.reply(wants_json) {
        Reply::Json(json) => Ok(Submission::Json(json)),
        // If JSON is asked for, text must fit the format, which keeps error messages out anyway.
        Reply::Text(_) if output == Output::Payload && !wants_json => Err(
            r#"Plain text is not accepted here: print a payload such as {"content": "…"}."#
                .to_owned(),
        ),
        Reply::Text(text) => {
            misplaced::fault(request, text).map_or(Ok(Submission::Text(text)), Err)
        }
        Reply::BrokenPayload => {
            let cause = json::parse(printed.text().as_bytes())
                .err()
                .filter(|_| printed.text().starts_with(['{', '[']));
            let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
            Err(format!(
                "The output opens like a payload but is cut short or not valid JSON{cause}. Print \
                 the payload alone."
            ))
        }
    }
}

fn read(
    request: &Request,
    schemas: &Schemas<'_>,
    submission: Submission<'_>,
) -> Result<Answer, Invalid> {
    match submission {
        Submission::Text(text) => Ok(payload::text(text)),
        Submission::Json(text) => {
            let text = text.trim_start_matches('\u{feff}').trim();
            let value = json::parse_exact(text).map_err(not_json)?;
            if is_the_content(request, schemas, text, &value)? {
                Ok(payload::text(text))
            } else {
                payload::read(value)
            }
        }
    }
}

fn rejection(message: String) -> Invalid {
    Invalid {
        param: "message".to_owned(),
        message,
    }
}

fn not_json(error: serde_json::Error) -> Invalid {
    rejection(format!("The answer is not valid JSON: {error}."))
}

/// Whether a JSON value is itself the reply that the request asked for, rather than a payload
/// around one.
fn is_the_content(
    request: &Request,
    schemas: &Schemas<'_>,
    text: &str,
    value: &Value,
) -> Result<bool, Invalid> {
    if !request.wants_json() {
        return Ok(false);
    }
    let fits = || {
        let bare = payload::text(text);
        let expanded = bare.expand(request.model().unwrap_or_default());
        check_content(
            request,
            schemas,
            text,
            expanded.content().unwrap_or_default(),
        )
        .is_ok()
    };
    let schema = schemas.output()?;
    let is_asked_for = |key: &str| schema.is_some_and(|schema| schema.names(key));
    if provider::is_completion(value) {
        return Ok(is_asked_for("choices") && fits());
    }
    if provider::mark_of_no_answer(value).is_some_and(|mark| !is_asked_for(mark)) {
        return Err(rejection(format!(
            "The answer looks like a provider's error, or a reply of another API than Chat \
             Completions. {}.",
            HOW_TO_WRAP
        )));
    }
    let is_stray =
        |key: &str| value.get(0).unwrap_or(value).get(key).is_some() && !is_asked_for(key);
    let has_call = || {
        [
            "name",
            "function",
            "custom",
            "function_call",
            "tool_call",
            "tool_calls",
            "message",
        ]
        .into_iter()
        .any(is_stray)
            && misplaced::openly_called_tool(request, text).is_some()
    };
    Ok(match value {
        // An app that grades refusals may ask for exactly this JSON: `{"refusal": "…"}`.
        Value::Object(object)
            if schema.is_none() && object.len() == 1 && payload::is_refusal(object) =>
        {
            return Err(rejection(format!(
                r#"This could be a refusal, or the JSON that was asked for. Give a refusal as {{"message": {{"refusal": "…"}}}}. {}."#,
                HOW_TO_WRAP
            )));
        }
        Value::Object(object)
            if payload::has_only_payload_keys(object, schema.is_some())
                || payload::is_refusal(object) =>
        {
            object.keys().all(|key| is_asked_for(key)) && fits()
        }
        // A malformed tool call is read as a payload, whose rejection shows the right form.
        _ if has_call() => false,
        Value::Object(object) if object.get("role").is_some_and(|role| role == "assistant") => {
            let wraps_json = object
                .get("content")
                .and_then(Value::as_str)
                .is_some_and(json::is_json);
            (is_asked_for("role") || !wraps_json) && fits()
        }
        value if payload::is_array_of_chunks(value) => fits(),
        // Anything else is content. If it does not fit the schema, the rejection will say where.
        _ => true,
    })
}

fn accept(request: &Request, schemas: &Schemas<'_>, mut answer: Answer) -> Result<Answer, Invalid> {
    answer.name_calls();
    let calls = answer.message.tool_calls.iter_mut();
    calls.for_each(|call| schemas.offer.qualify(call));
    validate(request, schemas, &answer).map(|()| answer)
}

pub(super) fn validate(
    request: &Request,
    schemas: &Schemas<'_>,
    answer: &Answer,
) -> Result<(), Invalid> {
    if !answer.is_partial() {
        return validate_whole(request, schemas, answer);
    }
    check_calls(
        schemas,
        answer,
        &answer.expand(request.model().unwrap_or_default()),
        answer.whole_calls(),
    )
}

/// Makes no allowance for a refusal or a cut.
pub(super) fn validate_whole(
    request: &Request,
    schemas: &Schemas<'_>,
    answer: &Answer,
) -> Result<(), Invalid> {
    let expanded = answer.expand(request.model().unwrap_or_default());
    check_choice(request, &schemas.offer, answer)?;
    check_calls(schemas, answer, &expanded, usize::MAX)?;
    let content = answer.content().unwrap_or_default();
    if answer.tool_calls().is_empty() || !content.is_empty() {
        check_content(
            request,
            schemas,
            content,
            expanded.content().unwrap_or_default(),
        )?;
    }
    if answer.finish_reason == FinishReason::ToolCalls && answer.tool_calls().is_empty() {
        return Err(Invalid::at(
            "finish_reason",
            r#"is "tool_calls", but the answer calls no tool"#,
        ));
    }
    Ok(())
}

fn check_content(
    request: &Request,
    schemas: &Schemas<'_>,
    content: &str,
    expanded: &str,
) -> Result<(), Invalid> {
    const PATH: &str = "message.content";
    let Some(format) = &request.params.response_format else {
        return Ok(());
    };
    let value = template::parse_expanded(
        PATH,
        content,
        expanded,
        "must be JSON and nothing else, as `response_format` asks",
    )?;
    if matches!(format, Format::Object) && !value.is_object() {
        return Err(Invalid::at(
            PATH,
            "must be a JSON object, as `response_format` asks",
        ));
    }
    schemas
        .output()?
        .map_or(Ok(()), |schema| schemas.check(schema, &value, PATH))
}
