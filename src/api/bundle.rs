//! The routes that carry a whole project.

use std::io;

use axum::body::Body;
use axum::response::Response;
use futures_util::stream::try_unfold;

use super::asked::Asked;
use super::reply;
use crate::call::Id;
use crate::wire::{Fields, Result};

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
    let (importer, body) = (&asked.service().importer, asked.bundle().await?);
    let request = Fields::from_json(body.rest)?
        .with_query(&asked.query)
        .into();
    let importing = importer.read(&permit, request, body.gathered).await?;
    let room = asked.app.intake.room_to_judge(&importing, body.shares);
    let _memory = room.await?;
    reply::json(200, &importer.import(&permit, importing).await?)
}
