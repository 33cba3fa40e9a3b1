//! `semula answerer init`, with stand-ins for the model CLIs. `.ci/steps/62-model-clis` runs the
//! real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BIN, Ran, Setup, command_with_clean_environment, run};

const CLIS: [&str; 4] = ["claude", "codex", "llm", "ollama"];
const NOBODY: u32 = 65534;

/// A user who is not root, with semula and each CLI on `PATH`, and a key for each provider.
struct User(Setup);

impl User {
    fn new() -> Self {
        let setup = Setup::on_sqlite();
        let (dir, bin) = (setup.dir().to_owned(), setup.dir().join("bin"));
        fs::create_dir(&bin).unwrap();
        // By another process: a file that this one had open for writing could not be run at once.
        assert!(
            Command::new("cp")
                .arg(BIN)
                .arg(&bin)
                .status()
                .unwrap()
                .success()
        );
        CLIS.iter()
            .for_each(|cli| std::os::unix::fs::symlink("/bin/echo", bin.join(cli)).unwrap());
        for path in [&dir, &bin, &bin.join("semula")] {
            fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let path = format!("{}:/usr/bin:/bin", bin.display());
        Self(
            setup
                .env("PATH", &path)
                .env("ANTHROPIC_API_KEY", "CANARY-key-1")
                .env("OPENAI_API_KEY", "CANARY-key-2"),
        )
    }

    fn shell(&self, line: &str, arguments: &[&str]) -> Ran {
        let mut shell = self.0.apply_to(command_with_clean_environment("/bin/sh"));
        if rustix::process::geteuid().is_root() {
            shell.uid(NOBODY).gid(NOBODY);
        }
        run(shell.args(["-ec", line, "sh"]).args(arguments))
    }

    fn init(&self, arguments: &[&str]) -> String {
        self.shell(
            r#"semula answerer init "$@" > semula.env; cat semula.env"#,
            arguments,
        )
        .exits(0)
        .stdout
    }

    fn check(&self) -> Value {
        self.shell(
            "semula --check --deny-warnings --json --env-file semula.env",
            &[],
        )
        .exits(0)
        .json()
    }
}

#[test]
fn each_recipe_holds_no_credential_and_passes_the_strictest_check() {
    let user = User::new();
    let notes = [json!([]), json!(["images-as-text"])].into_iter().chain([
        json!(["images-as-text", "llm-cut-reply"]),
        json!(["images-as-text", "ollama-reads-paths"]),
    ]);
    for (cli, notes) in CLIS.into_iter().zip(notes) {
        let file = user.init(&[cli]);
        assert!(
            !file.contains("CANARY") && !file.contains("{file:") && !file.contains("{instruction}"),
            "{file}"
        );
        assert_eq!(
            file.contains("cannot pass on images"),
            cli != "claude",
            "{file}"
        );
        let report = user.check();
        let noted: Value = report["notes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|note| note["rule"].clone())
            .collect();
        assert_eq!((&report["findings"], noted), (&json!([]), notes), "{cli}");
    }
}

#[test]
fn a_model_and_a_directory_reach_the_command_as_they_were_typed() {
    let (user, model, dir) = (
        User::new(),
        r#"it's "{semula}" $HOME \n é # x"#,
        r#"a 'b' "c" \ {model}"#,
    );
    user.init(&["codex", "--model", model, "--dir", dir]);
    user.check();
    let catalog = user
        .0
        .dir()
        .canonicalize()
        .unwrap()
        .join(dir)
        .join("codex-models.json");
    assert!(
        serde_json::from_slice::<Value>(&fs::read(&catalog).unwrap()).unwrap()["models"].is_array()
    );

    // The stand-in prints its arguments.
    let printed = user
        .shell("semula answerer try --env-file semula.env", &[])
        .exits(0)
        .stdout;
    assert!(
        printed.contains(&format!(
            "--model {model} -c model_catalog_json={} ",
            json!(catalog)
        )),
        "{printed}"
    );
    let by_a_shell = user
        .shell(
            r#". ./semula.env; printf %s "$SEMULA_ANSWERER_COMMAND""#,
            &[],
        )
        .exits(0)
        .json();
    assert!(by_a_shell.as_array().unwrap().contains(&json!(model)));
}

#[test]
fn a_side_file_is_written_again_only_if_it_is_missing() {
    let setup = Setup::on_sqlite();
    assert!(
        setup
            .run(&["answerer", "init", "codex"])
            .exits(0)
            .stderr
            .contains("codex-models.json")
    );
    assert!(
        !setup
            .run(&["answerer", "init", "codex"])
            .exits(0)
            .stderr
            .contains("codex-models.json")
    );
    fs::write(setup.dir().join("codex-models.json"), "edited").unwrap();
    let refused = setup.run(&["answerer", "init", "codex"]).exits(1);
    assert!(
        refused.stdout.is_empty() && refused.stderr.contains("exists and differs"),
        "{refused:?}"
    );
    assert_eq!(
        fs::read_to_string(setup.dir().join("codex-models.json")).unwrap(),
        "edited"
    );
}

#[test]
fn what_cannot_be_done_is_explained_and_prints_no_file() {
    for (arguments, status, cause) in [
        (&["gemini"][..], 2, "only when confined"),
        (
            &["clod"],
            2,
            "There are recipes for claude, codex, llm, ollama",
        ),
        (&["llm", "--model=--tool"], 2, "does not start with -"),
        (
            &["llm", "--model", "a\nSEMULA_HOST=0.0.0.0"],
            2,
            "no control character",
        ),
        (&["codex", "--dir", "a\nb"], 2, "no control character"),
        (
            &["codex", "--dir", "/dev/null/x"],
            1,
            "Choose another --dir",
        ),
    ] {
        let setup = Setup::on_sqlite();
        let ran = setup
            .run(&[&["answerer", "init"], arguments].concat())
            .exits(status);
        assert!(
            ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{ran:?}"
        );
        assert_eq!(setup.dir().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn it_names_what_stands_between_the_file_and_a_run() {
    let ran = Setup::on_sqlite()
        .env("SEMULA_ANSWERER_COMMAND", "CANARY")
        .run(&["answerer", "init", "claude"])
        .exits(0);
    assert!(
        ran.stderr
            .contains("SEMULA_ANSWERER_COMMAND is set in the environment"),
        "{ran:?}"
    );
    assert!(
        ran.stderr.contains("set ANTHROPIC_API_KEY") && !ran.stderr.contains("CANARY"),
        "{ran:?}"
    );
    // This semula is not on PATH.
    assert!(ran.stdout.contains("'[\"/"), "{ran:?}");
}

#[test]
fn the_guide_has_each_recipe_as_it_is_printed() {
    let (user, guide) = (User::new(), include_str!("../../docs/answerers.md"));
    let home = user.0.dir().canonicalize().unwrap();
    for cli in CLIS {
        let printed = user
            .init(&[cli])
            .replace(home.to_str().unwrap(), "/srv/evals");
        assert!(
            guide.contains(&format!("### {cli}\n\n```sh\n{printed}```\n")),
            "docs/answerers.md lacks:\n{printed}"
        );
    }
}

#[test]
fn the_readmes_steps_pass_as_they_stand() {
    let section = include_str!("../../README.md")
        .split_once("## Use a real model")
        .unwrap()
        .1;
    let steps = section
        .lines()
        .skip_while(|line| !line.starts_with("semula answerer init"));
    let steps: Vec<&str> = steps
        .take_while(|line| !line.starts_with("semula answerer try"))
        .collect();
    assert!(
        User::new()
            .shell(&steps.join("\n"), &[])
            .exits(0)
            .stdout
            .ends_with("ok: 0 errors, 0 warnings\n")
    );
}
