//! Compiles a schema into a validator under one [`Reading`], within that reading's budgets.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use jsonschema::{Draft, PatternCache, PatternOptions, PatternSyntax, ValidationError, Validator};
use serde_json::Value;

use super::document::{Allowance, Document};
use super::reading::Reading;
use super::reason::describe;
use super::{cost, formats, pattern, thread, tolerance, working_copy};
use crate::call::shorten;

/// Each reading has its own budgets, so that a lenient one cannot use up the standard one's.
pub struct Reader {
    pub reading: Reading,
    allowance: RefCell<Allowance>,
    patterns: PatternCache,
    pub check_steps: Cell<u64>,
}

pub struct Compiled {
    pub document: Document,
    pub validator: Result<Arc<Validator>, String>,
}

impl Reader {
    pub fn new(reading: Reading) -> Self {
        let allowance = RefCell::new(Allowance::full());
        Self {
            reading,
            allowance,
            patterns: PatternCache::new(),
            check_steps: Cell::new(cost::STEPS),
        }
    }

    pub fn exhausted() -> Self {
        Self {
            allowance: RefCell::default(),
            ..Self::new(Reading::Standard)
        }
    }

    pub fn read(&self, source: &Value) -> Result<Document, String> {
        Document::read(source, self.reading, &mut self.allowance.borrow_mut())
    }

    pub fn compile(&self, document: Document) -> Compiled {
        let build = || validator(self.reading, &document, &self.patterns);
        let validator = thread::kept_or_built(&document, build).map_err(|error| {
            format!(
                "at #{}, {}",
                shorten(error.instance_path().as_str(), 200),
                describe(&error)
            )
        });
        Compiled {
            document,
            validator,
        }
    }

    pub fn compile_working_copy(&self, original: &Document) -> Result<Compiled, String> {
        let mut document = self.read(&working_copy::of(original, self.reading))?;
        document.draft = original.draft;
        Ok(self.compile(document))
    }
}

fn validator(
    reading: Reading,
    document: &Document,
    patterns: &PatternCache,
) -> Result<Validator, ValidationError<'static>> {
    let syntax = if reading == Reading::Pydantic {
        PatternSyntax::Engine
    } else {
        PatternSyntax::Ecma262
    };
    let mut options = jsonschema::options()
        .offline()
        .with_draft(document.draft)
        .should_validate_formats(true)
        .with_pattern_options(
            PatternOptions::fancy_regex()
                .backtrack_limit(pattern::BACKTRACKS)
                .syntax(syntax),
        )
        .with_pattern_cache(patterns.clone());
    if reading != Reading::Standard {
        // The working copy has `if`, and bounds in their newer spelling.
        options = options.with_draft(document.draft.max(Draft::Draft7));
        options = options.with_keyword("multipleOf", |_, step, _| Ok(tolerance::multiple_of(step)));
        for (name, fits) in formats::LENIENT {
            options = options.with_format(name, move |text| {
                fits(text) || formats::fits_standard(name, text)
            });
        }
    }
    if reading == Reading::Zod {
        options = options.with_keyword("minLength", |_, least, _| {
            Ok(tolerance::min_utf16_length(least))
        });
    }
    options.build(&document.root)
}
