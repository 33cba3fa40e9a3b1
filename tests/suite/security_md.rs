//! SECURITY.md may name only files, tests and rules that exist, and must state the core's true
//! size.

use std::fs;

use regex::Regex;

use crate::source::{files_under, root, sources};

fn page() -> String {
    fs::read_to_string(root().join("SECURITY.md")).unwrap()
}

fn text_under(directories: &[&str]) -> String {
    let files = directories
        .iter()
        .flat_map(|directory| files_under(&root().join(directory)));
    files
        .filter_map(|file| fs::read_to_string(file).ok())
        .collect()
}

/// A name in backticks is a path if it starts like one, a rule if it is `two-or-more-words`,
/// and a test if it is `four_or_more_words_long`.
fn missing(page: &str) -> Vec<String> {
    let folders = r"src|tests|policy|examples|fuzz|docs|packaging|\.ci";
    let path = Regex::new(&format!(r"^({folders})/|\.(rs|toml|md)$")).unwrap();
    let (rule, test) = (
        Regex::new("^[a-z]+(-[a-z0-9]+)+$").unwrap(),
        Regex::new("^[a-z]+(_[a-z0-9]+){3,}$").unwrap(),
    );
    let (code, policy) = (text_under(&["src", "tests"]), text_under(&["policy"]));
    let all = |pattern, text| -> Vec<&str> {
        Regex::new(pattern)
            .unwrap()
            .captures_iter(text)
            .map(|found| found.iter().flatten().last().unwrap().as_str())
            .collect()
    };
    let tests = all(
        r#"#\[(?:tokio::)?test\b.*\]\s*(?:#\[.*\]\s*)*(?:async )?fn (\w+)|(?m)^    (\w+): (?:".*" => .*|\w+,)$"#,
        &code,
    );
    let rules = all(r#"(?m)^id *= "(.*)""#, &policy);
    let is_missing = |name: &&str| {
        (path.is_match(name) && !root().join(name).exists())
            || (rule.is_match(name) && !rules.contains(name))
            || (test.is_match(name) && !tests.contains(name))
    };
    let prose: String = page.split("```").step_by(2).collect();
    prose
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(is_missing)
        .map(str::to_owned)
        .collect()
}

#[test]
fn every_file_rule_and_test_that_it_names_exists() {
    let made_up = "`src/none.rs` `src/lib.rs` `no-such-rule` `env-reserved-prefix` `there_is_no_such_test` `imports_run_one_way`";
    assert_eq!(
        missing(made_up),
        ["src/none.rs", "no-such-rule", "there_is_no_such_test"]
    );
    assert_eq!(missing(&page()), [""; 0]);
}

#[test]
fn every_threat_names_its_code_and_its_test() {
    let (page, evidence) = (
        page(),
        Regex::new(r"`([a-z]+(_[a-z0-9]+){3,}|\.ci/steps/.*)`").unwrap(),
    );
    let tables = page
        .split("| Threat | Control | Code | Test |\n|---|---|---|---|\n")
        .skip(1);
    let rows: Vec<_> = tables
        .flat_map(|table| table.lines().take_while(|line| line.starts_with('|')))
        .collect();
    assert!(rows.len() > 30);
    for row in rows {
        let [_, _, _, code, test, _] = row.split('|').collect::<Vec<_>>()[..] else {
            panic!("not four cells: {row}")
        };
        assert!(code.contains('`') && evidence.is_match(test), "{row}");
    }
}

/// A part is the folder in its first cell, or else the files in its last.
#[test]
fn the_stated_sizes_are_within_a_tenth() {
    let (page, sources) = (page(), sources());
    let row = Regex::new(r"(?m)^\| ([^|]+) \| ([\d,]+) \| (`src/.*) \|$").unwrap();
    let rows: Vec<_> = row.captures_iter(&page).map(|row| row.extract()).collect();
    assert_eq!(rows.len(), 6);
    for (_, [part, stated, files]) in rows {
        let is_in_part = |name: &str| match part.strip_prefix("`src/") {
            Some(folder) => name.starts_with(folder.trim_end_matches('`')),
            None => files.contains(&format!("`src/{name}`")),
        };
        let in_part = sources.iter().filter(|(name, _)| is_in_part(name));
        let lines: usize = in_part.map(|(_, text)| text.lines().count()).sum();
        let stated: usize = stated.replace(',', "").parse().unwrap();
        assert!(
            stated.abs_diff(lines) * 10 <= lines,
            "{part} has {lines} lines"
        );
    }
}
