//! A distinct marker in every secret, prompt, stdout and stderr, every path taken at `trace`, and a
//! search for each.

mod seen;
mod upstream;

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Eval, Reply, Server, Setup, StandIn, Webhook, chat, id, wait_for, wait_until,
};
use seen::*;

fn start(setup: &Setup) -> Server {
    let server = setup.start_answering();
    server.configure(json!({"fail_fast": true}));
    server
}

fn with_child(setup: Setup) -> (Setup, StandIn) {
    let child = StandIn::new(&format!(
        r#"echo "{STDERR} $1 $MODEL_KEY" >&2; cat "$INPUT" >&2
        case $(cat "$INPUT") in
        *path-exit*) echo {FAILED_OUTPUT}; exit 3 ;;
        *path-signal*) echo {FAILED_OUTPUT}; kill -9 $$ ;;
        *path-silent*) ;;
        *path-long*) yes {FAILED_OUTPUT} ;;
        *path-binary*) printf '{FAILED_OUTPUT}\377' ;;
        *path-echo*) echo "{FAILED_OUTPUT} $MODEL_KEY" ;;
        *path-lost*) echo {FAILED_OUTPUT}; [ "$(tr -d '\0' < /proc/$PPID/cmdline)" = semula-supervisor ] && kill -9 $PPID ;;
        *path-slow*) echo {FAILED_OUTPUT}; gate ;;
        *path-twice*) echo '{{"tool_calls": [{{"function": {{"name": "{FAILED_OUTPUT}", "arguments": {{}}}}}}]}}' ;;
        *path-once*previous_output*) echo {OUTPUT} ;;
        *path-once*) echo '{{"content": "{FAILED_OUTPUT}' ;;
        *path-panic*) echo "drill {FAILED_OUTPUT} $MODEL_KEY" ;;
        *) echo {OUTPUT} ;;
        esac"#
    ));
    let command = json!(["/bin/sh", child.path("script"), ARGUMENT]).to_string();
    let setup = setup
        .env("SEMULA_ANSWERER_COMMAND", &command)
        .env("SEMULA_ANSWERER_ENV", "MODEL_KEY");
    (setup.env("MODEL_KEY", VARIABLE), child)
}

/// Requests that are refused, each with a marker where an error might quote it.
fn refusals(seen: &mut Seen, server: &Server) {
    let mut refused =
        |reply: Reply| assert!((400..500).contains(&seen.reply(Place::Response, reply).status));
    refused(server.with_key(WRONG_KEY).ask(&prompt("key")));
    refused(
        server
            .anonymous()
            .with_header("x-api-key", WRONG_KEY)
            .get(&format!("/api/v1/pending?project={PROMPT}")),
    );
    refused(server.with_header("origin", PROMPT).ask(&prompt("origin")));
    refused(
        server
            .with_header("x-semula-project", PROMPT)
            .ask(&prompt("project")),
    );
    refused(server.get(&format!("/{PROMPT}")));
    refused(
        server
            .try_send(
                "POST",
                "/v1/chat/completions",
                format!("{{\"messages\": {}", prompt("json")).as_bytes(),
            )
            .unwrap(),
    );
    refused(server.call(&json!({"messages": [{"role": PROMPT, "content": prompt("role")}]})));
    refused(server.send(
        "PATCH",
        "/api/v1/projects/default",
        &json!({"settings": {PROMPT: 1}}),
    ));
    refused(server.post("/api/v1/import", &json!({"bundle": {"format": PROMPT}})));
    refused(server.answer(&server.pending()[0], &json!({OUTPUT: OUTPUT})));
}

