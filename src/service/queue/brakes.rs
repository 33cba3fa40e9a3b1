//! What keeps the answerer from parked calls just now, for those who wait or watch.

use crate::model::{Allowance, Brakes, Ceiling};
use crate::service::session::Project;
use crate::store::Db;
use crate::wire::Result;

pub async fn brakes(db: &mut Db, project: &Project) -> Result<Brakes> {
    let settings = &project.settings;
    let has_limit = settings.max_misses.or(settings.max_failures).is_some();
    let Some(taker) = project.taker.filter(|_| has_limit) else {
        return Ok(Brakes::default());
    };
    let Some(stored) = db.project(&project.id).await? else {
        return Ok(Brakes::default());
    };
    let ceiling = match Allowance::of(&stored, settings.max_misses).exceeded_by_queue() {
        Some(most) => db.ceiling(taker, &project.id, most).await?,
        None => Ceiling::default(),
    };
    let pause = stored.breaker.pause(settings.max_failures);
    Ok(Brakes { ceiling, pause })
}
