//! Every link in the manual, and every page that the program or a comment names, must resolve.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::source::{files_under, root};

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&root().join("docs"));
    pages.retain(|file| file.extension().is_some_and(|it| it == "md"));
    pages.extend(["README.md", "SECURITY.md"].map(|name| root().join(name)));
    pages
}

fn without_code_blocks(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = without_code_blocks(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|heading| {
            let mut words = heading.trim_start_matches(['#', ' ']).to_lowercase();
            words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
            words.replace(' ', "-")
        })
        .collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    let has_anchor = |text: String| anchors(&text).iter().any(|it| it == anchor);
    target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor))
}

/// The links that `pattern` finds in `text` and that lead nowhere from `page`.
fn broken(page: &Path, text: &str, pattern: &Regex) -> Vec<String> {
    let links = pattern.captures_iter(text).map(|found| found[1].to_owned());
    links.filter(|link| !resolves(page, link)).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    let made_up = "[a](docs/rules.md#rules) [b](docs/none.md) [c](#none) [d](https://example.com)";
    assert_eq!(
        broken(&root().join("README.md"), made_up, &link),
        ["docs/none.md", "#none"]
    );
    let mut found = Vec::new();
    for page in pages() {
        let prose = without_code_blocks(&fs::read_to_string(&page).unwrap());
        let links = broken(&page, &prose, &link).into_iter();
        found.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn every_page_that_a_message_or_a_comment_names_exists() {
    let name = Regex::new(r"\b(docs/[a-z-]+\.md(?:#[a-z0-9-]+)?)").unwrap();
    let folders = ["src", "policy", "examples", "benches", "packaging"];
    let files = folders.map(|folder| files_under(&root().join(folder)));
    let texts = files.iter().flatten().map(fs::read_to_string);
    let text: String = texts.filter_map(Result::ok).collect();
    assert!(name.is_match(&text));
    assert_eq!(broken(&root().join("README.md"), &text, &name), [""; 0]);
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = include_str!("../../README.md");
    for page in pages() {
        let name = page.strip_prefix(root()).unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("]({name})")),
            "README.md has no link to {name}"
        );
    }
}
