//! The routes that carry a whole project.

use std::io;

use axum::body::Body;
use axum::response::Response;
use futures_util::stream::try_unfold;

use super::asked::Asked;
use super::reply;
use crate::bundle::parse_bundle_text;
use crate::call::Id;
use crate::wire::{Code, Fields, Problem, Result};

/// A failure part-way breaks the connection, so the client never takes half a bundle for a whole
/// one.
pub async fn export(asked: Asked) -> Result<Response> {
    let (permit, request) = (asked.permit()?, asked.request().await?);
    let export = asked
        .service()
        .exporter
        .export(permit, &asked.id, request)
        .await?;
    let credentials: Vec<_> = export.credentials.iter().map(Id::to_string).collect();
    let pieces = try_unfold(export, async |mut export| match export.next_piece().await {
        Ok(piece) => Ok(piece.map(|piece| (piece, export))),
        Err(_) => Err(io::Error::other("the export failed")),
    });
    Ok(reply::with_list(
        reply::of_type(reply::JSON, Body::from_stream(pieces)),
        "x-semula-credentials",
        credentials.iter().map(String::as_str),
    ))
}

pub async fn import(asked: Asked) -> Result<Response> {
    let permit = asked.permit()?;
    // Kept to the end, with its share of the memory for bodies, so that large imports wait for each
    // other.
    let mut received = asked.body().await?;
    let bytes = std::mem::take(&mut received.bytes);
    let body = received.work(move || parse_bundle_text(&bytes)).await?;
    let body = body.map_err(|fault| {
        received.unreadable(Problem::new(
            Code::INVALID_JSON,
            format!("The body {fault}"),
        ))
    })?;
    let request = Fields::from_json(body)?.with_query(&asked.query).into();
    reply::json(
        200,
        &asked.service().importer.import(permit, request).await?,
    )
}
