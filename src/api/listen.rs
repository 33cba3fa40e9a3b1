//! Accepting connections, with a cap on their number and a limit on how long they may idle.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::front::Front;
use super::places::{Places, Stay};
use super::stall::CutWhenStalled;
use crate::policy::Quotas;
use crate::secret::log::log;
use crate::service::Service;

/// Also ends a kept-alive connection that has gone idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(15);
const LARGEST_HEAD: usize = 64 << 10;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(200);

/// Returns once the service is stopping and every reply is sent.
pub async fn serve(listener: TcpListener, service: Arc<Service>, quotas: Quotas, places: Places) {
    let front = Arc::new(Front::new(service.clone(), quotas));
    let accepting = async {
        while let Some((accepted, place)) = places.admit(listener.accept()).await {
            match accepted {
                Ok((socket, _)) => {
                    let (front, service) = (front.clone(), service.clone());
                    tokio::spawn(async move {
                        converse(socket, place.stay(), &front, &service).await;
                        drop(place);
                    });
                }
                Err(error) => {
                    log!(WARN, "could not accept a connection", cause = error.kind());
                    sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                }
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = service.stop.begun() => {}
    }
    drop(listener);
    places.all_free().await;
}

async fn converse(socket: TcpStream, stay: Stay, front: &Front, service: &Service) {
    let _ = socket.set_nodelay(true);
    let respond = service_fn(|request: hyper::Request<_>| async move {
        Ok::<_, Infallible>(front.respond(request.map(Body::new), stay).await)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .keep_alive(stay == Stay::Long)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(CutWhenStalled::new(socket)), respond);
    tokio::pin!(connection);
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = service.stop.begun() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
