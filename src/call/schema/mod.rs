//! JSON Schemas that an app wrote, used within fixed budgets.
//!
//! A thread that validates cannot be stopped. So each piece of work is measured before it is handed
//! to the validator: a schema when it is read ([`document`]), a value against a schema before each
//! check ([`cost`]).
//!
//! Apps mean their schemas as their libraries do, so what the standard refuses gets two more tries
//! ([`reading`]).

mod cost;
mod document;
mod formats;
mod javascript;
mod keywords;
mod pattern;
mod reader;
mod reading;
mod reason;
mod skeleton;
mod thread;
mod tolerance;
mod working_copy;

use std::cell::{Cell, OnceCell};

use serde_json::{Value, json};

use super::offer::Offer;
use super::request::Format;
use super::tool::Function;
use super::{Invalid, Request, json};
use reader::{Compiled, Reader};
use reading::Reading;
pub use thread::spawn_judging_thread;

const OUTPUT_PATH: &str = "response_format.json_schema.schema";

impl Request {
    /// Refuses a request for which no answer could be cut or checked.
    pub fn check_answerable(&self) -> Result<(), Invalid> {
        self.check_stops()?;
        self.check_schemas()
    }

    /// Refuses a request that no answer could be checked against.
    pub fn check_schemas(&self) -> Result<(), Invalid> {
        self.check_namespaces()?;
        with_schemas(self, |schemas| {
            schemas.offer.check(self.params.tool_choice.as_ref())?;
            (0..schemas.tools.len()).try_for_each(|index| schemas.tool(index).map(drop))?;
            schemas.output().map(drop)
        })
    }
}

/// Of a custom tool. A grammar in Lark's notation is only shown.
fn regex_grammar(tool: &Function) -> Option<&str> {
    let grammar = tool.format()?.get("grammar")?;
    let definition = grammar.get("definition")?.as_str();
    definition.filter(|_| grammar.get("syntax").is_some_and(|it| it == "regex"))
}

