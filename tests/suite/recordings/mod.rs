//! `semula recordings list`, `diff`, `prune` and `review`, on directories and the reports of real
//! runs.

mod aliases;
mod diff;
mod list;
mod prompt;
mod prune;
mod review;

use std::fs;

use serde_json::{Value, json};

use crate::bundles::{Tree, plant, tree};
use crate::support::{Eval, Ran, Setup, chat};

const DIR: &str = "kept";

fn id(number: usize) -> String {
    format!("01J9{number:022}")
}

fn entry(number: usize, prompt: &str, content: &str) -> Value {
    entry_for(number, chat(prompt), json!({"content": content}))
}

fn entry_for(number: usize, request: Value, response: Value) -> Value {
    json!({"id": id(number), "key_version": 2, "request": request, "responses": [response]})
}

fn alias(number: usize, entry: usize, prompt: &str) -> Value {
    json!({"id": id(number), "entry_id": id(entry), "request": chat(prompt)})
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// A working directory with recordings in it.
struct Desk(Setup);

impl Desk {
    /// In `kept`, with the default settings.
    fn with(items: &[Value]) -> Self {
        let desk = Self(Setup::on_sqlite());
        desk.plant(DIR, json!({}), items);
        desk
    }

    fn plant(&self, name: &str, settings: Value, items: &[Value]) {
        let manifest =
            json!({"format": "semula/2", "project": {"id": "default", "settings": settings}});
        let file = |item: &Value| {
            let folder = item.get("entry_id").map_or("entries", |_| "aliases");
            (
                format!("{folder}/{}.json", item["id"].as_str().unwrap()),
                item.clone(),
            )
        };
        let files = items
            .iter()
            .map(file)
            .chain([("semula.json".into(), manifest)]);
        let files = files.map(|(name, json)| (name, json.to_string().into_bytes()));
        plant(self.0.dir().join(name), &files.collect());
    }

    fn files(&self) -> Tree {
        tree(&self.0.dir().join(DIR))
    }

    fn aliases(&self) -> usize {
        let names = self.files().into_keys();
        names.filter(|name| name.starts_with("aliases/")).count()
    }

    /// `semula recordings`, and then these words.
    fn run(&self, line: &str) -> Ran {
        let words: Vec<_> = ["recordings"].into_iter().chain(line.split(' ')).collect();
        self.0.run(&words)
    }

    fn strict_run(&self, report: &str) -> Eval {
        let options = ["--recordings", DIR, "--mode", "strict", "--report", report];
        Eval::start(&self.0, &options)
    }

    /// Makes these calls in a strict run, and returns the ids of its misses.
    fn report(&self, name: &str, requests: &[Value]) -> Vec<String> {
        let eval = self.strict_run(name);
        for request in requests {
            match request.get("input") {
                Some(_) => eval.post("/v1/embeddings", request),
                None => eval.call(request),
            };
        }
        eval.finish();
        let report = fs::read(self.0.dir().join(name)).unwrap();
        let report: Value = serde_json::from_slice(&report).unwrap();
        let misses = report["misses"].as_array().unwrap().iter();
        misses.map(|miss| crate::support::id(miss).into()).collect()
    }
}
