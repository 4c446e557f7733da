//! `table(path)`, which reads named columns from a CSV file as people and spreadsheets save it.

use super::cells::{Column, DecimalMarks};
use super::parse::excerpt;
use super::text::{cannot_read, open_input};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use csv::ByteRecord;
use foldhash::HashMap;
use std::io::{self, Read};
use xxhash_rust::xxh3::xxh3_64;

/// The header is looked for in so many of the first bytes and rows.
const HEAD_BYTES: u64 = 1 << 20;
const HEAD_ROWS: usize = 100;
/// Among separators that give the same header the first wins, so a single column may hold commas.
const SEPARATORS: [u8; 3] = *b"\t;,";
/// A row that is added at the end. The csv crate lets an unclosed quote take in all later rows, and
/// then it takes in this one too.
const END: &[u8] = b"\0end";

/// A row's line in its file, above the count of earlier rows with the same values.
#[derive(Clone, Copy)]
pub struct RowId(pub u64);

impl RowId {
    pub(crate) fn line(self) -> u64 {
        self.0 >> u32::BITS
    }

    /// A journal knows a row by its values and this count, and not by its position. With no journal it is 0.
    pub(crate) fn earlier_copies(self) -> u32 {
        self.0 as u32
    }

    /// Puts the row before a failure of its item.
    #[inline(always)]
    pub fn naming(self, outcome: Outcome) -> Outcome {
        outcome.map_err(|failure| failure.within(format_args!("row {}", self.line())))
    }

    /// What a message calls `item` of a `construct`. `ids` is empty unless that goes over a table.
    pub(crate) fn name_of(item: i64, ids: &[u64], construct: &str) -> String {
        match ids.get(item as usize) {
            Some(&id) => format!("row {} of the table", Self(id).line()),
            None => format!("item {item} of the {construct}"),
        }
    }
}

/// Adds the cells of each row to `columns`, which are found by their names. Returns the [`RowId`]s.
pub fn read_table(path: &str, columns: &mut [(&str, &mut dyn Column)]) -> Outcome<Vec<u64>> {
    let cannot = |error: io::Error| cannot_read(path, error);
    let mut file = LineFeeds { file: open_input(path).map_err(cannot)?, follows_return: false };
    let mut head = Vec::new();
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(cannot)?;
    if head.contains(&0) {
        bail!("`{path}` is not UTF-8 text; save it as \"CSV UTF-8\"");
    }
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    let header = Header::find(&head, &names);
    let positions: Vec<_> = names
        .iter()
        .map(|name| header.position(name))
        .collect::<Result<_, _>>()
        .map_err(|fault| Failure::new(format_args!("`{path}` {fault}")))?;

    let at = |line: u64, fault: String| Failure::new(format_args!("`{path}`, row {line}: {fault}"));
    let whole = head.chain(file).chain(&b"\n"[..]).chain(END);
    let mut reader = csv_reader(header.separator, whole);
    let mut marks = DecimalMarks::new(header.separator);
    let mut row = ByteRecord::new();
    let mut totals = None;
    let mut seen = HashMap::default();
    let mut ids = Vec::new();
    for number in 0.. {
        reader.read_byte_record(&mut row).map_err(|error| cannot_read(path, error))?;
        // The crate's position of a row is that of the empty lines before it.
        let breaks = memchr::memchr_iter(b'\n', row.as_slice()).count() as u64;
        let line = reader.position().line() - breaks - 1;
        if row.as_slice() == END {
            break;
        } else if row.as_slice().ends_with(END) {
            return Err(at(line + 1, "a quote is not closed".into()));
        } else if number <= header.row || row.as_slice().trim_ascii().is_empty() {
            continue;
        } else if row.iter().skip(header.cells.len()).any(|cell| !cell.trim_ascii().is_empty()) {
            let (cells, known) = (row.len(), header.cells.len());
            let separator = excerpt(&char::from(header.separator).to_string());
            let fault = format!(
                "it has {cells} cells, and the header has {known}; put a cell that holds {separator} in quotes"
            );
            return Err(at(line, fault));
        }
        for ((name, column), &position) in columns.iter_mut().zip(&positions) {
            let added = match row.get(position).map(str::from_utf8) {
                None => Err(format!("it ends before the column `{name}`")),
                Some(Ok(cell)) if !cell.contains('\0') => {
                    column.add(unpadded(cell), marks.at(line, name)).map_err(|fault| {
                        format!("in the column `{name}`, {} {fault}", excerpt(cell.trim()))
                    })
                }
                Some(_) => Err(format!(
                    "the cell for `{name}` is not UTF-8; save the table as \"CSV UTF-8\""
                )),
            };
            // `1,234` in a column of integers is better called ambiguous than not whole.
            let doubt = || marks.doubt().filter(|(row, _)| *row == line).map(|(_, fault)| fault);
            added.map_err(|fault| at(line, doubt().unwrap_or(fault)))?;
        }
        totals = Some(line).filter(|_| !ids.is_empty() && is_totals(&row));
        let mut id = line << u32::BITS;
        if crate::files::is_watching() {
            let mut values = String::new();
            for cell in columns.iter().filter_map(|(_, column)| column.last_cell()) {
                cell.write(&mut values);
                values.push(',');
            }
            let earlier = seen.entry(xxh3_64(values.as_bytes()));
            id |= *earlier.and_modify(|earlier| *earlier += 1).or_insert(0);
        }
        ids.push(id);
    }
    columns.iter_mut().for_each(|(_, column)| column.finish());
    let totals =
        totals.map(|line| (line, "it looks like totals; remove it, or rename the case".into()));
    match marks.doubt().or(totals) {
        Some((line, fault)) => Err(at(line, fault)),
        None => Ok(ids),
    }
}

