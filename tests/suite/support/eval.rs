//! A `semula run` whose app hands over its environment and waits, so that the test can make the
//! app's calls.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Stdio};

use tempfile::NamedTempFile;

use super::{Client, Ran, Setup, wait_for};

/// Dereferences to a client that holds the app's token.
pub struct Eval {
    pub child: Child,
    pub env: HashMap<String, String>,
    client: Client,
    stderr: NamedTempFile,
    _setup: Setup,
}

impl Eval {
    #[track_caller]
    pub fn start(setup: &Setup, options: &[&str]) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let mut command = setup.command();
        command
            .arg("run")
            .args(options)
            .args(["--", "/bin/sh", "-c", "env; echo; exec cat"]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let env: HashMap<_, _> = lines
            .map_while(|line| {
                line.split_once('=')
                    .map(|(name, value)| (name.into(), value.into()))
            })
            .collect();
        let mut eval = Self {
            child,
            env,
            client: Client::new(""),
            stderr,
            _setup: setup.clone(),
        };
        assert!(
            eval.env.contains_key("SEMULA_URL"),
            "the app did not start: {:?}",
            eval.wait()
        );
        eval.client = Client::new(&eval.env["SEMULA_URL"]).with_key(&eval.env["OPENAI_API_KEY"]);
        eval
    }

    /// Lets the app exit 0.
    pub fn finish(mut self) -> Ran {
        self.child.stdin.take();
        self.wait()
    }

    pub fn wait(&mut self) -> Ran {
        let code = wait_for("the run to end", || self.child.try_wait().unwrap()).code();
        Ran {
            code,
            stdout: String::new(),
            stderr: self.stderr(),
        }
    }

    /// So far.
    pub fn stderr(&self) -> String {
        std::fs::read_to_string(self.stderr.path()).unwrap()
    }
}

impl Deref for Eval {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Eval {
    fn drop(&mut self) {
        // Closes the app's stdin first.
        let _ = self.child.wait();
    }
}
