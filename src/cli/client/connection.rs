//! Finding the server, choosing the key, and one exchange of JSON with it.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Runtime;
use url::Url;

use super::exchange::{Outgoing, Reply, cannot_write};
use super::render::{self, line};
use crate::cli::data_dir;
use crate::cli::exit::{self, Done, Exit};
use crate::policy::Environment;
use crate::runner;
use crate::secret::Secret;
use crate::wire::Code;
use crate::wire::replies::{Cause, Refusal};

const DEFAULT_URL: &str = "http://127.0.0.1:8080";
const TIME_TO_CONNECT: Duration = Duration::from_secs(10);
/// Long enough for a large import, or for re-keying a large project.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
pub const LARGEST_REPLY: usize = 1 << 30;

/// The flags of every client command.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server [default: SEMULA_URL, else the one that uses this data directory, else
    /// http://127.0.0.1:8080]
    #[arg(long, global = true)]
    pub url: Option<String>,
    /// Print the server's reply as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Client {
    base: Url,
    authorization: Option<HeaderValue>,
    pub(super) http: reqwest::Client,
    pub(super) runtime: Runtime,
    pub json: bool,
}

impl Connection {
    pub fn open(&self) -> Result<Client, Exit> {
        let environment = Environment::from_process();
        let dir = PathBuf::from(
            environment
                .plain("SEMULA_DATA_DIR")
                .unwrap_or(".semula".into()),
        );
        let noted = data_dir::noted_address(&dir).and_then(|address| base_url(&address).ok());
        let base = match (&self.url, environment.plain("SEMULA_URL"), &noted) {
            (Some(url), ..) => {
                base_url(url).map_err(|fault| Exit::new(exit::USAGE, format!("--url {fault}")))?
            }
            (None, None, Some(noted)) => noted.clone(),
            (None, url, _) => base_url(url.as_deref().unwrap_or(DEFAULT_URL))
                .map_err(|fault| Exit::new(exit::CONFIGURATION, format!("SEMULA_URL {fault}")))?,
        };
        let given = environment
            .secret("SEMULA_API_KEY")
            .map_err(|error| Exit::new(exit::CONFIGURATION, error))?;
        // The user never chose to send the generated key anywhere, so only the server that made it
        // gets it.
        let key = given.or_else(|| {
            noted
                .filter(|noted| *noted == base)
                .and_then(|_| data_dir::noted_key(&dir).ok())
        });
        let http = runner::http_client(base.as_str())
            .connect_timeout(TIME_TO_CONNECT)
            .read_timeout(LONGEST_SILENCE);
        Ok(Client {
            authorization: key.as_ref().map(bearer).transpose()?,
            http: http.build().map_err(|_| {
                Exit::failed("cannot set up TLS: install CA certificates, or set SSL_CERT_FILE")
            })?,
            runtime: runtime()?,
            base,
            json: self.json,
        })
    }
}

pub fn runtime() -> Result<Runtime, Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| Exit::failed(format!("cannot set up networking: {error}")))
}

/// A fault never quotes the text, which may hold a password.
fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("must be an http or https address, such as http://127.0.0.1:8080")?;
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err(
            "must have no user, password, query or fragment. A key goes in SEMULA_API_KEY.",
        );
    }
    Ok(url)
}

fn bearer(key: &Secret) -> Result<HeaderValue, Exit> {
    let mut header =
        HeaderValue::try_from(format!("Bearer {}", key.expose_secret())).map_err(|_| {
            Exit::new(
                exit::CONFIGURATION,
                "SEMULA_API_KEY must be one line, with no control characters",
            )
        })?;
    header.set_sensitive(true);
    Ok(header)
}

fn below_api<'a>(path: &[&'a str]) -> Vec<&'a str> {
    [&["api", "v1"], path].concat()
}

impl Client {
    /// `path` is below `/api/v1`.
    pub fn get<T>(&self, path: &[&str]) -> Result<Reply<T>, Exit> {
        self.query(path, &Outgoing::default())
    }

    pub fn query<T>(&self, path: &[&str], query: &Outgoing) -> Result<Reply<T>, Exit> {
        let url = self.url_with(path, query);
        self.exchange(self.http.get(url)).map(Reply::from)
    }

    pub(super) fn url_with(&self, path: &[&str], query: &Outgoing) -> Url {
        let mut url = self.url(&below_api(path));
        for (name, value) in query.as_query() {
            url.query_pairs_mut().append_pair(name, &value);
        }
        url
    }

    pub fn send<T>(
        &self,
        method: Method,
        path: &[&str],
        body: impl Serialize,
    ) -> Result<Reply<T>, Exit> {
        self.send_from_root(method, &below_api(path), body)
    }

    pub fn send_from_root<T>(
        &self,
        method: Method,
        path: &[&str],
        body: impl Serialize,
    ) -> Result<Reply<T>, Exit> {
        self.exchange(self.with_body(method, self.url(path), body)?)
            .map(Reply::from)
    }

    fn with_body(
        &self,
        method: Method,
        url: Url,
        body: impl Serialize,
    ) -> Result<RequestBuilder, Exit> {
        let request = self.http.request(method, url);
        let request = request.header(CONTENT_TYPE, "application/json");
        Ok(request.body(serde_json::to_vec(&body).map_err(cannot_write)?))
    }

