//! Unit tests of the log, the terminal escaper and the tripwire.

mod log;
mod terminal;
mod tripwire;
