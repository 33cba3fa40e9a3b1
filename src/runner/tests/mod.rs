//! What can be shown without a supervisor. The rest is in `tests/suite/containment` and
//! `tests/suite/webhook.rs`.

mod children;
mod directory;
mod output;
mod upstream;

use super::*;

#[test]
fn the_failure_reasons_are_a_closed_set() {
    let codes = "spawn_failed exit_status signal timeout no_output output_too_long not_utf8 secret_in_output \
                 supervisor_lost http_status unreachable rejected_twice refused \
                 upstream_status upstream_timeout upstream_unreachable upstream_cut upstream_too_long \
                 upstream_secret upstream_no_answer upstream_budget upstream_dry_run upstream_unfit";
    assert_eq!(Reason::ALL.map(Reason::code).join(" "), codes);
    assert_eq!(
        Reason::ALL.map(|reason| Reason::from_code(reason.code())),
        Reason::ALL.map(Some)
    );
    assert_eq!(Reason::from_code("other"), None);
    let upstreams = Reason::ALL.iter().filter(|reason| reason.is_upstreams());
    assert!(upstreams.eq(Reason::ALL.iter().skip(13)));
}

#[test]
fn the_supervisor_drops_reserved_names_whatever_it_is_told() {
    let told = ["SEMULA_API_KEY", "semula_secret", "PATH", "MY_SEMULA_X"]
        .map(|name| (name.to_owned(), "v".into()));
    let passed: Vec<_> = launch::passable(&told).map(|(name, _)| name).collect();
    assert_eq!(passed, ["PATH", "MY_SEMULA_X"]);
}

#[test]
fn argument_values_are_masked_and_flag_names_are_not() {
    let masked = [
        "--long-flag",
        "--key=12345678",
        "--key=1234567",
        "12345678",
        "1234567",
        "name=value",
    ]
    .map(rehearsal::value_of);
    assert_eq!(
        masked,
        [
            None,
            Some("12345678"),
            None,
            Some("12345678"),
            None,
            Some("name=value")
        ]
    );
}

#[test]
fn the_long_parts_of_a_url_are_masked_and_the_names_of_its_parameters_are_not() {
    let url =
        "https://me:password@example.com/openai/dG9rZW4xMg==/v1?api-version=preview&a=12345678";
    assert_eq!(
        rehearsal::parts_of(url).collect::<Vec<_>>(),
        ["password", "example.com", "dG9rZW4xMg==", "12345678"]
    );
}
