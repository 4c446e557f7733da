//! Shaped arrays, fields and two-way coupling.

mod arrays;
mod collectives;
mod control;
mod files;
mod placement;
mod saving;
mod steps;
mod transfers;
mod two_way;
