//! Export: the same project gives the same bytes, and the rest of the directory is left alone.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use super::{
    FIRST, Tree, assert_replays_python_bundle, bundle, entry, export, id, import, plant,
    python_bundle, tree,
};
use crate::support::{Eval, Setup, StandIn, chat};

#[test]
fn export_import_into_a_new_server_and_export_again_is_byte_identical() {
    let arguments = r#"{"z": 1.50, "a": 123456789012345678901234567890}"#;
    let stand_in = StandIn::unique();
    let old = Setup::new().answerer(&stand_in).start_answering();
    old.configure(json!({
        "scrub": ["uuids"],
        "mode": "record",
        "max_misses": 50,
        "fail_fast": true,
        "record_timeout": 7.5,
    }));
    old.ask("naïve \u{0} \u{2028} \u{fffd} 😀\r\n<<<<<<< not a conflict")
        .expect(200);
    let mut with_tools = chat("tools");
    let parameters = json!({
        "properties": {"z": {"multipleOf": 0.5}, "a": {"type": "number"}},
        "type": "object",
    });
    with_tools["tools"] =
        json!([{"type": "function", "function": {"name": "f", "parameters": parameters}}]);
    let response = json!({"tool_calls": [{"function": {"name": "f", "arguments": arguments}}]});
    old.post(
        "/api/v1/projects/default/entries",
        &json!({"request": with_tools, "response": response}),
    )
    .expect(201);
    let gapped = format!(
        "/api/v1/entries/{}",
        old.add_entry(&chat("gap"), "zero")["id"].as_str().unwrap()
    );
    let edit = json!({
        "version": 1,
        "sample": 3,
        "response": {"chunks": ["th", "ree"]},
        "pinned": true,
        "selection": "cycle",
    });
    old.send("PUT", &gapped, &edit).expect(200);

    old.setup
        .run(&["export", "default", "--dir", "out"])
        .exits(0);
    let first = tree(&old.setup.dir().join("out"));
    assert_eq!(first.len(), 4);
    let manifest: Value = serde_json::from_slice(&first["semula.json"]).unwrap();
    for operators in [
        "mode",
        "answerer",
        "max_misses",
        "fail_fast",
        "redact_defaults",
    ] {
        assert_eq!(manifest["project"]["settings"].get(operators), None);
    }

    let new = Setup::new().start();
    plant(new.setup.dir().join("in"), &first);
    new.setup.run(&["import", "in"]).exits(0);
    let [before, after] =
        [&old, &new].map(|server| server.call(&with_tools).expect(200)["choices"].clone());
    assert_eq!(
        (
            &after,
            &after[0]["message"]["tool_calls"][0]["function"]["arguments"]
        ),
        (&before, &json!(arguments))
    );
    assert_eq!(new.get(&gapped).expect(200)["responses"][1]["sample"], 3);
    new.setup
        .run(&["export", "default", "--dir", "out"])
        .exits(0);
    assert_eq!(tree(&new.setup.dir().join("out")), first);
    let [before, after] =
        [&old, &new].map(|server| server.get("/api/v1/projects/default/export").text);
    assert_eq!(before, after);
}

