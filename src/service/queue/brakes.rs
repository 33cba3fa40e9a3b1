//! What keeps the answerer from parked calls just now, for those who wait or watch.

use super::breaker::pause;
use super::ceiling::ceiling;
use crate::model::Brakes;
use crate::service::session::Project;
use crate::store::Db;
use crate::wire::Result;

pub async fn brakes(db: &mut Db, project: &Project) -> Result<Brakes> {
    Ok(Brakes {
        ceiling: ceiling(db, project).await?,
        pause: pause(db, project).await?,
    })
}