/// Whether `row` is labelled as the sums that people put under a table.
fn is_totals(row: &ByteRecord) -> bool {
    let label = row.get(0).unwrap_or_default().trim_ascii();
    ["total", "totals", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}

fn csv_reader<R: Read>(separator: u8, text: R) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

/// A cell without the blanks around it. The crate leaves the quotes on one that begins with a blank.
fn unpadded(cell: &str) -> &str {
    let text = cell.trim();
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.filter(|_| cell.starts_with(' ')).unwrap_or(text)
}

/// Gives every line the same end, since the csv crate counts only line feeds.
struct LineFeeds<R> {
    file: R,
    follows_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.file.read(buffer)?;
            let mut kept = 0;
            for index in 0..count {
                let byte = buffer[index];
                if !(std::mem::replace(&mut self.follows_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}

/// A row that may be the header.
#[derive(Default)]
struct Header {
    separator: u8,
    /// Its position among the rows that the csv crate gives.
    row: usize,
    cells: Vec<String>,
}

impl Header {
    /// The first of the rows that have the most of `names`. A title has only one cell, so it loses to a
    /// wider row, even if it is itself a name.
    fn find(head: &[u8], names: &[&str]) -> Self {
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let rows = csv_reader(separator, head).into_byte_records().map_while(Result::ok);
            rows.take(HEAD_ROWS).enumerate().map(move |(row, cells)| {
                let text = |cell| unpadded(&String::from_utf8_lossy(cell)).to_owned();
                Self { separator, row, cells: cells.iter().map(text).collect() }
            })
        });
        let best = candidates.min_by_key(|header| {
            let missing = names.iter().filter(|name| header.matches(name).is_empty()).count();
            let filled = header.cells.iter().filter(|cell| !cell.is_empty()).count();
            (missing, filled < 2, header.row, std::cmp::Reverse(header.cells.len()))
        });
        best.unwrap_or_default()
    }

    /// The positions of the cells that are closest to `name`: the same, the same but for case and
    /// blanks, or that with a unit in brackets.
    fn matches(&self, name: &str) -> Vec<usize> {
        let loosely = |text: &str| {
            let words = text.split(|c: char| c.is_whitespace() || "_-#".contains(c));
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase()
        };
        let tests: [&dyn Fn(&str) -> bool; 3] =
            [&|cell| cell == name, &|cell| loosely(cell) == loosely(name), &|cell| {
                let before = cell.split(['(', '[']).next().unwrap_or_default();
                cell.ends_with([')', ']']) && loosely(before) == loosely(name)
            }];
        let positions = |test: &dyn Fn(&str) -> bool| -> Vec<_> {
            (0..self.cells.len()).filter(|&at| test(&self.cells[at])).collect()
        };
        tests.into_iter().map(positions).find(|found| !found.is_empty()).unwrap_or_default()
    }

    fn position(&self, name: &str) -> Result<usize, String> {
        match self.matches(name)[..] {
            [position] => Ok(position),
            [] if self.cells.is_empty() => {
                Err("is empty; it needs a header with its columns' names".into())
            }
            [] => {
                let header = excerpt(&self.cells.join(", "));
                Err(format!("has no column `{name}`; its header is {header}"))
            }
            [first, second, ..] => Err(format!(
                "has two columns for `{name}`: numbers {} and {}",
                first + 1,
                second + 1
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows of `text` as `name=density`, or the message of its failure after the path.
    fn rows(text: impl AsRef<[u8]>) -> String {
        let unique = format!("henson-{}-{:x}.csv", std::process::id(), xxh3_64(text.as_ref()));
        let path = std::env::temp_dir().join(unique);
        std::fs::write(&path, text).unwrap();
        let (mut names, mut densities) = (Vec::<String>::new(), Vec::<f64>::new());
        let columns = &mut [("name", &mut names as _), ("mass_density", &mut densities as _)];
        let outcome = read_table(path.to_str().unwrap(), columns);
        std::fs::remove_file(path).unwrap();
        match outcome {
            Ok(_) => names.iter().zip(densities).map(|(a, b)| format!("{a}={b} ")).collect(),
            Err(failure) => failure.to_string().split_once(".csv`").unwrap().1.into(),
        }
    }

    #[test]
    fn a_table_from_a_spreadsheet_is_the_clean_one() {
        for text in [
            "name,mass_density\n\"a, b\",1.5\n-c,1234.125",
            "\u{feff}Mass density;NAME\r\n1,5;a, b\r\n;\r\n1.234,125;'-c\r\n",
            "Name\tMass Density (kg/m3)\tnote\r\ra, b\t1.5D0\t\"two\rlines\"\r-c\t1,234.125\r",
            "Runs of May,,\nname\n\n, \"name\" , mass-density\n0,\"a, b\", \"1.50\"\n1, -c ,1 234.125,,\n",
        ] {
            assert_eq!(rows(text), "a, b=1.5 -c=1234.125 ", "{text:?}");
        }
        assert_eq!(rows("name;mass_density\na;1,234\nb;0,5"), "a=1.234 b=0.5 ");
        assert_eq!(rows("name,mass_density\na,1.234"), "a=1.234 ");
        assert_eq!(rows(b"name,mass_density,\xb0C\n"), "");
    }

    #[test]
    fn a_fault_is_named_with_its_row() {
        let after_header = |text: &[u8]| rows([b"name,mass_density,note\r\n\r\n", text].concat());
        for (text, fault) in [
            (
                &b"a,\"1,234\""[..],
                ", row 3: in the column `mass_density`, `1,234` may mean 1234 or 1.234",
            ),
            (
                b"a,1,\"x\ny\"\nb,n/a",
                ", row 5: in the column `mass_density`, `n/a` is not a number",
            ),
            (b"a,1\nTotal,1\n,,", ", row 4: it looks like totals"),
            (b"a,1,5,x", ", row 3: it has 4 cells, and the header has 3"),
            (b"a,1\nTotal", ", row 4: it ends before the column `mass_density`"),
            (b"a,1,\"x\nb,2,y\n", ", row 3: a quote is not closed"),
            (b"\xe9,1", ", row 3: the cell for `name` is not UTF-8"),
        ] {
            assert!(after_header(text).starts_with(fault), "{}", after_header(text));
        }
        assert!(rows("name;mass_density\na;1.234\nb;0,5").contains("may mean 1234 or 1.234"));
        assert_eq!(
            rows("Title\nname,rho"),
            " has no column `mass_density`; its header is `name, rho`"
        );
        assert!(rows("Name,NAME,mass_density").contains("two columns for `name`: numbers 1 and 2"));
        assert!(rows(b"\xff\xfen\0a\0").contains("is not UTF-8 text"));
    }
}
