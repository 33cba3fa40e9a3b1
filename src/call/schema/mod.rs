//! JSON Schemas that an app wrote, used within fixed budgets.
//!
//! A thread that validates cannot be stopped. So each piece of work is measured before it is handed to the
//! validator: a schema when it is read ([`document`]), a value against a schema before each check ([`cost`]).

mod cost;
mod document;
mod keywords;
mod pattern;
mod skeleton;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::fmt::Write;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternCache, PatternOptions, ValidationError, Validator};
use serde_json::Value;

use super::request::Format;
use super::{Invalid, Request, json, quoted, shorten};
use document::{Allowance, Document};

/// The deepest work that the budgets allow fits several times, also in a debug build. Unused pages cost nothing.
const STACK_BYTES: usize = 64 << 20;

const OUTPUT_PATH: &str = "response_format.json_schema.schema";

impl Request {
    /// Refuses a request that no answer could be checked against.
    pub fn check_schemas(&self) -> Result<(), Invalid> {
        let mut offered = HashSet::new();
        if let Some(index) = self.tools.iter().position(|tool| !offered.insert(&tool.function.name)) {
            return Err(Invalid::at(format!("tools[{index}].function.name"), "repeats the name of another tool"));
        }
        if let Some(choice) = &self.params.tool_choice {
            if let Some(name) = choice.names().unwrap_or_default().iter().find(|name| !offered.contains(name)) {
                return Err(Invalid::at(
                    "tool_choice",
                    format_args!("names {}, which is not in `tools`", quoted(name)),
                ));
            }
            if choice.requires_a_call() && choice.names().map_or(offered.is_empty(), <[_]>::is_empty) {
                return Err(Invalid::at("tool_choice", "demands a tool call, but no tool is offered"));
            }
        }
        with_schemas(self, |schemas| {
            (0..self.tools.len()).try_for_each(|index| schemas.tool(index).map(drop))?;
            schemas.output().map(drop)
        })
    }
}

/// Runs `work` where there is room for it: on a thread with a large stack, unless the request has no schema.
pub fn with_schemas<T: Send>(
    request: &Request,
    work: impl FnOnce(&Schemas<'_>) -> Result<T, Invalid> + Send,
) -> Result<T, Invalid> {
    let run = || work(&Schemas::new(request));
    if request.tools.is_empty() && !matches!(request.params.response_format, Some(Format::Schema(_))) {
        return run();
    }
    let finished = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run).ok()?.join().ok()
    });
    finished.unwrap_or_else(|| Err(Invalid::at("", "has a schema that the server could not process")))
}

/// As [`with_schemas`], but it accepts and refuses exactly what version 0.1 does.
#[allow(dead_code)]
pub(super) fn with_released_schemas<T: Send>(
    request: &Request,
    work: impl FnOnce(&Schemas<'_>) -> Result<T, Invalid> + Send,
) -> Result<T, Invalid> {
    with_schemas(request, work)
}

/// A request's schemas, each compiled when first needed, and what is left of the budgets that they share.
pub struct Schemas<'r> {
    request: &'r Request,
    tools: Vec<OnceCell<Result<Schema, Invalid>>>,
    output: OnceCell<Result<Schema, Invalid>>,
    allowance: RefCell<Allowance>,
    patterns: PatternCache,
    check_steps: Cell<u64>,
    skeleton_steps: Cell<usize>,
}

pub struct Schema {
    document: Document,
    validator: Validator,
}

impl Schema {
    pub fn names(&self, key: &str) -> bool {
        self.document.declares(key)
    }
}

impl<'r> Schemas<'r> {
    fn new(request: &'r Request) -> Self {
        Self {
            request,
            tools: request.tools.iter().map(|_| OnceCell::new()).collect(),
            output: OnceCell::new(),
            allowance: RefCell::new(Allowance::full()),
            patterns: PatternCache::new(),
            check_steps: Cell::new(cost::STEPS),
            skeleton_steps: Cell::new(skeleton::STEPS_PER_REQUEST),
        }
    }

