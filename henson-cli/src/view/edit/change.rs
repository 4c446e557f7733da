//! The changes that the page asks for, made so that the rest of the text stays as it is.

use super::list::{self, CommentedList, INDENT, ListEntry};
use henson_build::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Key, Table, TableLike, Value};

/// One step of the path from the root of the document to a value.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum PathStep {
    Index(usize),
    Key(String),
}

pub type DocumentPath = Vec<PathStep>;

#[derive(Deserialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum Change {
    Set {
        path: DocumentPath,
        value: Json,
    },
    /// Sets the value that `text` spells in TOML, or else `text` as a string.
    Literal {
        path: DocumentPath,
        text: String,
    },
    Rename {
        path: DocumentPath,
        name: String,
    },
    Remove {
        path: DocumentPath,
    },
    Insert {
        path: DocumentPath,
        value: Json,
    },
    /// Moves an entry. The indices in `to` are those from before the move.
    Move {
        path: DocumentPath,
        to: DocumentPath,
    },
    /// Puts `count` entries in a new `block`, under its `key`.
    Wrap {
        path: DocumentPath,
        count: usize,
        block: Json,
        key: String,
    },
    /// Replaces a block by the statements that it holds.
    Unwrap {
        path: DocumentPath,
    },
    /// Sets each value of another document, such as measured costs.
    Merge {
        text: String,
    },
}

/// The keys of a block that hold statements.
const BODIES: [&str; 4] = ["run", "else", "parallel", "choice"];

pub fn apply(text: &str, changes: Vec<Change>) -> Result<String> {
    // toml_edit would tie the file's opening comment to its first table, which may be removed.
    let heading = text
        .split_inclusive('\n')
        .take_while(|line| line.trim().is_empty() || line.starts_with('#'));
    let (heading, text) = text.split_at(heading.map(str::len).sum());
    let mut document = parse(text, "the workflow")?;
    changes.into_iter().try_for_each(|change| edit(document.as_item_mut(), change))?;
    let gap = if heading.is_empty() || heading.ends_with('\n') { "" } else { "\n" };
    Ok(format!("{heading}{gap}{}", document.to_string().trim_start_matches('\n')))
}

fn parse(text: &str, what: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        Error::new(format!("{what} is not valid TOML: {}", error.message()))
    })
}

fn edit(root: &mut Item, change: Change) -> Result<()> {
    match change {
        Change::Set { path, value } => set(root, &path, toml(value)),
        Change::Literal { path, text } => {
            set(root, &path, text.trim().parse().unwrap_or(text.into()))
        }
        Change::Rename { path, name } => rename(root, &path, &name),
        Change::Remove { path } => match path.split_last() {
            Some((PathStep::Key(key), table)) => {
                table_at(root, table).map(|table| _ = table.remove(key))
            }
            _ => in_list(root, &path, 1, |list, index, _| list.remove(index)),
        },
        Change::Insert { path, value } => insert(root, &path, toml(value).into()),
        Change::Move { path, mut to } => {
            let last = path.len().saturating_sub(1);
            if to.len() > path.len() && to.starts_with(&path) {
                return Err(Error::new("a block cannot move into itself"));
            } else if let (true, Some(PathStep::Index(from)), Some(PathStep::Index(later))) =
                (to.starts_with(&path[..last]), path.last(), to.get_mut(last))
            {
                *later -= usize::from(*later > *from);
            }
            let entry = in_list(root, &path, 1, |list, index, _| list.entries.remove(index))?;
            insert(root, &to, entry)
        }
        Change::Wrap { path, count, block, key } => {
            in_list(root, &path, count, |list, index, indent| {
                let mut inner = CommentedList::default();
                inner.entries.extend(list.entries.drain(index..index + count));
                let mut block = toml(block).as_inline_table().cloned().unwrap_or_default();
                block.insert(key, inner.finish(indent).into());
                list.entries.insert(index, Value::from(block).into());
                list::reindent(&mut list.entries[index].value, indent);
            })
        }
        Change::Unwrap { path } => in_list(root, &path, 1, unwrap),
        Change::Merge { text } => {
            merge(root, &mut Vec::new(), parse(&text, "that file")?.as_item())
        }
    }
}

fn toml(value: Json) -> Value {
    match value {
        Json::Bool(value) => value.into(),
        Json::Array(items) => items.into_iter().map(toml).collect::<Array>().into(),
        Json::Object(keys) => {
            keys.into_iter().map(|(key, value)| (key, toml(value))).collect::<InlineTable>().into()
        }
        Json::String(text) => text.into(),
        number => number
            .as_f64()
            .filter(|_| !number.is_i64())
            .map_or(number.as_i64().unwrap_or(0).into(), Value::from),
    }
}

fn wrong_shape() -> Error {
    Error::new("the text has another shape at that place: change it under Text")
}

/// Finds the item at `path`, and creates the tables above it. A missing key gives an empty item.
fn item_at<'a>(root: &'a mut Item, path: &[PathStep]) -> Result<&'a mut Item> {
    path.iter().enumerate().try_fold(root, |item, (depth, step)| match step {
        PathStep::Index(0) if item.is_str() || item.is_inline_table() => Ok(item),
        PathStep::Index(index) => item.get_mut(*index).ok_or_else(wrong_shape),
        PathStep::Key(key) => {
            let table = ensure_table(item, depth).ok_or_else(wrong_shape)?;
            if !table.contains_key(key) {
                trim_last_blank(table);
            }
            item.get_mut(key).ok_or_else(wrong_shape)
        }
    })
}

