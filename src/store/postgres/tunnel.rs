//! TLS on the driver's behalf. It adds `sslrootcert` to the system's roots and takes no verifier
//! or stream of ours, so it talks to a socket of this process, which carries each connection on.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink, split};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::store::error::{Result, StoreError};

/// A SQLSTATE of our own, by which the tunnel tells the driver's caller that TLS failed.
pub const TLS_FAILED: &str = "SMTLS";
const UNABLE_TO_CONNECT: &str = "08001";
/// The protocol's SSLRequest: its length, and its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const PAUSE_AFTER_A_FAILED_ACCEPT: Duration = Duration::from_millis(50);

struct Server {
    address: (String, u16),
    name: ServerName<'static>,
    connector: TlsConnector,
    patience: Duration,
}

/// Returns options that lead through the tunnel, which stays open as long as the process does.
pub fn open(
    options: PgConnectOptions,
    hostaddr: Option<&str>,
    config: ClientConfig,
    patience: Duration,
) -> Result<PgConnectOptions> {
    // PostgreSQL speaks no TLS on a socket file.
    if options.get_socket().is_some() {
        return Err(StoreError::Tls);
    }
    let (host, port) = (
        options.get_host().trim_matches(['[', ']']),
        options.get_port(),
    );
    let server = Arc::new(Server {
        address: (hostaddr.unwrap_or(host).into(), port),
        name: ServerName::try_from(host.to_owned()).map_err(|_| StoreError::Tls)?,
        connector: Arc::new(config).into(),
        patience,
    });

    // Linux's abstract sockets need no writable directory, and leave nothing behind.
    let directory = (!cfg!(target_os = "linux")).then(tempfile::tempdir);
    let directory = directory.transpose().map_err(|_| StoreError::NoTunnel)?;
    let place = match &directory {
        Some(directory) => directory.path().display().to_string(),
        None => format!(
            "\0semula-{:x}",
            getrandom::u64().map_err(|_| StoreError::NoTunnel)?
        ),
    };
    let listener =
        UnixListener::bind(format!("{place}/.s.PGSQL.{port}")).map_err(|_| StoreError::NoTunnel)?;
    tokio::spawn(async move {
        let _directory = directory;
        loop {
            match listener.accept().await {
                Ok((driver, _)) if is_this_process(&driver) => {
                    tokio::spawn(carry(driver, server.clone()));
                }
                Ok(_) => {}
                Err(_) => sleep(PAUSE_AFTER_A_FAILED_ACCEPT).await,
            }
        }
    });
    Ok(options.socket(place).ssl_mode(PgSslMode::Disable))
}

/// Any other would be logged in by our client certificate.
fn is_this_process(peer: &UnixStream) -> bool {
    let own = rustix::process::getpid().as_raw_pid();
    peer.peer_cred().is_ok_and(|peer| peer.pid() == Some(own))
}

async fn carry(mut driver: UnixStream, server: Arc<Server>) {
    let connected = timeout(server.patience, connect(&server)).await;
    match connected.unwrap_or(Err(UNABLE_TO_CONNECT)) {
        Ok(database) => {
            let (mut from_driver, mut to_driver) = driver.split();
            let (mut from_database, mut to_database) = split(database);
            // Either end's close ends both: a database that has vanished never closes its own.
            tokio::select! {
                _ = copy(&mut from_driver, &mut to_database) => {}
                _ = copy(&mut from_database, &mut to_driver) => {}
            }
        }
        Err(state) => {
            let fields = format!("SFATAL\0VFATAL\0C{state}\0Mno connection\0\0");
            let length = (fields.len() as u32 + 4).to_be_bytes();
            let error_response = [b"E", &length[..], fields.as_bytes()].concat();
            let _ = driver.write_all(&error_response).await;
            // The driver writes before it reads, and must not find the socket closed.
            let _ = copy(&mut driver, &mut sink()).await;
        }
    }
}

/// Fails with a SQLSTATE.
async fn connect(server: &Server) -> std::result::Result<TlsStream<TcpStream>, &'static str> {
    let connecting = async {
        let mut stream = TcpStream::connect(&server.address).await?;
        stream.set_nodelay(true)?;
        stream.write_all(&SSL_REQUEST).await?;
        // One byte and no more, so that nothing sent in the clear passes for the server's.
        match stream.read_u8().await? {
            b'S' => server.connector.connect(server.name.clone(), stream).await,
            _ => Err(ErrorKind::InvalidData.into()),
        }
    };
    connecting.await.map_err(|error| match error.kind() {
        ErrorKind::InvalidData => TLS_FAILED,
        _ => UNABLE_TO_CONNECT,
    })
}