    /// Refuses every schema, and so is safe on any stack.
    pub fn unavailable(request: &'r Request) -> Self {
        Self { allowance: RefCell::default(), ..Self::new(request) }
    }

    pub fn tool(&self, index: usize) -> Result<Option<&Schema>, Invalid> {
        let source = self.request.tools.get(index).and_then(|tool| tool.function.parameters.as_ref());
        let Some((source, cell)) = source.zip(self.tools.get(index)) else { return Ok(None) };
        let compiled = cell.get_or_init(|| self.compile(source, &format!("tools[{index}].function.parameters")));
        compiled.as_ref().map(Some).map_err(Invalid::clone)
    }

    pub fn output(&self) -> Result<Option<&Schema>, Invalid> {
        let Some(Format::Schema(output)) = &self.request.params.response_format else { return Ok(None) };
        self.output.get_or_init(|| self.compile(&output.schema, OUTPUT_PATH)).as_ref().map(Some).map_err(Invalid::clone)
    }

    fn compile(&self, source: &Value, path: &str) -> Result<Schema, Invalid> {
        let unusable = |why: String| Invalid::at(path, format_args!("is not a usable JSON Schema: {why}"));
        let document = Document::read(source, &mut self.allowance.borrow_mut()).map_err(unusable)?;
        let validator = jsonschema::options()
            .offline()
            .with_draft(document.draft)
            .should_validate_formats(true)
            .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(pattern::BACKTRACKS))
            .with_pattern_cache(self.patterns.clone())
            .build(&document.root)
            .map_err(|error| {
                unusable(format!("at #{}, {}", shorten(error.instance_path().as_str(), 200), told(&error)))
            })?;
        Ok(Schema { document, validator })
    }

    /// `path` is where the value stands in the answer.
    pub fn check(&self, schema: &Schema, value: &Value, path: &str) -> Result<(), Invalid> {
        let too_costly = || Invalid::at(path, "takes too much work to check against its schema: make it smaller");
        let cost = cost::measure(&schema.document, value, &self.check_steps).ok_or_else(too_costly)?;
        if schema.validator.is_valid(value) {
            return Ok(());
        }
        // Reasons cost far more than a verdict, and are asked for only when they are known to be cheap.
        let error = cost.affords_reasons(json::size(value)).then(|| schema.validator.validate(value).err()).flatten();
        let Some(error) = error else { return Err(Invalid::at(path, "does not fit its schema")) };
        let error = most_specific(&error);
        let mut place = String::new();
        for segment in error.instance_path().segments() {
            let _ = match segment {
                LocationSegment::Property(name) => write!(place, ".{name}"),
                LocationSegment::Index(index) => write!(place, "[{index}]"),
            };
        }
        let place = if place.is_empty() { place } else { format!(" at ${}", shorten(&place, 200)) };
        Err(Invalid::at(path, format_args!("does not fit its schema{place}: {}", told(error))))
    }

    /// The least value that fits, as far as that can be told cheaply.
    pub fn skeleton(&self, schema: &Schema) -> Value {
        skeleton::build(&schema.document, &self.skeleton_steps)
    }
}

/// Of a union that failed, the branch that got furthest into the value, or else the only one of the right type.
fn most_specific<'e>(error: &'e ValidationError<'e>) -> &'e ValidationError<'e> {
    let (ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context }) = error.kind() else {
        return error;
    };
    let depth = |error: &ValidationError<'_>| error.instance_path().segments().count();
    let near = context
        .iter()
        .filter_map(|branch| Some((branch.len(), branch.first()?)))
        .filter(|(_, first)| depth(first) > depth(error) || !matches!(first.kind(), ValidationErrorKind::Type { .. }));
    near.min_by_key(|(faults, first)| (*faults, usize::MAX - depth(first)))
        .map_or(error, |(_, first)| most_specific(first))
}

fn told(error: &ValidationError<'_>) -> String {
    let brief = json::size(error.instance()) <= 80;
    shorten(&if brief { error.to_string() } else { error.masked_with("the value").to_string() }, 400)
}
