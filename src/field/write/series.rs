//! The `.pvd` file that lists the `.vti` files of a series, each with its time.
//!
//! It lists only what this process has written, so a job that runs again never mixes two runs.

use super::xml::escaped;
use crate::files::{self, Stamp};
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const START: &str =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n  <Collection>\n";
const END: &str = "  </Collection>\n</VTKFile>\n";

/// The number in a path that tells the files of a series apart.
pub struct Step<'a> {
    /// The path, with a NUL on each side of that number.
    pub marked: &'a str,
    /// Its value.
    pub time: f64,
}

#[derive(Default)]
struct Series {
    /// The time of each file, by its path from the folder of the `.pvd` file.
    times: BTreeMap<String, f64>,
    /// The length that the `.pvd` file was left with.
    length: Option<u64>,
}

static SERIES: Mutex<BTreeMap<PathBuf, Series>> = Mutex::new(BTreeMap::new());

/// Lists the file at `path`, which is this `step` of its series.
pub fn add(path: &str, step: Step) -> io::Result<()> {
    let mut pieces = step.marked.split('\0');
    let [before, after] = [pieces.next(), pieces.next_back()].map(Option::unwrap_or_default);
    let folder = before.rfind('/').map_or(0, |slash| slash + 1);
    let (folder, file) = path.split_at(folder);
    let name = name(&before[folder.len()..], after);
    let list = format!("{folder}{name}.pvd");
    let added = std::path::absolute(&list).and_then(|list| {
        lock(&SERIES).entry(list.clone()).or_default().add(&list, file, step.time)
    });
    added.map_err(|error| io::Error::other(format!("it is written, but {list:?} is not: {error}")))
}

/// The words on both sides of the number, as one name.
fn name(before: &str, after: &str) -> String {
    let pieces = [before].into_iter().chain(after.trim_end_matches(".vti").split('/'));
    let words = pieces.map(|piece| piece.trim_matches(['-', '_', '.', '=', ' ']));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "series".into() } else { words.join("-") }
}

impl Series {
    fn add(&mut self, list: &Path, file: &str, time: f64) -> io::Result<()> {
        let earlier = self.times.insert(file.into(), time);
        let length = self.length.take();
        let length = length.filter(|&length| Stamp::of(list).is_some_and(|now| now.size == length));
        self.length = Some(match (length, earlier) {
            (Some(length), None) => append(list, length, &entry(file, time))?,
            (Some(length), Some(earlier)) if earlier == time => length,
            _ => self.write_afresh(list)?,
        });
        Ok(())
    }

    /// Returns the new length.
    fn write_afresh(&mut self, list: &Path) -> io::Result<u64> {
        self.times.retain(|file, _| list.with_file_name(file).exists());
        let mut steps: Vec<_> = self.times.iter().collect();
        steps.sort_by(|a, b| a.1.total_cmp(b.1));
        let entries: String = steps.into_iter().map(|(file, &time)| entry(file, time)).collect();
        let text = [START, &entries, END].concat();
        files::create_whole(list, |file| file.write_all(text.as_bytes()))?;
        Ok(text.len() as u64)
    }
}

fn entry(file: &str, time: f64) -> String {
    format!("    <DataSet timestep=\"{time:?}\" file=\"{}\"/>\n", escaped(file))
}

/// Adds `entry` in place, since writing the list again at every step would take quadratic time.
/// Returns the new length.
fn append(list: &Path, length: u64, entry: &str) -> io::Result<u64> {
    let file = File::options().write(true).open(list)?;
    // Blanks after the end keep the list valid, and with them the entry cannot meet a full disk.
    file.write_all_at(&vec![b' '; entry.len()], length)?;
    file.write_all_at([entry, END].concat().as_bytes(), length - END.len() as u64)?;
    files::close(file)?;
    Ok(length + entry.len() as u64)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_series_is_named_after_the_words_around_its_number() {
        for (before, after, name) in [
            ("rho-", ".vti", "rho"),
            ("rho.", "_coarse.vti", "rho-coarse"),
            ("t=", "/fine/rho.vti", "t-fine-rho"),
            ("", ".vti", "series"),
        ] {
            assert_eq!(super::name(before, after), name);
        }
    }
}
