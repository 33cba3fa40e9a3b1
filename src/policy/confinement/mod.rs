//! `SEMULA_ANSWERER_CONFINE` and `SEMULA_ANSWERER_READ`: what a confined run will see, whether it
//! may see that, and the bubblewrap options that bring it about.

mod bubblewrap;
mod needs;
mod view;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::command_files::CommandFile;
use super::facts::{Fact, Place};
use super::names::{COMMAND, CONFINE, ENV, HOME, READ};
use super::profile::{Profile, UNCONFINED};
use super::settings::{Reader, comma_list};
use super::{Confinement, Private, Sandbox, files};
use view::View;

/// The two settings, as far as they can be read without the command.
pub struct Choice<'a> {
    profile: Option<(&'a str, &'a Profile)>,
    read: Vec<PathBuf>,
}

impl Choice<'_> {
    pub fn is_confined(&self) -> bool {
        self.profile.is_some()
    }
}

/// `None` for an unknown profile, which must never be taken for no profile.
pub fn choose<'a>(reader: &mut Reader<'a>) -> Option<Choice<'a>> {
    let (env, policy) = (reader.env, reader.policy);
    let profile = reader.parsed(CONFINE, |text| {
        let name = text.to_ascii_lowercase();
        let known = policy.profiles.get_key_value(&name);
        (known.is_some() || name == UNCONFINED)
            .then_some(known.map(|(name, profile)| (name.as_str(), profile)))
    });
    let listed = reader.text(READ).map(|_| env.paths(READ));
    reader.show(READ, if listed.is_some() { "set" } else { "unset" });

    let profile = profile?;
    if profile.is_none() && listed.is_some() {
        reader.unused(READ);
    }
    let inherits_home = |home: String| home.eq_ignore_ascii_case("inherit");
    if profile.is_some() && env.plain(HOME).is_some_and(inherits_home) {
        reader.unused(HOME);
    }
    let read = listed.iter().flatten().map(|path| env.absolute(path));
    Some(Choice {
        profile,
        read: read.collect(),
    })
}

/// Notes the facts of confining this command. `None` if it is to be confined and cannot be.
pub fn read(
    reader: &mut Reader,
    choice: &Choice,
    argv: &[String],
    command_files: &[CommandFile],
    private: &Private,
) -> Option<Confinement> {
    let (policy, place) = (reader.policy, Place::setting(CONFINE));
    let own_options = bubblewrap::count_options(&policy.bubblewrap, argv);
    let Some((name, profile)) = choice.profile else {
        reader
            .facts
            .text(Fact::AnswererConfinement, &place, UNCONFINED);
        return Some(own_options.map_or(Confinement::None, Confinement::ByHand));
    };
    let facts = &mut reader.facts;
    facts.text(Fact::AnswererConfinement, &place, name);
    facts.flag(Fact::ConfinementNetwork, &place, profile.network);
    facts.flag(
        Fact::ConfinementNested,
        &Place::item(COMMAND, 0),
        own_options.is_some(),
    );

    let mut view = View::default();
    let with_network = policy.paths.network.iter().filter(|_| profile.network);
    for path in policy.paths.system.iter().chain(with_network) {
        show(reader, &mut view, private, path, &place);
    }
    let system = view.clone();
    let of_the_profile = profile.read.iter().map(|path| (place.clone(), path));
    let listed = choice.read.iter().enumerate();
    for (place, path) in of_the_profile.chain(listed.map(|(at, it)| (Place::item(READ, at), it))) {
        let is_usable = show(reader, &mut view, private, path, &place);
        reader
            .facts
            .flag(Fact::ConfinementReadUsable, &place, is_usable);
        reader.facts.path(Fact::AnswererRead, &place, path);
    }
    for file in command_files {
        for path in needs::of(reader, &file.path) {
            if !system.shows(&path) && show(reader, &mut view, private, &path, &file.place) {
                reader.facts.path(Fact::AnswererRead, &file.place, &path);
            }
        }
    }
    note_unseen(reader, &view, argv);

    let mounts = view.options();
    reader.facts.number(
        Fact::ConfinementMounts,
        &Place::setting(READ),
        mounts.len() as f64,
    );
    Some(Confinement::Profile(Sandbox {
        profile: name.to_owned(),
        has_network: profile.network,
        bubblewrap: bubblewrap::find(reader)?,
        options: bubblewrap::options(&policy.bubblewrap, profile, mounts.concat()),
    }))
}

/// Makes a path visible, and notes what that gives away. False if it cannot be made visible.
fn show(reader: &mut Reader, view: &mut View, private: &Private, path: &Path, at: &Place) -> bool {
    let paths = &reader.policy.paths;
    let is_usable = |real: &PathBuf| {
        (real.is_file() || real.is_dir())
            && files::is_readable(real)
            && !paths.is_own(path)
            && !paths.is_own(real)
    };
    let Some(real) = path.canonicalize().ok().filter(is_usable) else {
        return false;
    };
    let mut shown = private.shown_by(&real);
    // The system's directories are too large to search at each start, and only root changes them.
    if !paths.system.iter().any(|system| real.starts_with(system)) {
        shown.extend(private.found_in(&real));
    }
    for thing in BTreeSet::from_iter(shown) {
        reader.facts.text(Fact::ConfinementShows, at, thing.name());
    }
    view.add(path, real);
    true
}

/// Arguments and passed variables that name something which stays hidden.
fn note_unseen(reader: &mut Reader, view: &View, argv: &[String]) {
    let (env, paths) = (reader.env, &reader.policy.paths);
    let arguments = argv.iter().enumerate();
    let arguments = arguments.map(|(index, text)| (Place::item(COMMAND, index), text.clone()));
    let passed = comma_list(&env.plain(ENV).unwrap_or_default());
    // A run's own HOME and TMPDIR replace whatever is passed.
    let variables = (passed.iter().enumerate())
        .filter(|(_, name)| !["HOME", "TMPDIR"].contains(&name.as_str()))
        .filter_map(|(index, name)| Some((Place::item(ENV, index), env.plain(name)?)));
    let is_unseen = |path: &Path| {
        let has_its_own = paths.is_own(path) || paths.shared.iter().any(|shared| shared == path);
        let is_path = path.is_absolute() && path.parent().is_some() && path.exists();
        is_path && !has_its_own && !view.shows(path)
    };
    for (place, text) in arguments.chain(variables) {
        // As in key="/a b", or in a line for `sh -c`.
        let values = text.split(['=', '"', '\'']);
        let mut words = values.flat_map(|value| value.split(' ').chain([value]));
        if words.any(|word| is_unseen(word.as_ref())) {
            reader.facts.fault(Fact::ConfinementUnseenPath, &place);
        }
    }
}
