//! The client commands, as a user types them.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{Setup, StandIn, chat, column, id, run, semula};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[test]
fn a_person_lists_reads_claims_and_answers_a_call() {
    let server = Setup::new().start();
    assert_eq!(server.cli(&["mode"]).exits(0).stdout, "replay\n");
    assert_eq!(server.cli(&["mode", "record"]).exits(0).stdout, "record\n");
    assert_eq!(
        server.cli(&["pending", "--wait", "0.1"]).exits(0).stdout,
        "No calls are parked.\n"
    );
    assert_eq!(
        server.cli(&["claim", "--json"]).exits(0).json(),
        json!({"pending": null})
    );

    let held = server.ask_in_background("Where is\norder 7?");
    let listed = server
        .cli(&["pending", "--wait", "60", "--json"])
        .exits(0)
        .json();
    let call = id(&listed["pending"][0]);
    assert_has(
        &server.cli(&["pending"]).exits(0).stdout,
        &["LAST MESSAGE", call, "waiting", "order 7?"],
    );
    assert_has(
        &server.cli(&["show", call]).exits(0).stdout,
        &["[user]\n    Where is\n    order 7?\n", "semula answer"],
    );
    assert_has(
        &server
            .cli(&["claim", "--worker", "ada", "--lease", "600"])
            .exits(0)
            .stdout,
        &[call, "claimed by ada"],
    );

    server
        .cli(&["answer", call, "--text", "- On its way. {\"a\": 1}"])
        .exits(0);
    assert_eq!(held.join().unwrap().content(), "- On its way. {\"a\": 1}");
    assert_has(
        &server.cli(&["pending", "--all"]).exits(0).stdout,
        &[call, "answered"],
    );
    assert_has(&server.cli(&["log"]).exits(0).stdout, &["recorded", call]);
    assert_has(
        &server.cli(&["log", "--stats"]).exits(0).stdout,
        &["recorded", "0.0%"],
    );
    assert_has(
        &server
            .cli(&["audit", "--action", "pending.answer"])
            .exits(0)
            .stdout,
        &["operator", call],
    );
}

#[test]
fn an_operator_manages_projects_and_tokens() {
    let stand_in = StandIn::new("exit 3");
    let server = Setup::new().answerer(&stand_in).start();
    server
        .cli(&["project", "create", "evals", "--name", "Nightly evals"])
        .exits(0);
    let switched = server
        .cli(&[
            "project",
            "settings",
            "evals",
            "--set",
            r#"{"answerer": true}"#,
        ])
        .exits(0);
    assert_has(&switched.stderr, &["warning:", "max_misses"]);
    assert_has(
        &server.cli(&["project", "list"]).exits(0).stdout,
        &["evals    record", "Nightly evals"],
    );
    server.in_project("evals").park(&chat("q"));
    server.wait_for_failure();
    assert_has(
        &server
            .cli(&["pending", "--project", "evals"])
            .exits(0)
            .stdout,
        &["failed: exit_status 3"],
    );
    assert_eq!(
        server
            .cli(&["project", "settings", "evals", "--json"])
            .exits(0)
            .json()["misses"],
        1
    );
    assert_eq!(
        server
            .cli(&["project", "--json", "new-run", "evals"])
            .exits(0)
            .json()["misses"],
        0
    );

    let token = server
        .cli(&[
            "token",
            "create",
            "ci",
            "--scope",
            "record",
            "--project",
            "evals",
            "--expires",
            "90d",
        ])
        .exits(0)
        .stdout;
    let tenant = server.setup.clone().env("SEMULA_API_KEY", &token);
    assert_eq!(
        tenant.run(&["mode", "--json"]).exits(0).json()["project"],
        "evals"
    );
    assert_has(
        &tenant.run(&["test-match", "q"]).exits(0).stdout,
        &["would be parked"],
    );
    assert_has(
        &tenant.run(&["mode", "replay"]).exits(4).stderr,
        &["admin", "insufficient_scope"],
    );
    assert!(
        !server
            .cli(&["token", "revoke", token.trim()])
            .exits(2)
            .stderr
            .contains(token.trim())
    );
    let listed = server.cli(&["token", "list", "--json"]).exits(0).json();
    server
        .cli(&["token", "revoke", id(&listed["tokens"][0])])
        .exits(0);
    assert_has(&tenant.run(&["pending"]).exits(5).stderr, &["revoked"]);

    server.cli(&["project", "delete", "evals"]).exits(0);
    server.cli(&["project", "settings", "evals"]).exits(3);
}

