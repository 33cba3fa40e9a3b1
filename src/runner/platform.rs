//! The calls that only Linux has. Elsewhere a run is held by its process group and the lifeline
//! alone.

pub use system::*;

/// False if the kernel does not say. Ask before catching the signal, which ends its being ignored.
pub fn is_ignored(signal: i32) -> bool {
    ignored_signals().is_some_and(|ignored| has_signal(ignored, signal))
}

pub fn has_signal(set: u128, signal: i32) -> bool {
    (set >> (signal - 1)) & 1 == 1
}

#[cfg(target_os = "linux")]
mod system {
    use std::path::PathBuf;
    use std::{fs, io};

    use rustix::process::{self, DumpableBehavior, Pid, Signal};

    /// Closes `/proc/<pid>/environ`, `mem` and `fd`, ptrace and core dumps to everyone but root.
    pub fn hide_own_memory() -> io::Result<()> {
        Ok(process::set_dumpable_behavior(
            DumpableBehavior::NotDumpable,
        )?)
    }

    /// A descendant whose parent dies becomes our child, whatever session it has moved to.
    pub fn adopt_orphans() -> io::Result<()> {
        Ok(process::set_child_subreaper(Some(process::getpid()))?)
    }

    pub fn stop_when_parent_dies() -> io::Result<()> {
        Ok(process::set_parent_process_death_signal(Some(
            Signal::TERM,
        ))?)
    }

    /// The running image, even after an upgrade has replaced the file.
    pub fn own_executable() -> PathBuf {
        PathBuf::from("/proc/self/exe")
    }

    /// Bit `n - 1` is set if signal `n` is ignored. `None` if the kernel does not say, as gVisor.
    pub fn ignored_signals() -> Option<u128> {
        let status = fs::read("/proc/self/status").ok()?;
        String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
    }

    /// Every child and perhaps more: a hint, which the caller checks with the kernel.
    pub fn possible_children() -> Vec<Pid> {
        let lists: Vec<String> = numbered_entries("/proc/self/task")
            .filter_map(|thread| {
                fs::read_to_string(format!("/proc/self/task/{thread}/children")).ok()
            })
            .collect();
        if lists.is_empty() {
            // A kernel built without those lists.
            return numbered_entries("/proc").collect();
        }
        lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .filter_map(parse_pid)
            .collect()
    }

    fn numbered_entries(directory: &str) -> impl Iterator<Item = Pid> {
        fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| parse_pid(entry.file_name().to_str()?))
    }

    fn parse_pid(digits: &str) -> Option<Pid> {
        Pid::from_raw(digits.parse::<u32>().ok()?.try_into().ok()?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::path::PathBuf;

    pub fn hide_own_memory() -> io::Result<()> {
        Ok(())
    }

    pub fn adopt_orphans() -> io::Result<()> {
        Ok(())
    }

    pub fn stop_when_parent_dies() -> io::Result<()> {
        Ok(())
    }

    pub fn own_executable() -> PathBuf {
        std::env::current_exe().unwrap_or_default()
    }

    pub fn ignored_signals() -> Option<u128> {
        Some(0)
    }

    pub fn possible_children() -> Vec<rustix::process::Pid> {
        Vec::new()
    }
}
