//! Settings become facts, rules judge them, and only a clean verdict yields an approval.
