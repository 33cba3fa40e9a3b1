//! Unit tests of what the commands print.

mod report;
