//! The types that the table of keys is made of.

use super::text::Parsed;
use super::value::Value;
use crate::diagnostic::{Diagnostic, list};
use crate::ir::Name;
use std::ops::RangeInclusive;

/// The keys of one kind of declaration, which are stored in a `T`. Tables may share sets of rows.
pub type Table<T> = &'static [&'static [Row<T>]];

pub struct Row<T> {
    pub key: Key,
    /// Structural keys such as `run` have none, because each language has its own syntax for them.
    store: Option<Store<T>>,
}

/// Parses the value of a key, and stores it in its declaration.
type Store<T> = fn(&mut T, &Name, Value) -> Parsed<()>;

pub struct Key {
    pub name: &'static str,
    pub form: Form,
    pub is_required: bool,
    /// The description that an editor shows.
    pub about: &'static str,
}

/// What a key's value looks like.
pub enum Form {
    Text,
    Boolean,
    Number,
    Integer(RangeInclusive<i64>),
    Milliseconds,
    /// A time limit as a number.
    Seconds,
    Word(&'static [&'static str]),
    /// A list, or one item by itself.
    List(&'static Form),
    Nested(&'static dyn Keys),
    /// A table whose keys the user chooses.
    Map(&'static Form),
    Either(&'static [Form]),
    Anything,
    /// A statement in a string, one of `BLOCKS`, or a list of them.
    Statement,
    /// A statement, whose block may also have the keys of `NODE`.
    Node,
}

/// A [`Table`] of any type of declaration.
pub trait Keys {
    fn keys(&self) -> Vec<&'static Key>;

    /// Whether `name` is one of the keys, and not a structural one.
    fn stores(&self, name: &str) -> bool;
}

pub const NO_KEYS: &dyn Keys = &(&[] as Table<()>);

impl<T> Keys for Table<T> {
    fn keys(&self) -> Vec<&'static Key> {
        self.iter().copied().flatten().map(|row| &row.key).collect()
    }

    fn stores(&self, name: &str) -> bool {
        store_of(self, name).is_some()
    }
}

pub const fn key<T>(
    name: &'static str,
    form: Form,
    about: &'static str,
    store: Store<T>,
) -> Row<T> {
    Row { store: Some(store), ..structural(name, form, about) }
}

pub const fn structural<T>(name: &'static str, form: Form, about: &'static str) -> Row<T> {
    Row { key: Key { name, form, is_required: false, about }, store: None }
}

impl<T> Row<T> {
    pub const fn required(mut self) -> Self {
        self.key.is_required = true;
        self
    }
}

/// Puts a parsed value in `field`, which may be an `Option` of it.
pub fn set<V, F: From<V>>(field: &mut F, value: Parsed<V>) -> Parsed<()> {
    value.map(|value| *field = value.into())
}

fn store_of<T>(rows: Table<T>, name: &str) -> Option<Store<T>> {
    rows.iter().copied().flatten().find(|row| row.key.name == name)?.store
}

/// Stores one key in `target`. A key that `rows` do not store is left to the caller.
pub fn store<T>(key: &Name, value: Value, rows: Table<T>, target: &mut T) -> Parsed<()> {
    store_of(rows, &key.value).map_or(Ok(()), |store| store(target, key, value))
}

/// Stores the keys of `table` in `target`, up to the first error.
pub fn store_all<T>(table: Value, rows: Table<T>, target: &mut T) -> Parsed<()> {
    table.entries()?.iter().try_for_each(|(key, value)| store(key, *value, rows, target))
}

pub fn expect_known(key: &Name, known: &[&Key]) -> Parsed<()> {
    let names = || known.iter().map(|key| key.name);
    if names().any(|name| name == key.value) {
        return Ok(());
    }
    let error = Diagnostic::new(key.span, format!("unknown key `{}`", key.value));
    let help = match names().next() {
        Some(_) => format!("the keys here are {}", list(names(), "and")),
        None => "there are no keys here".into(),
    };
    Err(error.help(help).suggest(&key.value, names()).into())
}