    /// For one request of several. A refusal with one of the `expected` codes is the inner error,
    /// so that the others can go on.
    pub fn send_one<T>(
        &self,
        method: Method,
        path: &[&str],
        body: impl Serialize,
        expected: &[Code],
    ) -> Result<Result<Reply<T>, (Code, Cause)>, Exit> {
        let url = self.url(&below_api(path));
        let (status, reply) = self.round_trip(self.with_body(method, url, body)?)?;
        if let Ok(Refusal { error }) = Refusal::deserialize(&reply)
            && let Some(code) = expected.iter().find(|code| code.1 == error.code)
        {
            return Ok(Err((*code, error)));
        }
        self.accept(status, reply).map(|reply| Ok(reply.into()))
    }

    /// Ends a command by printing the reply: as JSON, or as `for_people` words it.
    pub fn show<T: DeserializeOwned>(
        &self,
        reply: &Reply<T>,
        for_people: impl FnOnce(T) -> String,
    ) -> Done {
        let text = if self.json {
            render::json(&reply.json)
        } else {
            for_people(reply.read()?)
        };
        exit::print(&format!("{}\n", text.trim_end_matches('\n')));
        Ok(ExitCode::SUCCESS)
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            // An id such as `..` would vanish and leave another route. `-` is no id either, and
            // stays.
            let kept = |segment| {
                if str::trim_matches(segment, ['.', '\t', '\r', '\n']).is_empty() {
                    "-"
                } else {
                    segment
                }
            };
            segments
                .pop_if_empty()
                .extend(path.iter().copied().map(kept));
        }
        url
    }

    fn exchange(&self, request: RequestBuilder) -> Result<Value, Exit> {
        let (status, reply) = self.round_trip(request)?;
        self.accept(status, reply)
    }

    pub(super) fn round_trip(&self, request: RequestBuilder) -> Result<(StatusCode, Value), Exit> {
        self.runtime.block_on(async {
            let response = self.begin(request).await?;
            Ok((response.status(), self.whole(response).await?))
        })
    }

    pub(super) async fn begin(&self, mut request: RequestBuilder) -> Result<Response, Exit> {
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        // The MCP transport insists on being offered both.
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        (request.send().await).map_err(|error| self.unreachable(&error))
    }

    pub(super) async fn whole(&self, mut response: Response) -> Result<Value, Exit> {
        let (mut bytes, unreachable) = (Vec::new(), |error| self.unreachable(&error));
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            if bytes.len() + chunk.len() > LARGEST_REPLY {
                return Err(Exit::failed(
                    "the server's reply is larger than 1 GiB. Ask for less.",
                ));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn accept(&self, status: StatusCode, reply: Value) -> Result<Value, Exit> {
        if status.is_success() && reply.is_object() {
            return Ok(reply);
        }
        match Refusal::deserialize(&reply) {
            // `not_found` is for a route, and every route that is asked for exists.
            Ok(Refusal { error }) if error.code != "not_found" => {
                if self.json {
                    exit::print(&format!("{}\n", render::json(&reply)));
                }
                Err(self.refusal(status.as_u16(), &error))
            }
            _ => Err(Exit::failed(format!(
                "{} answered with status {}, and not as semula's admin API does. \
                 Check --url or SEMULA_URL: it is the server's address, without /v1.",
                self.place(),
                status.as_u16()
            ))),
        }
    }

    pub fn refusal(&self, status: u16, cause: &Cause) -> Exit {
        let code = match status {
            401 => exit::NOT_AUTHENTICATED,
            404 => exit::NOT_FOUND,
            400..=499 => exit::REJECTED,
            _ => exit::FAILED,
        };
        if status == 401 && self.authorization.is_none() {
            let fix = "Set SEMULA_API_KEY, or run this where the server was started, without \
                       --url and SEMULA_URL.";
            return Exit::new(code, format!("{} needs a key. {fix}", self.place()));
        }
        Exit::new(
            code,
            format!("{} ({})", line(&cause.message), line(&cause.code)),
        )
    }

    /// The library's own message has the whole URL.
    pub(super) fn unreachable(&self, error: &reqwest::Error) -> Exit {
        let causes = std::iter::successors(error.source(), |cause| (*cause).source());
        let cause = match causes.last() {
            _ if error.is_timeout() => "it did not answer in time".into(),
            Some(root)
                if root
                    .downcast_ref::<io::Error>()
                    .is_some_and(|it| it.kind() == io::ErrorKind::ConnectionRefused) =>
            {
                "nothing listens there".into()
            }
            Some(root) => line(&root.to_string()),
            None => "the connection failed".into(),
        };
        let fix = "Start it with `semula serve`, or name its address with --url or SEMULA_URL.";
        Exit::failed(format!(
            "cannot reach the server at {}: {cause}. {fix}",
            self.place()
        ))
    }

    /// Without the path, where a gateway may keep a secret.
    pub(super) fn place(&self) -> String {
        self.base.origin().ascii_serialization()
    }
}
