//! Saving and loading fields in each language.
