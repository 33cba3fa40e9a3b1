//! What holds for a queue whatever its servers, agents and clock do, and in whatever order.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::call::{Id, Time};
use crate::model::{Allowance, Generation, Progress, State, Taker};
use crate::runner::{Failure, Reason};

const CALLS: usize = 4;
const LEASE: i64 = 10;
const FAILURE: Failure = Failure {
    reason: Reason::Timeout,
    status: None,
};

/// A server is named by how many have started since, and a job by its place in the list.
#[derive(Clone, Debug)]
enum Event {
    Take { server: i64, call: usize },
    Retry { job: usize },
    Release { job: usize },
    Fail { job: usize },
    Claim { call: usize },
    Answer { call: usize },
    Wait(i64),
    StartReplica,
    RestartAlone,
    NewRun,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        8 => (0..3_i64, 0..CALLS).prop_map(|(server, call)| Event::Take { server, call }),
        2 => (0..CALLS).prop_map(|job| Event::Retry { job }),
        2 => (0..CALLS).prop_map(|job| Event::Release { job }),
        2 => (0..CALLS).prop_map(|job| Event::Fail { job }),
        1 => (0..CALLS).prop_map(|call| Event::Claim { call }),
        1 => (0..CALLS).prop_map(|call| Event::Answer { call }),
        3 => (1..=LEASE).prop_map(Event::Wait),
        2 => Just(Event::StartReplica),
        1 => Just(Event::RestartAlone),
        1 => Just(Event::NewRun),
    ]
}

/// A server's work on a call. Its process is dead by `deadline`, but it may report later.
#[derive(Clone, Copy)]
struct Job {
    server: Generation,
    call: usize,
    deadline: i64,
}

/// The stored state, and beside it what is really going on.
struct World {
    calls: Vec<Progress>,
    allowance: Allowance,
    now: i64,
    oldest_server: Generation,
    newest_server: Generation,
    jobs: Vec<Job>,
    paid_for_in_this_run: BTreeSet<usize>,
    /// For each call, the newest server at the time of its last failure.
    failed_under: BTreeMap<usize, Generation>,
    answers: BTreeMap<usize, Id>,
}

impl World {
    fn new(most: Option<u32>) -> Self {
        Self {
            calls: vec![Progress::parked(1); CALLS],
            allowance: Allowance {
                run: 1,
                most,
                misses: 0,
                carried: 0,
                taken: 0,
            },
            now: 1,
            oldest_server: 1,
            newest_server: 1,
            jobs: Vec::new(),
            paid_for_in_this_run: BTreeSet::new(),
            failed_under: BTreeMap::new(),
            answers: BTreeMap::new(),
        }
    }

    fn step(
        &mut self,
        call: usize,
        transition: impl FnOnce(&Progress) -> Option<Progress>,
    ) -> bool {
        transition(&self.calls[call])
            .map(|next| self.calls[call] = next)
            .is_some()
    }

    fn end_job(&mut self, index: usize) -> Option<Job> {
        (index < self.jobs.len()).then(|| self.jobs.remove(index))
    }

    fn take(&mut self, server: Generation, call: usize) -> bool {
        let (allowance, counted_in) = (self.allowance, self.calls[call].taken_in);
        let (now, deadline) = (Time(self.now), self.now + LEASE);
        if !self.step(call, |it| {
            it.take(
                Taker {
                    server,
                    from_run: 0,
                    routes: super::TO_ANSWERER,
                },
                allowance,
                now,
                Time(deadline),
            )
        }) {
            return false;
        }
        assert!(
            self.failed_under
                .get(&call)
                .is_none_or(|newest| server > *newest),
            "a failure was paid for twice"
        );
        self.allowance.taken += u64::from(self.calls[call].taken_in != counted_in);
        self.paid_for_in_this_run.insert(call);
        // A worker has at most one job for a call.
        self.jobs
            .retain(|job| (job.server, job.call) != (server, call));
        self.jobs.push(Job {
            server,
            call,
            deadline,
        });
        true
    }

