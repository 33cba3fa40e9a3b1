//! Exchanges with the server that may be too large to hold in memory.

use std::convert::Infallible;
use std::iter::once;

use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use reqwest::header::CONTENT_TYPE;

use super::connection::Client;
use super::exchange::{Outgoing, Reply};
use crate::cli::exit::Exit;

/// A body up to this size announces its length.
const SENT_AT_ONCE: usize = 8 << 20;

impl Client {
    /// For a reply of any size. `take` gets it piece by piece.
    pub fn download(
        &self,
        path: &[&str],
        query: &Outgoing,
        mut take: impl FnMut(&[u8]) -> Result<(), Exit>,
    ) -> Result<(), Exit> {
        self.runtime.block_on(async {
            let mut response = self
                .begin(self.http.get(self.url_with(path, query)))
                .await?;
            let status = response.status();
            if !status.is_success() {
                return self.accept(status, self.whole(response).await?).map(drop);
            }
            let unreachable = |error| self.unreachable(&error);
            while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
                take(&chunk)?;
            }
            Ok(())
        })
    }

    /// For a body of any size. Beyond the first [`SENT_AT_ONCE`], its pieces are made as they go.
    pub fn upload<T>(
        &self,
        path: &[&str],
        pieces: impl Iterator<Item = String> + Send + Sync + 'static,
    ) -> Result<Reply<T>, Exit> {
        let post = |body: reqwest::Body| {
            let request = self
                .http
                .post(self.url_with(path, &Outgoing::default()))
                .body(body);
            self.round_trip(request.header(CONTENT_TYPE, "application/json"))
        };
        let (mut start, mut rest) = (String::new(), pieces.peekable());
        while let Some(piece) = rest.next_if(|_| start.len() < SENT_AT_ONCE) {
            start += &piece;
        }
        let sent = post(match rest.peek() {
            None => start.into(),
            Some(_) => {
                let frame = |piece| Ok::<_, Infallible>(Frame::data(Bytes::from(piece)));
                let frames = stream::iter(once(start).chain(rest).map(frame));
                reqwest::Body::wrap(StreamBody::new(frames))
            }
        });
        let (status, reply) = match sent {
            Ok(answered) => answered,
            // A server that refuses early hangs up while we still write. It would refuse an empty
            // request for the same key, and that reply gets through.
            Err(broken) => match post("{}".into()) {
                Ok(refused) if matches!(refused.0.as_u16(), 401 | 403) => refused,
                Ok(_) => {
                    return Err(Exit::failed(format!(
                        "{} is up, but the upload broke off. If it limits a body's size, as with \
                         SEMULA_QUOTA_BODY_BYTES, raise that or send less.",
                        self.place()
                    )));
                }
                Err(_) => return Err(broken),
            },
        };
        self.accept(status, reply).map(Reply::from)
    }
}
