//! Slot, claim, run, answer.
