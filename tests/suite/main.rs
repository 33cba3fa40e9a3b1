//! The black-box suite: every test drives the built binary.
