//! What a file of the command cannot run without: its virtualenv, its `node_modules`, or its
//! interpreter's library. `[programs]` in `policy/confinement.toml` says how each is recognised.

use std::path::{Path, PathBuf};

use crate::policy::files::{self, Step};
use crate::policy::profile::Package;
use crate::policy::settings::Reader;

/// The file and all that it brings with it. Some of these paths may not exist.
pub fn of(reader: &Reader, file: &Path) -> Vec<PathBuf> {
    let mut needed = vec![file.to_owned()];
    let mut done = 0;
    while let Some(path) = needed.get(done).cloned() {
        done += 1;
        if path.is_file() {
            for more in brought_by(reader, &path) {
                if !needed.contains(&more) {
                    needed.push(more);
                }
            }
        }
    }
    needed
}

fn brought_by(reader: &Reader, file: &Path) -> Vec<PathBuf> {
    let programs = &reader.policy.programs;
    let real = file.canonicalize().unwrap_or_default();
    // A virtualenv's python is a link to a file elsewhere, so each link on the way counts.
    let links = files::detours(file)
        .into_iter()
        .filter_map(|step| match step {
            Step::Link { at, .. } => Some(at),
            Step::Up { .. } => None,
        });
    let names: Vec<PathBuf> = links.chain([real.clone()]).collect();

    let mut brought = Vec::new();
    for prefix in names.iter().filter_map(|name| prefix_of(name)) {
        for installation in &programs.installations {
            if prefix.join(&installation.marker).exists() {
                brought.extend(installation.parts.iter().map(|part| prefix.join(part)));
            }
        }
        brought.extend(base_python(prefix));
    }
    if programs.interpreter(&real).is_some() {
        brought.extend(prefix_of(&real).map(|prefix| prefix.join("lib")));
    }
    let is_tree = |above: &&Path| programs.package_trees.iter().any(|it| above.ends_with(it));
    brought.extend(real.ancestors().filter(is_tree).last().map(Path::to_owned));
    let is_for_it = |it: &&Package| {
        real.extension()
            .is_some_and(|end| it.endings.iter().any(|it| end == it.as_str()))
    };
    for name in programs
        .packages
        .iter()
        .filter(is_for_it)
        .flat_map(|it| &it.parts)
    {
        let mut candidates = real.ancestors().map(|above| above.join(name));
        brought.extend(candidates.find(|path| path.exists()));
    }
    brought
}

/// `DIR`, for a file in `DIR/bin`.
fn prefix_of(file: &Path) -> Option<&Path> {
    file.parent().filter(|bin| bin.ends_with("bin"))?.parent()
}

/// The Python that a virtualenv was made from. One that has copies and not links needs it too.
fn base_python(prefix: &Path) -> Option<PathBuf> {
    let file = Some(prefix.join("pyvenv.cfg")).filter(|file| file.is_file())?;
    let text = files::decode(&files::read(&file).ok()?).ok()?;
    let mut settings = text.lines().filter_map(|line| line.split_once('='));
    let (_, home) = settings.find(|(name, _)| name.trim() == "home")?;
    Some(prefix.join(home.trim()).join("python3"))
}
