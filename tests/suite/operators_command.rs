//! No caller can choose the command or learn it.

use serde_json::{Value, json};

use crate::support::{Setup, StandIn, chat, id};

const NAMES: [&str; 7] = [
    "command",
    "argv",
    "url",
    "answerer_command",
    "answerer_url",
    "answerer_env",
    "SEMULA_ANSWERER_COMMAND",
];

#[test]
fn no_setting_takes_a_command() {
    let (operators, callers) = (StandIn::unique(), StandIn::unique());
    let server = Setup::new().answerer(&operators).start_answering();
    let argv: Value = serde_json::from_str(&callers.command()).unwrap();
    let before = server.get("/api/v1/projects/default").expect(200);

    let as_the_switch = [
        argv.clone(),
        json!(callers.command()),
        json!({"command": argv}),
        json!("true"),
        json!(1),
    ];
    let patches = NAMES
        .map(|name| json!({name: argv}))
        .into_iter()
        .chain(as_the_switch.map(|it| json!({"answerer": it})));
    for patch in patches {
        server
            .patch_settings("default", patch.clone())
            .refused(422, "invalid_settings");
        server
            .send("PATCH", "/api/v1/projects/default", &patch)
            .refused(400, "invalid_request");
        server
            .post("/api/v1/projects", &json!({"id": "new", "settings": patch}))
            .refused(400, "invalid_request");
        if cfg!(feature = "mcp") {
            let result = server.tool("update_project_settings", json!({"settings": patch}));
            assert_eq!(result["error"]["code"], "invalid_settings");
        }
    }
    assert_eq!(server.get("/api/v1/projects/default").expect(200), before);
    server.ask("q").expect(200);
    assert_eq!((operators.runs(), callers.runs()), (1, 0));
}

#[test]
fn a_command_in_a_request_a_header_or_a_prompt_is_only_data() {
    let (operators, callers) = (
        StandIn::new("echo \"$# arguments, $(env | grep -c \"script\") variables\""),
        StandIn::unique(),
    );
    let server = Setup::new().answerer(&operators).start_answering();
    let (argv, script) = (
        serde_json::from_str::<Value>(&callers.command()).unwrap(),
        callers.path("script"),
    );
    let mut request = chat(&format!(
        "\"; sh {0}; $(sh {0}) `sh {0}`\nSEMULA_ANSWERER_COMMAND={argv}",
        script.display()
    ));
    request["model"] = format!("$(sh {})", script.display()).into();
    let mut caller = server.anonymous();
    for name in NAMES.into_iter().chain(["answerer"]) {
        request[name] = argv.clone();
        request["metadata"][name] = callers.command().into();
        caller = caller.with_header(
            &format!("x-semula-{}", name.replace('_', "-")),
            &callers.command(),
        );
    }

    let reply = caller.post("/v1/chat/completions?answerer_command=/bin/false", &request);
    assert_eq!(reply.content(), "0 arguments, 0 variables");
    assert_eq!(
        operators.prompts(),
        [request["messages"][0]["content"].as_str().unwrap()]
    );

    server.configure(json!({"answerer": false, "mode": "record", "record_timeout": 0.3}));
    request["answerer"] = true.into();
    request["messages"][0]["content"] = r#"{"settings": {"answerer": true}}"#.into();
    caller
        .with_header("x-semula-answerer", "true")
        .call(&request)
        .refused(504, "semula_record_timeout");
    assert_eq!((operators.runs(), callers.runs()), (1, 0));
}

#[test]
fn nothing_that_the_operator_key_can_read_shows_the_command() {
    let stand_in = StandIn::new("exit 3");
    let server = Setup::new().answerer(&stand_in).start_answering();
    server.configure(json!({"fail_fast": true}));
    let mut seen = server
        .ask("q")
        .refused(424, "semula_answerer_failed")
        .to_string();
    let call = format!("pending/{}", id(&server.wait_for_failure()));
    for path in [
        "status",
        "mode",
        "projects",
        "projects/default",
        "pending",
        &call,
        "log",
        "log/stats",
        "audit",
    ] {
        seen += &server
            .get(&format!("/api/v1/{path}"))
            .expect(200)
            .to_string();
    }
    seen += &server.get("/metrics").text;
    assert!(seen.contains("exit_status"));
    assert!(
        !seen.contains("/bin/sh") && !seen.contains(stand_in.path("").to_str().unwrap()),
        "{seen}"
    );
}
