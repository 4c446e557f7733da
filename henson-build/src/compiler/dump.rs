//! What the checks of steps ask of a compiler's intermediate code.

use std::collections::BTreeSet;
use std::path::Path;

/// How to make a compiler dump its intermediate code as text, and how to read that.
pub struct DumpFormat {
    /// The flags that put the code into the form that `parse` understands.
    pub flags: &'static [&'static str],
    /// The flag that writes the dump to a file.
    pub output_flag: fn(&Path) -> String,
    /// Reads the dumps of sources that call each other.
    pub parse: for<'a> fn(&'a [String]) -> Box<dyn IntermediateCode + 'a>,
}

/// The functions in some dumps. Whatever a reader does not understand gets the cautious answer.
pub trait IntermediateCode {
    /// Whether `symbol` neither writes through its parameter at `index`, nor keeps it.
    fn only_reads(&self, symbol: &str, index: usize) -> bool;

    /// Whether `symbol` reads every stride from the descriptor of its assumed-shape array at `index`.
    /// It does not if it declares that `contiguous`.
    fn follows_strides(&self, symbol: &str, index: usize) -> bool;

    /// Every I/O statement that `symbol` may reach. There is no answer if it calls through a pointer,
    /// or calls anything that is neither in the dumps nor among its `imports`.
    fn io_statements(&self, symbol: &str, imports: &BTreeSet<String>) -> Option<Vec<IoStatement>>;
}

/// A call of Fortran's library that begins or ends an I/O statement.
pub struct IoStatement {
    /// What it does, such as `open` or `write_done`.
    pub verb: String,
    /// Its unit, if that is a constant.
    pub unit: Option<i32>,
    /// Whether it has the specifier `advance`.
    pub has_advance: bool,
}
