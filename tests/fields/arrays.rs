//! Shaped arrays in the language.
