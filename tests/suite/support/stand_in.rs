//! A shell script in the answerer's place, which notes each of its runs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::wait_until;

pub struct StandIn {
    dir: TempDir,
}

impl StandIn {
    /// The script finds its input in the file `$INPUT`, and `gate` waits until the test calls
    /// [`Self::open_gate`].
    pub fn new(script: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let notes = dir.path().display();
        let prelude = format!(
            "NOTES='{notes}'; INPUT=\"$NOTES/input.$$\"\n\
             gate() {{ while [ -d \"$NOTES\" ] && [ ! -e \"$NOTES/open\" ]; do sleep 0.02; done; }}\n\
             cat > \"$INPUT\"; echo $$ >> \"$NOTES/runs\"\n"
        );
        fs::write(dir.path().join("script"), prelude + script).unwrap();
        Self { dir }
    }

    /// Answers with its process id, so no two answers are alike.
    pub fn unique() -> Self {
        Self::new("echo \"answer $$\"")
    }

    /// Prints whatever [`Self::will_print`] was last given.
    pub fn parrot() -> Self {
        Self::new("cat \"$NOTES/output\"")
    }

    pub fn will_print(&self, output: impl ToString) {
        fs::write(self.path("output"), output.to_string()).unwrap();
    }

    /// Like [`Self::unique`], once the gate is open.
    pub fn gated() -> Self {
        Self::new("gate; echo \"answer $$\"")
    }

    /// Exits with 3 until the gate is opened, and then answers "Fine.".
    pub fn broken() -> Self {
        Self::new("[ -e \"$NOTES/open\" ] || exit 3; echo Fine.")
    }

    pub fn command(&self) -> String {
        json!(["/bin/sh", self.path("script")]).to_string()
    }

    /// A file in the script's `$NOTES`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn open_gate(&self) {
        fs::write(self.path("open"), "").unwrap();
    }

    pub fn pids(&self) -> Vec<String> {
        fs::read_to_string(self.path("runs"))
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn runs(&self) -> usize {
        self.pids().len()
    }

    #[track_caller]
    pub fn wait_for_runs(&self, count: usize) {
        wait_until(&format!("{count} runs"), || self.runs() >= count);
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        wait_until("every run to end", || {
            self.pids()
                .iter()
                .all(|pid| !Path::new("/proc").join(pid).exists())
        });
    }

    /// What each run read, in the order in which they started.
    pub fn inputs(&self) -> Vec<Value> {
        let read = |pid| {
            serde_json::from_slice(&fs::read(self.path(&format!("input.{pid}"))).unwrap()).unwrap()
        };
        self.pids().iter().map(read).collect()
    }

    /// The last message of each run's request.
    pub fn prompts(&self) -> Vec<String> {
        let last = |input: &Value| {
            input["request"]["messages"].as_array()?.last()?["content"]
                .as_str()
                .map(Into::into)
        };
        self.inputs()
            .iter()
            .map(|input| last(input).unwrap_or_default())
            .collect()
    }
}
