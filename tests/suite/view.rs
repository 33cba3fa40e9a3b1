//! `semula recordings view` as a command. `tests/viewer` opens its page in a browser.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use regex::Regex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::bundles::tree;
use crate::support::{BIN, Ran, chat, command_with_clean_environment, run, semula};

fn id(number: usize) -> String {
    format!("01K{number:023}")
}

/// A working directory with recordings in `rec`.
struct Place(TempDir);

impl Place {
    fn with(entries: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let place = Self(TempDir::new().unwrap());
        fs::create_dir_all(place.path("rec/entries")).unwrap();
        let settings = json!({"scrub": [], "redact_patterns": ["hunter2"]});
        let project = json!({"id": "evals", "settings": settings});
        place.write(
            "rec/semula.json",
            json!({"format": "semula/2", "project": project}),
        );
        for (number, (request, answer)) in entries.into_iter().enumerate() {
            let entry = json!({"id": id(number), "request": request, "responses": [answer]});
            place.write(&format!("rec/entries/{}.json", id(number)), entry);
        }
        place
    }

    fn of(prompts: &[&str]) -> Self {
        Self::with(
            prompts
                .iter()
                .map(|it| (chat(it), json!({"content": "Yes."}))),
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, value: Value) {
        fs::write(self.path(name), value.to_string()).unwrap();
    }

    fn report(&self, name: &str, used: &[usize], misses: Value) {
        let used: Vec<_> = used.iter().copied().map(id).collect();
        let report =
            json!({"hits": 0, "recorded": 0, "misses": misses, "used": used, "unused": []});
        self.write(name, report);
    }

    fn view(&self, arguments: &[&str]) -> Ran {
        run(semula()
            .current_dir(&self.0)
            .args(["recordings", "view"])
            .args(arguments))
    }

    #[track_caller]
    fn page(&self, arguments: &[&str]) -> String {
        self.view(&[&["rec", "--out", "page.html"], arguments].concat())
            .exits(0);
        fs::read_to_string(self.path("page.html")).unwrap()
    }
}

fn rows(page: &str) -> Vec<Value> {
    let batch = Regex::new(r#"(?m)^<script type="application/json" class="batch">(.*)</script>$"#);
    (batch.unwrap().captures_iter(page))
        .map(|found| serde_json::from_str::<Value>(&found[1]).unwrap())
        .flat_map(|batch| batch["rows"].as_array().unwrap().clone())
        .collect()
}

fn miss(name: &str, request: Value, nearest: usize) -> Value {
    let nearest = json!({"entry_id": id(nearest), "score": 0.5, "differs_at": "messages[0]"});
    json!({"id": name, "request": request, "nearest": nearest})
}

#[test]
fn the_same_recordings_give_the_same_bytes_and_are_left_alone() {
    let place = Place::of(&["One?", "Two?", "Three?"]);
    let before = tree(&place.path("rec"));
    let ran = place.view(&["rec", "--out", "first.html"]).exits(0);
    assert_eq!(ran.stdout, "Wrote \"first.html\" with 3 entries.\n");
    assert_eq!(ran.stderr, "");
    assert!(place.page(&[]) == fs::read_to_string(place.path("first.html")).unwrap());
    assert_eq!(tree(&place.path("rec")), before);
    let mode = |name| fs::metadata(place.path(name)).unwrap().permissions().mode();
    assert_eq!(mode("page.html"), mode("rec/semula.json"));
}

#[test]
fn the_policy_allows_only_the_pages_own_script_and_no_prompt_is_markup() {
    let page = Place::of(&["</script><!--<script>alert(1)</script>{script}"]).page(&[]);
    let between = |start, end| page.split_once(start).unwrap().1.split_once(end).unwrap().0;
    let hash = |text: &str| BASE64.encode(Sha256::digest(text));
    assert_eq!(
        between(r#"Policy" content=""#, "\">"),
        format!(
            "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; \
             base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; \
             trusted-types 'none'",
            hash(between(r#"<script type="module">"#, "</script>")),
            hash(between("<style>", "</style>")),
        )
    );
    let empty = Place::of(&[]).page(&[]);
    assert_eq!(page.matches('<').count(), empty.matches('<').count());
    assert!(page.contains("alert(1)"));
}

#[test]
fn what_a_pattern_hides_is_in_no_entry_miss_or_setting() {
    let place = Place::of(&["It is hunter2, I said."]);
    place.report(
        "a.json",
        &[],
        json!([miss("m1", chat("Is it hunter2, you say?"), 0)]),
    );
    let page = place.page(&["--report", "a.json"]);
    assert!(page.contains("I said.") && page.contains("you say?"));
    assert!(!page.contains("hunter2"));
}

#[test]
fn a_conversation_takes_room_for_each_turn_once() {
    let image = format!("data:image/png;base64,{}", "iVBO".repeat(2000));
    let tool = json!({"name": "track", "description": "Finds a parcel. ".repeat(500)});
    let mut messages = Vec::new();
    let requests = (0..60).map(|turn| {
        let content = json!([
            {"type": "text", "text": format!("Turn {turn}. {}", "word ".repeat(400))},
            {"type": "image_url", "image_url": {"url": image}},
        ]);
        messages.push(json!({"role": "user", "content": content}));
        let tools = json!([{"type": "function", "function": tool}]);
        let request = json!({"model": "m", "messages": messages, "tools": tools});
        (request, json!({"content": "Go on."}))
    });
    let page = Place::with(requests).page(&[]);
    let distinct = 60 * 2000 + 8000 + 8000;
    assert!(page.len() - Place::of(&[]).page(&[]).len() < distinct * 5 / 4);
    assert_eq!(page.matches("Turn 0. ").count(), 1);
}

#[test]
fn unused_means_that_no_report_used_it_and_a_miss_is_listed_once() {
    let place = Place::of(&["One?", "Two?", "Three?"]);
    place.report("a.json", &[0], json!([miss("m1", Value::Null, 0)]));
    place.report("b's.json", &[1], json!([miss("m1", chat("One!"), 0)]));
    let reports = ["--report", "a.json", "b's.json"];
    let ran = place.view(&[&["rec", "--out", "page.html"][..], &reports].concat());
    assert!(
        ran.stdout
            .ends_with("with 3 entries (1 unused) and 1 miss.\n")
    );

    let rows = rows(&place.page(&reports));
    let unused: Vec<_> = rows.iter().map(|row| row["unused"].as_bool()).collect();
    assert_eq!(unused, [None, Some(false), Some(false), Some(true)]);
    assert_eq!(
        rows[0]["command"],
        r"semula recordings review rec --report 'b'\''s.json' --accept m1"
    );
}

#[test]
fn no_command_is_offered_for_a_strange_id_or_a_miss_that_cannot_be_accepted() {
    let place = Place::of(&["One?"]);
    let misses = json!([
        miss("x; touch gone", chat("One!"), 0),
        miss("--help", chat("One!"), 0),
        miss("m1", Value::Null, 0),
        miss("m2", chat("One!"), 9),
    ]);
    place.report("a.json", &[], misses);
    let rows = rows(&place.page(&["--report", "a.json"]));
    assert_eq!(rows.len(), 5);
    assert!(rows.iter().all(|row| row["command"].is_null()));
}

#[test]
fn a_credential_in_the_page_gets_a_note() {
    let key = format!("ghp_{}", "aB3dE6gH9jK2".repeat(3));
    let answer = json!({"content": format!("Use {key} here.")});
    let place = Place::with([
        (chat("One?"), answer.clone()),
        (chat("Two?"), answer),
        (chat("Three?"), json!({"content": "No."})),
    ]);
    let ran = place.view(&["rec", "--out", "page.html"]).exits(0);
    assert!(
        ran.stderr.contains("credential, in 2 of its rows"),
        "{ran:?}"
    );
    assert!(!ran.stderr.contains(&key));
}

#[test]
fn a_fault_is_named_and_leaves_every_file_as_it_was() {
    let place = Place::of(&["One?"]);
    place.page(&[]);
    place.write("other.json", json!({"hits": "a prompt"}));
    symlink("page.html", place.path("link.html")).unwrap();
    let refuses = |arguments: &str, code, words: &str| {
        let before = tree(place.0.path());
        let ran = place
            .view(&arguments.split(' ').collect::<Vec<_>>())
            .exits(code);
        assert!(ran.stderr.contains(words), "{ran:?}");
        assert!(tree(place.0.path()) == before, "{arguments}");
    };
    refuses("nowhere --out page.html", 3, "nowhere");
    refuses("rec --out page.html --report none.json", 3, "none.json");
    refuses("rec --out page.html --report other.json", 4, "is no report");
    refuses("rec --out other.json", 1, "End it in .html");
    refuses("rec --out rec", 1, "not a regular file");
    refuses("rec --out link.html", 1, "not a regular file");
    refuses("rec --out nowhere/page.html", 1, "directory is missing");

    let file = format!("entries/{}.json", id(1));
    let entry = json!({"id": id(1), "request": chat("Two?"), "responses": []});
    place.write(&format!("rec/{file}"), entry);
    refuses("rec --out page.html", 4, &file);
}

#[test]
fn a_write_that_fails_keeps_the_earlier_page() {
    let place = Place::of(&["One?"]);
    place.page(&[]);
    let before = tree(place.0.path());
    let limited = r#"trap '' XFSZ; ulimit -f 8; exec "$0" recordings view rec --out page.html"#;
    let mut shell = command_with_clean_environment("sh");
    let ran = run(shell.current_dir(&place.0).args(["-c", limited, BIN])).exits(1);
    assert!(
        ran.stderr
            .contains("cannot write \"page.html\": File too large")
    );
    assert!(tree(place.0.path()) == before);
}

#[test]
fn more_rows_than_a_browser_can_list_are_refused() {
    let place = Place::of(&["One?"]);
    let misses = (0..200_000).map(|it| json!({"id": format!("{it:032x}"), "request": null}));
    place.report("a.json", &[], misses.collect());
    let ran = place.view(&["rec", "--out", "page.html", "--report", "a.json"]);
    assert!(ran.exits(4).stderr.contains("at most 200,000"));
    assert!(!place.path("page.html").exists());
}
