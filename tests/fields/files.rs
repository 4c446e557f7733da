//! The files that `write` makes.
