//! The limits on a body. Time is paused, so a deadline is met exactly and without waiting.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

use crate::api::body::{Intake, Received};
use crate::api::budget::parsed_size;
use crate::wire::Code;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Of no announced length. Each piece is a pause in milliseconds, and then that many bytes.
fn arriving(pieces: Vec<(u64, usize)>) -> Body {
    Body::from_stream(stream::iter(pieces).then(async |(pause, bytes)| {
        sleep(Duration::from_millis(pause)).await;
        Ok::<_, Infallible>(vec![b' '; bytes])
    }))
}

fn whole(bytes: usize) -> Body {
    vec![b' '; bytes].into()
}

async fn read(intake: &Intake, body: Body) -> Result<Received, Code> {
    intake.receive(body).await.map_err(|problem| problem.code)
}

/// The length or the refusal, and after how many seconds.
async fn timed(intake: &Intake, body: Body) -> (Result<usize, Code>, u64) {
    let began = Instant::now();
    (
        read(intake, body)
            .await
            .map(|received| received.bytes.len()),
        began.elapsed().as_secs(),
    )
}

#[tokio::test(start_paused = true)]
async fn a_body_may_be_as_large_as_the_limit_and_no_larger() {
    let (intake, too_large) = (Intake::new(Some(100), None), Err(Code::REQUEST_TOO_LARGE));
    assert_eq!(timed(&intake, whole(100)).await, (Ok(100), 0));
    assert_eq!(timed(&intake, whole(101)).await, (too_large, 0));
    assert_eq!(
        timed(&intake, arriving(vec![(0, 60), (0, 40)])).await,
        (Ok(100), 0)
    );
    // What still arrives is discarded, but not for long.
    assert_eq!(
        timed(&intake, arriving(vec![(0, 60), (0, 41), (1_000, 1)])).await,
        (too_large, 1)
    );
    assert_eq!(
        timed(&intake, arriving(vec![(0, 200), (9_000, 1)])).await,
        (too_large, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_body_may_fall_ten_seconds_behind_and_take_two_minutes() {
    let (intake, too_slow) = (Intake::new(None, None), Err(Code::REQUEST_TIMEOUT));
    assert_eq!(timed(&intake, arriving(vec![(9_000, 1)])).await, (Ok(1), 9));
    assert_eq!(
        timed(&intake, arriving(vec![(11_000, 1)])).await,
        (too_slow, 10)
    );
    assert_eq!(
        timed(&intake, arriving(vec![(3_000, 1); 5])).await,
        (too_slow, 10)
    );
    // A fast start earns no longer pause.
    assert_eq!(
        timed(&intake, arriving(vec![(0, MIB), (0, MIB), (11_000, 1)])).await,
        (too_slow, 10)
    );
    assert_eq!(
        timed(&intake, arriving(vec![(1_000, 64 * KIB); 100])).await,
        (Ok(6400 * KIB), 100)
    );
    assert_eq!(
        timed(&intake, arriving(vec![(1_000, 64 * KIB); 130])).await,
        (too_slow, 120)
    );
}

#[tokio::test(start_paused = true)]
async fn large_bodies_wait_for_shared_memory_and_small_ones_do_not() {
    let intake = Intake::new(None, None);
    // With no length announced, it may grow to the limit, which is all of the memory.
    let first = read(&intake, arriving(vec![(0, 64 * KIB), (0, 1), (0, 1)]))
        .await
        .unwrap();
    assert_eq!(timed(&intake, whole(64 * KIB)).await, (Ok(64 * KIB), 0));
    assert_eq!(
        timed(&intake, whole(64 * KIB + 1)).await,
        (Err(Code::SERVER_BUSY), 120)
    );

    // The wait is not held against the sender.
    let freeing = async {
        sleep(Duration::from_secs(30)).await;
        drop(first);
    };
    let (second, ()) = tokio::join!(
        timed(&intake, arriving(vec![(0, MIB), (9_000, 1)])),
        freeing
    );
    assert_eq!(second, (Ok(MIB + 1), 39));
}

#[tokio::test(start_paused = true)]
async fn bodies_of_many_values_wait_for_memory_to_be_parsed_in_and_plain_text_does_not() {
    assert_eq!(parsed_size(br#"{"a": [1, 2]}"#), 13 * 4 + 3 * 220);
    let intake = Intake::new(None, None);
    let admit = async |body: String| {
        let mut received = read(&intake, body.into()).await?;
        let made = intake.make_room(&mut received).await;
        made.map(|()| received).map_err(|problem| problem.code)
    };
    let values = || "[{,".repeat(300_000);
    let first = admit(values()).await.unwrap();
    assert!(admit("x".repeat(10 * MIB)).await.is_ok());
    assert!(
        admit(values())
            .await
            .is_err_and(|code| code == Code::SERVER_BUSY)
    );
    drop(first);

    // One that needs more than there is gets it all, and then only small ones pass.
    let _all = admit(values().repeat(3)).await.unwrap();
    assert!(admit(",".repeat(2 * KIB)).await.is_ok());
    assert!(admit("x".repeat(100 * KIB)).await.is_ok());
    assert!(admit(",".repeat(3 * KIB)).await.is_err());
}
