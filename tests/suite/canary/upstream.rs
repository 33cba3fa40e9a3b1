//! The upstream's paths: each way in which a provider answers or fails, for chat and embeddings.

use std::io::{Result, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::seen::*;
use crate::support::{Client, Eval, Provider, Setup, Webhook, chat, id, with};

/// Each path, and the reason for which it fails.
const FAILURES: [(&str, &str); 12] = [
    ("refusing", "upstream_status"),
    ("broken", "upstream_status"),
    ("busy", "upstream_status"),
    ("redirect", "upstream_status"),
    ("garbage", "upstream_unreachable"),
    ("drop", "upstream_unreachable"),
    ("cut", "upstream_cut"),
    ("long", "upstream_too_long"),
    ("echo", "upstream_secret"),
    ("url", "upstream_secret"),
    ("html", "upstream_no_answer"),
    ("rejected", "upstream_no_answer"),
];

/// It takes the path that the prompt names, or else the model.
fn provider() -> Webhook {
    let was_busy = AtomicBool::new(false);
    Webhook::new(move |request, socket| {
        let path = request.body.split_once("path-").unwrap().1;
        let echo = format!("{FAILED_OUTPUT} {} {}", request.head, request.body);
        match path.split([' ', '"']).next().unwrap() {
            "once" if !was_busy.swap(true, Ordering::SeqCst) => respond("busy", &echo, socket),
            "answer" | "once" => respond("answer", OUTPUT, socket),
            "url" => respond("answer", echo.lines().next().unwrap(), socket),
            path => respond(path, &echo, socket),
        }
    })
}

fn respond(path: &str, words: &str, socket: &mut dyn Write) -> Result<()> {
    let saying = |content: &str| {
        let reply = Provider::completion(json!({"content": content}));
        with(reply, json!({"data": [{"embedding": [0.5]}]}))
    };
    let headers = format!("retry-after: 0\r\nx-words: {FAILED_OUTPUT}\r\nlocation: /{URL}\r\n");
    let mut reply = |status, body: &str| Provider::reply(socket, status, &headers, body);
    match path {
        "answer" | "echo" => reply(200, &saying(words).to_string()),
        "refusing" => reply(401, &json!({"error": {"message": words}}).to_string()),
        "broken" => reply(500, words),
        "busy" => reply(429, words),
        "redirect" => reply(307, words),
        "long" => reply(200, &FAILED_OUTPUT.repeat(1000)),
        "html" => reply(200, &format!("<html>{FAILED_OUTPUT}</html>")),
        "rejected" => {
            let choice = json!({"message": {"content": "x"}, "finish_reason": FAILED_OUTPUT});
            let body = json!({"choices": [choice], "data": [{"embedding": FAILED_OUTPUT}]});
            reply(200, &body.to_string())
        }
        "garbage" => socket.write_all(words.as_bytes()),
        "cut" => write!(
            socket,
            "HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n{words}"
        ),
        "stall" => loop {
            std::thread::park();
        },
        _ => Ok(()),
    }
}

fn calling(provider: &Webhook, setup: Setup, log_format: &str) -> Setup {
    let site = setup.dir().join("site.toml");
    std::fs::write(site, "limits.upstream_bytes = 10000").unwrap();
    let url = format!("{}/{URL}/v1?key={URL}", provider.url);
    marked(setup, log_format)
        .env("SEMULA_POLICY", "site.toml")
        .env("SEMULA_UPSTREAM_URL", &url)
}

fn embed(seen: &mut Seen, client: &Client, path: &str) -> Value {
    let body = json!({"model": "e", "input": prompt(path)});
    let reply = seen.reply(Place::Response, client.post("/v1/embeddings", &body));
    reply.text.parse().unwrap()
}

#[test]
fn no_path_of_the_upstream_leaks() {
    for log_format in ["text", "json"] {
        let provider = provider();
        let setup = calling(&provider, Setup::new(), log_format);
        let (mut seen, server) = (Seen::default(), setup.start_recording_through());
        for path in ["answer", "answer", "once"] {
            seen.call(&server, path, None);
            assert_eq!(embed(&mut seen, &server, path)["object"], "list");
        }
        for (path, reason) in FAILURES {
            seen.call(&server, path, Some(reason));
            assert_eq!(embed(&mut seen, &server, path)["reason"], reason, "{path}");
        }
        for (route, field) in [("responses", "input"), ("messages", "messages")] {
            for (path, status) in [("answer", 200), ("refusing", 424)] {
                let messages = &chat(&prompt(&format!("{path} {route}")))["messages"];
                let body = json!({"model": "m", "stream": true, field: messages});
                seen.reply(Place::Response, server.post(&format!("/v1/{route}"), &body))
                    .expect(status);
            }
        }
        let unfit = with(chat(&prompt("answer unfit")), json!({"api_base": PROMPT}));
        seen.reply(Place::Metrics, server.call(&unfit)).expect(400);

        // What these say of a call may go anywhere, so it must hold none of its text.
        for (settings, code) in [
            (json!({"upstream_dry_run": true}), "semula_upstream_dry_run"),
            (
                json!({"upstream_dry_run": false, "upstream_max_calls": 1}),
                "semula_upstream_budget",
            ),
        ] {
            server.configure(settings);
            seen.reply(Place::Metrics, server.ask(&prompt("answer unsent")))
                .refused(424, code);
        }
        server.configure(json!({"upstream_max_calls": 9, "max_failures": 1}));
        let reset = server.post("/api/v1/projects/default/upstream/reset", &json!({}));
        seen.reply(Place::Metrics, reset).expect(200);
        seen.call(&server, "broken again", Some("upstream_status"));
        seen.call(&server, "answer paused", Some("paused"));
        let drop = format!("/api/v1/pending/{}", id(&server.pending()[0]));
        seen.reply(Place::Audit, server.send("DELETE", &drop, &json!({})))
            .expect(200);
        seen.everything(server);

        assert_eq!(seen.leaks(), []);
        assert!(seen.holds(Place::Export, PROMPT) && seen.holds(Place::Export, OUTPUT));
        assert!(seen.holds(Place::Log, "DEBUG") && seen.holds(Place::Log, "upstream_secret"));
        assert!(seen.holds(Place::Audit, "project.record_through"));
        for request in provider.received() {
            assert!(request.head.contains(UPSTREAM) && request.body.contains(PROMPT));
            let sent = format!("{request:?}");
            assert!(
                !sent.contains(IN_PROMPT) && !sent.contains(API_KEY),
                "{sent}"
            );
        }
    }
}

#[test]
fn a_run_through_the_upstream_keeps_its_secrets_from_the_app_and_the_recordings() {
    let provider = provider();
    let setup = calling(&provider, Setup::on_sqlite(), "text");
    let flags = ["--record-through", "--recordings", "recordings"];
    let (mut seen, eval) = (Seen::default(), Eval::start(&setup, &flags));
    let environment = format!("{:?}", eval.env);
    seen.texts.push((Place::Diagnostics, environment));
    seen.call(&eval, "answer", None);
    assert_eq!(embed(&mut seen, &eval, "answer")["object"], "list");
    seen.call(&eval, "refusing", Some("upstream_status"));
    seen.call(&eval, "echo", Some("upstream_secret"));
    seen.command(Place::Log, eval.finish()).exits(0);

    let hasty = setup.env("SEMULA_UPSTREAM_TIMEOUT", "0.3");
    let eval = Eval::start(&hasty, &flags);
    seen.call(&eval, "stall", Some("upstream_timeout"));
    seen.command(Place::Log, eval.finish()).exits(0);
    seen.files(hasty.dir());
    assert_eq!(seen.leaks(), []);
    assert!(seen.holds(Place::File, OUTPUT));
}

#[test]
fn checking_and_trying_the_upstream_leak_none_of_its_secrets() {
    let provider = provider();
    let good = calling(&provider, Setup::on_sqlite(), "text");
    let mut seen = Seen::default();
    for (path, reason) in FAILURES {
        for flags in [&[][..], &["--embeddings"]] {
            let model = format!("path-{path}");
            let mut ran = good.run(&[&["answerer", "try", "--model", &model], flags].concat());
            assert!(ran.stdout.contains(reason), "{path}: {ran:?}");
            // The provider's words about a made-up call are shown on purpose.
            ran.stdout = ran.stdout.replace(FAILED_OUTPUT, "");
            seen.command(Place::Diagnostics, ran).exits(1);
        }
    }
    assert!(seen.holds(Place::Diagnostics, "authorization: bearer [REDACTED]"));

    seen.command(Place::Diagnostics, good.run(&["--check"]))
        .exits(0);
    for (name, value) in [
        ("URL", format!("{URL} {URL}")),
        ("URL", format!("{URL}://{URL}:{URL}@{URL}/{URL}/embeddings")),
        ("KEY", format!("Bearer {UPSTREAM}")),
        ("KEY_FILE", UPSTREAM.into()),
        ("TIMEOUT", UPSTREAM.into()),
    ] {
        let bad = good.clone().env(&format!("SEMULA_UPSTREAM_{name}"), &value);
        for command in ["--check", "--check --json", "serve", "answerer try"] {
            let arguments: Vec<_> = command.split(' ').collect();
            seen.command(Place::Diagnostics, bad.run(&arguments))
                .exits(78);
        }
    }
    seen.files(good.dir());
    assert_eq!(seen.leaks(), []);
}
