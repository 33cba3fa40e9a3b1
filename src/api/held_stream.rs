//! A streamed call that has to wait. Clients drop a silent connection, so it is opened and kept alive.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use super::reply;
use super::v1::whole_reply;
use crate::dialect::Writer;
use crate::service::{Held, Problem, Result};
use crate::store::CallOutcome;

/// Until the stream opens, an error can still have a real status.
const OPEN_AFTER: Duration = Duration::from_secs(5);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(10);

pub async fn respond(mut writer: Writer, held: Box<Held>) -> Result<Response> {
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
    Ok(reply::events(Body::from_stream(opening.chain(rest).map(Ok::<_, Infallible>))))
}
