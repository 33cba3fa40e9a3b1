//! Scopes: counting samples apart, and telling what went wrong in each.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::run_report::{REPORT, report};
use crate::support::{Client, Eval, Server, Setup, StandIn, chat, column, id, with};

fn answering(stand_in: &StandIn, samples: u32) -> Server {
    let setup = Setup::new().answerer(stand_in);
    let server = setup.env("SEMULA_ANSWERER_CONCURRENCY", "4").start();
    server.configure(json!({"answerer": true, "samples": samples}));
    server
}

/// Its entry for "roll" has the answers "a", "b" and "c".
fn with_die(setup: Setup, selection: &str) -> Server {
    let server = setup.start();
    let path = format!(
        "/api/v1/entries/{}",
        id(&server.add_entry(&chat("roll"), "a"))
    );
    for (version, content) in [(1, "b"), (2, "c")] {
        let change = json!({"version": version, "selection": selection, "add_response": {"content": content}});
        server.send("PUT", &path, &change).expect(200);
    }
    server
}

fn rolls(client: &Client, times: usize) -> String {
    (0..times)
        .map(|_| client.ask("roll").content().to_owned())
        .collect()
}

fn new_run(server: &Server) {
    server
        .post("/api/v1/projects/default/runs", &Value::Null)
        .expect(200);
}

#[test]
fn a_test_gets_the_same_answers_alone_and_in_any_order() {
    let stand_in = StandIn::unique();
    let replaying = Setup::on_sqlite();
    let options = ["--recordings", "rec", "--samples", "3"];
    // Its second turn depends on the answer to the first, which the other test asks too.
    let test = |eval: &Eval, name: &str| {
        let client = eval.in_scope(name);
        let first = client.ask("roll").content().to_owned();
        let second = client.ask(&format!("{name} got {first}"));
        (first, second.content().to_owned(), rolls(&client, 1))
    };
    let eval = Eval::start(&replaying.clone().answerer(&stand_in), &options);
    let (one, two) = (test(&eval, "one"), test(&eval, "two"));
    assert!(one.0 == two.0 && one.2 == two.2 && one.0 != one.2);
    let summary = eval.finish().exits(0).stderr;
    assert!(
        summary.contains("2 calls repeated") && summary.contains("Scopes share"),
        "{summary}"
    );
    assert_eq!(stand_in.runs(), 4);

    let eval = Eval::start(&replaying, &[&options[..], &["--mode", "strict"]].concat());
    assert_eq!((test(&eval, "two"), test(&eval, "one")), (two, one));
    eval.finish().exits(0);
}

#[test]
fn scopes_in_parallel_share_the_parked_calls_and_each_gets_every_sample() {
    let stand_in = StandIn::gated();
    let server = answering(&stand_in, 3);
    let calls = ["a", "a", "b", "b"].map(|scope| server.in_scope(scope).ask_in_background("roll"));
    server.wait_until_held(4);
    assert_eq!(column(&server.pending().into(), "sample"), json!([0, 1]));
    stand_in.open_gate();
    let mut answers = calls.map(|call| call.join().unwrap().content().to_owned());
    answers.chunks_mut(2).for_each(<[_]>::sort);
    assert!(answers[..2] == answers[2..] && answers[0] != answers[1]);
    assert_eq!(stand_in.runs(), 2);
    let clean = json!({
        "project": "default", "scope": "a", "misses": [], "refused": [], "failures": [], "left_out": 0,
    });
    assert_eq!(server.reset_scope("a"), clean);
}

#[test]
fn selection_and_n_count_in_each_scope_until_it_is_reset() {
    for (selection, expected) in [("sequence", "abcc"), ("cycle", "abca")] {
        let server = with_die(Setup::new(), selection);
        for client in [server.in_scope("x"), server.clone(), server.in_scope("y")] {
            assert_eq!(rolls(&client, 4), expected);
        }
    }
    let server = with_die(Setup::new(), "first");
    server.configure(json!({"samples": 3}));
    let pair = |client: &Client| {
        let reply = client
            .call(&with(chat("roll"), json!({"n": 2})))
            .expect(200);
        column(&column(&reply["choices"], "message"), "content")
    };
    let (x, y) = (server.in_scope("x"), server.in_scope("y"));
    let pairs = json!([pair(&x), pair(&y), pair(&x)]);
    assert_eq!(pairs, json!([["a", "b"], ["a", "b"], ["a", "c"]]));
    assert_eq!(rolls(&server, 1), "a");
    server.reset_scope("x");
    assert_eq!(
        [rolls(&x, 1), rolls(&y, 1), rolls(&server, 1)],
        ["a", "c", "b"]
    );

    let server = server.restart();
    assert_eq!(rolls(&server.in_scope("x"), 1), "b");
    new_run(&server);
    assert_eq!(rolls(&server.in_scope("x"), 1), "a");
}