#[test]
fn no_path_of_a_command_leaks() {
    for log_format in ["text", "json"] {
        let (setup, child) =
            with_child(marked(Setup::new(), log_format).env("SEMULA_QUOTA_ENTRIES", "4"));
        let (mut seen, server) = (Seen::default(), start(&setup));
        for (path, failure) in [
            ("answer", None),
            ("answer", None),
            ("once", None),
            ("exit", Some("exit_status")),
            ("signal", Some("signal")),
            ("silent", Some("no_output")),
            ("long", Some("output_too_long")),
            ("binary", Some("not_utf8")),
            ("echo", Some("secret_in_output")),
            ("twice", Some("rejected_twice")),
        ] {
            seen.call(&server, path, failure);
        }
        if cfg!(target_os = "linux") {
            seen.call(&server, "lost", Some("supervisor_lost"));
        }
        refusals(&mut seen, &server);

        for (route, field) in [
            ("chat/completions", "messages"),
            ("responses", "input"),
            ("messages", "messages"),
        ] {
            let streamed =
                json!({"model": "m", "stream": true, field: chat(&prompt("answer"))["messages"]});
            seen.reply(
                Place::Response,
                server.post(&format!("/v1/{route}"), &streamed),
            )
            .expect(200);
        }
        seen.tokens.push(server.token("replay", None));
        let replayer = server.with_key(&seen.tokens[0]);
        seen.reply(Place::Response, replayer.ask(&prompt("miss")))
            .refused(424, "semula_no_match");

        // A run is cancelled by an answer from elsewhere; then the last entry of the quota goes
        // while one is running.
        for (path, by_hand, status) in [("slow-1", true, 200), ("slow-2", false, 424)] {
            let runs = child.runs();
            let held = server.ask_in_background(&prompt(path));
            child.wait_for_runs(runs + 1);
            if by_hand {
                server
                    .answer(
                        server.pending().last().unwrap(),
                        &json!({"content": OUTPUT}),
                    )
                    .expect(200);
            } else {
                server.add_entry(&chat(&prompt("added")), OUTPUT);
                child.open_gate();
            }
            seen.reply(Place::Response, held.join().unwrap())
                .expect(status);
        }
        seen.everything(server);

        assert_eq!(seen.leaks(), []);
        assert!(
            seen.holds(Place::Export, PROMPT)
                && seen.holds(Place::Export, OUTPUT)
                && seen.holds(Place::Log, "refused")
        );
        assert!(seen.holds(Place::Log, "DEBUG") && seen.holds(Place::Audit, "project.answerer"));
    }
}