/// Gives `work` the request's schemas, which accept what the standard, pydantic or zod would.
pub fn with_schemas<T: Send>(
    request: &Request,
    work: impl FnOnce(&Schemas<'_>) -> Result<T, Invalid> + Send,
) -> Result<T, Invalid> {
    on_large_stack(request, || {
        work(&Schemas::new(request, &[Reading::Zod, Reading::Pydantic]))
    })
}

/// As [`with_schemas`], but they accept and refuse exactly what version 0.1 does.
pub(super) fn with_released_schemas<T: Send>(
    request: &Request,
    work: impl FnOnce(&Schemas<'_>) -> Result<T, Invalid> + Send,
) -> Result<T, Invalid> {
    on_large_stack(request, || work(&Schemas::new(request, &[])))
}

/// Runs it on a thread with a large stack, unless the request has no schema.
fn on_large_stack<T: Send>(
    request: &Request,
    run: impl FnOnce() -> Result<T, Invalid> + Send,
) -> Result<T, Invalid> {
    if !request.has_tools() && !matches!(request.params.response_format, Some(Format::Schema(_))) {
        return run();
    }
    thread::on_large_stack(run).unwrap_or_else(|| {
        Err(Invalid::at(
            "",
            "has a schema that the server could not process",
        ))
    })
}

/// A request's schemas, each compiled when first needed, and what is left of the budgets that they
/// share.
pub struct Schemas<'r> {
    request: &'r Request,
    pub offer: Offer<'r>,
    /// One for each callable tool.
    tools: Vec<OnceCell<Result<Schema, Invalid>>>,
    output: OnceCell<Result<Schema, Invalid>>,
    standard: Reader,
    lenient: Vec<Reader>,
    skeleton_steps: Cell<usize>,
}

pub struct Schema {
    standard: Compiled,
    /// One for each lenient reader, compiled only when the standard has refused something.
    lenient: Vec<OnceCell<Result<Compiled, String>>>,
}

impl Schema {
    pub fn names(&self, key: &str) -> bool {
        self.standard.document.declares(key)
    }
}

impl<'r> Schemas<'r> {
    fn new(request: &'r Request, lenient: &[Reading]) -> Self {
        let offer = request.offer();
        Self {
            request,
            tools: offer.callable.iter().map(|_| OnceCell::new()).collect(),
            offer,
            output: OnceCell::new(),
            standard: Reader::new(Reading::Standard),
            lenient: lenient.iter().copied().map(Reader::new).collect(),
            skeleton_steps: Cell::new(skeleton::STEPS_PER_REQUEST),
        }
    }

    /// Refuses every schema, and so is safe on any stack.
    pub fn unavailable(request: &'r Request) -> Self {
        Self {
            standard: Reader::exhausted(),
            ..Self::new(request, &[])
        }
    }

    /// What the input of a callable tool must fit.
    pub fn tool(&self, index: usize) -> Result<Option<&Schema>, Invalid> {
        let Some((tool, cell)) = self.offer.callable.get(index).zip(self.tools.get(index)) else {
            return Ok(None);
        };
        let compile = |source: &Value, key| self.compile(source, &format!("{}.{key}", tool.path));
        let compiled = match (&tool.function.parameters, regex_grammar(tool.function)) {
            (Some(source), _) => cell.get_or_init(|| compile(source, "parameters")),
            (None, Some(regex)) => cell.get_or_init(|| {
                let source = json!({"type": "string", "pattern": format!("^(?:{regex})$")});
                compile(&source, "format")
            }),
            (None, None) => return Ok(None),
        };
        compiled.as_ref().map(Some).map_err(Invalid::clone)
    }

    pub fn output(&self) -> Result<Option<&Schema>, Invalid> {
        let Some(Format::Schema(output)) = &self.request.params.response_format else {
            return Ok(None);
        };
        self.output
            .get_or_init(|| self.compile(&output.schema, OUTPUT_PATH))
            .as_ref()
            .map(Some)
            .map_err(Invalid::clone)
    }

    fn compile(&self, source: &Value, path: &str) -> Result<Schema, Invalid> {
        let unusable =
            |why: String| Invalid::at(path, format_args!("is not a usable JSON Schema: {why}"));
        // A schema that is over a limit is so in every reading.
        let standard = self
            .standard
            .compile(self.standard.read(source).map_err(unusable)?);
        let schema = Schema {
            standard,
            lenient: self.lenient.iter().map(|_| OnceCell::new()).collect(),
        };
        if self
            .readings(&schema)
            .any(|(_, compiled)| compiled.is_ok_and(|compiled| compiled.validator.is_ok()))
        {
            return Ok(schema);
        }
        // Prefer the first lenient reading's error: the standard's may be one that it accepts.
        let causes = self.readings(&schema).take(2).filter_map(|(_, compiled)| {
            compiled
                .and_then(|compiled| compiled.validator.as_ref())
                .err()
        });
        Err(unusable(causes.last().cloned().unwrap_or_default()))
    }

    /// The standard first. Each other one is compiled when it is reached.
    fn readings<'s>(
        &'s self,
        schema: &'s Schema,
    ) -> impl Iterator<Item = (&'s Reader, Result<&'s Compiled, &'s String>)> {
        let original = &schema.standard.document;
        // Only patterns make pydantic's reading allow more than zod's.
        let useful = |(reader, _): &(&Reader, _)| {
            reader.reading != Reading::Pydantic || original.has_patterns
        };
        let lenient = self.lenient.iter().zip(&schema.lenient).filter(useful);
        let lenient = lenient.map(|(reader, cell)| {
            (
                reader,
                cell.get_or_init(|| reader.compile_working_copy(original))
                    .as_ref(),
            )
        });
        std::iter::once((&self.standard, Ok(&schema.standard))).chain(lenient)
    }

    /// `path` is where the value stands in the answer.
    pub fn check(&self, schema: &Schema, value: &Value, path: &str) -> Result<(), Invalid> {
        // Explaining a failure costs far more than finding it, so it is done only when cheap.
        let (mut has_verdict, mut explainers) = (false, Vec::new());
        for (reader, compiled) in self.readings(schema) {
            let Ok(Compiled {
                document,
                validator: Ok(validator),
            }) = compiled
            else {
                continue;
            };
            let Some(cost) = cost::measure(document, value, &reader.check_steps) else {
                break;
            };
            if validator.is_valid(value) {
                return Ok(());
            }
            has_verdict = true;
            explainers.extend(
                cost.affords_reasons(json::size(value))
                    .then_some((reader.reading, &**validator)),
            );
        }
        if !has_verdict {
            return Err(Invalid::at(
                path,
                "takes too much work to check against its schema: make it smaller",
            ));
        }
        Err(Invalid::at(
            path,
            format_args!("does not fit its schema{}", reason::of(&explainers, value)),
        ))
    }

    /// The smallest value that fits, as far as that can be found cheaply.
    pub fn skeleton(&self, schema: &Schema) -> Value {
        skeleton::build(&schema.standard.document, &self.skeleton_steps)
    }
}
