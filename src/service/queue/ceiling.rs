//! Applying a project's `max_misses`. The arithmetic is in `model/ceiling.rs`.

use crate::model::{Allowance, StoredProject};
use crate::service::session::Project;
use crate::wire::{Code, Problem};

/// The refusal of a call that would park more calls than the run has left.
pub fn refuse_misses(project: &Project, stored: &StoredProject, misses: u64) -> Option<Problem> {
    let most = Allowance::of(stored, project.settings.max_misses).passed_by(misses)?;
    let cause = format!(
        "This call has no recording, and this run of project '{}' has used {} of its {most} \
         misses.",
        stored.id, stored.misses
    );
    Some(over_ceiling(project, &cause))
}

/// The refusal of every miss, where the site has come to require a ceiling that the project lacks.
pub fn refuse_without_ceiling(project: &Project) -> Option<Problem> {
    project.lacks_ceiling.then(|| {
        let id = &project.id;
        let message = format!(
            "This call has no recording, and this server's policy lets none be answered \
             while project '{id}' has no max_misses. Set one: semula project settings {id} --set \
             '{{\"max_misses\": 200}}'"
        );
        Problem::new(Code::MISS_CEILING, message)
    })
}

pub fn over_ceiling(project: &Project, cause: &str) -> Problem {
    Problem::new(
        Code::MISS_CEILING,
        format!("{cause} {}", project.how_to_pass_ceiling),
    )
}
