//! The ways to read one schema. An answer is good if it fits in any of them.

use std::cell::{Cell, RefCell};

use jsonschema::{Draft, PatternCache, PatternOptions, PatternSyntax, ValidationError, Validator};
use serde_json::Value;

use super::document::{Allowance, Document};
use super::reason::told;
use super::{cost, formats, pattern, tolerance, working_copy};
use crate::call::shorten;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// By the letter of JSON Schema, as version 0.1 reads it.
    Standard,
    /// As zod means it: patterns are JavaScript's, and a length counts UTF-16 units.
    Zod,
    /// As pydantic means it: patterns are Rust's or Python's, where `\w` and `\d` reach beyond ASCII.
    Pydantic,
}

impl Reading {
    fn validator(self, document: &Document, patterns: &PatternCache) -> Result<Validator, ValidationError<'static>> {
        let syntax = if self == Self::Pydantic { PatternSyntax::Engine } else { PatternSyntax::Ecma262 };
        let mut options = jsonschema::options()
            .offline()
            .with_draft(document.draft)
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(pattern::BACKTRACKS).syntax(syntax))
            .with_pattern_cache(patterns.clone());
        if self != Self::Standard {
            // The working copy has `if`, and bounds in their newer spelling.
            options = options.with_draft(document.draft.max(Draft::Draft7));
            options = options.with_keyword("multipleOf", |_, step, _| Ok(tolerance::multiple_of(step)));
            for (name, fits) in formats::LENIENT {
                options = options.with_format(name, move |text| fits(text) || formats::fits_standard(name, text));
            }
        }
        if self == Self::Zod {
            options = options.with_keyword("minLength", |_, least, _| Ok(tolerance::min_utf16_length(least)));
        }
        options.build(&document.root)
    }
}

/// Each reading has budgets of its own, so that a lenient try never costs another value its standard verdict.
pub struct Reader {
    pub reading: Reading,
    allowance: RefCell<Allowance>,
    patterns: PatternCache,
    pub check_steps: Cell<u64>,
}

pub struct Compiled {
    pub document: Document,
    pub validator: Result<Validator, String>,
}

impl Reader {
    pub fn new(reading: Reading) -> Self {
        let allowance = RefCell::new(Allowance::full());
        Self { reading, allowance, patterns: PatternCache::new(), check_steps: Cell::new(cost::STEPS) }
    }

    pub fn exhausted() -> Self {
        Self { allowance: RefCell::default(), ..Self::new(Reading::Standard) }
    }

    pub fn read(&self, source: &Value) -> Result<Document, String> {
        Document::read(source, self.reading, &mut self.allowance.borrow_mut())
    }

    pub fn compile(&self, document: Document) -> Compiled {
        let validator = self.reading.validator(&document, &self.patterns);
        let validator = validator
            .map_err(|error| format!("at #{}, {}", shorten(error.instance_path().as_str(), 200), told(&error)));
        Compiled { document, validator }
    }

    pub fn compile_working_copy(&self, original: &Document) -> Result<Compiled, String> {
        let mut document = self.read(&working_copy::of(original, self.reading))?;
        document.draft = original.draft;
        Ok(self.compile(document))
    }
}
