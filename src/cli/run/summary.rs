//! What a run says when it is over.

use super::server::Ready;
use crate::service::Tally;

pub fn text(tally: &Tally, server: &Ready, is_strict: bool) -> String {
    let failed: u64 = tally.failures.values().sum();
    let mut first = format!("{}, {} recorded, {failed} failed", count(tally.hits, "hit"), tally.recorded);
    if failed > 0 {
        let reasons: Vec<_> = tally.failures.iter().map(|(reason, count)| format!("{reason}: {count}")).collect();
        first += &format!(" ({})", reasons.join(", "));
    }
    let mut lines = vec![first + "."];
    let mut say =
        |calls: u64, what: &str| lines.extend((calls > 0).then(|| format!("{} {what}", count(calls, "call"))));

    let remedy = match server {
        Ready { has_answerer: true, .. } => "--mode record",
        Ready { is_hosted: true, .. } => "an answerer and without SEMULA_HOSTED",
        _ => "SEMULA_ANSWERER_COMMAND set",
    };
    let verdict = if is_strict { ", which fails a strict run" } else { "" };
    say(tally.misses, &format!("had no recording{verdict}. To record, run with {remedy}."));
    say(tally.over_ceiling, "went over the miss ceiling. Run again to go on from here, or raise --max-misses.");
    say(tally.timeouts, "timed out with nobody to answer.");
    say(tally.errors, "ended in another error.");
    say(
        tally.queued.saturating_sub(tally.timeouts),
        "went unanswered before the command ended. Run again to go on from here.",
    );
    say(
        tally.repeats,
        "repeated an identical request and so shared an answer. For independent answers, use --samples N.",
    );
    if tally.recorded == 0 && tally.failures.len() == 1 {
        lines.push(
            "The answerer failed every time, in the same way. To see why: semula answerer try --show-stderr".into(),
        );
    }
    if *tally == Tally::default() {
        lines.push(
            "No call was served. Does the command take its address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL?".into(),
        );
    }
    lines.iter().map(|line| format!("semula: {line}\n")).collect()
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