#[test]
fn no_pause_retry_drop_start_or_refusal_leaks() {
    for log_format in ["text", "json"] {
        let (setup, child) = with_child(marked(Setup::new(), log_format));
        let setup = setup.env("SEMULA_QUOTA_ENTRIES", "1");
        // An earlier start with another answerer, so that the next one tells of a change.
        let other = json!(["/bin/echo", URL]).to_string();
        let mut seen = Seen::default();
        seen.everything(setup.clone().env("SEMULA_ANSWERER_COMMAND", &other).start());
        let server = start(&setup);

        let held = server.ask_in_background(&prompt("slow"));
        child.wait_for_runs(1);
        let path = format!("/api/v1/pending/{}", id(&server.pending()[0]));
        seen.reply(Place::Audit, server.send("DELETE", &path, &json!({})))
            .expect(200);
        seen.reply(Place::Audit, held.join().unwrap()).expect(424);

        server.configure(json!({"max_failures": 2}));
        seen.call(&server, "twice", Some("rejected_twice"));
        seen.reply(Place::Audit, server.ask(&prompt("answer")))
            .expect(424);
        let path = format!("/api/v1/pending/{}/retry", id(&server.pending()[1]));
        seen.reply(Place::Audit, server.post(&path, &json!({})))
            .expect(200);
        seen.call(&server, "answer", None);
        seen.reply(Place::Audit, server.ask(&prompt("over the quota")))
            .expect(424);

        let named = json!({"name": PROMPT, "scope": "replay"});
        let token = server.post("/api/v1/tokens", &named).expect(201);
        seen.tokens.push(token["token"].as_str().unwrap().into());
        let holder = server.with_key(&seen.tokens[0]);
        seen.reply(
            Place::Audit,
            holder.get(&format!("/api/v1/spend?since={PROMPT}")),
        )
        .expect(403);
        refusals(&mut seen, &server);
        for command in ["spend", "retry --all", "drop --failed", "audit --after 0"] {
            let arguments: Vec<_> = command.split(' ').collect();
            seen.command(Place::Audit, server.cli(&arguments)).exits(0);
        }
        seen.everything(server);

        let eval = Eval::start(
            &setup.env("SEMULA_QUOTA_ENTRIES", "9"),
            &["--max-failures=1"],
        );
        seen.call(&eval, "exit", Some("exit_status"));
        seen.command(Place::Log, eval.finish()).exits(0);

        assert_eq!(seen.leaks(), []);
        for said in "pending.retry pending.delete access.refused server.start paused".split(' ') {
            assert!(seen.holds(Place::Log, said), "{said}");
        }
        assert!(seen.holds(Place::Log, "no run was started"));
        assert!(seen.holds(Place::Audit, r#""answerer_changed":true"#));
    }
}

#[test]
fn a_timeout_and_a_failed_spawn_leak_nothing() {
    let (setup, _child) =
        with_child(marked(Setup::new(), "text").env("SEMULA_ANSWERER_TIMEOUT", "1"));
    let temp = setup.dir().join("tmp");
    fs::create_dir(&temp).unwrap();
    let (mut seen, server) = (
        Seen::default(),
        start(&setup.env("TMPDIR", temp.to_str().unwrap())),
    );
    seen.call(&server, "slow", Some("timeout"));
    wait_until("the run's directory to go", || {
        fs::remove_dir(&temp).is_ok()
    });
    seen.call(&server, "answer", Some("spawn_failed"));
    seen.everything(server);
    assert_eq!(seen.leaks(), []);
}

#[test]
fn no_path_of_a_webhook_leaks() {
    let webhook = Webhook::new(|request, socket| {
        let echo = format!("{FAILED_OUTPUT} {} {}", request.head, request.body);
        match request
            .body
            .split_once("path-")
            .unwrap()
            .1
            .split(' ')
            .next()
            .unwrap()
        {
            "answer" => Webhook::reply(socket, 200, OUTPUT),
            "echo" => Webhook::reply(socket, 200, &echo),
            "error" => Webhook::reply(socket, 500, &echo),
            "redirect" => write!(
                socket,
                "HTTP/1.1 307 {BEARER}\r\nlocation: /{URL}\r\ncontent-length: 0\r\n\r\n"
            ),
            "garbage" => socket.write_all(echo.as_bytes()),
            _ => Ok(()),
        }
    });
    let setup = marked(Setup::new(), "text").env("SEMULA_ANSWERER_BEARER", BEARER);
    let (mut seen, server) = (
        Seen::default(),
        start(&setup.env(
            "SEMULA_ANSWERER_URL",
            &format!("{}/{URL}?k={URL}", webhook.url),
        )),
    );
    for (path, failure) in [
        ("answer", None),
        ("echo", Some("secret_in_output")),
        ("error", Some("http_status")),
        ("redirect", Some("http_status")),
        ("garbage", Some("unreachable")),
        ("drop", Some("unreachable")),
    ] {
        seen.call(&server, path, failure);
    }
    seen.everything(server);
    assert_eq!(seen.leaks(), []);
    assert!(
        webhook
            .received()
            .iter()
            .all(|request| request.head.contains(BEARER) && !request.body.contains(IN_PROMPT))
    );
}

#[test]
fn checks_and_refused_starts_leak_nothing() {
    let (good, _child) = with_child(marked(Setup::on_sqlite(), "text"));
    let bad = (good
        .clone()
        .env("SEMULA_ANSWERER_COMMAND", &format!("[\"{ARGUMENT}\", ")))
    .env("SEMULA_ANSWERER_URL", &format!("{URL}://{URL}"))
    .env("SEMULA_ANSWERER_BEARER", &format!("{BEARER} {BEARER}"))
    .env("SEMULA_ANSWERER_ENV", &format!("MODEL_KEY={VARIABLE}"))
    .env(
        "SEMULA_DATABASE_URL",
        &format!("mysql://user:{DATABASE}@localhost"),
    );
    let mut seen = Seen::default();
    for arguments in [
        &["--check"][..],
        &["--check", "--json"],
        &["answerer", "try"],
        &["run", "--", "/bin/sh", "-c", "env"],
    ] {
        let mut passed = good.run(arguments).exits(0);
        // The app is the operator's own, and keeps the variables that are not the server's.
        passed.stdout = passed.stdout.replace(&format!("MODEL_KEY={VARIABLE}"), "");
        // The made-up call's answer is shown on purpose.
        seen.command(
            if arguments[0] == "answerer" {
                Place::Response
            } else {
                Place::Diagnostics
            },
            passed,
        );
        seen.command(Place::Diagnostics, bad.run(arguments))
            .exits(78);
    }
    seen.command(Place::Diagnostics, bad.run(&["serve"]))
        .exits(78);
    seen.files(good.dir());
    assert_eq!(seen.leaks(), []);
}

#[test]
fn a_database_whose_errors_quote_rows_leaks_nothing() {
    let (setup, _child) = with_child(marked(Setup::on_sqlite(), "text"));
    let (mut seen, server) = (Seen::default(), start(&setup));
    let refuse_inserts = |table: &str| {
        setup.sql(&format!(
            "CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, '{PROMPT} {OUTPUT}'); END"
        ));
    };
    let mut fails = |reply: Reply| assert!(seen.reply(Place::Metrics, reply).status >= 500);

    refuse_inserts("entries");
    let logged = server.log().len();
    let _held = server.open_call(&chat(&prompt("answer")));
    wait_until("the worker to meet the fault", || {
        server.log()[logged..].contains("ERROR") || server.log()[logged..].contains("WARN")
    });
    fails(server.post(
        "/api/v1/projects/default/entries",
        &json!({"request": chat(&prompt("added")), "response": {"content": OUTPUT}}),
    ));
    refuse_inserts("pending");
    fails(server.ask(&prompt("unparked")));
    seen.everything(server);
    assert_eq!(seen.leaks(), []);
}

#[cfg(feature = "postgres")]
#[test]
fn a_database_that_quotes_its_password_leaks_nothing() {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "postgres://{DATABASE}:{DATABASE}@{}/{DATABASE}?sslmode=disable&x={DATABASE}",
        listener.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let fields = format!("SFATAL\0VFATAL\0C28P01\0Mpassword {DATABASE} is wrong\0\0");
            let _ = socket.read(&mut [0; 1024]);
            let _ = socket.write_all(
                &[
                    b"E",
                    &(fields.len() as u32 + 4).to_be_bytes()[..],
                    fields.as_bytes(),
                ]
                .concat(),
            );
        }
    });
    let setup = marked(Setup::on_sqlite(), "text").env("SEMULA_DATABASE_URL", &url);
    let mut seen = Seen::default();
    seen.command(Place::Diagnostics, setup.run(&["--check"]));
    seen.command(Place::Log, setup.run(&["serve"])).exits(1);
    seen.files(setup.dir());
    assert_eq!(seen.leaks(), []);
}

