//! Who may switch the upstream on, and change what it may cost.

use serde_json::{Value, json};

use super::{BUDGET, recording_through};
use crate::support::{Provider, Server, Setup, StandIn, column};

fn under_site(provider: &Provider, policy: &str) -> Setup {
    let setup = Setup::new().upstream(provider);
    std::fs::write(setup.dir().join("site.toml"), policy).unwrap();
    setup.env("SEMULA_POLICY", "site.toml")
}

fn settings(server: &Server) -> Value {
    server.get("/api/v1/projects/default").expect(200)["settings"].clone()
}

#[test]
fn the_switch_is_off_until_an_admin_sets_it_and_is_audited() {
    let provider = Provider::working();
    let server = Setup::new().upstream(&provider).start();
    server.ask("hello").refused(424, "semula_no_match");
    let on = json!({"record_through": true});
    let recorder = server.with_role("record", None);
    recorder
        .patch_settings("default", on.clone())
        .refused(403, "insufficient_scope");
    server
        .with_role("admin", None)
        .patch_settings("default", on)
        .expect(200);
    server.ask("hello").expect(200);
    let reset = format!("{BUDGET}/reset");
    recorder
        .post(&reset, &json!({}))
        .refused(403, "insufficient_scope");
    server.create_project("other");
    let outsider = server.with_role("admin", Some("other"));
    outsider
        .post(&reset, &json!({}))
        .refused(404, "project_not_found");
    server.configure(json!({"record_through": false}));
    server.ask("again").refused(424, "semula_no_match");
    let events = server.events("action=project.record_through");
    assert_eq!(
        column(&events, "detail"),
        json!([{"enabled": false}, {"enabled": true}])
    );
}

#[test]
fn the_switch_needs_an_upstream_and_a_server_that_is_not_hosted() {
    let on = json!({"record_through": true});
    let bare = Setup::new()
        .env("SEMULA_UPSTREAM_KEY", "a-key-without-a-url")
        .start();
    bare.patch_settings("default", on.clone())
        .refused(422, "upstream_not_configured");

    let hosted = Setup::new().upstream(&Provider::working()).hosted().start();
    hosted
        .patch_settings("default", on)
        .refused(403, "forbidden");
    hosted
        .post(&format!("{BUDGET}/reset"), &json!({}))
        .refused(403, "forbidden");
    // A program that sends back all the settings that it read.
    hosted
        .patch_settings("default", settings(&hosted))
        .expect(200);
}

#[test]
fn a_site_that_keeps_the_answerer_from_admins_keeps_the_upstream_from_them_too() {
    let provider = Provider::working();
    let server = under_site(&provider, "[roles]\nenable_answerer = \"operator\"\n").start();
    let admin = server.with_role("admin", None);
    let guarded = [
        json!({"record_through": true}),
        json!({"upstream_max_calls": 101}),
        json!({"upstream_max_tokens": 5}),
        json!({"upstream_model": "dear"}),
        json!({"upstream_dry_run": true}),
    ];
    for patch in guarded {
        admin
            .patch_settings("default", patch.clone())
            .refused(403, "insufficient_scope");
        server.configure(patch);
    }
    let lifted = json!({"upstream_max_tokens": null});
    admin
        .patch_settings("default", lifted)
        .refused(403, "insufficient_scope");
    admin
        .post(&format!("{BUDGET}/reset"), &json!({}))
        .refused(403, "insufficient_scope");
    admin
        .patch_settings("default", json!({"record_through": false}))
        .expect(200);
}

#[test]
fn an_admin_who_may_only_stop_the_answerer_sends_no_conversation_upstream_by_it() {
    let (provider, stand_in) = (Provider::working(), StandIn::unique());
    let setup = under_site(&provider, "[roles]\nenable_answerer = \"operator\"\n");
    let server = setup.answerer(&stand_in).start_answering();
    server.configure(json!({"record_through": true}));
    let admin = server.with_role("admin", None);
    admin
        .patch_settings("default", json!({"answerer": false}))
        .expect(200);
    server.ask("hello").refused(424, "semula_no_match");

    server.configure(json!({"answerer": true, "record_through": true}));
    server.configure(json!({"answerer": false}));
    assert_eq!(server.ask("hello").content(), "answer 1");
}

#[test]
fn require_max_misses_binds_the_switch_and_a_project_that_is_on_already() {
    let provider = Provider::working();
    let setup = under_site(&provider, "[access]\nrequire_max_misses = false\n");
    let server = setup.start_recording_through();
    std::fs::write(
        setup.dir().join("site.toml"),
        "[access]\nrequire_max_misses = true\n",
    )
    .unwrap();
    let server = server.restart();
    server.ask("hello").refused(424, "semula_miss_ceiling");
    let embedding = json!({"model": "e", "input": "a"});
    server
        .post("/v1/embeddings", &embedding)
        .refused(424, "semula_miss_ceiling");
    let on = json!({"record_through": true});
    server
        .patch_settings("default", on)
        .refused(422, "invalid_settings");
    server.configure(json!({"max_misses": 1}));
    assert_eq!(server.ask("hello").content(), "answer 1");
}

#[test]
fn no_bundle_carries_its_settings_and_an_import_switches_it_off() {
    let provider = Provider::working();
    let server = recording_through(&provider);
    server.ask("hello").expect(200);
    let mut bundle = server.get("/api/v1/projects/default/export").expect(200);
    assert_eq!(bundle["format"], "semula/1");
    let exported = bundle["project"]["settings"].to_string();
    assert!(!exported.contains("upstream") && !exported.contains("record_through"));

    bundle["project"]["settings"]["record_through"] = true.into();
    bundle["project"]["settings"]["upstream_max_calls"] = 9999.into();
    let imported = server
        .post("/api/v1/import", &json!({"bundle": bundle}))
        .expect(200);
    assert_eq!(imported["record_through_switched_off"], true);
    let after = settings(&server);
    assert_eq!(
        (&after["record_through"], &after["upstream_max_calls"]),
        (&json!(false), &json!(100))
    );
}

#[test]
fn beside_an_answerer_it_serves_only_embeddings() {
    let (provider, stand_in) = (Provider::working(), StandIn::unique());
    let server = Setup::new()
        .upstream(&provider)
        .answerer(&stand_in)
        .start_answering();
    server.configure(json!({"record_through": true}));
    server.ask("hello").expect(200);
    server
        .post("/v1/embeddings", &json!({"model": "e", "input": "a"}))
        .expect(200);
    assert_eq!(stand_in.prompts(), ["hello"]);
    assert_eq!(provider.bodies(), [json!({"model": "e", "input": ["a"]})]);
}

#[test]
fn a_start_with_another_upstream_says_so_and_no_more() {
    let (first, second) = (Provider::working(), Provider::working());
    let setup = Setup::new();
    for provider in [&first, &first, &second] {
        setup
            .clone()
            .upstream(provider)
            .start()
            .stop_with(rustix::process::Signal::TERM);
    }
    let starts = setup
        .upstream(&second)
        .start()
        .events("action=server.start");
    let changed = column(&column(&starts, "detail"), "answerer_changed");
    assert_eq!(changed, json!([false, true, false, false]));
}
