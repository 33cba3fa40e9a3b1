//! One `claude` process: it is given the turns one at a time, and its events are read until it has
//! answered.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::Error;
use super::conversation::{Conversation, Speaker, Turn};
use super::events::{Listener, Reply};
use crate::policy::recipes;

/// The file that `policy/recipes.toml` passes as `--system-prompt-file`. The text goes in a file
/// because any user can read a process's arguments.
const SYSTEM_FILE: &str = "system-prompt";

pub struct Claude {
    pub program: PathBuf,
    pub model: Option<String>,
    pub has_api_key: bool,
}

impl Claude {
    pub(super) fn ask(&self, conversation: &Conversation) -> Result<Reply, Error> {
        let no_file = |error| {
            Error::Failed(format!(
                "its system text cannot be written in TMPDIR: {error}"
            ))
        };
        let directory = tempfile::tempdir().map_err(no_file)?;
        std::fs::write(
            directory.path().join(SYSTEM_FILE),
            conversation.system.join("\n\n"),
        )
        .map_err(no_file)?;
        let mut session = self.start(directory.path()).map_err(Error::CannotStart)?;

        let Some((last, earlier)) = conversation.turns.split_last() else {
            return Err(Error::CannotPassOn("it has no turn".to_owned()));
        };
        for turn in earlier {
            session.send(turn, false);
            // claude silently reorders turns that come before it has taken in the user's last.
            if turn.speaker != Speaker::Assistant {
                session.read_turn(turn)?.expect_no_reply()?;
            }
        }
        session.send(last, true);
        session.stdin = None;
        let listener = session.read_turn(last)?;
        let has_succeeded =
            listener.has_result() && session.child.wait().is_ok_and(|status| status.success());
        listener.into_reply(has_succeeded)
    }

    fn start(&self, directory: &Path) -> std::io::Result<Session> {
        let adapter = &recipes().adapter.claude;
        let mut command = Command::new(&self.program);
        command
            .args(adapter.arguments(self.model.as_deref(), self.has_api_key))
            .envs(&adapter.variables);
        let mut child = command
            .current_dir(directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        // claude echoes each turn, so it must be read while a long one is written.
        let (sender, lines) = mpsc::channel();
        let session = Session {
            child,
            stdin,
            lines,
        };
        std::thread::Builder::new().spawn(move || {
            let mut lines = stdout
                .into_iter()
                .flat_map(|stdout| BufReader::new(stdout).lines().map_while(Result::ok));
            lines.try_for_each(|line| sender.send(line))
        })?;
        Ok(session)
    }
}

struct Session {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: Receiver<String>,
}

impl Session {
    fn send(&mut self, turn: &Turn, wants_reply: bool) {
        let content = if turn.blocks.is_empty() {
            json!("")
        } else {
            json!(turn.blocks)
        };
        let line = match turn.speaker {
            Speaker::Assistant => {
                json!({"type": "assistant", "message": {"role": "assistant", "content": content}})
            }
            // Without `client_composed`, claude itself would act on a `/command` or an `@path`.
            Speaker::User | Speaker::Tools => json!({
                "type": "user",
                "message": {"role": "user", "content": content},
                "client_composed": true,
                "shouldQuery": wants_reply,
            }),
        };
        // If claude has gone, what it printed says why.
        let _ = self
            .stdin
            .as_mut()
            .map(|stdin| stdin.write_all(format!("{line}\n").as_bytes()));
    }

    /// Reads events until this turn is over.
    fn read_turn(&mut self, turn: &Turn) -> Result<Listener, Error> {
        let mut listener = Listener::new(turn);
        let mut stray = String::new();
        for line in &self.lines {
            match serde_json::from_str::<Value>(&line) {
                Ok(event) => listener.take(&event)?,
                // It could be a part of the answer.
                Err(_) if line.starts_with('{') => {
                    return Err(Error::Failed("it printed a broken event".to_owned()));
                }
                Err(_) => stray = line,
            }
            if listener.is_turn_over() {
                return Ok(listener);
            }
        }
        Err(Error::Failed(
            format!("it ended with no result. {stray}")
                .trim_end()
                .to_owned(),
        ))
    }
}

/// Kills claude, so that it spends nothing more after an error. This cannot hit another process: a
/// child keeps its pid until it is reaped, and `kill` does nothing after that.
impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
