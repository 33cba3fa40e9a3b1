//! Each answer's `source`: how it comes to be, and what becomes of it.

use std::fs;

use serde_json::{Value, json};

use crate::bundles::tree;
use crate::support::{
    Client, Eval, Provider, Setup, StandIn, UPSTREAM_KEY, Webhook, chat, id, with,
};

const LABEL: &str = "SEMULA_ANSWERER_LABEL";
const ENTRIES: &str = "/api/v1/projects/default/entries";

fn entries(client: &Client) -> Vec<Value> {
    let listed = client.get(ENTRIES).expect(200);
    listed["entries"].as_array().unwrap().clone()
}

fn latest(client: &Client) -> Value {
    entries(client).pop().unwrap()
}

fn latest_source(client: &Client) -> Value {
    latest(client)["responses"][0]["source"].take()
}

/// `[kind, label, model, confinement]`, once the rest is seen to be there.
#[track_caller]
fn told(source: &Value) -> Value {
    assert_eq!(source.as_object().unwrap().len(), 6, "{source}");
    assert!(source["recorded_at"].is_string(), "{source}");
    let was_run = source["kind"] == "answerer" || source["kind"] == "upstream";
    assert_eq!(source["seconds"].is_number(), was_run, "{source}");
    json!(["kind", "label", "model", "confinement"].map(|key| &source[key]))
}

fn by(kind: &str) -> Value {
    json!([kind, null, null, null])
}

fn completion(model: impl Into<Value>) -> Value {
    let completion = Provider::completion(json!({"content": "Fine."}));
    with(completion, json!({"model": model.into()}))
}

fn put(client: &Client, entry: &Value, changes: Value) -> Value {
    let body = with(changes, json!({"version": entry["version"]}));
    let path = format!("/api/v1/entries/{}", id(entry));
    client.send("PUT", &path, &body).expect(200)
}

fn export(client: &Client, format: u8) -> Value {
    let path = format!("/api/v1/projects/default/export?format={format}");
    client.get(&path).expect(200)
}

fn import(client: &Client, bundle: &Value) -> Value {
    let body = json!({"bundle": bundle});
    client.post("/api/v1/import", &body).expect(200)
}

#[test]
fn a_commands_answer_names_the_model_only_where_the_output_reports_one() {
    let stand_in = StandIn::parrot();
    let setup = Setup::new().answerer(&stand_in).env(LABEL, "my script");
    let server = setup.env("SEMULA_LOG", "trace").start_answering();
    let chunk = |model, text| json!({"model": model, "choices": [{"delta": {"content": text}}]});
    let as_json = json!({"response_format": {"type": "json_object"}});
    let credential = format!("sk-ant-api03-{}", "Zq7xK2mP9vL4nR8tW3yB6cF1".repeat(4));
    let cases = [
        (json!("Plain words."), json!({}), None),
        (json!({"content": "Fine."}), json!({}), None),
        (completion("canary-1"), json!({}), Some("canary-1")),
        (completion("org/big"), json!({}), Some("org/big")),
        (
            json!([chunk("", "a"), chunk("canary-2", "b")]),
            json!({}),
            Some("canary-2"),
        ),
        (
            json!({"content": "{}", "source": {"model": "own"}}),
            as_json.clone(),
            Some("own"),
        ),
        (
            json!({"model": "a car, which the app asked about"}),
            as_json,
            None,
        ),
        (
            completion("/home/ann/models/small.gguf"),
            json!({}),
            Some("small.gguf"),
        ),
        (completion("https://inside.example/m"), json!({}), None),
        (completion(credential), json!({}), None),
        (completion("m".repeat(201)), json!({}), None),
        (completion("a\u{1b}[2J"), json!({}), None),
        (completion(7), json!({}), None),
    ];
    for (number, (output, params, model)) in cases.into_iter().enumerate() {
        stand_in.will_print(output.as_str().map_or(output.to_string(), Into::into));
        let request = with(chat(&format!("Case {number}")), params);
        server.call(&request).expect(200);
        let expected = json!(["answerer", "my script", model, "none"]);
        assert_eq!(told(&latest_source(&server)), expected, "{output}");
    }
    assert!(!server.log().contains("canary"));
    assert!(!json!(entries(&server)).to_string().contains("/bin/sh"));

    let shown = server.cli(&["entry", "show", id(&entries(&server)[2])]);
    let shown = shown.exits(0).stdout;
    let line = "(by answerer, label my script, model canary-1, at 20";
    assert!(shown.contains(line), "{shown}");
}

#[test]
fn in_text_mode_a_completion_is_only_words() {
    let stand_in = StandIn::parrot();
    stand_in.will_print(completion("theirs"));
    let setup = Setup::new().answerer(&stand_in);
    let server = setup
        .env("SEMULA_ANSWERER_OUTPUT", "text")
        .start_answering();
    server.ask("Show me a completion.").expect(200);
    let expected = json!(["answerer", null, null, "none"]);
    assert_eq!(told(&latest_source(&server)), expected);
}

