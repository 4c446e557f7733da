//! `receive` as a statement, and `break`.
