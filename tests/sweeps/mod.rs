//! Sweeps: installed programs, decks and tables.

mod executables;
mod python;
mod tables;