#[test]
fn a_webhook_has_a_label_and_no_confinement_and_cannot_pass_a_secret_as_its_model() {
    const BEARER: &str = "bearer-5c1e7a90d3b2";
    let webhook = Webhook::new(|request, socket| {
        let model = if request.body.contains("Leak") {
            BEARER
        } else {
            "theirs"
        };
        Webhook::reply(socket, 200, &completion(model).to_string())
    });
    let server = Setup::new()
        .env("SEMULA_ANSWERER_URL", &webhook.url)
        .env("SEMULA_ANSWERER_BEARER", BEARER)
        .env(LABEL, "the hook")
        .start_answering();
    server.ask("Hello").expect(200);
    let expected = json!(["answerer", "the hook", "theirs", null]);
    assert_eq!(told(&latest_source(&server)), expected);

    let _held = server.open_call(&chat("Leak"));
    server.wait_for_failure();
    assert_eq!(entries(&server).len(), 1);
}

#[test]
fn the_upstream_names_the_model_that_it_reports_or_else_was_asked_for() {
    let provider = Provider::new(|number, body, socket| match number {
        2 | 3 => Provider::reply(socket, 200, "", &completion(Value::Null).to_string()),
        5 => {
            let reply = json!({"model": "e-2", "data": [{"embedding": [1]}]});
            Provider::reply(socket, 200, "", &reply.to_string())
        }
        _ => Provider::work(number, body, socket),
    });
    let stand_in = StandIn::unique();
    let setup = Setup::new().upstream(&provider).answerer(&stand_in);
    let server = setup.env(LABEL, "not it").start_recording_through();
    server.ask("One").expect(200);
    server.ask("Two").expect(200);
    server.configure(json!({"upstream_model": "chosen"}));
    server.ask("Three").expect(200);
    for input in [json!(["a", "b"]), json!("c")] {
        let request = json!({"model": "e", "input": input});
        server.post("/v1/embeddings", &request).expect(200);
    }
    let entries = entries(&server);
    let sources = entries.iter().map(|it| told(&it["responses"][0]["source"]));
    let models = ["theirs", "m", "chosen", "e", "e", "e-2"];
    let expected = models.map(|model| json!(["upstream", null, model, null]));
    assert_eq!(sources.collect::<Vec<_>>(), expected);

    let other = server.copied_by_bundle("semula/2");
    assert_eq!(export(&other, 2)["entries"], export(&server, 2)["entries"]);
}

#[test]
fn people_and_agents_are_named_by_their_key_whatever_they_claim() {
    let server = Setup::recording().start();
    let agent = server.with_role("record", None);
    let source = json!({"kind": "upstream", "model": "x", "recorded_at": "2001-01-01T00:00:00Z"});
    let forged = json!({"content": "Fine.", "source": source});
    let assert_latest_is_by = |kind| {
        let source = latest_source(&server);
        assert_eq!(told(&source), by(kind));
        assert_ne!(source["recorded_at"], "2001-01-01T00:00:00.000Z");
    };
    server.answer(&server.park(&chat("1")), &forged).expect(200);
    assert_latest_is_by("human");
    let parked = server.park(&chat("2"));
    agent.answer(&parked, &completion("theirs")).expect(200);
    assert_latest_is_by("agent");
    let parked = server.park(&chat("3"));
    server
        .cli(&["answer", id(&parked), "--text", "Fine."])
        .exits(0);
    assert_latest_is_by("human");
    let added = json!({"request": chat("4"), "response": forged});
    agent.post(ENTRIES, &added).expect(201);
    assert_latest_is_by("agent");
    server.add_entry(&chat("5"), "Fine.");
    assert_latest_is_by("human");

    if cfg!(feature = "mcp") {
        let edit =
            json!({"entry_id": id(&latest(&server)), "version": 1, "response": {"content": "No."}});
        server.tool("update_entry", edit);
        assert_latest_is_by("agent");
        let answer = json!({"pending_id": id(&server.park(&chat("6"))), "response": forged});
        server.tool("answer_pending", answer);
        assert_eq!(latest(&server)["last_message"], "6");
        assert_latest_is_by("agent");
    }
}

