//! The operator's bubblewrap: which file it is, whether it can work here, and its options.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::policy::facts::{Fact, Place};
use crate::policy::names::CONFINE;
use crate::policy::profile::{Bubblewrap, Profile};
use crate::policy::settings::Reader;
use crate::policy::{SecretBytes, command_files, executable, files};

const PROGRAM: &str = "bwrap";
/// Far more than any build of it has.
const MOST_BYTES: usize = 16 << 20;

/// Finds it on `PATH`, and has it judged as a program of the command.
pub fn find(reader: &mut Reader) -> Option<PathBuf> {
    let (env, place) = (reader.env, Place::setting(CONFINE));
    let program = env.find_program(PROGRAM).map(PathBuf::from);
    reader
        .facts
        .flag(Fact::BubblewrapFound, &place, program.is_some());
    let program = program?;
    executable::note_executable(reader, &program, &place);
    command_files::note(reader, &program, &place);

    // The check runs nothing, so it looks for the option's name. A script is left to the probe.
    let option = reader.policy.bubblewrap.newest_option.as_bytes();
    if let Some(binary) = files::head(&program, MOST_BYTES).filter(|it| executable::is_elf(it)) {
        let has_option = binary.windows(option.len()).any(|text| text == option);
        reader
            .facts
            .flag(Fact::BubblewrapRecent, &place, has_option);
    }

    let is_off = |name| env.kernel_setting(name) == Some(0);
    let is_refused = is_off("user/max_user_namespaces")
        || env.user != 0 && is_off("kernel/unprivileged_userns_clone");
    reader
        .facts
        .flag(Fact::NamespacesAllowed, &place, !is_refused);
    Some(program)
}

/// All that comes before `--` and the command.
pub fn options(table: &Bubblewrap, profile: &Profile, mounts: Vec<OsString>) -> Vec<SecretBytes> {
    let size = profile.scratch_bytes.to_string();
    let fill = |option: &String| OsString::from(option.replace("{scratch_bytes}", &size));
    let with_network = table.with_network.iter().filter(|_| profile.network);
    let first = table.first.iter().chain(with_network).map(fill);
    let all = first.chain(mounts).chain(table.last.iter().map(fill));
    all.map(|option| option.into_vec().into()).collect()
}

/// If the command is a hand-written bubblewrap, how many of its arguments are bubblewrap's options.
pub fn count_options(table: &Bubblewrap, argv: &[String]) -> Option<usize> {
    let (program, arguments) = argv.split_first()?;
    let program = Path::new(program);
    let real = program.canonicalize().unwrap_or_default();
    if !program.ends_with(PROGRAM) && !real.ends_with(PROGRAM) {
        return None;
    }
    let by_values = [&table.one_value, &table.two_values, &table.three_values];
    let is_option = |argument: &&String| argument.starts_with("--") && *argument != "--";
    let mut count = 0;
    while let Some(option) = arguments.get(count).filter(is_option) {
        let listed = by_values.iter().position(|list| list.contains(option));
        count += 1 + listed.map_or(0, |index| index + 1);
    }
    Some(count.min(arguments.len()))
}