#[test]
fn a_reviewer_adds_edits_pins_and_deletes_an_entry() {
    let server = Setup::new().start();
    let added = server
        .cli(&[
            "entry", "add", "default", "--prompt", "order 7", "--model", "m", "--text", "a",
            "--json",
        ])
        .exits(0)
        .json();
    let entry = id(&added);
    fs::write(
        server.setup.dir().join("request.json"),
        chat("order 8").to_string(),
    )
    .unwrap();
    assert_has(
        &server.cli(&["test-match", "order 7"]).exits(0).stdout,
        &["A hit", entry],
    );
    let miss = server
        .cli(&["test-match", "--request", "request.json"])
        .exits(0);
    assert_has(
        &miss.stdout,
        &["would be refused", entry, "messages[0].content, character"],
    );
    server
        .cli(&[
            "entry",
            "add",
            "default",
            "--request",
            "request.json",
            "--text",
            "other",
        ])
        .exits(0);

    server
        .cli(&[
            "entry",
            "set",
            entry,
            "--add",
            "--text",
            "b",
            "--selection",
            "cycle",
        ])
        .exits(0);
    assert_has(
        &server
            .cli(&["entry", "set", entry, "--text", "c"])
            .exits(2)
            .stderr,
        &["2 answers", "--replace-all"],
    );
    let stale = server
        .cli(&[
            "entry",
            "set",
            entry,
            "--text",
            "c",
            "--replace-all",
            "--version",
            "1",
        ])
        .exits(4);
    assert_has(&stale.stderr, &["version 2"]);
    server
        .cli(&[
            "entry", "set", entry, "--sample", "1", "--text", "c", "--pin",
        ])
        .exits(0);
    assert_eq!(
        [
            server.ask("order 7").content(),
            server.ask("order 7").content()
        ],
        ["a", "c"]
    );
    assert_has(
        &server.cli(&["entry", "show", entry]).exits(0).stdout,
        &["[answer 0: stop]\n    a\n", "[answer 1: stop]\n    c\n"],
    );
    assert_has(
        &server.cli(&["entry", "history", entry]).exits(0).stdout,
        &["replaced sample 1, pinned"],
    );
    for (filter, expected) in [
        ("--pinned", "order 7"),
        ("--unpinned", "order 8"),
        ("--never-hit", "order 8"),
        ("-qother", "order 8"),
    ] {
        let listed = server
            .cli(&["entry", "list", filter, "--json"])
            .exits(0)
            .json();
        assert_eq!(
            column(&listed["entries"], "last_message"),
            json!([expected]),
            "{filter}"
        );
    }
    assert_has(
        &server.cli(&["entry", "delete", entry]).exits(4).stderr,
        &["pinned"],
    );
    server.cli(&["entry", "delete", entry, "--force"]).exits(0);
    server.cli(&["entry", "show", entry]).exits(3);
}

