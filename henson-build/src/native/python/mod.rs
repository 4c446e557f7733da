//! Builds Python's scripts into the executable, as C strings that the runtime is handed.

pub mod scripts;
pub mod steps;
