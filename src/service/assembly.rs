//! Making the parts of the service, and handing each the parts that it needs.

use std::sync::Arc;

use super::calls::{Calls, Explainer, Parking, Reservations, WaitingRoom};
use super::catalog::{Entries, Exporter, Importer, ProbeIndex, ProjectAdmin};
use super::gate::{Gate, Keys, OwnPrincipals, Principal, TokenCache, Tokens};
use super::journal::{Evidence, Journal, Metrics, Scopes};
use super::live::{Cache, Projects, Stop, Wakeups};
use super::queue::{Answering, Jobs, Listing, Steering};
use super::reports::Reports;
use super::run::{Run, RunSetup};
use super::session::{RunState, Session};
use super::start::prepare_database;
use super::upkeep::Upkeep;
use crate::model::Clock;
use crate::policy::Approved;
use crate::secret::Secret;
use crate::store::{Change, Location, Store};
use crate::wire::{Code, Problem, Result};

/// The parts that the routes and the worker call.
pub struct Service {
    pub gate: Arc<Gate>,
    pub calls: Calls,
    pub pending: Listing,
    pub steering: Steering,
    pub jobs: Jobs,
    pub answering: Answering,
    pub projects: ProjectAdmin,
    pub entries: Entries,
    pub importer: Arc<Importer>,
    pub exporter: Exporter,
    pub tokens: Tokens,
    pub reports: Reports,
    pub evidence: Arc<Evidence>,
    pub stop: Stop,
    store: Arc<Store>,
    journal: Arc<Journal>,
    upkeep: Upkeep,
}

/// A service, and what only whoever started it gets.
pub struct Opened {
    pub service: Arc<Service>,
    /// For the worker.
    pub answerer: Principal,
    pub run: Option<Run>,
}

/// The parts that several others are handed.
struct Shared {
    store: Arc<Store>,
    gate: Arc<Gate>,
    journal: Arc<Journal>,
    evidence: Arc<Evidence>,
    session: Arc<Session>,
    cache: Arc<Cache>,
    projects: Arc<Projects>,
    wakeups: Arc<Wakeups>,
    reservations: Arc<Reservations>,
    stop: Stop,
}

impl Service {
    pub async fn open(
        approved: &Approved,
        location: Location<'_>,
        operator_key: &Secret,
        run: Option<RunSetup>,
        clock: Clock,
    ) -> Result<Opened> {
        let cache = Arc::new(Cache::new(approved.server().cache_bytes));
        let (tokens, wakeups) = (
            Arc::new(TokenCache::default()),
            Arc::new(Wakeups::default()),
        );
        let listening = (cache.clone(), tokens.clone(), wakeups.clone());
        let listener = Arc::new(move |change: &Change| {
            let (cache, tokens, wakeups) = &listening;
            // In this order: whoever is woken must not find the old value.
            cache.forget(change);
            tokens.forget(change);
            wakeups.wake(change);
        });
        let store = Store::open(location, listener, clock).await;
        let store = Arc::new(
            store.map_err(|error| Problem::new(Code::STORAGE_UNAVAILABLE, error.cause()))?,
        );

        let keys = Keys {
            operator: operator_key,
            run: run
                .as_ref()
                .map(|run| (&run.key, run.role, &run.flags.project)),
        };
        let (gate, OwnPrincipals { answerer, run: who }) =
            Gate::new(approved, keys, store.clone(), tokens);
        let run = run.map(|run| Arc::new(RunState::new(run.flags, run.recordings, clock.now())));
        let session = Arc::new(Session::new(approved, store.generation(), run.clone()));
        let journal = Arc::new(Journal::new(store.clone()));
        let shared = Shared {
            gate: Arc::new(gate),
            evidence: Arc::new(Evidence::new(store.clone(), journal.clone())),
            journal,
            projects: Arc::new(Projects::new(store.clone(), cache.clone(), session.clone())),
            reservations: Arc::new(Reservations::new(store.clone())),
            stop: Stop::default(),
            store,
            session,
            cache,
            wakeups,
        };
        prepare_database(&shared.store, &shared.projects, approved, operator_key).await?;

        let service = Arc::new(shared.assemble());
        service.upkeep.start();
        let run = run.map(|state| Run {
            store: shared.store.clone(),
            gate: shared.gate.clone(),
            journal: shared.journal.clone(),
            projects: shared.projects.clone(),
            state,
            who,
            importer: service.importer.clone(),
            entries: service.entries.clone(),
            entries_at_first: Default::default(),
        });
        Ok(Opened {
            service,
            answerer,
            run,
        })
    }

