//! Reading files, and telling who can change them.

use std::os::unix::fs::{MetadataExt, symlink};

use super::*;
use crate::policy::files::{others_can_write, owned_by_root, read};

#[test]
fn whoever_can_write_anything_on_the_way_can_change_the_file() {
    let machine = Machine::new();
    let user = machine.path("").metadata().unwrap().uid();
    let exposed = |name: &str| others_can_write(&machine.path(name), user);
    for (mode, expected) in [(0o644, false), (0o664, true), (0o646, true), (0o1666, true)] {
        machine.chmod("key", mode);
        assert_eq!(exposed("key"), expected, "{mode:o}");
    }
    symlink("../bin/ok", machine.path("run/hop")).unwrap();
    symlink("run/hop", machine.path("link")).unwrap();
    symlink("bin/shared", machine.path("to-shared")).unwrap();
    symlink("circle", machine.path("circle")).unwrap();
    assert!(!exposed("link") && exposed("to-shared") && exposed("circle") && exposed("absent"));
    machine.chmod("run", 0o777);
    assert!(exposed("link"), "the directory of a link in the middle");
    machine.chmod("run", 0o1777);
    assert!(
        !exposed("link"),
        "nobody else can replace our link in a sticky directory"
    );
    assert!(exposed("run"), "but anyone can add a file to it");
}

#[test]
fn a_file_of_another_user_is_theirs_to_change() {
    let machine = Machine::new();
    if rustix::process::geteuid().is_root() {
        std::os::unix::fs::chown(machine.path("bin"), Some(4242), None).unwrap();
    }
    let (program, owner) = (
        machine.path("bin/ok"),
        machine.path("bin").metadata().unwrap().uid(),
    );
    assert!(others_can_write(&program, owner + 1) && !others_can_write(&program, owner));
    assert!(!owned_by_root(&program) && owned_by_root("/bin/sh".as_ref()));
}

#[test]
fn a_file_may_hold_exactly_one_mebibyte() {
    let machine = Machine::new();
    assert_eq!(
        read(&machine.write("full", vec![b'#'; 1 << 20], 0o600))
            .unwrap()
            .len(),
        1 << 20
    );
    assert!(read("/dev/zero".as_ref()).is_err() && read(&machine.path("run")).is_err());
}

#[test]
fn a_scripts_first_line_is_read_as_the_kernel_reads_it() {
    let machine = Machine::new();
    let broken = |script: &str| {
        machine.write("bin/script", script, 0o755);
        machine.broken(r#"A_COMMAND=["script"]"#)
    };
    for script in [
        "#! /bin/sh eu\n",
        "#!/usr/bin/env\tpython3\nx",
        "#!/usr/bin/env -S anything",
        "#!/bin/sh",
    ] {
        assert_eq!(broken(script), NONE, "{script}");
    }
    for script in [
        "#!/bin/sh\r\n",
        "#!/usr/bin/env python3\r\n",
        "#!/usr/bin/env absent\n",
        "#!sh\n",
        "#!\n/bin/sh",
    ] {
        assert_eq!(broken(script), ["command-interpreter"], "{script}");
    }
    for script in ["\u{feff}#!/bin/sh\n", "\n#!/bin/sh\n", ""] {
        assert_eq!(broken(script), ["command-no-shebang"], "{script}");
    }
}