#[test]
fn a_call_that_is_held_over_a_reset_counts_as_unanswered_and_not_afterwards() {
    let stand_in = StandIn::gated();
    let server = answering(&stand_in, 2);
    let held = server.in_scope("s").ask_in_background("roll");
    server.wait_until_held(1);
    let failures = &server.reset_scope("s")["failures"];
    assert_eq!(column(failures, "code"), json!(["unanswered"]));
    stand_in.open_gate();
    assert_eq!(
        held.join().unwrap().content(),
        rolls(&server.in_scope("s"), 1)
    );
    assert_eq!(server.reset_scope("s")["failures"], json!([]));
}

#[test]
fn every_api_takes_the_scope_from_its_path_as_from_the_header() {
    let server = with_die(Setup::new(), "cycle");
    let (name, in_path) = ("tests/a.py::t[1 %'\"]", "tests%2Fa.py::t%5B1%20%25'%22%5D");
    let base = format!("/v1/projects/default/scopes/{in_path}");
    let messages = with(chat("roll"), json!({"max_tokens": 9}));
    let responses = json!({"model": "m", "input": "roll"});
    let chat_content = "/choices/0/message/content";
    for (path, body, content) in [
        ("/chat/completions", &chat("roll"), chat_content),
        ("/v1/messages", &messages, "/content/0/text"),
        ("/responses", &responses, "/output/0/content/0/text"),
        (
            "/openai/v1/responses",
            &responses,
            "/output/0/content/0/text",
        ),
        (
            "/openai/deployments/m/chat/completions?api-version=1",
            &chat("roll"),
            chat_content,
        ),
    ] {
        assert_eq!(rolls(&server.in_scope(name), 1), "a");
        let reply = server.post(&format!("{base}{path}"), body).expect(200);
        assert_eq!(reply.pointer(content).unwrap(), "b", "{path}");
        assert_eq!(server.reset_scope(in_path)["scope"], name);
    }
    // The usual client sends only ASCII in a header.
    let socket = server.in_scope("é").open_call(&json!({}));
    BufReader::new(socket).lines().next();
    assert_eq!(server.reset_scope("%C3%A9")["refused"][0]["calls"], 1);
    server.get(&format!("{base}/models")).expect(200);
    server
        .post(&format!("{base}/v1/messages/count_tokens"), &messages)
        .expect(200);
    let inputs = json!({"model": "e", "input": ["x", "y"]});
    server
        .post(&format!("{base}/embeddings"), &inputs)
        .expect(424);
    let misses = &server.reset_scope(in_path)["misses"];
    assert_eq!(column(misses, "last_message"), json!(["x", "y"]));
}

#[test]
fn a_bad_name_or_two_different_ones_are_refused() {
    let server = with_die(Setup::new(), "cycle");
    let long = "x".repeat(201);
    let call = |client: &Client, name: &str| {
        let path = format!("/v1/projects/default/scopes/{name}/chat/completions");
        client.post(&path, &chat("roll"))
    };
    let reset = |name| {
        server.post(
            &format!("/api/v1/projects/default/scopes/{name}/reset"),
            &Value::Null,
        )
    };
    let mut refused = vec![call(&server.in_scope("a"), "b"), call(&server, "")];
    for name in [&long, "a%0Ab", "%00", "%FF", "%2E%2E"] {
        refused.extend([call(&server, name), reset(name)]);
    }
    refused.extend([&long, "", "a\tb"].map(|name| server.in_scope(name).ask("roll")));
    for reply in refused {
        assert_eq!(
            reply.refused(400, "invalid_request")["error"]["param"],
            "scope"
        );
    }
    assert_eq!(
        call(&server.in_scope(&long[1..]), &long[1..]).content(),
        "a"
    );
}

