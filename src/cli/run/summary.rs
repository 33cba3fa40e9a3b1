//! What a run says when it is over.

use super::Run;
use super::events::Ready;
use crate::cli::shell::shell_word;
use crate::model::{Routes, SourceKind};
use crate::runner::Reason;
use crate::secret::terminal::printable;
use crate::service::{Details, Miss, Refusal, Tally};
use crate::wire::replies::Spending;

#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn say(&mut self, calls: u64, what: &str) {
        self.0
            .extend((calls > 0).then(|| format!("{} {what}", count(calls, "call"))));
    }

    /// The first few of `total` calls, with how many were alike.
    fn list<T>(&mut self, total: u64, items: &[(T, u64)], describe: impl Fn(&T) -> String) {
        for (item, calls) in items {
            let times = if *calls > 1 {
                format!(" ({calls} calls)")
            } else {
                String::new()
            };
            self.0.push(format!("  {}{times}", describe(item)));
        }
        let more = total.saturating_sub(items.iter().map(|(_, calls)| calls).sum());
        self.0
            .extend((more > 0).then(|| format!("  and {more} more")));
    }
}

/// `ended_well` is false after a signal, or a command that failed.
pub fn text(
    run: &Run,
    server: &Ready,
    tally: &Tally,
    ended_well: bool,
    of_unused: Vec<String>,
) -> String {
    let routes = run.routes(server.has_answerer);
    let mut lines = Lines(tally.spent.iter().map(|it| cost(routes, it)).collect());
    lines.0.push(headline(tally));
    unserved(&mut lines, run, server, tally);
    shared(&mut lines, run, server, &tally.details);
    lines.say(
        tally.details.invalid,
        "got a provider's answer that breaks the request's schema or tool_choice. It is stored \
         with \"valid\": false.",
    );
    let Lines(mut lines) = lines;

    let Details {
        answers_with_credentials,
        entries_with_credentials,
        notices,
        errors,
        ..
    } = &tally.details;
    if *answers_with_credentials > 0 {
        let entries: Vec<_> = entries_with_credentials
            .iter()
            .map(ToString::to_string)
            .collect();
        lines.push(format!(
            "Something shaped like a credential is in {}, and was stored. Before you commit, \
             read: {}.",
            count(*answers_with_credentials, "answer"),
            entries.join(", ")
        ));
    }
    lines.extend(notices.iter().map(|notice| format!("note: {notice}")));
    lines.extend(advice_on_failures(tally).map(String::from));
    // Hits do not end a row of failures, so on a second run a few hopeless calls can make one.
    if tally.pause.is_some() && tally.hits + tally.recorded > 0 {
        lines.push(
            "If the answerer fails only on these calls, get past them with --max-failures none."
                .into(),
        );
    }
    lines.extend(tally.pause.clone());
    let unanswered = tally.over_ceiling + tally.timeouts + tally.queued + tally.running + errors;
    if let Some(before) = run
        .replaces_before()
        .filter(|_| !ended_well || unanswered > 0 || !tally.failures.is_empty())
    {
        lines.push(format!(
            "Older answers may be left. To go on, and keep the new ones, run it with \
             --rerecord-before {}",
            before.min(server.began)
        ));
    }
    if *tally == Tally::default() {
        lines.push(
            "No call was served. Does the command take its address from OPENAI_BASE_URL or \
             ANTHROPIC_BASE_URL?"
                .into(),
        );
    }
    lines.extend(of_unused);
    lines
        .iter()
        .map(|line| format!("semula: {}\n", printable(line)))
        .collect()
}

fn advice_on_failures(tally: &Tally) -> Option<&'static str> {
    let mut reasons = tally
        .failures
        .keys()
        .filter_map(|code| Reason::from_code(code));
    if reasons.clone().any(|reason| reason == Reason::Refused) {
        return Some(
            "A call is refused when its answer cannot be kept: usually a quota is spent, or the \
             recordings directory is full.",
        );
    }
    let is_the_only_end = tally.recorded == 0 && tally.failures.len() == 1 && tally.pause.is_none();
    match reasons.next().filter(|_| is_the_only_end)? {
        Reason::UpstreamDryRun => Some("Nothing was sent, since upstream_dry_run is on."),
        Reason::UpstreamBudget => None,
        reason if reason.is_upstreams() => {
            Some("The upstream failed every time. To see why: semula answerer try --upstream")
        }
        _ => Some(
            "The answerer failed every time, in the same way. To see why: semula answerer try \
             --show-stderr",
        ),
    }
}

fn headline(tally: &Tally) -> String {
    let failed: u64 = tally.failures.values().sum();
    let mut line = format!(
        "{}, {} recorded, {failed} failed",
        count(tally.hits, "hit"),
        tally.recorded
    );
    if failed > 0 {
        let reasons: Vec<_> = tally
            .failures
            .iter()
            .map(|(reason, count)| format!("{reason}: {count}"))
            .collect();
        line += &format!(" ({})", reasons.join(", "));
    }
    line + "."
}

