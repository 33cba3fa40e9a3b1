//! Finding entries by their text. What a later pattern hides is still stored, and a search must not
//! give it away.

use crate::model::{Entry, Page};
use crate::service::session::Project;
use crate::service::threads::slow_work;
use crate::store::{EntryFilter, PAGE_BYTES, Store};
use crate::wire::Result;

/// How many entries show the text, and one page of them. The database finds those that store it.
pub async fn search(
    store: &Store,
    project: &Project,
    filter: &EntryFilter,
    text: &str,
    page: Page,
) -> Result<(u64, Vec<Entry>)> {
    // Stored text is JSON, so the text is spelt as JSON too.
    let quoted = crate::call::json::string_literal(text).to_lowercase();
    let needle = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    let size_if_shown = |entry: &Entry| {
        let responses = entry.recording.responses.plainest();
        let texts = [
            serde_json::to_string(&project.shown_of(entry)).ok()?,
            serde_json::to_string(&responses).ok()?,
        ];
        texts
            .iter()
            .any(|text| text.to_lowercase().contains(needle))
            .then(|| texts.iter().map(String::len).sum::<usize>() as u64)
    };
    let (mut total, mut bytes, mut listed, mut after) = (0, 0, Vec::new(), None);
    loop {
        let stored = store
            .read()
            .await?
            .entries_after(&project.id, filter, after)
            .await?;
        let Some(last) = stored.last() else {
            return Ok((total, listed));
        };
        after = Some(last.recording.id);
        let shown = slow_work(|| {
            stored
                .into_iter()
                .filter_map(|entry| Some((size_if_shown(&entry)?, entry)))
                .collect::<Vec<_>>()
        });
        for (size, entry) in shown.await? {
            total += 1;
            if total > page.offset.into() && listed.len() < page.limit as usize {
                bytes += size;
                listed.extend((listed.is_empty() || bytes <= PAGE_BYTES).then_some(entry));
            }
        }
    }
}