#[test]
fn a_reset_tells_once_of_the_scopes_own_misses_refusals_and_failures() {
    let stand_in = StandIn::broken();
    let server = Setup::new().answerer(&stand_in).start();
    let entry = server.add_entry(&chat("Where is order 7?"), "Here.");
    let client = server.in_scope("mine");
    let missed = [0, 1].map(|_| client.ask("Where is order 8?").expect(424));
    client
        .call(&with(chat("Where is order 7?"), json!({"n": 2})))
        .expect(424);
    let refused = client.call(&with(chat("q"), json!({"n": 0}))).expect(400);
    server.in_scope("other").ask("theirs").expect(424);
    server.ask("nobody's").expect(424);
    server.configure(json!({"answerer": true, "fail_fast": true, "max_misses": 5}));
    let failed = client.ask("fails").expect(424);

    let reset = server.reset_scope("mine");
    let (misses, message) = (&reset["misses"], |reply: &Value| {
        reply["error"]["message"].clone()
    });
    assert_eq!(column(misses, "calls"), json!([2, 1]));
    assert_eq!(column(misses, "entry_id"), json!([null, entry["id"]]));
    assert_eq!(misses[0]["last_message"], "Where is order 8?");
    assert_eq!(misses[0]["nearest"], missed[0]["nearest"]);
    assert_eq!(misses[0]["message"], message(&missed[0]));
    let expected = json!([{
        "path": "/v1/chat/completions", "status": 400, "code": "invalid_request", "field": "n",
        "reason": null, "calls": 1, "message": message(&refused),
    }]);
    assert_eq!(reset["refused"], expected);
    assert_eq!(
        column(&reset["failures"], "message"),
        json!([message(&failed)])
    );
    assert_eq!(reset["failures"][0]["reason"], failed["reason"]);
    assert_eq!(server.reset_scope("mine")["misses"], json!([]));
    let others = &server.reset_scope("other")["misses"];
    assert_eq!(column(others, "last_message"), json!(["theirs"]));
}

#[test]
fn a_stream_that_fails_after_it_opened_is_a_failure_of_its_scope() {
    let server = Setup::recording().start();
    let client = server.in_scope("s");
    let mut stream =
        BufReader::new(client.open_call(&with(chat("q"), json!({"stream": true})))).lines();
    assert!(stream.next().unwrap().unwrap().contains("200"));
    let path = format!("/api/v1/pending/{}", id(&server.pending()[0]));
    server.send("DELETE", &path, &Value::Null).expect(200);
    assert!(stream.any(|line| line.unwrap().contains("semula_call_dropped")));
    let failures = &server.reset_scope("s")["failures"];
    assert_eq!(column(failures, "code"), json!(["semula_call_dropped"]));
}

#[test]
fn a_reset_shows_no_text_or_entry_to_who_may_not_read_them() {
    for (policy, role) in [
        ("# Nothing is raised.", "app"),
        ("roles.read_entries = 'admin'", "record"),
        ("roles.read_pending = 'admin'", "record"),
    ] {
        let setup = Setup::new().env("SEMULA_POLICY", "site.toml");
        std::fs::write(setup.dir().join("site.toml"), policy).unwrap();
        let server = setup.start();
        let entry = server.add_entry(&chat("the launch is on Monday"), "noted");
        let others = server.in_scope("s");
        others.ask("the launch is on Friday").expect(424);
        others
            .call(&with(chat("the launch is on Monday"), json!({"n": 2})))
            .expect(424);
        others
            .call(&json!({"messages": [{"role": "launch"}]}))
            .expect(400);
        let reset = server.with_role(role, None).reset_scope("s");
        assert_eq!(column(&reset["misses"], "calls"), json!([1, 1]));
        let text = reset.to_string();
        assert!(
            !text.contains("launch") && !text.contains(id(&entry)),
            "{text}"
        );
    }
}

#[test]
fn an_app_of_a_run_is_told_of_its_misses_and_the_scopes_name_is_shown_nowhere() {
    let setup = Setup::new().env("SEMULA_LOG", "debug");
    let entry = setup
        .start()
        .add_entry(&chat("the launch is on Monday"), "noted");
    let eval = Eval::start(&setup, &[&REPORT[..], &["--role", "app"]].concat());
    let missed = eval
        .in_scope("canary")
        .ask("the launch is on Friday")
        .expect(424);
    eval.post("/v1/projects/default/scopes/canary/moderations", &json!({}))
        .expect(404);
    let reset = eval.reset_scope("canary");
    assert_eq!(reset["misses"][0]["message"], missed["error"]["message"]);
    assert!(!reset.to_string().contains("Monday") && !reset.to_string().contains(id(&entry)));
    let summary = eval.finish().exits(0).stderr;
    assert!(
        summary.contains("POST /v1/projects/default/moderations: 404"),
        "{summary}"
    );
    let report = report(&setup);
    assert_eq!(
        column(&report["misses"], "id"),
        column(&reset["misses"], "id")
    );
    assert!(!format!("{summary}{report}").contains("canary"));
    assert!(!report.to_string().contains("Monday"));
}

