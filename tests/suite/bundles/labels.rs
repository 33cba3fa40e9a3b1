//! `semula/1` holds only what release 0.1 reads the same way, and `semula/2` the rest.

use std::fs;

use serde_json::{Value, json};

use super::{
    Tree, assert_replays_python_bundle, bundle, entry, export, import, plant, python_bundle, tree,
};
use crate::support::{Eval, Setup, StandIn, chat, with};

fn manifest(files: &Tree) -> Value {
    serde_json::from_slice(&files["semula.json"]).unwrap()
}

/// A request, its answer, and whether release 0.1 would read them otherwise.
fn recordings() -> Vec<(Value, Value, bool)> {
    let wanting = |prompt, schema: Value| {
        with(
            chat(prompt),
            json!({"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}),
        )
    };
    let text = json!({"content": "x"});
    let calls =
        ["a", "b"].map(|id| json!({"id": id, "function": {"name": "f", "arguments": "{}"}}));
    let result = |id: &str| json!({"role": "tool", "tool_call_id": id, "content": id});
    let asking = |fields| (with(chat("New"), fields), text.clone(), true);
    let saying =
        |message: Value| asking(json!({"messages": [with(json!({"role": "assistant"}), message)]}));
    let answered = |prompt, more| (chat(prompt), with(text.clone(), more), true);
    let function = json!({"type": "function", "function": {"name": "f"}});
    let signed = json!({"id": "a", "function": {"name": "f"}, "extra_content": {"google": {"thought_signature": "AA"}}});
    vec![
        (chat("Plain"), text.clone(), false),
        (
            chat("No template"),
            json!({"content": "{{x}}", "templates": false}),
            false,
        ),
        (
            chat("Cut text"),
            json!({"content": "x", "finish_reason": "length"}),
            false,
        ),
        (
            wanting("Unsorted", json!({"required": ["b", "a"]})),
            json!({"content": r#"{"a": 1, "b": 2}"#}),
            false,
        ),
        (
            chat("A template"),
            json!({"content": "{{now}}", "templates": false}),
            true,
        ),
        (chat("Refused"), json!({"refusal": "No."}), true),
        (
            chat("Filtered"),
            json!({"finish_reason": "content_filter"}),
            true,
        ),
        (
            wanting("Cut JSON", json!({})),
            json!({"content": "{", "finish_reason": "length"}),
            true,
        ),
        (
            wanting("A time", json!({"format": "time"})),
            json!({"content": "\"09:30:00\""}),
            true,
        ),
        (
            wanting("Loose", json!({"required": null})),
            json!({"content": "{}"}),
            true,
        ),
        (
            json!({
                "messages": [{"role": "assistant", "tool_calls": calls}, result("b"), result("a")],
            }),
            text.clone(),
            true,
        ),
        (chat("Review sk-learn-spam-classifier"), text.clone(), true),
        (
            chat("Open postgres://app:made-up-pass-1@db.example.com/"),
            text.clone(),
            true,
        ),
        asking(json!({"tools": [{"type": "web_search"}]})),
        asking(json!({"tools": [{"type": "custom", "custom": {"name": "f"}}]})),
        asking(
            json!({"tools": [{"type": "namespace", "namespace": {"name": "a", "tools": [function]}}]}),
        ),
        asking(json!({"web_search_options": {}})),
        asking(json!({"logprobs": true})),
        saying(json!({"content": [{"type": "server_tool_use", "id": "a"}]})),
        saying(json!({"content": [{"type": "tools", "tools": [function]}]})),
        saying(json!({"content": "x", "reasoning_content": "Hm."})),
        saying(json!({"tool_calls": [{"id": "a", "custom": {"name": "f", "input": "x"}}]})),
        answered("Reasoned", json!({"reasoning": "Hm."})),
        answered(
            "Cited",
            json!({"annotations": [{"type": "url_citation", "url": "https://example.com/"}]}),
        ),
        answered(
            "Weighed",
            json!({"logprobs": {"content": [{"token": "x", "logprob": -0.5}]}}),
        ),
        (
            with(chat("Signed"), json!({"tools": [function]})),
            json!({"tool_calls": [signed]}),
            true,
        ),
    ]
}

#[test]
fn an_export_is_semula_1_unless_the_project_needs_more_or_2_is_asked_for() {
    let (server, copy) = (Setup::new().start(), Setup::new().start());
    for (number, (request, response, needs_more)) in recordings().into_iter().enumerate() {
        let project = format!("p{number}");
        let path = |rest: &str| format!("/api/v1/projects/{project}/{rest}");
        server.create_project(&project);
        server
            .post(
                &path("entries"),
                &json!({"request": request, "response": response}),
            )
            .expect(201);
        let exported = export(&server, &project);
        assert_eq!(
            exported["format"],
            if needs_more { "semula/2" } else { "semula/1" },
            "{request}"
        );
        let text = exported.to_string();
        assert_eq!(
            ["key_version", "source"].map(|field| text.contains(field)),
            [needs_more; 2]
        );
        assert!(needs_more || !text.contains("templates"));
        assert_eq!(
            server.get(&path("export?format=1")).status,
            if needs_more { 400 } else { 200 }
        );
        let asked = server.get(&path("export?format=2")).expect(200);
        assert!(
            asked["format"] == "semula/2"
                && asked["entries"][0]["responses"][0]["source"]["recorded_at"].is_string()
        );

        assert_eq!(import(&server, &exported).expect(200)["unchanged"], 1);
        import(&copy, &exported).expect(200);
        let [here, there] =
            [&server, &copy].map(|server| server.in_project(&project).call(&request).expect(200));
        assert_eq!(
            (&here["choices"], export(&copy, &project)),
            (&there["choices"], exported)
        );
    }
    server
        .get("/api/v1/projects/default/export?format=3")
        .refused(400, "invalid_request");
    server
        .cli(&["export", "default", "--dir", "two", "--format", "2"])
        .exits(0);
    assert_eq!(
        manifest(&tree(&server.setup.dir().join("two")))["format"],
        "semula/2"
    );
    server.configure(json!({"include_params": ["*"]}));
    assert_eq!(export(&server, "default")["format"], "semula/2");
}

#[test]
fn a_semula_1_directory_stays_one_until_a_recording_needs_more() {
    let stand_in = StandIn::parrot();
    let setup = Setup::new().answerer(&stand_in);
    let mut start = bundle("default", Value::Null);
    start.as_object_mut().unwrap().remove("entries");
    let dir = plant(
        setup.dir().join("rec"),
        &Tree::from([("semula.json".into(), start.to_string().into())]),
    );
    let (mut has_changed, mut replies) = (false, Vec::new());
    for (request, response, needs_more) in recordings() {
        let before = tree(&dir);
        stand_in.will_print(response);
        let eval = Eval::start(&setup, &["--recordings", "rec"]);
        replies.push(eval.call(&request).expect(200)["choices"].take());
        let is_told = eval.finish().exits(0).stderr.contains("now says semula/2");
        assert_eq!(
            is_told,
            needs_more && !std::mem::replace(&mut has_changed, needs_more),
            "{request}"
        );
        let after = tree(&dir);
        start["format"] = json!(if needs_more { "semula/2" } else { "semula/1" });
        assert_eq!(manifest(&after), start);
        assert!(
            before
                .iter()
                .all(|(name, bytes)| after[name] == *bytes || (is_told && name == "semula.json"))
        );
    }
    let eval = Eval::start(&setup, &["--recordings", "rec", "--mode", "strict"]);
    assert_eq!(
        recordings()
            .iter()
            .map(|(request, ..)| eval.call(request).expect(200)["choices"].take())
            .collect::<Vec<_>>(),
        replies
    );
    eval.ask("Review sk-learn-image-segmenter")
        .refused(424, "semula_no_match");
}

#[test]
fn a_python_bundle_keeps_its_matching_under_the_new_label() {
    let stand_in = StandIn::new(r#"echo '{"refusal": "No."}'"#);
    let setup = Setup::new().answerer(&stand_in);
    let dir = plant(setup.dir().join("rec"), &python_bundle());
    Eval::start(&setup, &["--recordings", "rec"])
        .ask("Do harm.")
        .expect(200);
    assert_eq!(manifest(&tree(&dir))["format"], "semula/2");
    assert_replays_python_bundle(&Eval::start(
        &setup,
        &["--recordings", "rec", "--mode", "strict"],
    ));
}

#[test]
fn only_semula_1_is_taken_for_the_python_tools_and_the_notice_says_how_to_undo_it() {
    for (label, status) in [("semula/1", 200), ("semula/2", 424)] {
        let server = Setup::new().start();
        let edited = json!({
            "format": label,
            "project": {"id": "default"},
            "entries": [entry(1, "a  b", "x")],
        });
        let notices = import(&server, &edited).expect(200)["notices"].to_string();
        assert_eq!(
            (
                server.ask("a b").status,
                notices.contains(r#"`\"scrub\": []`"#)
            ),
            (status, status == 200)
        );
    }
}

#[test]
fn a_run_says_when_the_directory_is_another_projects_or_outgrows_its_label() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let run = |project: &str| {
        setup
            .run(&[
                "run",
                "--recordings",
                "rec",
                "--project",
                project,
                "--",
                "true",
            ])
            .exits(0)
            .stderr
    };
    assert!(!run("a").contains("note: The directory") && !run("a").contains("note: The directory"));
    assert!(
        run("b").contains(
            "holds the recordings of project 'a', and this run uses them as those of 'b'"
        )
    );

    let file = setup.dir().join("rec/semula.json");
    fs::write(
        &file,
        fs::read_to_string(&file)
            .unwrap()
            .replace("semula/2", "semula/1"),
    )
    .unwrap();
    assert!(run("a").contains("Set `format` to"));
}
