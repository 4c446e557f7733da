//! What the checks of steps ask of a compiler's intermediate code.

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
}
