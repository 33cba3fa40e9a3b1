//! Sends requests and runs commands, and writes down each with all that came back.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::masks::Masks;
use crate::source::files_under;
use crate::support::{Client, Ran, Reply, Setup, with};

const WIDTH: usize = 100;
const TRANSPORT_HEADERS: [&str; 4] = ["connection", "content-length", "date", "transfer-encoding"];

#[derive(Default)]
pub struct Transcript {
    text: String,
    masks: Masks,
    client: Option<Client>,
}

impl Transcript {
    pub fn of(client: &Client) -> Self {
        Self {
            client: Some(client.clone()),
            ..Self::default()
        }
    }

    pub fn write(&mut self, text: &str) {
        self.text += &self.masks.apply(text);
    }

    pub fn heading(&mut self, heading: &str) {
        self.write(&format!("## {heading}\n\n"));
    }

    /// Later requests are this client's.
    pub fn caller(&mut self, who: &str, client: &Client) {
        self.heading(&format!("As {who}"));
        self.client = Some(client.clone());
    }

    pub fn get(&mut self, path: &str) -> Value {
        self.send("GET", path, Value::Null)
    }

    pub fn post(&mut self, path: &str, body: Value) -> Value {
        self.send("POST", path, body)
    }

    pub fn send(&mut self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        self.send_text(method, path, &body)
    }

    pub fn send_text(&mut self, method: &str, path: &str, body: &str) -> Value {
        let reply = self
            .client
            .as_ref()
            .unwrap()
            .try_send(method, path, body.as_bytes())
            .unwrap();
        self.exchange(format!("{method} {path} {body}").trim_end(), reply)
    }

    pub fn exchange(&mut self, request: &str, reply: Reply) -> Value {
        self.write(&format!(
            "> {request}\n< {} {}\n",
            reply.status,
            reply.header("content-type")
        ));
        let mut names: Vec<_> = reply.headers.keys().map(|name| name.as_str()).collect();
        names.retain(|name| *name != "content-type" && !TRANSPORT_HEADERS.contains(name));
        names.sort_unstable();
        for name in names {
            self.write(&format!("< {name}: {}\n", reply.header(name)));
        }
        self.body(&reply.text);
        reply.json
    }

    /// Compact JSON is laid out for reading. Anything else stays as it came.
    pub fn body(&mut self, text: &str) {
        let masked = self.masks.apply(text);
        let is_a_bare_error = |json: &Value| {
            json["error"].is_object()
                && json
                    .as_object()
                    .unwrap()
                    .keys()
                    .all(|key| key == "error" || key == "type")
        };
        let parsed = serde_json::from_str::<Value>(&masked).ok();
        self.text += &match parsed.map(|json| (json.to_string(), json)) {
            Some((compact, json)) if compact == masked && !is_a_bare_error(&json) => {
                laid_out(&json, 0, 0) + "\n"
            }
            _ if masked.ends_with('\n') => masked,
            _ => masked + "\n",
        };
        self.text += "\n";
    }

    /// Spoils a valid request: with an unknown field, with each field of the wrong type, and then
    /// with all of that at once, which shows what is checked first.
    pub fn wrong_fields(&mut self, method: &str, path: &str, valid: Value, fields: &str) {
        let names: Vec<_> = ["unknown"]
            .into_iter()
            .chain(fields.split_whitespace())
            .collect();
        let all = (names.len() > 1).then_some(names.as_slice());
        for spoiled in names.chunks(1).chain(all) {
            let reply = if method == "GET" {
                // No field takes a line break.
                let query: Vec<_> = spoiled.iter().map(|name| format!("{name}=%0A")).collect();
                self.get(&format!("{path}?{}", query.join("&")))
            } else {
                let wrong = spoiled.iter().map(|name| (*name, json!([]))).collect();
                self.send(method, path, with(valid.clone(), wrong))
            };
            assert!(
                reply["error"].is_object(),
                "{method} {path} took {spoiled:?}"
            );
        }
    }

    /// Runs `semula` with a command line that is split at spaces, except within single quotes.
    pub fn run(&mut self, setup: &Setup, line: &str) -> Ran {
        let words = line
            .split('\'')
            .enumerate()
            .flat_map(|(index, part)| match index % 2 {
                0 => part.split_whitespace().collect(),
                _ => vec![part],
            });
        let ran = setup.run(&words.collect::<Vec<_>>());
        self.ran(line, &ran);
        ran
    }

    pub fn ran(&mut self, line: &str, ran: &Ran) {
        self.write(&format!("$ semula {line}\n"));
        self.output("", &ran.stdout);
        self.output("[stderr]\n", &ran.stderr);
        self.write(&format!("[exit {}]\n\n", ran.code.unwrap()));
    }

    fn output(&mut self, label: &str, text: &str) {
        let text = self.masks.apply(text);
        if !text.is_empty() {
            let end = if text.ends_with('\n') {
                ""
            } else {
                "[no newline]\n"
            };
            self.text += &format!("{label}{text}{end}");
        }
    }

    pub fn files(&mut self, setup: &Setup, directory: impl AsRef<Path>) {
        let mut files = files_under(&setup.dir().join(directory));
        files.sort();
        for file in files {
            let name = file.strip_prefix(setup.dir()).unwrap();
            self.write(&format!("==> {}\n", name.display()));
            self.output("", &fs::read_to_string(file).unwrap());
            self.write("\n");
        }
    }

    pub fn assert_snapshot(self, name: &str) {
        insta::with_settings!({
            snapshot_path => "snaps",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, {
            insta::assert_snapshot!(name, self.text);
        });
    }
}

/// On one line where that fits after `taken` columns, else one member a line.
fn laid_out(json: &Value, indent: usize, taken: usize) -> String {
    let compact = json.to_string();
    let (open, close, members): (_, _, Vec<_>) = match json {
        _ if taken + compact.len() < WIDTH => return compact,
        Value::Array(items) => (
            '[',
            ']',
            items.iter().map(|it| (String::new(), it)).collect(),
        ),
        Value::Object(fields) => (
            '{',
            '}',
            fields
                .iter()
                .map(|(key, it)| (format!("{}: ", json!(key)), it))
                .collect(),
        ),
        _ => return compact,
    };
    let margin = " ".repeat(indent);
    let line = |(label, member): (String, &Value)| {
        format!(
            "{margin}  {label}{}",
            laid_out(member, indent + 2, indent + 2 + label.len())
        )
    };
    let lines: Vec<_> = members.into_iter().map(line).collect();
    format!("{open}\n{}\n{margin}{close}", lines.join(",\n"))
}
