//! Why the probe's stand-in did not run, in fixed words: bubblewrap's own may quote the command.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(
        "bubblewrap does not know one of its options. Install version 0.8.0 or later, and put it \
         first on PATH."
    )]
    TooOld,
    #[error(
        "the kernel refuses the namespaces that bubblewrap needs. Allow user namespaces: by the \
         sysctl user.max_user_namespaces; on Ubuntu, by an AppArmor profile for bwrap; in a \
         container, by its seccomp profile; under systemd, as in examples/semula.service."
    )]
    Namespaces,
    #[error(
        "bubblewrap cannot mount a /proc of its own, because parts of this one are covered. Start \
         a container with --security-opt systempaths=unconfined; under systemd, see \
         examples/semula.service."
    )]
    Proc,
    #[error(
        "the probe cannot make its own files and sockets. Check that TMPDIR has room, and that \
         loopback is up."
    )]
    NoBait,
    #[error("the probe's stand-in, which is this program, did not start or did not report.")]
    Other,
}

impl Cause {
    pub fn of(stderr: &[u8]) -> Self {
        const SIGNS: [(&str, Cause); 6] = [
            ("Unknown option", Cause::TooOld),
            ("mount proc", Cause::Proc),
            ("namespace", Cause::Namespaces),
            // These come when a namespace is made and then has no rights, as under AppArmor.
            ("uid map", Cause::Namespaces),
            ("loopback: ", Cause::Namespaces),
            ("make / slave", Cause::Namespaces),
        ];
        let text = String::from_utf8_lossy(stderr);
        let found = SIGNS.into_iter().find(|(sign, _)| text.contains(sign));
        found.map_or(Self::Other, |(_, cause)| cause)
    }
}
