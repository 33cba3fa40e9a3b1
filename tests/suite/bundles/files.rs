//! Bundles as editors, Windows and git leave them.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use super::{ALIAS, FIRST, PINNED, Tree, export, plant, python_bundle};
use crate::support::{Server, Setup};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn reversed(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .rev()
            .map(|(name, value)| (name, reversed(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(reversed).collect(),
        scalar => scalar,
    }
}

/// The project that these files make.
fn imported(server: &Server, files: &Tree) -> Value {
    plant(server.setup.dir().join("b"), files);
    server.setup.run(&["import", "b"]).exits(0);
    let project = export(server, "library");
    server
        .send("DELETE", "/api/v1/projects/library", &Value::Null)
        .expect(200);
    project
}

#[test]
fn however_the_files_were_saved_they_import_as_clean_ones() {
    let savings: [fn(&str) -> Vec<u8>; 7] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| {
            utf16(
                &format!("\u{feff}{}", text.replace('\n', "\r\n")),
                u16::to_le_bytes,
            )
        },
        |text| utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        |text| utf16(text, u16::to_le_bytes),
        |text| text.replace('é', "\\u00e9").into(),
        |text| {
            reversed(serde_json::from_str(text).unwrap())
                .to_string()
                .into()
        },
    ];
    let (server, files) = (Setup::new().start(), python_bundle());
    let clean = imported(&server, &files);
    assert_eq!(clean["entries"].as_array().unwrap().len(), 3);
    for save in savings {
        let saved = files
            .iter()
            .map(|(name, bytes)| (name.clone(), save(str::from_utf8(bytes).unwrap())));
        assert_eq!(imported(&server, &saved.collect()), clean);
    }

    let mut littered = files.clone();
    let junk = [
        ".DS_Store",
        "entries/.DS_Store",
        "entries/Thumbs.db",
        "entries/._01J80000000000000000000001.json",
    ];
    littered.extend(junk.map(|name| (name.into(), vec![0, 0, 0, 1, 0xff])));
    let copies = [".json~", ".json.orig", " copy.json", "_BACKUP_77.json"];
    littered.extend(copies.map(|ending| (FIRST.replace(".json", ending), b"<<<<<<< HEAD".into())));
    littered.insert("entries/notes.json".into(), b"{\"todo\": []}".into());
    assert_eq!(imported(&server, &littered), clean);
}

#[test]
fn a_bad_file_is_named_with_its_fault_and_nothing_is_imported() {
    let (server, files) = (Setup::new().start(), python_bundle());
    let edited = |file: &str, old: &str, new: &str| {
        str::from_utf8(&files[file])
            .unwrap()
            .replace(old, new)
            .into_bytes()
    };
    let conflict = "<<<<<<< HEAD\n  \"version\": 2\n=======\n  \"version\": 3\n>>>>>>> main";
    let latin1 = str::from_utf8(&files[FIRST])
        .unwrap()
        .chars()
        .map(|c| u8::try_from(c).unwrap())
        .collect();
    let faults: [(&str, Vec<u8>, &str); 13] = [
        (
            FIRST,
            edited(FIRST, "  \"version\": 1", conflict),
            "git conflict marker at line 29",
        ),
        (FIRST, files[FIRST][..90].into(), "is not valid JSON"),
        (FIRST, Vec::new(), "is empty"),
        (FIRST, latin1, "is not UTF-8 at line 21"),
        (
            FIRST,
            b"version https://git-lfs.github.com/spec/v1\n".into(),
            "Git LFS pointer",
        ),
        (
            FIRST,
            edited(
                FIRST,
                "\"pinned\": false",
                "\"pinned\": false, \"pinned\": true",
            ),
            "duplicate key",
        ),
        (
            FIRST,
            files[PINNED].clone(),
            "has the `id` 01J80000000000000000000002",
        ),
        (
            FIRST,
            edited(FIRST, "01J80000000000000000000001", "../../x"),
            "needs an `id` that is a ULID",
        ),
        (
            PINNED,
            edited(PINNED, r#"\": 4}"#, r#"\": []}"#),
            "`responses[0]` is not a valid answer. `message.tool_calls[0]",
        ),
        (
            ALIAS,
            edited(
                ALIAS,
                "01J80000000000000000000002",
                "01J80000000000000000000009",
            ),
            "`entry_id` names no entry",
        ),
        (
            "entries/mine.json",
            files[FIRST].clone(),
            "Name it 01J80000000000000000000001.json",
        ),
        (
            "semula.json",
            edited("semula.json", "semula/1", "semula/3"),
            "`format` is \"semula/3\"",
        ),
        ("semula.json", b"[]".into(), "must hold a JSON object"),
    ];
    for (file, bytes, fault) in faults {
        plant(
            server.setup.dir().join("b"),
            &files
                .clone()
                .into_iter()
                .chain([(file.into(), bytes)])
                .collect(),
        );
        let told = server.setup.run(&["import", "b"]).exits(4).stderr;
        assert!(
            told.starts_with(&format!("semula: {file}")) && told.contains(fault),
            "{fault}: {told}"
        );
    }
    server
        .get("/api/v1/projects/library")
        .refused(404, "project_not_found");
}

#[test]
fn what_is_no_bundle_or_too_large_or_a_link_is_refused() {
    let server = Setup::new().start();
    let import = |path, code| server.setup.run(&["import", path]).exits(code).stderr;
    let dir = plant(server.setup.dir().join("b"), &python_bundle());
    assert!(import("absent", 3).contains("no directory \"absent\""));
    assert!(import("b/entries", 3).contains("no semula.json"));
    assert!(import("b/semula.json", 3).contains("Name the one that holds semula.json"));

    fs::rename(dir.join(FIRST), dir.join("../outside")).unwrap();
    symlink("../../outside", dir.join(FIRST)).unwrap();
    assert!(import("b", 4).contains(&format!("{FIRST} is a symbolic link")));
    fs::remove_file(dir.join(FIRST)).unwrap();
    fs::File::create(dir.join(FIRST))
        .unwrap()
        .set_len(512 << 20)
        .unwrap();
    assert!(import("b", 4).contains("limit of 512 MiB"));
    fs::remove_file(dir.join("semula.json")).unwrap();
    assert!(import("b", 4).contains("semula.json is missing"));
}
