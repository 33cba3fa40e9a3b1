//! HTTP: translation only.

mod dialect;
