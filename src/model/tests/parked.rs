//! Single transitions of a parked call, and what is shown of it.

use crate::call::{Id, Key, Time};
use crate::model::{
    Allowance, AnswererState, Brakes, Ceiling, Pending, Progress, ProjectId, State, Status, Taker,
};
use crate::runner::{Failure, Reason};

const FAILURE: Failure = Failure {
    reason: Reason::ExitStatus,
    status: Some(3),
};
const TAKER: Taker = Taker {
    server: 2,
    from_run: 0,
    routes: super::TO_ANSWERER,
};
const ROOMY: Allowance = Allowance {
    run: 5,
    most: Some(2),
    misses: 0,
    carried: 0,
    taken: 1,
};
const FULL: Allowance = Allowance { taken: 2, ..ROOMY };

fn running() -> Progress {
    Progress::parked(5)
        .take(TAKER, ROOMY, Time(0), Time(10))
        .unwrap()
}

fn pending(progress: Progress) -> Pending {
    Pending {
        api: crate::call::Api::Chat,
        id: Id::new(),
        project: ProjectId::default(),
        key: Key::from_hex(&"0".repeat(64)).unwrap(),
        sample: 0,
        created_at: Time(0),
        reserved_entry_id: Id::new(),
        last_message: String::new(),
        progress,
    }
}

#[test]
fn a_call_is_held_until_its_time_and_no_longer() {
    let claimed = Progress::parked(5).claim("ada", Time(0), Time(10)).unwrap();
    for (held, holder) in [(claimed, "ada"), (running(), "answerer")] {
        assert_eq!(held.state.holder_at(Time(9)), Some((holder, Time(10))));
        assert_eq!(held.state.holder_at(Time(10)), None);
        assert_eq!(held.claim("bob", Time(9), Time(20)), None);
        assert_eq!(held.take(TAKER, ROOMY, Time(9), Time(20)), None);
        assert!(held.claim("bob", Time(10), Time(20)).is_some());
        assert!(held.take(TAKER, ROOMY, Time(10), Time(20)).is_some());
    }
}

#[test]
fn at_the_ceiling_only_a_call_that_the_run_has_counted_is_taken() {
    let again = |call: &Progress, allowance| call.take(TAKER, allowance, Time(10), Time(20));
    assert_eq!(running().taken_in, 5);
    assert_eq!(again(&Progress::parked(5), FULL), None);
    assert_eq!(again(&running(), FULL).unwrap().taken_in, 5);
    assert_eq!(again(&running(), Allowance { run: 6, ..FULL }), None);
    assert_eq!(
        again(&Progress::parked(5), Allowance { most: None, ..FULL })
            .unwrap()
            .taken_in,
        0
    );
}

#[test]
fn calls_of_earlier_runs_are_left_alone_until_they_are_asked_again() {
    let take = |call: Progress| {
        call.take(
            Taker {
                from_run: 5,
                ..TAKER
            },
            ROOMY,
            Time(0),
            Time(10),
        )
    };
    assert_eq!(take(Progress::parked(4)), None);
    assert_eq!(take(Progress::parked(4).move_to_run(5)), Some(running()));
}

#[test]
fn only_the_server_that_runs_a_call_retries_or_releases_it() {
    let retried = running().rerun(2, 2, Time(30)).unwrap();
    assert_eq!(
        (retried.attempts, retried.state),
        (
            2,
            State::Running {
                server: 2,
                until: Time(30)
            }
        )
    );
    assert_eq!(running().release(2).unwrap().state, State::Waiting);
    assert_eq!(
        (running().rerun(1, 2, Time(30)), running().release(1)),
        (None, None)
    );
    assert_eq!(
        running().fail(1, 2, FAILURE).unwrap().state,
        running().state
    );
}

#[test]
fn a_failure_waits_for_a_newer_server_which_starts_afresh() {
    let failed = running()
        .rerun(2, 2, Time(10))
        .unwrap()
        .fail(2, 3, FAILURE)
        .unwrap();
    assert_eq!(
        (&failed.state, failed.failure),
        (&State::Waiting, Some(FAILURE))
    );
    let take = |server| {
        failed.take(
            Taker {
                server,
                from_run: 0,
                routes: super::TO_ANSWERER,
            },
            ROOMY,
            Time(0),
            Time(10),
        )
    };
    assert_eq!(take(3), None);
    assert_eq!(
        take(4).map(|taken| (taken.attempts, taken.failure)),
        Some((1, None))
    );
}

#[test]
fn a_restart_frees_runs_and_keeps_claims() {
    assert_eq!(running().restart().unwrap().state, State::Waiting);
    assert_eq!(
        Progress::parked(5)
            .claim("ada", Time(0), Time(10))
            .unwrap()
            .restart(),
        None
    );
}

#[test]
fn an_answered_call_changes_no_more() {
    let answered = running().answer(Id::new()).unwrap();
    assert_eq!(
        (running().state.status(), answered.state.status()),
        (Status::Pending, Status::Answered)
    );
    assert_eq!(answered.fail(2, 2, FAILURE), None);
    assert_eq!(answered.answer(Id::new()), None);
}

#[test]
fn what_the_answerer_is_doing_about_a_call() {
    use AnswererState::{Failed, OverCeiling, Queued, Running};
    let (earlier, first_over) = (pending(Progress::parked(5)), pending(Progress::parked(5)));
    let ceiling = Ceiling {
        run: 5,
        first_over: Some(first_over.id),
    };
    let brakes = Brakes {
        ceiling,
        pause: None,
    };
    let state = |call: &Pending, now| call.answerer_state(Some(TAKER), brakes, Time(now));
    assert_eq!(state(&earlier, 0), Some(Queued));
    assert_eq!(state(&first_over, 0), Some(OverCeiling));
    assert_eq!(
        state(&pending(running()), 9),
        Some(Running { until: Time(10) })
    );
    assert_eq!(state(&pending(running()), 10), Some(Queued));
    assert_eq!(
        state(&pending(running().fail(2, 2, FAILURE).unwrap()), 0),
        Some(Failed(FAILURE))
    );
    assert_eq!(earlier.answerer_state(None, brakes, Time(0)), None);
    assert_eq!(
        first_over.answerer_state(Some(TAKER), Brakes::default(), Time(0)),
        Some(Queued)
    );
}

#[test]
fn a_ceiling_may_be_reached_but_not_passed() {
    let allowance = Allowance {
        run: 1,
        most: Some(5),
        misses: 3,
        carried: 2,
        taken: 4,
    };
    assert_eq!(
        (allowance.passed_by(2), allowance.passed_by(3)),
        (None, Some(5))
    );
    assert_eq!(allowance.exceeded_by_queue(), None);
    assert_eq!(
        Allowance {
            carried: 3,
            ..allowance
        }
        .exceeded_by_queue(),
        Some(5)
    );
    assert_eq!(
        (
            allowance.room(),
            Allowance {
                taken: 9,
                ..allowance
            }
            .room()
        ),
        (Some(1), Some(0))
    );
    assert_eq!(
        Allowance {
            most: None,
            ..allowance
        }
        .passed_by(99),
        None
    );
}
