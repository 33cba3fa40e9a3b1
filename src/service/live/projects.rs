//! Finding the project in force for an id: from the cache, else from the database.

use std::sync::Arc;

use super::Cache;
use crate::model::{ProjectId, StoredProject};
use crate::policy::Action;
use crate::service::gate::{Permit, no_such_project};
use crate::service::session::{Project, Session};
use crate::store::{Db, Store};
use crate::wire::Result;

pub struct Projects {
    store: Arc<Store>,
    cache: Arc<Cache>,
    session: Arc<Session>,
}

impl Projects {
    pub fn new(store: Arc<Store>, cache: Arc<Cache>, session: Arc<Session>) -> Self {
        Self {
            store,
            cache,
            session,
        }
    }

    pub async fn named<A: Action>(
        &self,
        permit: &Permit<'_, A>,
        name: &str,
    ) -> Result<Arc<Project>> {
        self.get(&permit.project(name)?).await
    }

    pub async fn get(&self, id: &ProjectId) -> Result<Arc<Project>> {
        let ticket = match self.cache.project(id) {
            Ok(project) => return Ok(project),
            Err(ticket) => ticket,
        };
        // Boxed, so that the usual path through the cache stays small.
        let loading = Box::pin(async { self.store.read().await?.project(id).await });
        let project = self.resolve(&loading.await?.ok_or_else(no_such_project)?)?;
        self.cache.keep_project(ticket, &project);
        Ok(project)
    }

    /// Like [`Permit::scope`], and the project must exist.
    pub async fn existing_scope<A: Action>(
        &self,
        permit: &Permit<'_, A>,
        asked: Option<ProjectId>,
    ) -> Result<Option<ProjectId>> {
        let scope = permit.scope(asked)?;
        if let Some(id) = &scope {
            self.get(id).await?;
        }
        Ok(scope)
    }

    /// For use inside a transaction, where the database decides and the cache only saves compiling.
    pub async fn current(
        &self,
        db: &mut Db,
        id: &ProjectId,
    ) -> Result<(StoredProject, Arc<Project>)> {
        let stored = db.project(id).await?.ok_or_else(no_such_project)?;
        let project = self.resolve(&stored)?;
        Ok((stored, project))
    }

    pub fn resolve(&self, stored: &StoredProject) -> Result<Arc<Project>> {
        match self.cache.project(&stored.id) {
            Ok(cached) if cached.is_resolved_from(stored) => Ok(cached),
            _ => self.session.resolve(stored).map(Arc::new),
        }
    }
}
