//! Permit, validate, store, audit.
