//! A kernel that lacks what gVisor may: subreapers, and `SigIgn` in `/proc/self/status`. Here
//! bubblewrap is around semula itself, to take them away.

use std::fs;
use std::process::Command;

use nix::libc;
use serde_json::json;

use crate::containment::arena::path_with_bubblewrap;
use crate::support::{BIN, Setup, StandIn, Webhook, command_with_clean_environment, run};

/// A shell that runs `script`, with semula as `$0`.
fn shell(setup: &Setup, script: &str) -> Command {
    let mut shell = setup.apply_to(command_with_clean_environment("/bin/sh"));
    shell.env("PATH", path_with_bubblewrap());
    shell.args(["-c", script, BIN]);
    shell
}

/// Under a seccomp filter that refuses `PR_SET_CHILD_SUBREAPER` as an unknown option is refused.
fn without_subreapers(setup: &Setup, arguments: &str) -> Command {
    let (load, skip_unless, give) = (0x20_u16, 0x15, 0x06);
    let (number, first_argument) = (0, 16);
    let filter = [
        (load, 0, number),
        (skip_unless, 3, libc::SYS_prctl as u32),
        (load, 0, first_argument),
        (skip_unless, 1, libc::PR_SET_CHILD_SUBREAPER as u32),
        (give, 0, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32),
        (give, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let bytes = filter.map(|(code, skip, operand)| {
        [&code.to_ne_bytes()[..], &[0, skip], &operand.to_ne_bytes()].concat()
    });
    fs::write(setup.dir().join("filter"), bytes.concat()).unwrap();
    let bwrap = "bwrap --die-with-parent --dev-bind / / --seccomp 3";
    shell(setup, &format!("exec {bwrap} \"$0\" {arguments} 3<filter"))
}

#[test]
fn a_server_without_a_command_needs_no_subreaper() {
    let setup = Setup::on_sqlite();
    let server = setup.start_with(&mut without_subreapers(&setup, "serve"));
    server.get("/health").expect(200);

    let webhook = Webhook::replying(200, "from the hook");
    let setup = Setup::on_sqlite().env("SEMULA_ANSWERER_URL", &webhook.url);
    run(&mut without_subreapers(&setup, "run -- true")).exits(0);
    let server = setup.start_with(&mut without_subreapers(&setup, "serve"));
    server.configure(json!({"answerer": true}));
    assert_eq!(server.ask("hello").content(), "from the hook");
}

#[test]
fn without_a_subreaper_nothing_that_has_a_command_starts() {
    let stand_in = StandIn::unique();
    let setup = Setup::on_sqlite().answerer(&stand_in);
    let cause = "the kernel refused PR_SET_CHILD_SUBREAPER";
    for arguments in ["run -- true", "answerer try", "answerer probe"] {
        let refused = run(&mut without_subreapers(&setup, arguments)).exits(1);
        assert!(refused.stderr.contains(cause), "{arguments}: {refused:?}");
    }
    let started = setup.try_start(&mut without_subreapers(&setup, "serve"));
    assert!(started.is_err_and(|log| log.contains(cause)));
    assert_eq!(stand_in.runs(), 0);
}

#[test]
fn a_child_has_default_signal_handling_where_the_kernel_does_not_say_what_is_ignored() {
    let setup = Setup::on_sqlite();
    let real = setup.dir().join("proc");
    fs::create_dir(&real).unwrap();
    fs::write(setup.dir().join("status"), "Name:\tsemula\nThreads:\t1\n").unwrap();
    let command = json!(["grep", "SigIgn", real.join("self/status")]);
    let setup = setup.env("SEMULA_ANSWERER_COMMAND", &command.to_string());
    let script = r#"trap '' HUP INT QUIT USR1 TSTP 40
        exec bwrap --die-with-parent --dev-bind / / --bind /proc "$PWD/proc" --tmpfs /proc \
        --ro-bind status /proc/self/status --symlink "$0" /proc/self/exe "$0" serve"#;
    let server = setup.start_with(&mut shell(&setup, script));
    server.configure(json!({"answerer": true, "fail_fast": true}));
    let reply = server.ask("hello");
    let ignored = reply.content().strip_prefix("SigIgn:\t").unwrap();
    let reserved_by_the_c_library = 0b111 << 31;
    assert_eq!(
        u64::from_str_radix(ignored, 16).unwrap() & !reserved_by_the_c_library,
        0
    );
}
