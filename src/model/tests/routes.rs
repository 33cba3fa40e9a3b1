//! Which source takes which calls, and when the upstream's budgets are spent.

use crate::call::Api;
use crate::model::SourceKind::{Answerer, Upstream};
use crate::model::{Routes, Settings, UpstreamUse};

fn switched(answerer: bool, record_through: bool) -> Settings {
    Settings {
        answerer,
        record_through,
        ..Settings::default()
    }
}

#[test]
fn the_answerer_has_the_conversations_while_its_switch_is_on_and_never_the_embeddings() {
    let both = &[Answerer, Upstream][..];
    for (settings, configured, conversations, embeddings) in [
        (switched(false, false), both, None, None),
        (switched(true, false), both, Some(Answerer), None),
        (switched(false, true), both, Some(Upstream), Some(Upstream)),
        (switched(true, true), both, Some(Answerer), Some(Upstream)),
        (switched(true, true), &[Upstream], None, Some(Upstream)),
        (switched(false, true), &[Answerer], None, None),
    ] {
        let routes = Routes::of(&settings, |source| configured.contains(&source));
        for (api, source) in [
            (Api::Messages, conversations),
            (Api::Embeddings, embeddings),
        ] {
            assert_eq!(routes.source_for(api), source);
            assert_eq!(routes.goes_upstream(api), source == Some(Upstream));
        }
        assert_eq!(routes.has(Answerer), conversations == Some(Answerer));
        assert_eq!(routes.has(Upstream), embeddings.is_some());
    }
}

#[test]
fn a_run_sends_nothing_where_its_flags_did_not_ask() {
    let [answering, all, both] = [(true, false), (false, true), (true, true)]
        .map(|(answerer, upstream)| Routes::of(&switched(answerer, upstream), |_| true));
    assert_eq!(all.within(both), both.only(Upstream));
    assert_eq!(both.within(answering), answering);
    assert_eq!(all.within(all), all);
    assert!(all.within(answering).is_empty() && !all.is_empty());
}

#[test]
fn a_budget_is_spent_when_it_is_reached() {
    let settings = Settings {
        upstream_max_calls: 2,
        upstream_max_tokens: Some(10),
        ..Settings::default()
    };
    let spent = |calls, tokens| {
        let budget = UpstreamUse { calls, tokens }.spent_budget(&settings);
        budget.map(|budget| budget.to_string())
    };
    assert_eq!(spent(1, 9), None);
    assert_eq!(spent(2, 0).unwrap(), "upstream_max_calls is 2");
    assert_eq!(spent(0, 10).unwrap(), "upstream_max_tokens is 10");
}
