//! What is known of a module while it is lowered.

use super::function::Function;
use super::names::Names;
use super::output::Module;
use crate::parse::expr::Lowering;
use crate::parse::reader::Reader;
use crate::parse::text::Parsed;
use std::collections::HashMap;

pub struct Parser {
    pub reader: Reader<'static>,
    pub lowering: Lowering<'static>,
    pub names: Names,
    pub module: Module,
    /// The snippets that use no variable, by their text, so that equal ones are known to be equal.
    pub constants: HashMap<String, usize>,
    /// The function whose body is being lowered.
    pub function: Function,
}

impl Parser {
    pub fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        self.reader.keep(parsed)
    }
}
