//! Reads what object files, their debugging data and Fortran sources say about the user's code.

pub mod dwarf;
pub mod elf;
pub mod fortran_source;
pub mod imports;