    pub fn metrics(&self) -> &Metrics {
        &self.journal.metrics
    }

    /// Whether the database answers.
    pub async fn check_storage(&self) -> Result<()> {
        Ok(self.store.check_reading().await?)
    }

    /// Whether it takes writes too.
    pub async fn check_health(&self) -> Result<()> {
        self.check_storage().await?;
        Ok(self.store.check_writing().await?)
    }

    pub async fn close(&self) {
        self.upkeep.finish().await;
        self.store.close().await;
    }
}

impl Shared {
    fn assemble(&self) -> Service {
        let index = Arc::new(ProbeIndex::new(self.store.clone()));
        let explainer = Arc::new(Explainer {
            index: index.clone(),
            store: self.store.clone(),
            gate: self.gate.clone(),
        });
        let room = Arc::new(WaitingRoom {
            store: self.store.clone(),
            projects: self.projects.clone(),
            wakeups: self.wakeups.clone(),
            stop: self.stop.clone(),
        });
        let scopes = Arc::new(Scopes::default());
        let parking = Parking {
            store: self.store.clone(),
            gate: self.gate.clone(),
            projects: self.projects.clone(),
            reservations: self.reservations.clone(),
            explainer: explainer.clone(),
            room,
        };
        Service {
            calls: Calls {
                store: self.store.clone(),
                journal: self.journal.clone(),
                session: self.session.clone(),
                cache: self.cache.clone(),
                projects: self.projects.clone(),
                scopes: scopes.clone(),
                explainer,
                parking,
            },
            pending: Listing {
                store: self.store.clone(),
                gate: self.gate.clone(),
                projects: self.projects.clone(),
                wakeups: self.wakeups.clone(),
                stop: self.stop.clone(),
            },
            steering: Steering {
                store: self.store.clone(),
                gate: self.gate.clone(),
                projects: self.projects.clone(),
            },
            jobs: Jobs {
                store: self.store.clone(),
                projects: self.projects.clone(),
                wakeups: self.wakeups.clone(),
            },
            answering: Answering {
                store: self.store.clone(),
                projects: self.projects.clone(),
            },
            projects: ProjectAdmin {
                scopes,
                store: self.store.clone(),
                gate: self.gate.clone(),
                session: self.session.clone(),
                projects: self.projects.clone(),
            },
            entries: Entries {
                store: self.store.clone(),
                gate: self.gate.clone(),
                journal: self.journal.clone(),
                projects: self.projects.clone(),
            },
            importer: Arc::new(Importer {
                index,
                store: self.store.clone(),
                gate: self.gate.clone(),
                session: self.session.clone(),
                projects: self.projects.clone(),
            }),
            exporter: Exporter {
                evidence: self.evidence.clone(),
                store: self.store.clone(),
                projects: self.projects.clone(),
            },
            reports: Reports {
                store: self.store.clone(),
                journal: self.journal.clone(),
                projects: self.projects.clone(),
            },
            upkeep: Upkeep {
                store: self.store.clone(),
                journal: self.journal.clone(),
                evidence: self.evidence.clone(),
                reservations: self.reservations.clone(),
                stop: self.stop.clone(),
            },
            evidence: self.evidence.clone(),
            tokens: Tokens::new(self.store.clone()),
            gate: self.gate.clone(),
            stop: self.stop.clone(),
            store: self.store.clone(),
            journal: self.journal.clone(),
        }
    }
}
