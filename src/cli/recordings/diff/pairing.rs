//! Which entry or alias of one directory is for the same request as which of the other. Ids say
//! nothing, and each directory has keys of its own, so requests are keyed afresh.

use std::collections::{HashMap, VecDeque};

use crate::bundle::Collection;
use crate::bundle::format::BundledEntry;
use crate::call::{Id, Key, Keying, Request, Time};
use crate::cli::recordings::changes::Outline;
use crate::model::Settings;
use crate::wire::{Problem, Result};

/// An entry or an alias, without its request.
pub struct Item {
    pub id: Id,
    /// The entry that serves it.
    pub entry: Id,
    pub last_message: String,
    /// Of an entry's first answer.
    pub preview: Option<String>,
    /// Equal where what two entries serve is.
    pub answers: [u8; 32],
    created_at: Option<Time>,
    keys: Keys,
}

#[derive(Clone, Copy)]
struct Keys {
    exact: Key,
    as_old: Key,
    as_new: Key,
}

#[derive(Default)]
pub struct Items {
    pub entries: Vec<Item>,
    pub aliases: Vec<Item>,
}

/// It has at least one side.
pub struct Pair {
    pub old: Option<Item>,
    pub new: Option<Item>,
    /// To both directories' settings. Else only one of them takes the two for the same.
    pub is_same_request: bool,
}

impl Pair {
    pub fn only_old(&self) -> Option<Id> {
        self.old
            .as_ref()
            .filter(|_| self.new.is_none())
            .map(|old| old.id)
    }
}

/// All that an entry has but its request, its provenance, its times and its version.
pub fn served(entry: &BundledEntry) -> Outline {
    let mut outline = Outline::of_answers(&entry.responses);
    outline.add("pinned", entry.pinned.to_string());
    outline.add("selection", entry.selection.as_str());
    outline
}

pub struct Keyer<'c> {
    /// `None` where that is the old directory's own, as in one that `semula run` started.
    exact: Option<Keying>,
    old: &'c Collection,
    new: &'c Collection,
}

impl<'c> Keyer<'c> {
    pub fn new(old: &'c Collection, new: &'c Collection) -> Result<Self> {
        let exact = Settings::default().with_all_params();
        let exact = (!exact.makes_the_same_keys_as(&old.settings)).then(|| exact.compile());
        let exact = exact.transpose().map_err(Problem::invalid_settings)?;
        Ok(Self { exact, old, new })
    }

    /// Oldest first: of two for the same request, that is the one that serves.
    pub fn items(&self, collection: &Collection) -> Result<Items> {
        let mut items = Items::default();
        for entry in collection.entries() {
            let (id, entry) = entry?;
            let first = entry.responses.iter().next();
            items.entries.push(Item {
                preview: first.map(|first| first.answer.preview()),
                answers: served(&entry).digest(),
                ..self.item(id, id, entry.created_at, &entry.request)
            });
        }
        for alias in collection.aliases() {
            let (id, alias) = alias?;
            let item = self.item(id, alias.entry, alias.created_at, &alias.request);
            items.aliases.push(item);
        }
        for items in [&mut items.entries, &mut items.aliases] {
            items.sort_by_key(|item| (item.created_at.unwrap_or(Time(i64::MAX)), item.id));
        }
        Ok(items)
    }

    fn item(&self, id: Id, entry: Id, created_at: Option<Time>, request: &Request) -> Item {
        let key = |keying: &Keying| keying.admit(&mut request.clone()).current;
        let as_old = key(&self.old.keying);
        let as_new = match self.old.settings.makes_the_same_keys_as(&self.new.settings) {
            true => as_old,
            false => key(&self.new.keying),
        };
        Item {
            id,
            entry,
            last_message: request.last_message(),
            preview: None,
            answers: [0; 32],
            created_at,
            keys: Keys {
                exact: self.exact.as_ref().map_or(as_old, key),
                as_old,
                as_new,
            },
        }
    }
}

/// First those that only `old` has, then the rest in the order of `new`.
pub fn pair(old: Vec<Item>, new: Vec<Item>) -> Vec<Pair> {
    // From the closest likeness to the loosest.
    let likenesses: [fn(Keys) -> [Key; 2]; 4] = [
        |keys| [keys.exact; 2],
        |keys| [keys.as_old, keys.as_new],
        |keys| [keys.as_new; 2],
        |keys| [keys.as_old; 2],
    ];
    let alone = |old, new| Pair {
        old,
        new,
        is_same_request: false,
    };
    let mut pairs: Vec<_> = new.into_iter().map(|it| alone(None, Some(it))).collect();
    let mut left: Vec<_> = old.into_iter().map(Some).collect();
    for likeness in likenesses {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for slot in &mut left {
            if let Some(keys) = slot.as_ref().map(|item| likeness(item.keys)) {
                free.entry(keys).or_default().push_back(slot);
            }
        }
        for pair in pairs.iter_mut().filter(|pair| pair.old.is_none()) {
            let Some(ours) = pair.new.as_ref().map(|new| new.keys) else {
                continue;
            };
            let alike = free.get_mut(&likeness(ours));
            pair.old = alike.and_then(|alike| alike.pop_front()?.take());
            pair.is_same_request = pair.old.as_ref().is_some_and(|old| {
                (old.keys.as_old, old.keys.as_new) == (ours.as_old, ours.as_new)
            });
        }
    }
    let removed = left.into_iter().flatten().map(|it| alone(Some(it), None));
    removed.chain(pairs).collect()
}
