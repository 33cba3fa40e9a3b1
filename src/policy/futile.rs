//! Site rules that load and can never report anything, so that their author is not left to believe
//! in them. Only what is certain counts: a rule may be futile in ways that are not found here.

use super::facts::{Fact, Facts};
use super::profile::UNCONFINED;
use super::rule::{Predicate, Rule};
use super::rulebook::Policy;

pub fn note(policy: &Policy, facts: &mut Facts) {
    for rule in policy.rules() {
        if let Some(place) = &rule.site_place {
            facts.flag(Fact::PolicyFutileRule, place, is_futile(policy, rule));
        }
    }
}

fn is_futile(policy: &Policy, rule: &Rule) -> bool {
    let none_can_be = |fact, texts: &[String]| !texts.iter().any(|it| can_be(policy, fact, it));
    let never_holds = |(fact, predicate): (&Fact, &Predicate)| match predicate {
        Predicate::OneOf(texts) => none_can_be(*fact, texts),
        _ => false,
    };
    let never_fails = match &rule.require {
        Predicate::NoneOf(texts) => none_can_be(rule.fact, texts),
        Predicate::ContainsNoneOf(phrases) => phrases.is_empty(),
        Predicate::AtLeast(bound) => *bound == 0,
        _ => false,
    };
    never_fails || rule.when.iter().any(never_holds) || needs_both_kinds(rule)
}

/// Each source is judged alone, so a rule that needs facts of both kinds never applies.
fn needs_both_kinds(rule: &Rule) -> bool {
    let of_conditions = rule.when.iter().map(|(fact, predicate)| match predicate {
        Predicate::Present(false) => None,
        Predicate::OneOf(kinds) if *fact == Fact::AnswererKind && kinds.len() == 1 => {
            kinds.first().map(String::as_str)
        }
        _ => kind_that_has(*fact),
    });
    let needs_a_value = !matches!(rule.require, Predicate::Present(true));
    let of_the_fact = kind_that_has(rule.fact).filter(|_| needs_a_value);
    let needed: Vec<&str> = of_conditions.chain([of_the_fact]).flatten().collect();
    needed.contains(&"command") && needed.contains(&"webhook")
}

/// The kind of answerer, if only one kind has this fact.
fn kind_that_has(fact: Fact) -> Option<&'static str> {
    use Fact::{AnswererConfinement, AnswererFileBytes, AnswererMemory, AnswererRead};
    match (fact, fact.family()) {
        (AnswererConfinement | AnswererRead | AnswererMemory | AnswererFileBytes, _)
        | (_, "command" | "adapter" | "confinement") => Some("command"),
        // A bearer can be set beside a command.
        (Fact::WebhookBearer, _) => None,
        (_, "webhook" | "upstream") => Some("webhook"),
        _ => None,
    }
}

fn can_be(policy: &Policy, fact: Fact, text: &str) -> bool {
    let is_lower_case = !text.contains(char::is_uppercase);
    match fact {
        Fact::AnswererKind => ["command", "webhook"].contains(&text),
        Fact::AnswererHome => ["inherit", "fresh"].contains(&text),
        Fact::AnswererOutput => ["auto", "payload", "text"].contains(&text),
        Fact::AnswererConfinement => text == UNCONFINED || policy.profiles.contains_key(text),
        Fact::CommandPrograms => !text.contains('/'),
        Fact::CommandPaths | Fact::CommandFiles | Fact::AnswererRead => text.starts_with('/'),
        Fact::WebhookScheme | Fact::DatabaseScheme | Fact::DatabaseSslMode => {
            is_lower_case && !text.contains(':')
        }
        Fact::WebhookHost => {
            is_lower_case && !text.contains('/') && (text.ends_with(']') || !text.contains(':'))
        }
        _ => true,
    }
}
