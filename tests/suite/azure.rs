//! Azure's paths and header, and the routes that count tokens.

use serde_json::json;

use crate::support::{Client, Eval, OPERATOR_KEY, Provider, Setup, StandIn, chat, with};

#[test]
fn azures_paths_and_header_reach_the_same_recordings() {
    let server = Setup::new().env("SEMULA_API_KEY", OPERATOR_KEY).start();
    server.add_entry(&with(chat("hello"), json!({"model": "my model"})), "Hi");
    let azure = server.anonymous().with_header("api-key", OPERATOR_KEY);
    let named = with(chat("hello"), json!({"model": "my model"}));
    for (path, body) in [
        (
            "/openai/deployments/my%20model/chat/completions?api-version=2024-10-21",
            chat("hello"),
        ),
        (
            "/v1/projects/default/openai/deployments/my%20model/chat/completions",
            chat("hello"),
        ),
        (
            "/v1/projects/default/deployments/my%20model/chat/completions",
            chat("hello"),
        ),
        ("/openai/v1/chat/completions", named.clone()),
        (
            "/v1/projects/default/openai/v1/chat/completions",
            named.clone(),
        ),
    ] {
        assert_eq!(azure.post(path, &body).content(), "Hi", "{path}");
        server
            .anonymous()
            .post(path, &body)
            .refused(401, "invalid_api_key");
    }
    let other = azure.post("/openai/deployments/other/chat/completions", &named);
    other.refused(424, "semula_no_match");
    let asked = json!({"model": "my model", "input": "hello"});
    azure
        .post("/openai/responses?api-version=preview", &asked)
        .expect(200);
    azure.get("/openai/models").expect(200);
}

#[test]
fn a_run_points_azures_client_at_its_project() {
    let provider = Provider::working();
    let setup = Setup::new()
        .upstream(&provider)
        .env("AZURE_OPENAI_AD_TOKEN", "real");
    let eval = Eval::start(&setup, &["--record-through", "--project", "p"]);
    let azure = Client::new(&eval.env["AZURE_OPENAI_ENDPOINT"]);
    let azure = azure.with_header("api-key", &eval.env["AZURE_OPENAI_API_KEY"]);
    azure
        .post("/openai/deployments/e/embeddings", &json!({"input": "a"}))
        .expect(200);
    assert_eq!(provider.bodies(), [json!({"model": "e", "input": ["a"]})]);
    assert!(!eval.env.contains_key("AZURE_OPENAI_AD_TOKEN"));
    assert_eq!(eval.env["OPENAI_API_TYPE"], "openai");
}

#[test]
fn counting_tokens_gives_the_estimate_of_a_reply_and_asks_nobody() {
    let stand_in = StandIn::unique();
    let server = Setup::new().answerer(&stand_in).start_answering();
    let prompt = "When does the ferry leave?";
    let counted = server
        .post("/v1/messages/count_tokens", &chat(prompt))
        .expect(200);
    let asked = json!({"model": "m", "input": prompt});
    let also = server
        .post("/v1/responses/input_tokens", &asked)
        .expect(200);
    assert_eq!(stand_in.runs(), 0);
    let estimate = &server.ask(prompt).expect(200)["usage"]["prompt_tokens"];
    assert_eq!(counted, json!({"input_tokens": estimate}));
    assert_eq!(
        also,
        json!({"object": "response.input_tokens", "input_tokens": estimate})
    );
    let wrong = server.post("/v1/v1/messages/count_tokens", &json!({"model": "m"}));
    assert_eq!(wrong.refused(400, "invalid_request")["type"], "error");
}
