//! What the fuzz targets assert. `cargo test` replays `fuzz/corpus` through the same functions.
#![allow(clippy::unwrap_used, reason = "a fuzz target reports by panicking")]

use std::sync::LazyLock;

use serde::de::IgnoredAny;

use crate::call::{
    self, Answer, AnswerRef, Id, MatchSettings, Matching, Request, Served, Submission, Time,
};
use crate::cli::ReportText;
use crate::dialect::{Dialect, Resolved};
use crate::policy::{
    self, Approved, Environment, Options, Output, Role, Standing, Target, Verdict, action,
};
use crate::runner::{Printed, Reply};
use crate::secret::redact::{self, Redactor, Table};
use crate::secret::tripwire::Tripwire;

#[cfg(test)]
mod tests;

const CANARY: &str = "Qx7canary9Zk";
const STOP: &str = "END";

static REDACTOR: LazyLock<Redactor> =
    LazyLock::new(|| Redactor::new(true, &["pin[0-9]{4}".into()]).unwrap());

/// An answerer's stdout.
pub fn output(bytes: &[u8]) {
    let tripwire = Tripwire::new([CANARY.into()]);
    let shown = tripwire.mask(bytes, false);
    assert!(!shown.contains(CANARY) && is_fit_for_a_terminal(&shown));
    let Ok(printed) = Printed::new(bytes) else {
        return;
    };
    let text = printed.text();
    assert!(!text.is_empty() && text == text.trim());
    assert_eq!(
        Printed::new(format!("\u{feff} {text}\r\n").as_bytes())
            .unwrap()
            .text(),
        text
    );
    let is_json = |text| serde_json::from_str::<IgnoredAny>(text).is_ok();
    for wants_json in [false, true] {
        match printed.reply(wants_json) {
            Reply::Json(json) => {
                let is_a_joined_stream = json.starts_with("[{") && !is_json(text);
                assert!(
                    json.starts_with(['{', '['])
                        && is_json(json)
                        && (text.contains(json) || is_a_joined_stream)
                );
            }
            Reply::Text(reply) => {
                assert!(reply == text || (wants_json && is_json(reply) && text.contains(reply)))
            }
            Reply::BrokenPayload => assert!(!is_json(text)),
        }
    }

    let tools = serde_json::json!([
        {"type": "function", "function": {"name": "f"}},
        {"type": "namespace", "namespace": {
            "name": "n",
            "tools": [{"type": "custom", "custom": {"name": "g"}}],
        }},
    ]);
    for format in ["text", "json_object"] {
        let request = serde_json::json!({
            "messages": [{"role": "user", "content": "hi"}],
            "tools": tools,
            "stop": STOP,
            "response_format": {"type": format},
        });
        let request = Request::from_chat(request).unwrap();
        for mode in [Output::Auto, Output::Payload, Output::Text] {
            let Ok(answer) = call::judge_output(&request, &printed, mode) else {
                continue;
            };
            // What passes the tripwire holds no secret once it is parsed, joined and stored.
            let stored = serde_json::to_value(&answer).unwrap();
            assert!(printed.trips(&tripwire) || !stored.to_string().contains(CANARY));
            // It goes into a bundle and comes back as it was.
            assert!(call::judge_payload(&request, stored).unwrap() == answer);

            let content = answer.content().unwrap_or_default();
            assert!(!content.contains(STOP));
            match mode {
                Output::Text => assert!(text.contains(content) && *answer.expand("m") == answer),
                _ => assert!(
                    content != text
                        || request.wants_json()
                        || !text.contains(r#"{"name":"f","arguments":"#)
                ),
            }
        }
    }
}

/// A prompt.
pub fn redaction(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert!(!redact::holds_credential(&REDACTOR.redact(&text)));
    for table in [Table::V1, Table::V2] {
        let redactor = REDACTOR.with_table(table);
        let redacted = redactor.redact(&text);
        assert_eq!(redactor.redact(&redacted), redacted);
        assert!(redacted == text || redacted.contains("[REDACTED]"));

        let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
        for credential in [
            format!("sk-{CANARY}{CANARY}"),
            format!("ghp_{CANARY}{CANARY}"),
            "pin2718".into(),
        ] {
            assert!(
                !redactor
                    .redact(&format!("{before} {credential} {after}"))
                    .contains(&format!(" {credential} "))
            );
        }
    }
}

/// An env file. Each `@@` in the value of a secret becomes a marker that no diagnostic may show.
pub fn settings(bytes: &[u8]) {
    const SECRETS: [&str; 7] = [
        "UPSTREAM_URL=",
        "UPSTREAM_KEY=",
        "ANSWERER_COMMAND=",
        "ANSWERER_URL=",
        "ANSWERER_BEARER=",
        "API_KEY=",
        "DATABASE_URL=",
    ];
    let is_secret = |line: &str| {
        SECRETS
            .iter()
            .any(|name| line.starts_with(&format!("SEMULA_{name}")))
    };
    let mark = |line: &str| {
        if is_secret(line) {
            line.replace("@@", CANARY)
        } else {
            line.to_owned()
        }
    };
    let marked =
        str::from_utf8(bytes).map(|text| text.split_inclusive('\n').map(mark).collect::<String>());
    let marker_is_only_in_secrets =
        marked.is_ok() && !String::from_utf8_lossy(bytes).contains(CANARY);

    let mut environment = environment(&[]);
    environment.load_env_bytes(marked.as_ref().map_or(bytes, |text| text.as_bytes()));
    if environment
        .names_to_hide_from_app()
        .iter()
        .any(|name| name.as_encoded_bytes().ends_with(b"_FILE"))
    {
        // A fuzzer must not choose a file to read.
        return;
    }
    let verdict = judged(&environment, &[]);
    let shown = format!("{}{}", verdict.report.text(false), verdict.report.json());
    assert!(
        !(marker_is_only_in_secrets && shown.to_lowercase().contains(&CANARY.to_lowercase())),
        "{shown}"
    );
    if let Some(answerer) = verdict.approved.as_ref().and_then(Approved::answerer) {
        assert!((1..=3_600_000_000_000).contains(&answerer.timeout().as_nanos()));
        assert!((1..=256).contains(&answerer.concurrency()));
        assert!(
            variables(answerer.target())
                .iter()
                .all(|name| !name.to_uppercase().starts_with("SEMULA_"))
        );
    }
}

/// A site policy, which may refuse more than the built-in one and never allow more.
pub fn site_policy(bytes: &[u8]) {
    let command = ("SEMULA_ANSWERER_COMMAND", r#"["/bin/cat"]"#);
    let refused = environment(&[command, ("SEMULA_ANSWERER_ENV", "SEMULA_SECRET")]);
    assert!(judged(&refused, &[bytes]).approved.is_none());

    static BUILT_IN: LazyLock<Approved> = LazyLock::new(|| {
        judged(
            &environment(&[("SEMULA_ANSWERER_COMMAND", r#"["/bin/cat"]"#)]),
            &[],
        )
        .approved
        .unwrap()
    });
    let Some(approved) = judged(&environment(&[command]), &[bytes]).approved else {
        return;
    };
    let (site, built_in) = (approved.answerer().unwrap(), BUILT_IN.answerer().unwrap());
    assert!(site.timeout() <= built_in.timeout() && !site.timeout().is_zero());
    assert!((1..=built_in.concurrency()).contains(&site.concurrency()));
    assert!((1..=built_in.attempts()).contains(&site.attempts()));
    assert!((1..=built_in.output_cap()).contains(&site.output_cap()));
    assert!(
        variables(site.target())
            .iter()
            .all(|name| variables(built_in.target()).contains(name))
    );
    let recorder = Standing {
        role: Role::Record,
        is_bound: false,
        is_worker: false,
    };
    assert!(
        approved
            .access()
            .allows::<action::EnableAnswerer>(recorder)
            .is_err()
    );
}

/// The body of an app's call, as each API reads it.
pub fn request(bytes: &[u8]) {
    let Ok(body) = call::parse_json(bytes) else {
        return;
    };
    if let Ok(given) = Request::from_chat(body.clone()) {
        store_and_answer(given);
    }
    for dialect in [Dialect::Chat, Dialect::Responses, Dialect::Messages] {
        let Ok(mut call) = dialect.parse(body.clone(), &Resolved::new(), Time(0), Answer::expand)
        else {
            continue;
        };
        if let Ok(sent) = call.request.for_upstream(dialect.into(), None) {
            serde_json::from_slice::<IgnoredAny>(&sent).unwrap();
        }
        if let Some(answer) = store_and_answer(call.request) {
            let id = AnswerRef {
                entry: Id::new(),
                sample: 0,
            };
            let served = [Served {
                id,
                answer: answer.into(),
            }];
            serde_json::from_slice::<IgnoredAny>(&call.writer.plain(&served)).unwrap();
            assert!(call.writer.finish(&served).ends_with("\n\n"));
        }
    }
}

/// Returns the skeleton as an answer, if it is said to be one.
fn store_and_answer(mut request: Request) -> Option<Answer> {
    let matching = Matching::new(&MatchSettings::default()).unwrap();
    request.redact(&REDACTOR);
    let stored = serde_json::to_string(&request).unwrap();
    let mut reread = Request::from_stored(&stored).unwrap();
    reread.redact(&REDACTOR);
    assert_eq!(serde_json::to_string(&reread).unwrap(), stored);
    assert!(reread.key(&matching) == request.key(&matching));

    request.check_schemas().ok()?;
    let shape = Some(request.shape()).filter(|shape| shape.skeleton_valid)?;
    Some(call::judge(&request, Submission::Json(&shape.skeleton.to_string())).unwrap())
}

fn environment(settings: &[(&str, &str)]) -> Environment {
    let usual = [
        ("PATH", "/usr/bin:/bin"),
        ("HOME", "/nonexistent"),
        ("USER", "fuzz"),
        ("OTHER", "x"),
    ];
    Environment::new(usual.iter().chain(settings).copied(), "/tmp".into())
}

fn judged(environment: &Environment, site_policies: &[&[u8]]) -> Verdict {
    let verdict = policy::evaluate_with(environment, &Options::default(), site_policies);
    assert_eq!(
        verdict.approved.is_some(),
        verdict.report.ok(),
        "a refusal has a finding, and an approval no error"
    );
    assert!(is_fit_for_a_terminal(&verdict.report.text(false)));
    verdict
}

fn variables(target: &Target) -> Vec<&str> {
    match target {
        Target::Command(command) => command.env.iter().map(|(name, _)| name.as_str()).collect(),
        Target::Webhook(_) => Vec::new(),
    }
}

fn is_fit_for_a_terminal(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
}
