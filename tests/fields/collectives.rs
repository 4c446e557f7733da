//! Operations on a field over the ranks of a group.