#[test]
fn a_site_that_keeps_a_role_from_calling_keeps_it_from_resetting() {
    for policy in ["roles.call = 'record'", "roles.reset_scope = 'record'"] {
        let setup = Setup::new().env("SEMULA_POLICY", "site.toml");
        std::fs::write(setup.dir().join("site.toml"), policy).unwrap();
        let server = setup.start();
        let path = "/api/v1/projects/default/scopes/s/reset";
        let reply = server.with_role("app", None).post(path, &Value::Null);
        reply.refused(403, "insufficient_scope");
        server.with_role("record", None).reset_scope("s");
    }
}

/// Has a call refused in each of the scopes 0 to `count - 1`, over one connection.
fn refuse_in_scopes(server: &Server, count: usize) {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let replies = BufReader::new(socket.try_clone().unwrap()).lines();
    let sending = std::thread::spawn(move || {
        for scope in 0..count {
            let head = format!("POST /v1/scopes/{scope}/none HTTP/1.1\r\nhost: localhost\r\n\r\n");
            socket.write_all(head.as_bytes()).unwrap();
        }
    });
    let statuses = replies
        .map(Result::unwrap)
        .filter(|line| line.contains("HTTP/1.1 "));
    assert!(
        statuses
            .take(count)
            .all(|line| line.contains("HTTP/1.1 404"))
    );
    sending.join().unwrap();
}

#[test]
fn a_projects_scopes_are_limited_and_a_reset_or_a_new_run_frees_a_place() {
    let server = with_die(Setup::new(), "first");
    server.create_project("other");
    refuse_in_scopes(&server, 10_000);
    server
        .in_scope("new")
        .ask("roll")
        .refused(429, "too_many_scopes");
    for client in [server.in_scope("7"), server.clone()] {
        client.ask("roll").expect(200);
    }
    server
        .in_project("other")
        .in_scope("new")
        .ask("roll")
        .expect(424);

    // The project's lists are full, but every call is counted.
    assert_eq!(server.reset_scope("2000")["left_out"], 1);
    assert_eq!(
        server.reset_scope("1999")["refused"][0]["code"],
        "not_found"
    );
    server.in_scope("new").ask("absent").expect(424);
    assert_eq!(server.reset_scope("new")["misses"][0]["calls"], 1);
    for (name, status) in [("x", 200), ("y", 200), ("z", 429)] {
        server.in_scope(name).ask("roll").expect(status);
    }
    new_run(&server);
    server.in_scope("z").ask("roll").expect(200);
}

#[test]
fn a_scope_lists_its_first_misses_and_counts_the_rest() {
    let server = Setup::new().start();
    for number in 0..23 {
        server.in_scope("s").ask(&format!("{number}")).expect(424);
    }
    let reset = server.reset_scope("s");
    assert_eq!(reset["misses"].as_array().unwrap().len(), 20);
    assert_eq!(reset["left_out"], 3);
}

#[test]
fn the_counters_of_a_projects_scopes_are_limited() {
    let server = with_die(Setup::new(), "cycle");
    server
        .setup
        .sql("UPDATE projects SET scoped_counts = 249996");
    let (x, y) = (server.in_scope("x"), server.in_scope("y"));
    assert_eq!([rolls(&x, 5), rolls(&y, 1)], ["abcab", "a"]);
    y.ask("roll").refused(429, "too_many_scopes");
    assert_eq!(rolls(&server, 1), "a");
    server.reset_scope("x");
    assert_eq!([rolls(&y, 2), rolls(&x, 1)], ["bc", "a"]);
    x.ask("roll").refused(429, "too_many_scopes");
    new_run(&server);
    assert_eq!(rolls(&x, 1), "a");
}

#[test]
fn a_deleted_projects_misses_go_with_it() {
    let server = Setup::new().start();
    server.create_project("shop");
    server
        .in_project("shop")
        .in_scope("s")
        .ask("private")
        .expect(424);
    server
        .send("DELETE", "/api/v1/projects/shop", &Value::Null)
        .expect(200);
    server.create_project("shop");
    let reset = server.post("/api/v1/projects/shop/scopes/s/reset", &Value::Null);
    assert_eq!(reset.expect(200)["misses"], json!([]));
}
