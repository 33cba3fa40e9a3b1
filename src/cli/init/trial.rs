//! Whether a profile works on this machine, found by judging and probing the recipe under it.

use serde_json::json;

use crate::policy::{self, Approved, Environment, Options, Severity, Verdict};
use crate::runner::{Host, Runner, StartError};

pub const COMMAND: &str = "SEMULA_ANSWERER_COMMAND";

/// Why `confining` cannot be added to `settings`. Trouble that the settings have either way is no
/// reason to leave them unconfined.
pub fn obstacle(
    host: Host,
    settings: &[(&str, String)],
    confining: &[(&str, String)],
    own_name: &str,
) -> Option<String> {
    // The CLI may not be installed yet, and the probe does not run it anyway.
    let stand_in = [(COMMAND, json!([own_name]).to_string())];
    for command in [&[][..], &stand_in] {
        let confined = judge(&[settings, command, confining].concat());
        if let Some(approved) = &confined.approved {
            return fails_to_hold(approved, host);
        }
        let plain = judge(&[settings, command].concat()).report;
        let mut findings = confined.report.findings().iter();
        let caused =
            findings.find(|it| it.severity == Severity::Error && !plain.findings().contains(it));
        if let Some(finding) = caused {
            return Some(format!("{}. {}", finding.rule, finding.fix));
        }
    }
    None
}

/// With the file's answerer in place of any that the environment has.
fn judge(settings: &[(&str, String)]) -> Verdict {
    let mut environment = Environment::from_process();
    environment.unset_answerer();
    for (name, value) in settings {
        environment.set(name, value);
    }
    policy::evaluate(&environment, &Options::default())
}

fn fails_to_hold(approved: &Approved, host: Host) -> Option<String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .ok()?;
    runtime.block_on(async {
        match Runner::new(approved, host, Vec::new()).await {
            Ok(runner) => runner?.drain().await,
            // No command runs here, with a profile or without.
            Err(StartError::NoSubreaper(_)) => {}
            Err(error) => return Some(error.to_string()),
        }
        None
    })
}