#[cfg(debug_assertions)]
#[test]
fn a_panic_that_quotes_a_secret_leaks_nothing() {
    let (setup, child) =
        with_child(marked(Setup::new(), "text").env("SEMULA_DRILL_PANIC_ON", "drill"));
    let (mut seen, mut server) = (Seen::default(), start(&setup));
    let _held = server.open_call(&chat(&prompt("panic")));
    wait_for("the panic", || {
        server.log().find("internal error at src/secret/drill.rs")
    });
    child.wait_until_gone();
    server.stop_with(Signal::TERM);
    seen.texts.push((Place::Log, server.log()));
    seen.everything(setup.start());
    assert_eq!(seen.leaks(), []);
}

#[test]
fn planted_leaks_are_found() {
    let setup = marked(Setup::on_sqlite(), "text");
    let (mut seen, server) = (Seen::default(), setup.start());
    // Each of these is shown by design, so a marker put there comes out.
    server
        .post("/api/v1/projects", &json!({"id": PROMPT}))
        .expect(201);
    server.add_entry(&chat("hello"), BEARER);
    server
        .with_header("x-semula-project", PROMPT)
        .ask("a miss")
        .refused(424, "semula_no_match");
    wait_until("the call log", || {
        server.get("/api/v1/log").text.contains(PROMPT)
    });
    seen.everything(server);
    let leaks = seen.leaks();
    for planted in [
        (Place::Audit, PROMPT),
        (Place::Response, BEARER),
        (Place::Export, BEARER),
        (Place::File, BEARER),
        (Place::Log, PROMPT),
    ] {
        assert!(
            leaks.contains(&planted),
            "{planted:?} is not among {leaks:?}"
        );
    }
}
