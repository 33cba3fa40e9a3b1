//! A small blocking client for the server under test.

use std::io::Write;
use std::net::TcpStream;
use std::thread::JoinHandle;

use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request};

use super::{PATIENCE, chat, wait_for, wait_until};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// `Null` when the body is not JSON.
    pub json: Value,
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    #[track_caller]
    pub fn refused(self, status: u16, code: &str) -> Value {
        assert_eq!(
            (self.status, self.json["error"]["code"].as_str()),
            (status, Some(code)),
            "{}",
            self.text
        );
        self.json
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    /// The text of a chat completion's first choice.
    #[track_caller]
    pub fn content(&self) -> &str {
        self.json["choices"][0]["message"]["content"]
            .as_str()
            .unwrap_or_else(|| panic!("no content: {}", self.text))
    }

    /// The JSON `data:` lines of a stream.
    pub fn events(&self) -> Vec<Value> {
        let data = self
            .text
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| *data != "[DONE]")
            .map(|data| serde_json::from_str(data).unwrap())
            .collect()
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    headers: Vec<(String, String)>,
    agent: ureq::Agent,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_idle_connections(0);
        Self {
            url: url.into(),
            headers: Vec::new(),
            agent: config.timeout_global(Some(PATIENCE * 2)).build().into(),
        }
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client
            .headers
            .retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        client.headers.push((name.into(), value.into()));
        client
    }

    pub fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    pub fn try_send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = match body {
            [] if !matches!(method, "POST" | "PUT" | "PATCH") => {
                self.agent.run(request.body(())?)?
            }
            _ => self.agent.run(
                request
                    .header("content-type", "application/json")
                    .body(body)?,
            )?,
        };
        let (head, mut body) = response.into_parts();
        let text = body.with_config().limit(u64::MAX).read_to_string()?;
        let json = serde_json::from_str(&text).unwrap_or_default();
        Ok(Reply {
            status: head.status.as_u16(),
            headers: head.headers,
            text,
            json,
        })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        self.try_send(method, path, body.as_bytes()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, body)
    }

    #[track_caller]
    pub fn call(&self, request: &Value) -> Reply {
        self.post("/v1/chat/completions", request)
    }

    #[track_caller]
    pub fn ask(&self, prompt: &str) -> Reply {
        self.call(&chat(prompt))
    }

    /// For a call that will be held.
    pub fn post_in_background(&self, path: &str, body: &Value) -> JoinHandle<Reply> {
        let (client, path, body) = (self.clone(), path.to_owned(), body.clone());
        std::thread::spawn(move || client.post(&path, &body))
    }

    pub fn ask_in_background(&self, prompt: &str) -> JoinHandle<Reply> {
        self.post_in_background("/v1/chat/completions", &chat(prompt))
    }

    /// Sends a call and reads nothing. Dropping the socket hangs up.
    pub fn open_call(&self, request: &Value) -> TcpStream {
        let (host, body) = (self.url.trim_start_matches("http://"), request.to_string());
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let length = body.len();
        let mut socket = TcpStream::connect(host).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: {host}\r\n{headers}content-length: {length}"
        );
        socket
            .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
            .unwrap();
        socket
    }

    /// Merges settings into the project `default`.
    #[track_caller]
    pub fn configure(&self, settings: Value) -> Value {
        self.send(
            "PATCH",
            "/api/v1/projects/default",
            &json!({"settings": settings}),
        )
        .expect(200)
    }

    /// Stores an entry in the project `default`.
    #[track_caller]
    pub fn add_entry(&self, request: &Value, content: &str) -> Value {
        let entry = json!({"request": request, "response": {"content": content}});
        self.post("/api/v1/projects/default/entries", &entry)
            .expect(201)
    }

    #[track_caller]
    pub fn pending(&self) -> Vec<Value> {
        self.get("/api/v1/pending?limit=1000").expect(200)["pending"]
            .as_array()
            .unwrap()
            .clone()
    }

    #[track_caller]
    pub fn wait_for_pending(&self, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} parked calls"), || {
            Some(self.pending()).filter(|rows| rows.len() == count)
        })
    }

    /// The oldest parked call on which the answerer has given up.
    #[track_caller]
    pub fn wait_for_failure(&self) -> Value {
        wait_for("a failed run", || {
            self.pending()
                .into_iter()
                .find(|row| row["answerer"]["state"] == "failed")
        })
    }

    #[track_caller]
    pub fn answer(&self, pending: &Value, payload: &Value) -> Reply {
        self.post(
            &format!("/api/v1/pending/{}/answer", pending["id"].as_str().unwrap()),
            payload,
        )
    }

    /// The value of one series, such as `semula_calls_total{outcome="hit"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").text;
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in:\n{text}"))
    }

    #[track_caller]
    pub fn wait_until_held(&self, calls: u32) {
        wait_until(&format!("{calls} held calls"), || {
            self.metric("semula_held") == f64::from(calls)
        });
    }

    /// A new token's secret.
    #[track_caller]
    pub fn token(&self, scope: &str, project: Option<&str>) -> String {
        let created = self.post(
            "/api/v1/tokens",
            &json!({"name": scope, "scope": scope, "project": project}),
        );
        created.expect(201)["token"].as_str().unwrap().to_owned()
    }
}
