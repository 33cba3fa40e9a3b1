//! A server's stderr: a bounded queue and one thread that writes it, so that nothing else waits for
//! a reader that has stopped. Until [`start`], text is written at once.

use std::io::{self, Write};
use std::mem::take;
use std::os::fd::AsFd;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// How many log lines may wait, besides those that the thread has taken. Each is short: no
/// loggable type holds free text.
const MOST_LINES: usize = 10_000;
/// Part of the 5 s in which a server has to exit.
const TIME_TO_FLUSH: Duration = Duration::from_millis(500);

struct Queue {
    lines: Vec<Vec<u8>>,
    is_started: bool,
    is_writing: bool,
    dropped: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    lines: Vec::new(),
    is_started: false,
    is_writing: false,
    dropped: 0,
});
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `tell` is given the number of lines that were dropped, once stderr takes lines again.
pub(super) fn start(tell: fn(u64)) {
    let mut queue = queue();
    queue.is_started = queue.is_started
        || std::thread::Builder::new()
            .spawn(move || write_for_ever(tell))
            .is_ok();
}

pub(super) fn dropped() -> u64 {
    queue().dropped
}

/// Takes one whole log line in each write, and never waits.
pub(super) struct Lines;

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        send(line, MOST_LINES);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For the few messages that are not log lines, and may be the last. Each follows the lines before
/// it, even in a full queue.
pub fn say(text: &str) {
    if !text.is_empty() {
        send(text.as_bytes(), usize::MAX);
    }
    flush();
}

/// Waits a short while for the queue to be written.
pub fn flush() {
    let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
    drop(CHANGED.wait_timeout_while(queue(), TIME_TO_FLUSH, is_busy));
}

fn send(line: &[u8], room: usize) {
    let mut queue = queue();
    if !queue.is_started {
        drop(queue);
        let _ = write_whole(io::stderr(), line);
    } else if queue.lines.len() < room {
        queue.lines.push(line.to_vec());
        CHANGED.notify_all();
    } else {
        queue.dropped += 1;
    }
}

fn write_for_ever(tell: fn(u64)) {
    let (mut told, mut works) = (0, true);
    loop {
        // Not while writes fail, or each telling would be one more line to tell of.
        let untold = |queue: &Queue| if works { queue.dropped - told } else { 0 };
        let (lines, untold) = {
            let mut queue = queue();
            while queue.lines.is_empty() && untold(&queue) == 0 {
                queue.is_writing = false;
                CHANGED.notify_all();
                queue = CHANGED.wait(queue).unwrap_or_else(PoisonError::into_inner);
            }
            queue.is_writing = true;
            (take(&mut queue.lines), untold(&queue))
        };
        if untold > 0 {
            tell(untold);
            told += untold;
        }
        // A write for each line, which a pipe keeps whole among another process's output.
        for line in lines {
            works = write_whole(io::stderr(), &line).is_ok();
            queue().dropped += u64::from(!works);
        }
    }
}

/// Also waits on a stream that another process has made non-blocking, as Node does.
pub fn write_whole(stream: impl AsFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = bytes.get(written..).unwrap_or_default(),
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
