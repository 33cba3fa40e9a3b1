//! `semula policy show` and `semula policy explain`: print the policy in force, or one rule.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::check::{Sources, wants_colour};
use super::exit::{self, Done, Exit};
use super::report::{ReportText, paragraph};
use crate::policy::{self, Policy, Rule};
use crate::secret::terminal::printable;

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Print the policy in force: the built-in one, tightened by the site's
    #[command(after_help = "Example:\n  semula policy show --policy site.toml")]
    Show(Flags),
    /// Print what one rule requires, why, and the fix
    #[command(after_help = "Example:\n  semula policy explain env-reserved-prefix")]
    Explain {
        /// The rule's id, as in a finding
        rule: String,
        #[command(flatten)]
        flags: Flags,
    },
}

#[derive(clap::Args)]
pub struct Flags {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
}

impl PolicyCommand {
    pub fn run(self) -> Done {
        let (Self::Show(flags) | Self::Explain { flags, .. }) = &self;
        let (environment, options) = flags.sources.read();
        let (policy, report) = policy::effective_policy(&environment, &options);
        exit::eprint(&report.findings_text(wants_colour(&std::io::stderr(), &environment)));
        exit::print(&match &self {
            // Part of a policy must not pass for the whole.
            Self::Show(_) if !report.ok() => return Ok(ExitCode::from(exit::CONFIGURATION)),
            Self::Show(_) if flags.json => {
                format!(
                    "{:#}\n",
                    json!({"policy_digest": policy.digest().to_string(), "policy": policy})
                )
            }
            Self::Show(_) => show(&policy),
            Self::Explain { rule, .. } if flags.json => {
                format!("{:#}\n", json!(find(&policy, rule)?.last()))
            }
            Self::Explain { rule, .. } => find(&policy, rule)?
                .into_iter()
                .map(explain)
                .collect::<Vec<_>>()
                .join("\n"),
        });
        Ok(ExitCode::SUCCESS)
    }
}

/// One rule, or a built-in one and then the site's of the same id.
fn find<'a>(policy: &'a Policy, id: &str) -> Result<Vec<&'a Rule>, Exit> {
    let found: Vec<_> = policy.rules().iter().filter(|rule| rule.id == id).collect();
    if found.is_empty() {
        return Err(Exit::new(
            exit::NOT_FOUND,
            "no rule has that id; `semula policy show` lists them",
        ));
    }
    Ok(found)
}

fn show(policy: &Policy) -> String {
    let mut text = format!("Policy {}\n", policy.digest());
    for (name, table) in entries(&json!(policy)).filter(|(_, table)| table.is_object()) {
        text += &format!("\n[{name}]\n");
        text.extend(entries(table).map(|(key, value)| format!("{key} = {}\n", inline(value))));
    }
    text += "\nRules (`semula policy explain RULE` gives the reason and the fix)\n";
    for rule in policy.rules() {
        text += &format!(
            "  {:<8}{:<25} {}\n",
            rule.severity.as_str(),
            rule.id,
            requirement(rule).join(", ")
        );
    }
    text
}

fn explain(rule: &Rule) -> String {
    let requirement: String = requirement(rule)
        .iter()
        .map(|line| format!("  {line}\n"))
        .collect();
    let (why, fix) = (paragraph("why:", &rule.why), paragraph("fix:", &rule.fix));
    format!(
        "{}[{}]\n{requirement}{why}{fix}",
        rule.severity.as_str(),
        rule.id
    )
}

/// The demand, then each condition.
fn requirement(rule: &Rule) -> Vec<String> {
    let rule = json!(rule);
    let part = |name| rule.get(name).unwrap_or(&Value::Null);
    let demand = format!(
        "require {} {}",
        part("fact").as_str().unwrap_or_default(),
        inline(part("require"))
    );
    let conditions =
        entries(part("when")).map(|(fact, predicate)| format!("when {fact} {}", inline(predicate)));
    [demand].into_iter().chain(conditions).collect()
}

/// As TOML writes it on one line.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(inline).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(_) => {
            let pairs = entries(value).map(|(key, value)| format!("{key} = {}", inline(value)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        _ => printable(&value.to_string()),
    }
}

fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}
