//! Keeping glibc's allocator from holding on to memory.
//!
//! It gives each thread an arena, and an arena keeps the most that it ever held. Large requests are
//! parsed on whichever thread is free, so their cost would be multiplied by the number of threads.
//! Without `unsafe`, the only way to change that is the environment at a process's start.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::SIGPIPE;

use crate::policy::Environment;

/// Two arenas; blocks from 1 MiB go straight back to the kernel; and so does a free end of 8 MiB.
/// Each thread keeps 64 small blocks of a size, so that it seldom waits for an arena's lock.
const TUNABLES: &str = "glibc.malloc.arena_max=2:glibc.malloc.mmap_threshold=1048576:\
                        glibc.malloc.trim_threshold=8388608:glibc.malloc.tcache_count=64";
/// glibc removes its own variable from a privileged program, so that cannot tell that we are done.
const DONE: &str = "MALLOC_TUNED";

/// Replaces this process with itself, once. Call it before anything is read or started. If that
/// fails, the server only needs more memory.
pub fn restart_tuned() {
    let environment = Environment::from_process();
    if !cfg!(target_env = "gnu") || environment.plain(DONE).is_some() {
        return;
    }
    let mut arguments = std::env::args_os();
    // Not `/proc/self/exe`, after which `ps` would call the server "exe".
    let (Ok(program), Some(name)) = (std::env::current_exe(), arguments.next()) else {
        return;
    };
    // Started by way of the dynamic loader, which then counts as the program.
    if program
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    {
        return;
    }
    // The operator's come last, and so win.
    let theirs = environment.plain("GLIBC_TUNABLES").unwrap_or_default();
    let _ = Command::new(program)
        .arg0(name)
        .args(arguments)
        .env("GLIBC_TUNABLES", format!("{TUNABLES}:{theirs}"))
        .env(DONE, "1")
        .exec();
    // The attempt has put SIGPIPE back to its default, which is to kill.
    let _ = signal_hook::flag::register(SIGPIPE, Arc::new(AtomicBool::new(false)));
}