#[test]
fn an_edit_takes_the_source_of_just_the_answer_that_it_changes() {
    let stand_in = StandIn::new(r#"echo "{\"answer\": $$}""#);
    let server = Setup::new().answerer(&stand_in).start_answering();
    let request = json!({"n": 3, "response_format": {"type": "json_object"}});
    server.call(&with(chat("Hello"), request)).expect(200);
    let entry = latest(&server);
    let read = entry["responses"].clone();

    let entry = put(&server, &entry, json!({"selection": "cycle"}));
    let mut forged = read[1].clone();
    forged["source"]["model"] = "forged".into();
    let entry = put(&server, &entry, json!({"sample": 1, "response": forged}));
    assert_eq!(entry["responses"], read);

    let mut edited = read[0].clone();
    edited["message"]["content"] = "{}".into();
    let changes = json!({"sample": 0, "response": edited, "add_response": read[1]});
    let entry = put(&server.with_role("record", None), &entry, changes);
    let now = &entry["responses"];
    assert_eq!(now[0]["message"]["content"], "{}");
    assert_eq!([&now[1], &now[2]], [&read[1], &read[2]]);
    assert_eq!(
        [0, 3].map(|at| told(&now[at]["source"])),
        [0, 3].map(|_| by("agent"))
    );

    let entry = put(&server, &entry, json!({"response": read[2]}));
    assert_eq!(entry["responses"], json!([read[2]]));
    let entry = put(&server, &entry, json!({"response": edited}));
    assert_eq!(told(&entry["responses"][0]["source"]), by("human"));
}

#[test]
fn it_travels_in_format_2_and_a_bundle_without_it_wipes_nothing() {
    let stand_in = StandIn::parrot();
    stand_in.will_print(completion("theirs"));
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.call(&with(chat("Hi"), json!({"n": 2}))).expect(200);
    let recorded = latest(&server)["responses"].take();
    let mut plain = server.get("/api/v1/projects/default/export").expect(200);
    assert_eq!(plain["format"], "semula/1");
    assert!(!plain.to_string().contains("source"));

    let other = Setup::new().start();
    import(&other, &plain);
    assert_eq!(latest_source(&other), Value::Null);
    let mut full = export(&server, 2);
    // As in the plain one, so that only the sources differ.
    full["entries"][0]["key_version"] = 1.into();
    assert_eq!(import(&other, &full)["unchanged"], 1);
    assert_eq!(latest(&other)["responses"], recorded);

    import(&server, &plain);
    plain["entries"][0]["version"] = 9.into();
    import(&server, &plain);
    assert_eq!(latest(&server)["responses"], recorded);

    plain["entries"][0]["responses"][0]["message"]["content"] = "Edited.".into();
    assert_eq!(import(&server, &plain)["updated"], 1);
    assert_eq!(latest_source(&server), Value::Null);
    assert_eq!(latest(&server)["responses"][1], recorded[1]);
}

#[test]
fn older_and_newer_sources_are_read() {
    let then = "2026-01-05T09:00:00.123Z";
    let sources = [
        json!({"recorded_at": then}),
        json!({"recorded_at": then, "kind": "oracle", "model": "m-9", "cost": {"usd": 1}}),
        json!({"recorded_at": then, "kind": 7, "label": "x".repeat(201), "seconds": "soon"}),
    ];
    let responses = sources.map(|source| json!({"content": "Fine.", "source": source}));
    let entry =
        json!({"id": "01K00000000000000000000001", "request": chat("Hi"), "responses": responses});
    let bundle = json!({"format": "semula/2", "project": {"id": "default"}, "entries": [entry]});
    let server = Setup::new().start();
    import(&server, &bundle);
    let written = export(&server, 2)["entries"][0]["responses"].take();
    assert_eq!(written[0]["source"], json!({"recorded_at": then}));
    assert_eq!(
        told(&written[1]["source"]),
        json!(["oracle", null, "m-9", null])
    );
    assert_eq!(written[2]["source"], json!({"recorded_at": then}));
}

#[test]
fn rerecording_replaces_the_source_in_a_directory() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let record = |label: &str, more: &[&str]| {
        let options = [&["--recordings", "kept"], more].concat();
        let eval = Eval::start(&setup.clone().env(LABEL, label), &options);
        eval.ask("Hello").expect(200);
        eval.finish().exits(0);
        let (_, file) = tree(&setup.dir().join("kept/entries")).pop_first().unwrap();
        serde_json::from_slice::<Value>(&file).unwrap()["responses"][0]["source"].take()
    };
    let first = record("first", &[]);
    assert_eq!(told(&first), json!(["answerer", "first", null, "none"]));
    assert_eq!(record("second", &[]), first);
    assert_eq!(record("third", &["--rerecord"])["label"], "third");
}

#[test]
fn a_label_that_holds_a_secret_is_refused_unquoted_and_an_empty_one_is_none() {
    let (provider, stand_in) = (Provider::working(), StandIn::unique());
    let setup = Setup::on_sqlite().answerer(&stand_in).upstream(&provider);
    let checked = setup.clone().env(LABEL, UPSTREAM_KEY).run(&["--check"]);
    let said = format!("{checked:?}");
    assert_ne!(checked.code, Some(0));
    assert_eq!(said.matches("label-form").count(), 1, "{said}");
    assert!(!said.contains(UPSTREAM_KEY), "{said}");

    // Release 0.1 started with this, and with no other value.
    let setup = Setup::on_sqlite();
    fs::write(setup.dir().join("env"), format!("{LABEL}=\n")).unwrap();
    let server = setup.start_with(setup.command().args(["serve", "--env-file", "env"]));
    assert!(entries(&server).is_empty());
}