#[test]
fn a_bundle_of_the_python_tool_keeps_its_matching_and_its_files() {
    let (server, original) = (Setup::new().start(), python_bundle());
    let dir = plant(server.setup.dir().join("b"), &original);
    let told = server.setup.run(&["import", "b"]).exits(0).stderr;
    assert!(
        told.contains(r#""bm25_threshold", "embedding_model", "record_through""#),
        "{told}"
    );
    assert_replays_python_bundle(&server.with_header("x-semula-project", "library"));

    let inode = || fs::metadata(dir.join(FIRST)).unwrap().ino();
    let before = inode();
    let reply = server
        .setup
        .run(&["export", "library", "--dir", "b", "--json"])
        .exits(0)
        .json();
    assert_eq!(
        reply,
        json!({"entries": 3, "aliases": 1, "written": 1, "unchanged": 4, "removed": 0})
    );
    assert_eq!(inode(), before);

    let next = Setup::new().start();
    assert_eq!(
        next.setup
            .run(&["import", dir.to_str().unwrap()])
            .exits(0)
            .stderr,
        ""
    );
    assert_replays_python_bundle(&next.with_header("x-semula-project", "library"));
}

#[test]
fn a_run_writes_the_files_that_an_export_would_and_none_of_its_overrides() {
    let stand_in = StandIn::unique();
    let setup = Setup::new().answerer(&stand_in);
    let eval = Eval::start(
        &setup,
        &[
            "--recordings",
            "rec",
            "--project",
            "shop",
            "--samples",
            "2",
            "--max-misses",
            "9",
        ],
    );
    assert_ne!(eval.ask("q").content(), eval.ask("q").content());
    eval.finish().exits(0);

    let server = setup.start();
    setup.run(&["import", "rec"]).exits(0);
    let files = setup
        .run(&["export", "shop", "--dir", "rec", "--json"])
        .exits(0)
        .json();
    assert_eq!([&files["written"], &files["unchanged"]], [0, 2]);
    let [shop, mut plain] =
        ["shop", "default"].map(|id| server.get(&format!("/api/v1/projects/{id}")).expect(200));
    plain["settings"]["include_params"] = json!(["*"]);
    assert_eq!(shop["settings"], plain["settings"]);
}

#[test]
fn many_entries_and_aliases_go_out_whole_and_in_order() {
    let server = Setup::new().start();
    let mut large = bundle(
        "default",
        (0..300)
            .rev()
            .map(|n| entry(n, &format!("q{n}"), "a"))
            .collect::<Vec<_>>(),
    );
    let alias = |n| json!({"id": id(n), "entry_id": id(n), "request": chat(&format!("r{n}"))});
    large["aliases"] = (0..300).map(alias).collect();
    import(&server, &large).expect(200);
    let exported = export(&server, "default");
    for list in ["entries", "aliases"] {
        let ids: Vec<_> = exported[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["id"].as_str().unwrap())
            .collect();
        assert_eq!(ids, (0..300).map(id).collect::<Vec<_>>());
    }
    let again = import(&server, &exported).expect(200);
    assert_eq!(
        [&again["unchanged"], &again["aliases"]["unchanged"]],
        [300, 300]
    );
}

#[test]
fn a_pattern_added_later_is_applied_to_what_goes_out() {
    let server = Setup::new().start();
    server.add_entry(&chat("patient 4711"), "noted");
    server.configure(json!({"redact_patterns": ["patient \\d+"]}));
    let exported = export(&server, "default");
    assert_eq!(
        exported["entries"][0]["request"]["messages"][0]["content"],
        "[REDACTED]"
    );
    assert_eq!(import(&server, &exported).expect(200)["unchanged"], 1);
}

#[test]
fn it_removes_only_its_own_files() {
    let server = Setup::new().start();
    import(
        &server,
        &bundle("default", [entry(1, "stays", "a"), entry(2, "goes", "b")]),
    )
    .expect(200);
    server
        .setup
        .run(&["export", "default", "--dir", "out"])
        .exits(0);
    let dir = server.setup.dir().join("out");
    let mut expected = tree(&dir);
    let gone = expected.remove(&format!("entries/{}.json", id(2))).unwrap();
    let users = Tree::from([
        ("README.md".into(), b"ours".into()),
        ("entries/notes.json".into(), b"{}".into()),
        (
            format!("entries/{}.json", id(8)),
            b"named like a recording".into(),
        ),
        (format!("entries/{}.json.bak", id(2)), gone),
    ]);
    users
        .iter()
        .for_each(|(name, bytes)| fs::write(dir.join(name), bytes).unwrap());
    fs::write(
        dir.join(format!("entries/.semula-{}.tmp", id(9))),
        "left by a killed export",
    )
    .unwrap();
    expected.extend(users);

    server
        .send(
            "DELETE",
            &format!("/api/v1/entries/{}", id(2)),
            &json!({"version": 1}),
        )
        .expect(200);
    assert_eq!(
        server
            .setup
            .run(&["export", "default", "--dir", "out", "--json"])
            .exits(0)
            .json()["removed"],
        1
    );
    assert_eq!(tree(&dir), expected);
}

#[test]
fn it_leaves_another_projects_bundle_alone() {
    let server = Setup::new().start();
    let dir = plant(server.setup.dir().join("out"), &python_bundle());
    assert!(
        server
            .setup
            .run(&["export", "default", "--dir", "out"])
            .exits(4)
            .stderr
            .contains("project 'library'")
    );
    assert_eq!(tree(&dir), python_bundle());
    server
        .setup
        .run(&["export", "absent", "--dir", "new"])
        .exits(3);
    assert!(!server.setup.dir().join("new").exists());
}

#[test]
fn it_follows_no_link_out_of_the_directory() {
    let server = Setup::new().start();
    import(&server, &bundle("default", [entry(1, "q", "a")])).expect(200);
    let (ours, stale) = (format!("{}.json", id(1)), format!("{}.json", id(2)));
    let precious = Tree::from([
        (ours.clone(), b"precious".into()),
        (stale.clone(), entry(2, "q", "b").to_string().into()),
    ]);
    let (outside, dir) = (
        plant(server.setup.dir().join("outside"), &precious),
        server.setup.dir().join("out"),
    );
    let export = || server.setup.run(&["export", "default", "--dir", "out"]);

    fs::create_dir(&dir).unwrap();
    for (link, target) in [
        ("entries", outside.clone()),
        ("aliases", outside.clone()),
        ("semula.json", outside.join(&ours)),
    ] {
        symlink(target, dir.join(link)).unwrap();
        assert!(
            export()
                .exits(4)
                .stderr
                .contains(&format!("{link} is a symbolic link"))
        );
        fs::remove_file(dir.join(link)).unwrap();
    }
    export().exits(0);
    fs::remove_file(dir.join("entries").join(&ours)).unwrap();
    [&ours, &stale]
        .iter()
        .for_each(|name| symlink(outside.join(name), dir.join("entries").join(name)).unwrap());
    export().exits(0);
    assert!(!dir.join("entries").join(&ours).is_symlink());
    assert_eq!(tree(&outside), precious);
}

#[test]
fn an_id_from_the_server_is_checked_before_it_becomes_a_file_name() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut exported = bundle(
        "default",
        [entry(1, "q", "a"), json!({"id": "../../escaped"})],
    );
    exported["aliases"] = json!([]);
    std::thread::spawn(move || {
        let (mut socket, body) = (listener.accept().unwrap().0, exported.to_string());
        BufReader::new(&socket)
            .lines()
            .find(|line| line.as_ref().unwrap().is_empty());
        write!(
            socket,
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
    });
    let setup = Setup::on_sqlite();
    assert!(
        setup
            .run(&["export", "default", "--dir", "out", "--url", &url])
            .exits(4)
            .stderr
            .contains("ULID")
    );
    assert_eq!(tree(setup.dir()), Tree::new());
}
