//! Finding out before a run is paid for that its answer could not be kept. It counts only what is
//! certain to be needed, so it refuses no call whose answer might fit.

use crate::call::Request;
use crate::model::Pending;
use crate::service::session::Project;
use crate::store::{Db, EntryFilter};
use crate::wire::Result;

/// Less than the stored form of an empty answer.
const SMALLEST_ANSWER_BYTES: u64 = 80;

pub enum Room {
    Enough,
    /// Runs that are under way may take what is left.
    Promised,
    /// With the cause, for the log.
    None(&'static str),
}

pub async fn room_for(
    db: &mut Db,
    project: &Project,
    call: &Pending,
    request: &Request,
) -> Result<Room> {
    let (id, quotas) = (&project.id, project.quotas);
    if quotas.entries.is_none() && quotas.bytes.is_none() && !project.is_mirrored() {
        return Ok(Room::Enough);
    }
    let recording = db.recording(id, call.key).await?;
    let is_new = recording.is_none() && !project.may_replace_entries();
    let bytes = match recording {
        _ if is_new => SMALLEST_ANSWER_BYTES + db.request_bytes(call.id).await?,
        Some(entry) if entry.responses.get(call.sample).is_none() => SMALLEST_ANSWER_BYTES,
        // It replaces an answer, and may be the shorter of the two.
        _ => 0,
    };
    if !project.mirror_has_room(bytes) {
        return Ok(Room::None("the recordings directory is full"));
    }
    if let Some(most) = quotas.bytes.filter(|_| bytes > 0)
        && db.stored_bytes(id).await? + bytes > most
    {
        return Ok(Room::None("SEMULA_QUOTA_BYTES is spent"));
    }
    if let Some(most) = quotas.entries.filter(|_| is_new) {
        let entries = db.count_entries(id, &EntryFilter::default()).await?;
        let more = if request.is_embedding() {
            request.messages.len() as u64
        } else {
            1
        };
        if entries + more > most {
            return Ok(Room::None("SEMULA_QUOTA_ENTRIES is spent"));
        }
        if entries + more + db.count_running(id).await? > most {
            return Ok(Room::Promised);
        }
    }
    Ok(Room::Enough)
}