#[test]
fn the_exit_status_tells_the_kind_of_failure() {
    let server = Setup::recording().start();
    let parked = server.park(&chat("q"));
    let call = id(&parked);
    fs::write(server.setup.dir().join("label.json"), r#"{"label": "x"}"#).unwrap();
    let failures: [(&[&str], i32); 13] = [
        (&["answer", call, "--file", "absent.txt"], 1),
        (&["answer", call], 2),
        (&["answer", call, "--text", "a", "--stdin"], 2),
        (&["entry", "set", call], 2),
        (
            &[
                "project",
                "settings",
                "default",
                "--set",
                "{answerer: true}",
            ],
            2,
        ),
        (&["pending", "--wait", "soon"], 2),
        (&["show", "nonsense"], 3),
        (&["show", ".."], 3),
        (&["show", "../tokens"], 3),
        (&["project", "delete", "default?x"], 3),
        (&["answer", call, "--file", "label.json"], 4),
        (&["project", "create", "Not An Id"], 4),
        (
            &[
                "project",
                "settings",
                "default",
                "--set",
                r#"{"answerer": true}"#,
            ],
            4,
        ),
    ];
    for (args, status) in failures {
        let failed = server.cli(args).exits(status);
        assert!(
            failed.stdout.is_empty() && !failed.stderr.is_empty(),
            "{args:?}: {failed:?}"
        );
    }
    let refusal = server
        .cli(&["answer", call, "--file", "label.json", "--json"])
        .exits(4)
        .json();
    assert_eq!(refusal["error"]["code"], "invalid_answer");
    assert_eq!(server.pending().len(), 1);
}

#[test]
fn an_answer_is_read_however_it_was_saved() {
    let server = Setup::recording().start();
    let file = server.setup.dir().join("answer");
    let (text, payload) = (
        "# Größe 🙂\n\n[1] line two\n",
        "{\n\"content\": \"# Größe 🙂\\n\\n[1] line two\"\n}\n",
    );
    let fenced = format!("```json\n{payload}```\n");
    for (n, content) in [text, payload, &fenced].into_iter().enumerate() {
        let windows = format!("\u{feff}{}", content.replace('\n', "\r\n"));
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
        };
        let (little, big) = (u16::to_le_bytes, u16::to_be_bytes);
        let forms = [
            content.into(),
            windows.clone().into(),
            utf16(&windows, little),
            utf16(&windows, big),
            utf16(content, little),
        ];
        for (form, bytes) in forms.into_iter().enumerate() {
            let prompt = format!("{n} {form}");
            let call = server.park(&chat(&prompt));
            fs::write(&file, bytes).unwrap();
            let source: &[&str] = if form % 2 == 0 {
                &["--stdin"]
            } else {
                &["--file", "answer"]
            };
            run(server
                .setup
                .command()
                .args(["answer", id(&call)])
                .args(source)
                .stdin(File::open(&file).unwrap()))
            .exits(0);
            assert_eq!(server.ask(&prompt).content(), text.trim(), "{prompt}");
        }
    }
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_the_cause() {
    let server = Setup::recording().start();
    let call = server.park(&chat("q"));
    let files: [(&[u8], &str); 7] = [
        (b" \r\n", "is empty"),
        (b"# Gr\xf6\xdfe", "Save it as UTF-8"),
        (b"{\n\"content\": \"a\",\n}", "line 3"),
        (b"// checked\n{\"content\": \"a\"}", "line 1"),
        (b"{'content': 'a'}", "--text"),
        ("{“content”: “a”}".as_bytes(), "not valid JSON"),
        (br#"{"content": "a", "content": "b"}"#, "not valid JSON"),
    ];
    for (bytes, cause) in files {
        fs::write(server.setup.dir().join("saved"), bytes).unwrap();
        assert_has(
            &server
                .cli(&["answer", id(&call), "--file", "saved"])
                .exits(4)
                .stderr,
            &["saved", cause],
        );
    }
    assert_has(
        &server
            .cli(&["answer", id(&call), "--file", "/dev/zero"])
            .exits(4)
            .stderr,
        &["32 MiB"],
    );
    assert_eq!(server.pending().len(), 1);
}

#[test]
fn no_text_from_the_server_can_drive_a_terminal() {
    let server = Setup::recording().start();
    let text = "a\u{1b}[2J\u{7}\r\u{8}\u{7f}\u{9b}31m\u{202e}\u{2066}\u{200f}\u{2028}\nid  forged";
    let mut request = chat(text);
    request["model"] = text.into();
    request["tools"] = json!([{"type": "function", "function": {"name": "t", "description": text, "parameters": {"properties": {text: {}}, "required": [text]}}}]);
    let call = server.park(&request);
    let entry = server.add_entry(&chat(text), text);
    let name = "\u{202e}name";
    let patch = json!({"scrub_patterns": [text.replace('[', "")]}).to_string();
    let commands: [&[&str]; 11] = [
        &["pending"],
        &["show", id(&call)],
        &["claim", "--worker", name],
        &["entry", "list", "default"],
        &["entry", "show", id(&entry)],
        &["test-match", "a"],
        &["project", "create", "p", "--name", name],
        &["project", "list"],
        &["project", "settings", "p", "--set", &patch],
        &[
            "project",
            "settings",
            "p",
            "--set",
            "{\"\u{9b}\u{202e}\": 1}",
        ],
        &["show", id(&call), "--json"],
    ];
    for args in commands {
        let ran = server.cli(args);
        let printed = ran.stdout + &ran.stderr;
        let is_safe = |c: char| c == '\n' || c == '…' || (' '..='~').contains(&c);
        assert!(
            printed.chars().all(is_safe) && !printed.contains("\nid  forged"),
            "{args:?}: {printed:?}"
        );
        assert!(
            printed.contains("\\u") || args[1] == "create",
            "{args:?}: {printed}"
        );
    }
    assert_eq!(
        server.cli(&["show", id(&call), "--json"]).exits(0).json()["request"]["messages"][0]["content"],
        text
    );
}

#[test]
fn a_list_goes_to_its_end_or_says_that_there_is_more() {
    let server = Setup::recording().start();
    let _calls: Vec<_> = (0..260)
        .map(|n| server.open_call(&chat(&format!("call {n}"))))
        .collect();
    let parked = server.wait_for_pending(260);
    let listed = server.cli(&["pending", "--json"]).exits(0);
    assert_eq!(
        (listed.json(), listed.stderr.as_str()),
        (json!({"pending": parked, "total": 260}), "")
    );

    (0..51).for_each(|n| drop(server.add_entry(&chat(&format!("entry {n}")), "a")));
    let rows = |args: &[&str]| {
        let ran = server.cli(args).exits(0);
        (ran.stdout.lines().count() - 1, ran.stderr)
    };
    let more = "Only the first 50 of 51 are shown. Use --limit or --all for more.\n";
    assert_eq!(rows(&["entry", "list", "default"]), (50, more.into()));
    assert_eq!(
        rows(&["entry", "list", "default", "--limit", "51"]),
        (51, String::new())
    );
    assert_eq!(rows(&["audit", "--all"]), (52, String::new()));
    assert_has(&rows(&["audit", "--limit", "2"]).1, &["Only the first 2 "]);
}

#[test]
fn every_command_has_help_with_an_example_and_completions() {
    let completions = run(semula().args(["completions", "bash"])).exits(0).stdout;
    let commands = "pending,show,claim,answer,retry,drop,mode,test-match,log,spend,audit,project,project list,project create,project delete,\
                    project settings,project new-run,entry,entry list,entry show,entry history,entry add,entry set,\
                    entry delete,token,token create,token list,token revoke";
    for command in commands.split(',') {
        let help = run(semula().args(command.split(' ')).arg("--help"))
            .exits(0)
            .stdout;
        let example = help.split_once("Example").unwrap_or_default().1;
        assert_has(example, &[&format!("semula {command}")]);
        assert_has(&help, &["--url", "--json"]);
        assert_has(&completions, &[command.rsplit(' ').next().unwrap()]);
    }
    assert_has(&completions, &["--never-hit"]);
}

#[test]
fn show_has_every_kind_of_tool_item_and_answer() {
    let server = Setup::recording().start();
    let patch = json!({"type": "custom", "name": "patch", "description": "Free text"});
    let request = json!({
        "model": "m",
        "tools": [{"type": "web_search"}, {"type": "namespace", "name": "repo", "tools": [patch]}],
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "book"}]},
            {"type": "web_search_call", "action": {"query": "ferry"}},
            {"type": "custom_tool_call", "call_id": "c", "namespace": "repo", "name": "patch", "input": "+a"},
            {"type": "custom_tool_call_output", "call_id": "c", "output": "done"},
        ],
    });
    let held = server.post_in_background("/v1/responses", &request);
    let call = &server.wait_for_pending(1)[0];
    let answer = json!({"message": {"reasoning": "Hm.", "content": "Yes."}});
    let answered = server.answer(call, &answer).expect(200);
    held.join().unwrap().expect(200);
    let entry = answered["entry_id"].as_str().unwrap();
    assert_has(
        &server.cli(&["entry", "show", entry]).exits(0).stdout,
        &[
            r#"hosted tool {"type":"web_search"}"#,
            "tool repo.patch: Free text",
            "  loads:\n    tool book",
            r#"item {"type":"web_search_call""#,
            "calls repo.patch +a",
            "  thinks:\n    Hm.\n  says:\n    Yes.\n",
        ],
    );
}
