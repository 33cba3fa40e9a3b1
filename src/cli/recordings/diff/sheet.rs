//! Prints each difference as it is found, since all of them together may not fit in memory.

use serde::Serialize;
use serde_json::json;

use super::pairing::Pair;
use crate::call::Id;
use crate::cli::client::render::line;
use crate::cli::exit;
use crate::cli::recordings::changes::{Change, Kind, Painter};
use crate::cli::recordings::wording::{self, excerpt};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Settings,
    Entry,
    Alias,
}

#[derive(Serialize)]
pub struct Difference<'p> {
    of: Subject,
    kind: Kind,
    old_id: Option<Id>,
    new_id: Option<Id>,
    last_message: Option<&'p str>,
    preview: Option<&'p str>,
    /// For an added entry: the removed one that `changes` compares it with.
    pub like: Option<Id>,
    pub changes: Vec<Change>,
}

impl<'p> Difference<'p> {
    pub fn of_settings(changes: Vec<Change>) -> Self {
        Self {
            of: Subject::Settings,
            kind: Kind::Changed,
            old_id: None,
            new_id: None,
            last_message: None,
            preview: None,
            like: None,
            changes,
        }
    }

    pub fn of(subject: Subject, pair: &'p Pair) -> Self {
        let (old, new) = (pair.old.as_ref(), pair.new.as_ref());
        Self {
            of: subject,
            kind: match (old, new) {
                (None, _) => Kind::Added,
                (_, None) => Kind::Removed,
                _ => Kind::Changed,
            },
            old_id: old.map(|item| item.id),
            new_id: new.map(|item| item.id),
            last_message: new.or(old).map(|item| item.last_message.as_str()),
            preview: new.or(old).and_then(|item| item.preview.as_deref()),
            like: None,
            changes: Vec::new(),
        }
    }

    fn text(&self, painter: Painter) -> String {
        let subject = match self.of {
            Subject::Settings => "settings",
            Subject::Entry => "entry",
            Subject::Alias => "alias",
        };
        let mut heading = match (self.old_id, self.new_id) {
            (None, None) => format!("Changed {subject}"),
            (None, Some(new)) => format!("Added {subject} {new}"),
            (Some(old), None) => format!("Removed {subject} {old}"),
            (Some(old), Some(new)) if old == new => format!("Changed {subject} {new}"),
            (Some(old), Some(new)) => format!("Changed {subject} {new}, which was {old}"),
        };
        heading.extend(
            self.like
                .map(|like| format!(", much like the removed {like}")),
        );
        let mut text = painter.heading(&heading);
        text.extend(
            self.last_message
                .map(|it| format!("  last message: {}\n", excerpt(it))),
        );
        let preview = self.preview.filter(|_| self.changes.is_empty());
        text.extend(preview.map(|it| format!("  answer: {}\n", excerpt(it))));
        text + &painter.changes(&self.changes) + "\n"
    }
}

#[derive(Default, Serialize)]
struct Counts {
    added: usize,
    removed: usize,
    changed: usize,
    unchanged: usize,
}

impl Counts {
    fn text(&self) -> String {
        format!(
            "{} added, {} removed, {} changed, {} unchanged",
            self.added, self.removed, self.changed, self.unchanged
        )
    }
}

pub struct Sheet {
    /// `None` for JSON.
    painter: Option<Painter>,
    differs: bool,
    settings: Counts,
    entries: Counts,
    aliases: Counts,
}

impl Sheet {
    pub fn begin(is_json: bool) -> Self {
        if is_json {
            exit::print("{\"differences\": [");
        }
        Self {
            painter: (!is_json).then(Painter::for_stdout),
            differs: false,
            settings: Counts::default(),
            entries: Counts::default(),
            aliases: Counts::default(),
        }
    }

    /// A pair with no changes is only counted.
    pub fn add(&mut self, difference: Difference) {
        let counts = match difference.of {
            Subject::Settings => &mut self.settings,
            Subject::Entry => &mut self.entries,
            Subject::Alias => &mut self.aliases,
        };
        match difference.kind {
            Kind::Added => counts.added += 1,
            Kind::Removed => counts.removed += 1,
            Kind::Changed if difference.changes.is_empty() => return counts.unchanged += 1,
            Kind::Changed => counts.changed += 1,
        }
        let comma = if self.differs { "," } else { "" };
        exit::print(&match self.painter {
            Some(painter) => difference.text(painter),
            None => format!("{comma}\n  {}", line(&json!(difference).to_string())),
        });
        self.differs = true;
    }

    /// True if there was a difference.
    pub fn finish(self) -> bool {
        let (entries, aliases) = (&self.entries, &self.aliases);
        exit::print(&match self.painter {
            None => format!(
                "\n],\n\"same\": {}, \"entries\": {}, \"aliases\": {}}}\n",
                !self.differs,
                json!(entries),
                json!(aliases)
            ),
            Some(_) if self.differs => format!(
                "Entries: {}.\nAliases: {}.\n{}",
                entries.text(),
                aliases.text(),
                "The settings differ.\n".repeat(self.settings.changed)
            ),
            Some(_) => format!(
                "No differences in {} and {}.\n",
                wording::entries(entries.unchanged),
                wording::aliases(aliases.unchanged)
            ),
        });
        self.differs
    }
}
