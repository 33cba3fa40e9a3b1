//! Asking the upstream about a call.

use std::sync::Arc;

use tokio::time::Instant;

use super::offer::{Offer, Reply};
use crate::call::Api;
use crate::model::{Origin, Provenance};
use crate::policy::Output;
use crate::runner::{Endpoint, Posted, Reason, Upstream};
use crate::service::{Job, slow_work};
use crate::wire::Result;

/// One deadline covers the job: its first request, the wait after a 429, and the second.
pub async fn ask(
    upstream: &Upstream,
    job: &Job,
    began: Instant,
    unwanted: impl Future<Output = ()> + Send,
) -> Result<Reply> {
    let model = job.upstream_model.as_deref();
    // Only a call that was parked before the switch went on has not been checked for this.
    let Ok(body) = slow_work(|| job.request.for_upstream(job.api, model)).await? else {
        return Ok(Reply::Failed(Reason::UpstreamUnfit.into()));
    };
    let endpoint = match job.api {
        Api::Embeddings => Endpoint::Embeddings,
        Api::Chat | Api::Responses | Api::Messages => Endpoint::Chat,
    };
    let asked_for = model.filter(|_| endpoint == Endpoint::Chat);
    let asked_for = asked_for.or(job.request.model());
    let deadline = began + upstream.settings().timeout();
    let busy = Reason::UpstreamStatus.with_status(429);
    Ok(
        match upstream.post(endpoint, body, deadline, unwanted).await {
            Posted::Replied(printed) => Reply::Offered(Offer {
                printed: Arc::new(printed),
                output: Output::Payload,
                provenance: Provenance {
                    model: asked_for.map(Into::into),
                    ..Provenance::of(Origin::Upstream)
                },
            }),
            Posted::Busy(wait) if wait < deadline.saturating_duration_since(Instant::now()) => {
                Reply::Busy(busy, wait)
            }
            Posted::Busy(_) => Reply::Failed(busy),
            Posted::Failed(failure) => Reply::Failed(failure),
            Posted::Cancelled => Reply::Cancelled,
        },
    )
}