    fn apply(&mut self, event: &Event) {
        let (now, until, newest) = (Time(self.now), Time(self.now + LEASE), self.newest_server);
        match *event {
            Event::Take { server, call } => {
                _ = self.take((newest - server).max(self.oldest_server), call)
            }
            Event::Retry { job } => {
                if let Some(job) = self.end_job(job)
                    && self.step(job.call, |it| it.rerun(job.server, 2, until))
                {
                    self.jobs.push(Job {
                        deadline: until.0,
                        ..job
                    });
                }
            }
            Event::Release { job } => {
                if let Some(job) = self.end_job(job) {
                    self.step(job.call, |it| it.release(job.server));
                }
            }
            Event::Fail { job } => {
                if let Some(job) = self.end_job(job) {
                    self.step(job.call, |it| it.fail(job.server, newest, FAILURE));
                    self.failed_under.insert(job.call, newest);
                }
            }
            Event::Claim { call } => _ = self.step(call, |it| it.claim("agent", now, until)),
            Event::Answer { call } => {
                let entry = Id::new();
                self.step(call, |it| it.answer(entry));
                self.answers.entry(call).or_insert(entry);
            }
            Event::Wait(time) => self.now += time,
            Event::StartReplica => self.newest_server += 1,
            Event::RestartAlone => {
                self.newest_server += 1;
                self.oldest_server = self.newest_server;
                self.jobs.clear();
                (0..CALLS).for_each(|call| _ = self.step(call, Progress::restart));
            }
            Event::NewRun => {
                self.allowance = Allowance {
                    run: self.allowance.run + 1,
                    taken: 0,
                    ..self.allowance
                };
                self.paid_for_in_this_run.clear();
            }
        }
    }
}

/// Checks `property` after each event of many histories.
fn always(property: impl Fn(&World)) {
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        ..Config::default()
    };
    let histories = (
        proptest::option::weighted(0.8, 0..4_u32),
        vec(event(), 0..60),
    );
    let check = |(most, events): (Option<u32>, Vec<Event>)| {
        let mut world = World::new(most);
        for event in &events {
            world.apply(event);
            property(&world);
        }
        Ok(())
    };
    TestRunner::new(config).run(&histories, check).unwrap();
}

#[test]
fn a_call_never_has_two_runs_at_once() {
    always(|world| {
        for call in 0..CALLS {
            let alive = world
                .jobs
                .iter()
                .filter(|job| job.call == call && job.deadline > world.now)
                .count();
            assert!(alive <= 1);
            assert!(
                alive == 0
                    || !matches!(
                        world.calls[call].state,
                        State::Claimed { .. } | State::Waiting
                    )
            );
        }
    });
}

#[test]
fn a_run_never_pays_for_more_calls_than_its_ceiling() {
    always(|world| {
        assert!(
            world
                .allowance
                .most
                .is_none_or(|most| world.paid_for_in_this_run.len() <= most as usize)
        );
    });
}

#[test]
fn the_first_answer_of_a_call_stays() {
    always(|world| {
        for call in 0..CALLS {
            assert_eq!(
                world.calls[call].state.entry(),
                world.answers.get(&call).copied()
            );
        }
    });
}

/// With no help from whoever had it, who may be dead.
#[test]
fn an_unanswered_call_is_never_stuck() {
    always(|world| {
        let later = Time(world.now + LEASE);
        let next_server = Taker {
            server: world.newest_server + 1,
            from_run: 0,
            routes: super::TO_ANSWERER,
        };
        let next_run = Allowance {
            run: world.allowance.run + 1,
            most: Some(1),
            taken: 0,
            ..world.allowance
        };
        for call in world
            .calls
            .iter()
            .filter(|call| call.state.entry().is_none())
        {
            assert!(call.answer(Id::new()).is_some());
            assert!(call.claim("agent", later, later).is_some());
            assert!(call.take(next_server, next_run, later, later).is_some());
        }
    });
}
