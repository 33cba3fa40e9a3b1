//! Keywords that pydantic or zod measure less strictly than the standard does.

use jsonschema::{Keyword, ValidationError};
use serde_json::Value;

type Boxed = Box<dyn for<'i> Keyword<'i>>;

/// `0.1 + 0.2` is a multiple of `0.1`.
pub fn multiple_of(step: &Value) -> Boxed {
    let fits = |value: &Value, step: f64| {
        value.as_f64().is_none_or(|number| {
            let rest = (number % step).abs();
            // Whole numbers have no rounding error to forgive.
            let slack = if step.fract() == 0.0 {
                0.0
            } else {
                4.0 * f64::EPSILON * number.abs()
            };
            rest.min(step - rest) <= slack
        })
    };
    Box::new(Bound {
        limit: step.as_f64().unwrap_or(1.0),
        fits,
        fault: format!("is not a multiple of {step}"),
    })
}

/// In JavaScript an emoji is two characters long.
pub fn min_utf16_length(least: &Value) -> Boxed {
    let fits = |value: &Value, least| {
        value
            .as_str()
            .is_none_or(|text| text.encode_utf16().count() as f64 >= least)
    };
    Box::new(Bound {
        limit: least.as_f64().unwrap_or(0.0),
        fits,
        fault: format!("is shorter than {least} characters"),
    })
}

struct Bound {
    limit: f64,
    fits: fn(&Value, f64) -> bool,
    fault: String,
}

impl<'i> Keyword<'i> for Bound {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            Ok(())
        } else {
            Err(ValidationError::custom(format!("the value {}", self.fault)))
        }
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        (self.fits)(value, self.limit)
    }
}
