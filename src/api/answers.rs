//! Sending a call's answers: at once, after a wait, or as a stream that is kept alive meanwhile.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderValue;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use super::places::Stay;
use super::reply;
use crate::call::Served;
use crate::dialect::{EmbeddingsWriter, Writer};
use crate::model::CallOutcome;
use crate::service::{Answers, Held, Service, Vectors};
use crate::wire::{Problem, Result};

/// Until the stream opens, an error can still have a real status.
const OPEN_AFTER: Duration = Duration::from_secs(5);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);

pub async fn send(writer: Writer, stream: bool, answers: Answers, stay: Stay) -> Result<Response> {
    Ok(match answers {
        Answers::Hit(served) => whole_reply(writer, stream, &served, CallOutcome::Hit),
        Answers::Held(held) if stay == Stay::Brief => return Err(held.turn_away()),
        Answers::Held(held) if stream => Box::pin(held_stream(writer, held)).await?,
        Answers::Held(held) => whole_reply(
            writer,
            false,
            &Box::pin(held.wait()).await?,
            CallOutcome::Recorded,
        ),
    })
}

fn whole_reply(
    mut writer: Writer,
    stream: bool,
    served: &[Served],
    outcome: CallOutcome,
) -> Response {
    let response = match served.first().filter(|_| stream) {
        Some(first) => reply::events(writer.open(first.id) + &writer.finish(served)),
        None => reply::of_type(reply::JSON, writer.plain(served)),
    };
    with_outcome(response, outcome)
}

pub async fn send_vectors(
    service: &Service,
    writer: EmbeddingsWriter,
    vectors: Vectors,
    stay: Stay,
) -> Result<Response> {
    let (served, outcome) = match vectors {
        Vectors::Hit(served) => (served, CallOutcome::Hit),
        Vectors::Held(held, _) if stay == Stay::Brief => return Err(held.turn_away()),
        Vectors::Held(held, batch) => {
            let served = service.calls.wait_for_vectors(held, batch).await?;
            (served, CallOutcome::Recorded)
        }
    };
    let pieces = stream::iter(writer.pieces(served)).map(Ok::<_, Infallible>);
    let response = reply::of_type(reply::JSON, Body::from_stream(pieces));
    Ok(with_outcome(response, outcome))
}

fn with_outcome(mut response: Response, outcome: CallOutcome) -> Response {
    response.headers_mut().insert(
        "x-semula-outcome",
        HeaderValue::from_static(outcome.as_str()),
    );
    response
}

/// Clients drop a silent connection, so a stream that has to wait is opened and kept alive.
async fn held_stream(mut writer: Writer, held: Box<Held>) -> Result<Response> {
    let first = held.first_answer().ok_or_else(Problem::internal)?;
    let mut waiting = Box::pin(held.wait());
    if let Ok(served) = timeout(OPEN_AFTER, &mut waiting).await {
        return Ok(whole_reply(writer, true, &served?, CallOutcome::Recorded));
    }
    let opening = stream::iter([writer.open(first)]);
    let rest = stream::unfold(Some((writer, waiting)), |state| async move {
        let (mut writer, mut waiting) = state?;
        Some(match timeout(KEEP_ALIVE_INTERVAL, &mut waiting).await {
            Err(_) => (writer.keep_alive(), Some((writer, waiting))),
            Ok(Ok(served)) => (writer.finish(&served), None),
            Ok(Err(problem)) => (writer.fail(&problem), None),
        })
    });
    Ok(reply::events(Body::from_stream(
        opening.chain(rest).map(Ok::<_, Infallible>),
    )))
}