/// Gives `item` as a table, and creates it if it is empty. A new table gets a header if it is a
/// declaration or above one, and is otherwise inline.
fn ensure_table(item: &mut Item, depth: usize) -> Option<&mut dyn TableLike> {
    let mut table = Table::new();
    table.set_implicit(depth == 1);
    item.or_insert(if depth <= 2 { table.into() } else { InlineTable::new().into() })
        .as_table_like_mut()
}

fn table_at<'a>(root: &'a mut Item, path: &[PathStep]) -> Result<&'a mut dyn TableLike> {
    ensure_table(item_at(root, path)?, path.len()).ok_or_else(wrong_shape)
}

/// Removes the blank before a closing brace, which would end up before a comma once a key is added.
fn trim_last_blank(table: &mut dyn TableLike) {
    for value in table.iter_mut().filter_map(|(_, item)| item.as_value_mut()) {
        if value.decor().suffix().and_then(|suffix| suffix.as_str()) == Some(" ") {
            value.decor_mut().set_suffix("");
        }
    }
}

fn set(root: &mut Item, path: &[PathStep], value: Value) -> Result<()> {
    if let (Some(keys), 1 | 2) = (value.as_inline_table(), path.len()) {
        table_at(root, path)?;
        return merge(root, &mut path.to_vec(), &keys.clone().into());
    }
    let item = item_at(root, path)?;
    match (item.as_value_mut(), value) {
        (Some(old), Value::Array(values)) if CommentedList::of(old).indent.is_some() => {
            let mut list = CommentedList::of(old);
            list.refill(values);
            list::replace(old, list.finish(""));
        }
        (Some(old), value) => list::replace(old, value),
        (None, value) => *item = value.into(),
    }
    // A block's body comes after its other keys.
    if let [block @ .., PathStep::Key(_)] = path
        && let Some(PathStep::Index(_)) = block.last()
        && let Some(block) = item_at(root, block)?.as_inline_table_mut()
        && block.iter().last().is_some_and(|(key, _)| !BODIES.contains(&key))
    {
        let place = |key: &Key| BODIES.iter().position(|body| *body == key.get());
        block.sort_values_by(|a, _, b, _| place(a).cmp(&place(b)));
        block.fmt();
    }
    Ok(())
}

fn merge(root: &mut Item, path: &mut DocumentPath, item: &Item) -> Result<()> {
    let Some(table) = item.as_table_like() else {
        let mut value = item.clone().into_value().map_err(|_| wrong_shape())?;
        value.decor_mut().clear();
        return set(root, path, value);
    };
    for (key, inner) in table.iter() {
        path.push(PathStep::Key(key.into()));
        merge(root, path, inner)?;
        path.pop();
    }
    Ok(())
}

fn rename(root: &mut Item, path: &[PathStep], name: &str) -> Result<()> {
    let Some((PathStep::Key(old), table)) = path.split_last() else { return Err(wrong_shape()) };
    let table = table_at(root, table)?;
    if old != name && table.contains_key(name) {
        return Err(Error::new(format!("there is already a `{name}`")));
    }
    // Every key is removed and inserted again, to keep their order.
    let keys: Vec<_> = table.iter().filter_map(|(key, _)| table.key(key).cloned()).collect();
    for key in keys {
        let item = table.remove(&key).unwrap_or_default();
        let key = if key.get() == old {
            Key::new(name).with_leaf_decor(key.leaf_decor().clone())
        } else {
            key
        };
        table.entry_format(&key).or_insert(item);
    }
    Ok(())
}

/// Changes the list that has `count` entries at `path`. `change` gets their index and indentation.
fn in_list<T>(
    root: &mut Item,
    path: &[PathStep],
    count: usize,
    change: impl FnOnce(&mut CommentedList, usize, &str) -> T,
) -> Result<T> {
    let Some((&PathStep::Index(index), list_path)) = path.split_last() else {
        return Err(wrong_shape());
    };
    let mut outer = String::new();
    for end in (0..list_path.len()).filter(|&end| matches!(path[end], PathStep::Index(_))) {
        let indent =
            item_at(root, &path[..end])?.as_value().and_then(|list| CommentedList::of(list).indent);
        outer = indent.unwrap_or(outer);
    }
    let item = item_at(root, list_path)?.or_insert(Array::new().into());
    // An array of tables is refused, since its blocks would lose their comments if they were made
    // inline.
    let value = item.as_value_mut().ok_or_else(wrong_shape)?;
    let mut list = CommentedList::of(value);
    if index.saturating_add(count) > list.entries.len() {
        return Err(wrong_shape());
    }
    let indent = list.indent.clone().unwrap_or(format!("{outer}{INDENT}"));
    let result = change(&mut list, index, &indent);
    list::replace(value, list.finish(&outer));
    Ok(result)
}

fn insert(root: &mut Item, path: &[PathStep], mut entry: ListEntry) -> Result<()> {
    in_list(root, path, 0, |list, index, indent| {
        list::reindent(&mut entry.value, indent);
        list.entries.insert(index, entry);
    })
}

fn unwrap(list: &mut CommentedList, index: usize, indent: &str) {
    let block = &list.entries[index].value;
    let bodies: Vec<_> = match block.as_inline_table() {
        Some(table) => {
            BODIES.iter().filter_map(|key| table.get(key)).map(CommentedList::of).collect()
        }
        None => vec![CommentedList::of(block)],
    };
    let mut inner: Vec<_> = bodies.into_iter().flat_map(|body| body.entries).collect();
    inner.iter_mut().for_each(|entry| list::reindent(&mut entry.value, indent));
    list.entries.splice(index + 1..index + 1, inner);
    list.remove(index);
}
