//! `policy/recipes.toml` as a value: how each model CLI is run, and the command line behind each
//! adapter.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipes {
    pub instruction: String,
    pub(super) text_only: Vec<String>,
    pub recipe: BTreeMap<String, Recipe>,
    pub adapter: Adapters,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The version of the CLI that it was run against.
    pub version: String,
    pub install: String,
    /// The default model.
    pub model: String,
    /// The command's arguments, grouped by the line on which they are printed.
    pub command: Vec<Vec<String>>,
    /// The name of the variable that holds the CLI's API key.
    pub credential: Option<String>,
    /// Passed to the command.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    pub settings: BTreeMap<String, String>,
    pub remarks: String,
    /// The reason, if it must not run without a profile.
    pub needs_confinement: Option<String>,
    #[serde(default)]
    pub files: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapters {
    pub claude: Adapter,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adapter {
    arguments: Vec<String>,
    with_api_key: Vec<String>,
    /// Set for the CLI, over whatever the adapter was given.
    pub variables: BTreeMap<String, String>,
}

pub fn recipes() -> &'static Recipes {
    const TEXT: &str = include_str!("../../policy/recipes.toml");
    #[expect(
        clippy::expect_used,
        reason = "the text is compiled in, and the tests load it"
    )]
    static PARSED: LazyLock<Recipes> =
        LazyLock::new(|| toml::from_str(TEXT).expect("built-in recipes"));
    &PARSED
}

impl Adapter {
    pub const API_KEY: &str = "ANTHROPIC_API_KEY";

    /// The CLI's arguments. The policy and the adapter both ask here, so what is judged is what
    /// runs.
    pub fn arguments(&self, model: Option<&str>, has_api_key: bool) -> Vec<String> {
        let fixed = self
            .arguments
            .iter()
            .chain(self.with_api_key.iter().filter(|_| has_api_key));
        let model = model.into_iter().flat_map(|model| ["--model", model]);
        fixed
            .map(String::as_str)
            .chain(model)
            .map(str::to_owned)
            .collect()
    }
}

/// A name that began with `-` would be read as an option.
pub fn is_model_name(text: &str) -> bool {
    !text.trim().is_empty() && !text.starts_with('-') && !text.contains(char::is_control)
}
