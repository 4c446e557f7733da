//! NumPy's format, version 1.0: a header in Python's syntax, and then the cells.

use super::source::Source;
use super::{cells, shared_file};
use crate::diagnostics::failure::Outcome;
use crate::value::ElementClass;
use std::path::Path;

const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
/// The cells start at a multiple of this.
const ALIGNMENT: usize = 64;

pub fn write(path: &Path, source: &Source) -> Outcome {
    let header = header(source);
    let offset = header.len() as u64;
    let fill = |file: &_| cells::write(file, offset, source);
    shared_file::create(path, offset + source.bytes(), &[(0, header)], fill)
}

fn header(source: &Source) -> Vec<u8> {
    let bytes = source.element_type.bytes();
    let order = if bytes == 1 { '|' } else { '<' };
    let kind = match source.element_type.class() {
        ElementClass::Logical => 'b',
        ElementClass::Signed => 'i',
        ElementClass::Unsigned | ElementClass::Pointer => 'u',
        ElementClass::Float => 'f',
        ElementClass::Complex => 'c',
    };
    let shape: String = source.all.whole.extents.iter().map(|each| format!("{each}, ")).collect();
    let text =
        format!("{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': ({shape})}}");
    let before = MAGIC.len() + size_of::<u16>();
    let length = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before;
    let text = format!("{text:0$}\n", length - 1);
    [MAGIC, &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
