//! Making and removing a run's directory.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::runner::directory::{RunDirectory, sweep};

fn names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn removal_takes_a_wide_tree_with_awkward_names_and_modes() {
    let root = tempfile::tempdir().unwrap();
    let run = RunDirectory::create(root.path(), &["work"]).unwrap();
    // Numbers are the names that removal itself hands out.
    for branch in ["0", "1", "2", "work/0", "work/1", "work/\n-rf *"] {
        let leaf = run.part(branch).join("0/1/2");
        fs::create_dir_all(&leaf).unwrap();
        fs::write(leaf.join("file"), "").unwrap();
        fs::set_permissions(leaf, Permissions::from_mode(0o000)).unwrap();
    }
    fs::write(run.part("3"), "").unwrap();
    run.remove();
    assert_eq!(names(root.path()), [""; 0]);
}

#[test]
fn removal_follows_no_link_and_changes_no_mode_outside() {
    let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(outside.path().join("precious"), "").unwrap();
    fs::set_permissions(outside.path(), Permissions::from_mode(0o755)).unwrap();
    let run = RunDirectory::create(root.path(), &["work"]).unwrap();
    symlink(outside.path(), run.part("link")).unwrap();
    symlink(outside.path(), run.part("work/link")).unwrap();
    run.remove();
    assert_eq!(
        (names(root.path()).len(), names(outside.path())),
        (0, vec!["precious".to_owned()])
    );
    assert_eq!(
        outside.path().metadata().unwrap().permissions().mode() & 0o777,
        0o755
    );
}

#[test]
fn a_directory_that_was_moved_is_emptied_where_it_is() {
    let root = tempfile::tempdir().unwrap();
    let run = RunDirectory::create(root.path(), &["work"]).unwrap();
    fs::write(run.part("work/history"), "").unwrap();
    fs::rename(
        run.part("work").parent().unwrap(),
        root.path().join("moved"),
    )
    .unwrap();
    run.remove();
    assert_eq!(names(&root.path().join("moved")), [""; 0]);
}

#[test]
fn a_directory_that_cannot_be_completed_is_not_left() {
    let root = tempfile::tempdir().unwrap();
    assert!(RunDirectory::create(root.path(), &["twice", "twice"]).is_err());
    assert_eq!(names(root.path()), [""; 0]);
}

#[test]
fn a_sweep_takes_dead_runs_and_nothing_else() {
    let root = tempfile::tempdir().unwrap();
    let others = ["another-tool-0123456789abcdef", "semula-child-mine"];
    for name in others.iter().chain(&["semula-child-0123456789abcdef"]) {
        fs::create_dir_all(root.path().join(name).join("inside")).unwrap();
    }
    symlink(others[0], root.path().join("semula-child-link456789abcdef")).unwrap();
    fs::write(root.path().join("semula-child-file456789abcdef"), "").unwrap();
    fs::set_permissions(root.path().join(others[0]), Permissions::from_mode(0o755)).unwrap();
    let live = RunDirectory::create(root.path(), &["work"]).unwrap();

    sweep(root.path());

    assert!(
        live.part("work").is_dir() && !root.path().join("semula-child-0123456789abcdef").exists()
    );
    assert!(
        others
            .iter()
            .all(|name| root.path().join(name).join("inside").is_dir())
    );
    assert_eq!(
        root.path()
            .join(others[0])
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o755
    );
    assert_eq!(names(root.path()).len(), 5);
}
