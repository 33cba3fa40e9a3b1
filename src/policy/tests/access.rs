//! Who may do what.

use super::*;

fn token(role: Role) -> Standing {
    Standing {
        role,
        is_bound: false,
        is_worker: false,
    }
}

fn access(changes: &str) -> Access {
    Machine::new().approve(changes).access().clone()
}

#[test]
fn the_file_names_exactly_the_actions_of_the_code() {
    let Policy { roles, access, .. } = Policy::built_in();
    let mut names = action::NAMES.to_vec();
    names.sort_unstable();
    assert_eq!(roles.keys().collect::<Vec<_>>(), names);
    assert!(
        access
            .never_hosted
            .iter()
            .chain(&access.never_raised)
            .chain(&access.server_wide)
            .all(|name| roles.contains_key(name))
    );
}

#[test]
fn each_role_may_do_what_the_roles_before_it_may_and_no_more() {
    let access = access("");
    let record = "read_status read_pending claim_pending answer_pending read_entries write_entry read_projects read_log read_metrics";
    for action in action::NAMES {
        let needs = match *action {
            "call" => Role::Replay,
            "park" | "reset_scope" => Role::App,
            "manage_tokens" => Role::Operator,
            _ if record.split(' ').any(|name| name == *action) => Role::Record,
            _ => Role::Admin,
        };
        for role in [
            Role::Replay,
            Role::App,
            Role::Record,
            Role::Admin,
            Role::Operator,
        ] {
            let expected = if role >= needs {
                Ok(())
            } else {
                Err(Denied::InsufficientScope { needs })
            };
            assert_eq!(access.decide(action, token(role)), expected, "{action}");
        }
    }
    assert!(access.decide("unlisted", token(Role::Admin)).is_err());
}

#[test]
fn hosted_refuses_the_switch_before_the_role_and_has_no_answerer() {
    let approved = Machine::new().approve("S_HOSTED=on; S_API_KEY_FILE=key");
    assert!(approved.answerer().is_none());
    for role in [Role::Replay, Role::Operator] {
        assert_eq!(
            approved
                .access()
                .allows::<action::EnableAnswerer>(token(role))
                .err(),
            Some(Denied::Hosted)
        );
    }
    assert!(
        approved
            .access()
            .allows::<action::DisableAnswerer>(token(Role::Admin))
            .is_ok()
    );
}

#[test]
fn a_bound_token_may_do_nothing_server_wide() {
    let (access, bound) = (
        access(""),
        Standing {
            is_bound: true,
            ..token(Role::Admin)
        },
    );
    assert!(access.allows::<action::Export>(bound).is_ok());
    assert_eq!(
        access.allows::<action::CreateProject>(bound).err(),
        Some(Denied::NeedsUnboundCredential)
    );
    assert_eq!(
        access.allows::<action::ReadMetrics>(bound).err(),
        Some(Denied::NeedsUnboundCredential)
    );
}

#[test]
fn a_raised_role_binds_every_caller_but_not_the_worker() {
    let access = access("!site roles = { answer_pending = 'admin', park = 'admin' }");
    let (recorder, worker) = (
        token(Role::Record),
        Standing {
            is_worker: true,
            ..token(Role::Record)
        },
    );
    assert!(access.allows::<action::AnswerPending>(recorder).is_err());
    assert!(access.allows::<action::Park>(recorder).is_err());
    assert!(access.allows::<action::AnswerPending>(worker).is_ok());
    assert!(access.allows::<action::EnableAnswerer>(worker).is_err());
}

#[test]
fn the_stored_names_of_roles() {
    assert_eq!(
        [
            Role::Replay,
            Role::App,
            Role::Record,
            Role::Admin,
            Role::Operator
        ]
        .map(Role::as_str),
        ["replay", "app", "record", "admin", "operator"]
    );
}
