//! Settings, samples and names.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::call::Id;
use crate::model::{Actor, Demand, Settings};

fn merged(patch: Value) -> Result<Settings, String> {
    let samples = Settings {
        samples: 3,
        ..Settings::default()
    };
    samples
        .merged(patch.as_object().unwrap())
        .map_err(|invalid| invalid.param)
}

#[test]
fn a_patch_sets_resets_and_names_what_it_refuses() {
    assert_eq!(
        merged(json!({"max_misses": 7})).map(|it| (it.max_misses, it.samples)),
        Ok((Some(7), 3))
    );
    assert_eq!(merged(json!({"samples": null})).map(|it| it.samples), Ok(1));
    for name in ["samples", "tail_n", "record_timeout", "answerer", "command"] {
        assert_eq!(
            merged(json!({name: 0})).err(),
            Some(format!("settings.{name}"))
        );
    }
}

#[test]
fn every_setting_can_be_patched() {
    assert!(merged(Settings::default().to_map().into()) == Ok(Settings::default()));
}

#[test]
fn a_call_gets_the_samples_that_were_given_out_least() {
    let choose = |n, samples, taken: &[(u32, u64)]| {
        Demand::new(n, samples).choose(None, &HashMap::from_iter(taken.to_vec()))
    };
    assert_eq!(choose(1, 1, &[(0, 5)]), [0]);
    assert_eq!(choose(1, 3, &[(0, 1), (1, 1)]), [2]);
    assert_eq!(choose(2, 3, &[(1, 1)]), [0, 2]);
    assert_eq!(choose(3, 1, &[]), [0, 1, 2]);
    assert!(Demand::new(1, 3).is_counted(None) && !Demand::new(3, 3).is_counted(None));
}

#[test]
fn the_stored_names_of_actors() {
    let named = [Actor::Operator, Actor::Open, Actor::Answerer, Actor::Run];
    assert_eq!(
        named.map(Actor::id),
        ["operator", "open", "answerer", "run"]
    );
    assert_eq!(named.map(|actor| actor.to_string()), named.map(Actor::kind));
    let id = Id::new();
    assert_eq!(
        (Actor::Token(id).kind(), Actor::Token(id).id()),
        ("token", id.to_string())
    );
    assert_eq!(Actor::Token(id).to_string(), format!("token:{id}"));
}
