//! Shaped arrays and fields between groups.
