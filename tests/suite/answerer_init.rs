//! `semula answerer init`, with stand-ins for the model CLIs. `.ci/steps/62-model-clis` runs the
//! real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{BIN, Ran, Setup, command_with_clean_environment, run};

const CLIS: [&str; 5] = ["claude", "codex", "gemini", "llm", "ollama"];
const CONFINED: &str = "\nSEMULA_ANSWERER_CONFINE=network\n";
const NOBODY: u32 = 65534;

/// By another process: a file that this one had open for writing could not be run at once.
fn install(source: &Path, program: &Path) {
    run(Command::new("cp").args([source, program])).exits(0);
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
}

/// A user who is not root, with semula and each CLI on `PATH`, and a key for each provider.
/// `PATH` has nothing else, so whether this machine has bubblewrap makes no difference.
struct User(Setup);

impl User {
    fn new() -> Self {
        let setup = Setup::on_sqlite();
        let (dir, bin) = (setup.dir().to_owned(), setup.dir().join("bin"));
        fs::create_dir(&bin).unwrap();
        install(Path::new(BIN), &bin.join("semula"));
        CLIS.iter()
            .for_each(|cli| symlink("/bin/echo", bin.join(cli)).unwrap());
        symlink("/bin/sh", bin.join("sh")).unwrap();
        for path in [&dir, &bin] {
            fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        }
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(&dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self(
            setup
                .env("PATH", bin.to_str().unwrap())
                .env("ANTHROPIC_API_KEY", "CANARY-key-1")
                .env("OPENAI_API_KEY", "CANARY-key-2")
                .env("GEMINI_API_KEY", "CANARY-key-3"),
        )
    }

    /// Enough for `--check`, which runs nothing.
    fn with_a_bubblewrap_that_fails(self) -> Self {
        let (source, bwrap) = (self.0.dir().join("fails"), self.0.dir().join("bin/bwrap"));
        fs::write(&source, "#!/bin/sh\nexit 1\n").unwrap();
        install(&source, &bwrap);
        self
    }

    fn with_this_machines_programs(self) -> Self {
        let path = format!("{}:/usr/bin:/bin", self.0.var("PATH").unwrap());
        Self(self.0.env("PATH", &path))
    }

    fn shell(&self, line: &str, arguments: &[&str]) -> Ran {
        let mut shell = self.0.apply_to(command_with_clean_environment("/bin/sh"));
        if rustix::process::geteuid().is_root() {
            shell.uid(NOBODY).gid(NOBODY);
        }
        run(shell.args(["-ec", line, "sh"]).args(arguments))
    }

    fn init(&self, arguments: &[&str]) -> Ran {
        let line = r#"semula answerer init "$@" > semula.env; /bin/cat semula.env"#;
        self.shell(line, arguments).exits(0)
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
    let user = User::new().with_a_bubblewrap_that_fails();
    let (images, open) = ("images-as-text", "unconfined");
    for (cli, profile, notes) in [
        ("claude", "network", &[][..]),
        ("claude", "none", &[open]),
        ("codex", "network", &[images]),
        ("codex", "none", &[images, open]),
        ("gemini", "network", &[images]),
        ("llm", "network", &[images, "llm-cut-reply"]),
        ("llm", "none", &[images, "llm-cut-reply", open]),
        ("ollama", "network", &[images]),
        ("ollama", "none", &[images, "ollama-reads-paths", open]),
    ] {
        let file = user.init(&[cli, "--confine", profile]).stdout;
        for unwanted in ["CANARY", "{file:", "{path:", "{instruction}"] {
            assert!(!file.contains(unwanted), "{file}");
        }
        assert_eq!(file.contains(CONFINED), profile == "network", "{file}");
        assert_eq!(
            file.contains("cannot pass on images"),
            cli != "claude",
            "{file}"
        );
        let report = user.check();
        let noted = report["notes"].as_array().unwrap().iter();
        let mut noted: Vec<_> = noted.map(|note| note["rule"].as_str().unwrap()).collect();
        noted.sort_unstable();
        assert_eq!(report["findings"], json!([]), "{cli}, {profile}");
        assert_eq!(noted, notes, "{cli}, {profile}");
    }
}

#[test]
fn a_recipe_is_confined_just_where_the_probe_passes() {
    let user = User::new().with_this_machines_programs();
    let confined = user.init(&["codex", "--confine", "network"]).stdout;
    let probed = user.shell("semula answerer probe --env-file semula.env", &[]);
    let unconfined = user.init(&["codex", "--confine", "none"]).stdout;
    let works = probed.code == Some(0);
    let ran = user.init(&["codex"]);
    assert_eq!(ran.stdout, if works { confined } else { unconfined });
    assert_eq!(ran.stderr.contains("left unconfined"), !works, "{ran:?}");
    user.shell("semula answerer try --env-file semula.env", &[])
        .exits(0);
}

#[test]
fn where_no_profile_works_its_lines_are_comments_and_the_cause_is_told() {
    let failing = User::new().with_a_bubblewrap_that_fails();
    for (user, cause) in [
        (User::new(), "bubblewrap-missing"),
        (failing, "did not start or did not report"),
    ] {
        let ran = user.init(&["codex"]);
        let comments = "\n# SEMULA_ANSWERER_CONFINE=network\n# SEMULA_ANSWERER_READ=/";
        assert!(ran.stdout.contains(comments), "{ran:?}");
        assert!(
            ran.stderr.contains("left unconfined") && ran.stderr.contains(cause),
            "{ran:?}"
        );
        user.check();
    }
}

#[test]
fn gemini_and_a_profile_that_was_asked_for_never_fall_back() {
    let user = User::new();
    let ran = user.init(&["gemini"]);
    assert!(
        ran.stderr.contains("not work on this machine yet"),
        "{ran:?}"
    );
    for arguments in [&["gemini"][..], &["claude", "--confine", "network"]] {
        assert!(user.init(arguments).stdout.contains(CONFINED));
        let tried = user.shell("semula answerer try --env-file semula.env", &[]);
        assert!(tried.exits(78).stderr.contains("bubblewrap-missing"));
    }
}

#[test]
fn a_sites_profile_is_written_as_it_was_named() {
    let file = User::new().init(&["llm", "--confine", "lab"]).stdout;
    assert!(file.ends_with("\nSEMULA_ANSWERER_CONFINE=lab\n"), "{file}");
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
        (
            &["gemini", "--confine", "none"][..],
            2,
            "only when confined",
        ),
        (&["llm", "--confine", "a\nb"], 2, "write network, none, or"),
        (
            &["clod"],
            2,
            "There are recipes for claude, codex, gemini, llm, ollama",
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
fn each_recipe_is_printed_as_before_and_the_manual_names_its_version() {
    let (user, manual) = (User::new(), include_str!("../../docs/models.md"));
    let home = user.0.dir().canonicalize().unwrap();
    let recipes = CLIS.map(|cli| {
        let printed = user.init(&[cli, "--confine", "network"]).stdout;
        let (_, version) = printed.split_once(&format!("Run with {cli} ")).unwrap();
        let row = format!("| {cli} | {} |", version.split_once(',').unwrap().0);
        assert!(manual.contains(&row), "docs/models.md lacks {row}");
        printed.replace(home.to_str().unwrap(), "/srv/evals")
    });
    insta::with_settings!({
        snapshot_path => "snapshots/snaps",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!("cli_recipes", recipes.join("\n"));
    });
}

#[test]
fn the_readmes_steps_pass_as_they_stand() {
    let section = include_str!("../../README.md")
        .split_once("## Record")
        .unwrap()
        .1;
    let steps = section
        .lines()
        .skip_while(|line| !line.starts_with("semula answerer init"));
    let steps: Vec<&str> = steps
        .take_while(|line| !line.starts_with("semula answerer try"))
        .collect();
    let user = User::new().with_this_machines_programs();
    let report = user.shell(&steps.join("\n"), &[]).exits(0).stdout;
    // `init` confines runs only on a machine where bubblewrap works, and the check notes if not.
    let file = fs::read_to_string(user.0.dir().join("semula.env")).unwrap();
    let verdict = if file.contains(CONFINED) {
        "ok: 0 errors, 0 warnings\n"
    } else {
        "ok: 0 errors, 0 warnings, 1 note\n"
    };
    assert!(report.ends_with(verdict), "{report}");
}