fn cost(routes: Routes, spent: &Spending) -> String {
    let (who, unit) = match SourceKind::BOTH.map(|source| routes.has(source)) {
        [true, true] => ("answerer and the upstream", "run"),
        [false, true] => ("upstream", "request"),
        [_, false] => ("answerer", "run"),
    };
    let tokens = match (spent.prompt_tokens, spent.completion_tokens) {
        (0, 0) => "reported no tokens".into(),
        (prompt, completion) => {
            format!("reported {prompt} prompt and {completion} completion tokens")
        }
    };
    format!(
        "The {who} took {} in {} and {:.1} s, and {tokens}.",
        count(spent.calls, "call"),
        count(spent.runs, unit),
        spent.seconds
    )
}

/// Calls that got no answer.
fn unserved(lines: &mut Lines, run: &Run, server: &Ready, tally: &Tally) {
    let Details {
        first_misses,
        refused,
        first_refusals,
        errors,
        embedding_misses,
        ..
    } = &tally.details;
    let only_embeddings = *embedding_misses == tally.misses;
    let remedy = match server {
        Ready {
            has_upstream: false,
            is_hosted: false,
            ..
        } if only_embeddings => "SEMULA_UPSTREAM_URL set and --record-through",
        Ready {
            has_upstream: true,
            has_answerer: true,
            ..
        } if *embedding_misses > 0 => "--mode record and --record-through=embeddings",
        Ready {
            has_answerer: true, ..
        } => "--mode record",
        Ready {
            has_upstream: true, ..
        } => "--mode record and --record-through",
        Ready {
            is_hosted: true, ..
        } => "an answerer and without SEMULA_HOSTED",
        _ => "SEMULA_ANSWERER_COMMAND set",
    };
    let remedy = run.record_with.as_deref().unwrap_or(remedy);
    let verdict = if run.is_strict() {
        ", which fails a strict run"
    } else {
        ""
    };
    lines.say(
        tally.misses,
        &format!("had no recording{verdict}. To record, run with {remedy}."),
    );
    if first_misses
        .iter()
        .any(|(miss, _)| *miss != Miss::NoRecordings)
    {
        lines.list(tally.misses, first_misses, |miss| match miss {
            Miss::NoRecordings => "there was no recording to compare it with".into(),
            Miss::Differs { entry, at } => format!("differs from entry {entry} at {at}"),
            Miss::Sample { entry } => format!("needs a sample that entry {entry} lacks"),
        });
    } else {
        lines.0.extend(
            (!first_misses.is_empty()).then(|| "  the project has no recordings yet".into()),
        );
    }

    let differs = |(miss, _): &(Miss, u64)| matches!(miss, Miss::Differs { .. });
    if !only_embeddings && first_misses.iter().any(differs) {
        lines.0.extend(how_to_review(run));
    }

    if *embedding_misses > 0 && !only_embeddings && !server.has_upstream {
        lines.say(
            *embedding_misses,
            "of those asked for embeddings, which only an upstream can give: set \
             SEMULA_UPSTREAM_URL, and add --record-through=embeddings.",
        );
    }

    let verdict = if run.deny_refused {
        ", which fails this run."
    } else {
        ". To fail on that, use --deny-refused."
    };
    lines.say(
        *refused,
        &format!(
            "{} refused{verdict}",
            if *refused == 1 { "was" } else { "were" }
        ),
    );
    lines.list(
        *refused,
        first_refusals,
        |Refusal {
             path,
             status,
             code,
             field,
         }| {
            let field = field
                .as_ref()
                .map(|field| format!(" at {field}"))
                .unwrap_or_default();
            format!("POST {path}: {status} {code}{field}")
        },
    );

    lines.say(
        tally.over_ceiling,
        "went over the miss ceiling. Run again to go on from here, or raise --max-misses.",
    );
    lines.say(tally.timeouts, "timed out with nobody to answer.");
    lines.say(*errors, "ended in another error.");
    let when = match tally.pause {
        Some(_) => "because of the pause.",
        None => "before the command ended. Run again to go on from here.",
    };
    lines.say(
        tally.queued.saturating_sub(tally.timeouts),
        &format!("went unanswered {when}"),
    );
}

fn how_to_review(run: &Run) -> Option<String> {
    let review = "semula recordings review";
    Some(match (&run.recordings, &run.report) {
        (Some(directory), Some(report)) => format!(
            "To see what changed: {review} {} --report {}",
            shell_word(directory)?,
            shell_word(report)?
        ),
        (Some(_), None) => format!("To see what changed, add --report FILE, then use `{review}`."),
        (None, None) => "To see the requests, add --report FILE.".into(),
        (None, Some(_)) => return None,
    })
}

/// Calls that got another call's answer.
fn shared(lines: &mut Lines, run: &Run, server: &Ready, details: &Details) {
    let advice = match details.has_scopes {
        true => "Scopes share answers. For independent ones within a scope",
        false => "For independent answers",
    };
    lines.say(
        details.repeats,
        &format!(
            "repeated an identical request and so shared an answer. {advice}, use --samples N."
        ),
    );
    let fix = match run.recordings {
        Some(_) => r#"set "include_params": ["*"] in semula.json"#.into(),
        None => format!(
            r#"semula project settings {} --set '{{"include_params": ["*"]}}'"#,
            server.project
        ),
    };
    let names: Vec<_> = details
        .differing_params
        .iter()
        .map(String::as_str)
        .collect();
    lines.say(
        details.differing,
        &format!(
            "got an answer that was made with other parameters ({}). To keep them apart: {fix}",
            names.join(", ")
        ),
    );
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
