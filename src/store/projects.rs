//! Projects, and the run that each is in.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::value::{Filter, Row, json, params, stored_as};
use super::{Change, Db, Page, Result, Tx};
use crate::call::Time;
use crate::secret::log::Loggable;

/// Matches `[a-z0-9][a-z0-9-]{0,62}`, so it is safe in a path, a header and a log.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ProjectId(Arc<str>);

impl ProjectId {
    pub const RULE: &str = "a project id is 1 to 63 lower-case letters, digits and hyphens, with no hyphen first";

    pub fn parse(text: &str) -> Option<Self> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        let fits = (1..=63).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(allowed);
        fits.then(|| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for ProjectId {
    fn default() -> Self {
        Self("default".into())
    }
}

impl TryFrom<String> for ProjectId {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        Self::parse(&text).ok_or(Self::RULE)
    }
}

impl From<ProjectId> for String {
    fn from(id: ProjectId) -> Self {
        id.as_str().into()
    }
}

impl fmt::Display for ProjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl Loggable for ProjectId {
    fn field(&self) -> impl tracing::field::Value {
        tracing::field::display(self.clone())
    }
}

stored_as!(Text(String): ProjectId, ProjectId::to_string, |text| ProjectId::parse(&text));

pub struct ProjectRow {
    pub id: ProjectId,
    pub name: String,
    pub created_at: Time,
    pub run: i64,
    /// Calls parked in this run.
    pub misses: u64,
    /// Calls that were parked when this run began.
    pub carried: u64,
    /// Different calls that the answerer has taken in this run.
    pub taken: u64,
    /// Whether somebody set `include_params`, even to the default.
    pub chose_params: bool,
    pub settings: String,
}

const SELECT: &str = "SELECT id, name, created_at, run, misses, carried, taken, chose_params, settings FROM projects";

fn read(row: &mut Row) -> Result<ProjectRow> {
    Ok(ProjectRow {
        id: row.column()?,
        name: row.json()?,
        created_at: row.column()?,
        run: row.column()?,
        misses: row.column()?,
        carried: row.column()?,
        taken: row.column()?,
        chose_params: row.column()?,
        settings: row.column()?,
    })
}

impl Db {
    pub async fn project(&mut self, id: &ProjectId) -> Result<Option<ProjectRow>> {
        self.first(&format!("{SELECT} WHERE id = $1"), params![id], read).await
    }

    pub async fn projects(&mut self, only: Option<&ProjectId>, page: Page) -> Result<Vec<ProjectRow>> {
        let (rest, params) = Filter::default().and("id = ?", only).paged("id", page);
        self.all(&format!("{SELECT} {rest}"), params, read).await
    }

    pub async fn projects_with_parked_calls(&mut self) -> Result<Vec<ProjectRow>> {
        let parked = "SELECT 1 FROM pending WHERE status = 'pending' AND project = projects.id LIMIT 1";
        self.all(&format!("{SELECT} WHERE ({parked}) = 1"), params![], read).await
    }
}

impl Tx {
    /// False when the id is taken.
    pub async fn create_project(&mut self, id: &ProjectId, name: &str, settings: &impl Serialize) -> Result<bool> {
        let sql = "INSERT INTO projects (id, name, created_at, run, misses, settings) VALUES ($1, $2, $3, 1, 0, $4) \
                   ON CONFLICT (id) DO NOTHING";
        Ok(self.run(sql, params![id, json(name)?, Time::now(), json(settings)?]).await? == 1)
    }

    pub async fn update_project(&mut self, id: &ProjectId, name: &str, settings: &impl Serialize) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        let sql = "UPDATE projects SET name = $2, settings = $3 WHERE id = $1";
        self.run(sql, params![id, json(name)?, json(settings)?]).await.map(drop)
    }

    /// Its entries, parked calls and tokens go with it. Its audit events stay.
    pub async fn delete_project(&mut self, id: &ProjectId) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        self.announce(Change::Tokens);
        self.run("DELETE FROM calls WHERE project = $1", params![id]).await?;
        self.run("DELETE FROM projects WHERE id = $1", params![id]).await.map(drop)
    }

    pub async fn start_run(&mut self, id: &ProjectId) -> Result<()> {
        self.announce(Change::Project(id.clone()));
        let sql = "UPDATE projects SET run = run + 1, misses = 0, taken = 0, \
                   carried = (SELECT COUNT(*) FROM pending WHERE status = 'pending' AND project = $1) WHERE id = $1";
        self.run(sql, params![id]).await?;
        self.reset_sample_counts(id).await
    }

    pub async fn set_chose_params(&mut self, id: &ProjectId, chose: bool) -> Result<()> {
        self.run("UPDATE projects SET chose_params = $2 WHERE id = $1", params![id, chose]).await.map(drop)
    }

    pub async fn count_misses(&mut self, id: &ProjectId, more: u64) -> Result<()> {
        self.run("UPDATE projects SET misses = misses + $2 WHERE id = $1", params![id, more]).await.map(drop)
    }
}
