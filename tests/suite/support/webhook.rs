//! A loopback server in the webhook's place, which answers with whatever bytes a test gives it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Received {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: String,
}

pub struct Webhook {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

type Respond = dyn Fn(&Received, &mut dyn Write) -> std::io::Result<()> + Send + Sync;

impl Webhook {
    pub fn new(
        respond: impl Fn(&Received, &mut dyn Write) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::listen(None, Arc::new(respond))
    }

    pub fn replying(status: u16, body: &str) -> Self {
        let body = body.to_owned();
        Self::new(move |_, socket| Self::reply(socket, status, &body))
    }

    /// Answers "over TLS", with a new certificate for `name`, which is returned as PEM.
    pub fn with_tls(name: &str) -> (Self, String) {
        let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
        #[allow(
            deprecated,
            reason = "ring is the provider that the program itself uses"
        )]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key);
        let respond = |_: &Received, socket: &mut dyn Write| Self::reply(socket, 200, "over TLS");
        (
            Self::listen(Some(Arc::new(config.unwrap())), Arc::new(respond)),
            made.cert.pem(),
        )
    }

    pub fn reply(socket: &mut dyn Write, status: u16, body: &str) -> std::io::Result<()> {
        write!(
            socket,
            "HTTP/1.1 {status} Status\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    fn listen(tls: Option<Arc<ServerConfig>>, respond: Arc<Respond>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "{}://{}",
            if tls.is_some() { "https" } else { "http" },
            listener.local_addr().unwrap()
        );
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let noted = Arc::clone(&received);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, respond, noted) = (tls.clone(), respond.clone(), noted.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        StreamOwned::new(ServerConnection::new(tls).unwrap(), socket),
                        &*respond,
                        &noted,
                    ),
                    None => serve(socket, &*respond, &noted),
                });
            }
        });
        Self { url, received }
    }
}

fn serve(
    socket: impl Read + Write,
    respond: &Respond,
    noted: &Mutex<Vec<Received>>,
) -> std::io::Result<()> {
    let mut socket = BufReader::new(socket);
    let mut head = String::new();
    while socket.read_line(&mut head)? > 2 {}
    let head = head.to_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .unwrap_or(0);
    let body = std::io::read_to_string(socket.by_ref().take(length))?;
    let request = Received { head, body };
    noted.lock().unwrap().push(request.clone());
    respond(&request, socket.get_mut())?;
    socket.get_mut().flush()
}
