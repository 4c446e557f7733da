//! Installed programs, and the keys with which they start.
