//! The breaker's arithmetic.

use crate::call::Time;
use crate::model::{Breaker, Ending};
use crate::runner::{Failure, Reason};

const FAILED: Ending = Ending::Failed(Failure {
    reason: Reason::ExitStatus,
    status: Some(3),
});
const NOW: Time = Time(1_000);

fn after(endings: &[Ending], most: Option<u32>) -> Breaker {
    let step = |breaker: Breaker, ending: &Ending| breaker.after(*ending, most, NOW);
    endings.iter().fold(Breaker::CLEAR, step)
}

#[test]
fn the_delay_doubles_from_a_quarter_of_a_second_to_two() {
    let delay = |failures| NOW.until(after(&vec![FAILED; failures], Some(99)).resumes_at);
    assert_eq!(
        [1, 2, 3, 4, 5, 70].map(|failures| delay(failures).as_millis()),
        [250, 500, 1000, 2000, 2000, 2000]
    );
}

#[test]
fn nothing_is_counted_without_a_limit_or_for_a_cancelled_run() {
    assert_eq!(after(&[FAILED, Ending::Rejected], None), Breaker::CLEAR);
    assert_eq!(
        after(&[FAILED, Ending::Cancelled], Some(2)),
        after(&[FAILED], Some(2))
    );
    let left_by_a_run = after(&[FAILED], Some(1));
    assert_eq!(
        (left_by_a_run.pause(None), left_by_a_run.room(None)),
        (None, None)
    );
}

#[test]
fn a_rejection_counts_and_delays_nothing() {
    let rejected = after(&[Ending::Rejected], Some(3));
    assert_eq!(
        (rejected.room(Some(3)), rejected.resumes_at),
        (Some(2), Time(0))
    );
    assert_eq!(Breaker::CLEAR.room(Some(3)), None);
}

#[test]
fn an_answer_clears_it_unless_it_has_paused() {
    assert_eq!(after(&[FAILED, Ending::Answered], Some(2)), Breaker::CLEAR);
    let told = |endings: &[Ending], most| after(endings, most).pause(most).map(|it| it.to_string());
    assert_eq!(told(&[FAILED], Some(2)), None);
    assert_eq!(
        told(&[FAILED, Ending::Rejected, Ending::Answered], Some(2)).unwrap(),
        "The answerer is paused: 2 runs in a row gave no answer (the last: rejected). To see why, run \
         `semula answerer try --show-stderr`."
    );
    assert!(
        told(&[FAILED], Some(1))
            .unwrap()
            .contains("a run gave no answer (exit_status 3).")
    );
    let unkept = told(&[Ending::Failed(Reason::Refused.into())], Some(1)).unwrap();
    assert!(unkept.contains("quota") && !unkept.contains("answerer try"));
}
