//! Reads the symbols of ELF objects, archives and shared libraries.

use crate::compiler::{SymbolKind, module_member};
use henson_project::error::{Context, Error, Result};
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub type Elf<'a> = ElfFile64<'a, Endianness>;

pub fn parse<'a>(bytes: &'a [u8], path: &Path) -> Result<Elf<'a>> {
    Elf::parse(bytes)
        .map_err(|error| Error::new(format!("{} is no 64-bit ELF object: {error}", path.display())))
}

/// How an object defines a global symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definition {
    Function,
    Data,
    /// A weak or common symbol, which several objects may define.
    Mergeable {
        is_function: bool,
    },
    /// A GNU unique symbol: the whole process has one, whatever its visibility says.
    Unique,
}

#[derive(Default)]
pub struct Symbols {
    /// The global symbols that it defines.
    pub defined: BTreeMap<String, Definition>,
    pub undefined: BTreeSet<String>,
    /// The shared libraries that it is linked with.
    pub needs: Vec<String>,
    /// Its code may hold an instruction that changes the floating-point environment.
    pub may_set_floating: bool,
    /// It has sections for data beyond 2 GiB.
    pub is_large: bool,
}

impl Symbols {
    /// Reads an object, a shared library, or all members of an archive.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).cannot("read", path)?;
        let mut symbols = Self::default();
        match ArchiveFile::parse(&*bytes) {
            Ok(archive) => {
                for member in archive.members().flatten() {
                    let thin = member.is_thin().then(|| {
                        std::fs::read(path.with_file_name(&*String::from_utf8_lossy(member.name())))
                            .unwrap_or_default()
                    });
                    let data = thin.as_deref().or(member.data(&*bytes).ok());
                    if let Some(file) = data.and_then(|data| Elf::parse(data).ok()) {
                        symbols.add(&file);
                    }
                }
            }
            Err(_) => symbols.add(&parse(&bytes, path)?),
        }
        Ok(symbols)
    }

    fn add(&mut self, file: &Elf) {
        for symbol in
            file.symbols().chain(file.dynamic_symbols()).filter(|symbol| !symbol.is_local())
        {
            let name = symbol.name().unwrap_or_default().to_owned();
            let is_function = symbol.kind() == object::SymbolKind::Text;
            let definition = match symbol {
                _ if symbol.is_undefined() => {
                    self.undefined.insert(name);
                    continue;
                }
                _ if symbol.elf_symbol().st_bind() == object::elf::STB_GNU_UNIQUE => {
                    Definition::Unique
                }
                _ if symbol.is_weak() || symbol.section_index().is_none() => {
                    Definition::Mergeable { is_function }
                }
                _ if is_function => Definition::Function,
                _ => Definition::Data,
            };
            self.defined.insert(name, definition);
        }
        let libraries = file.import_libraries().into_iter().flatten().flatten();
        self.needs.extend(libraries.map(|library| String::from_utf8_lossy(library.name()).into()));
        for section in file.sections() {
            self.is_large |= section
                .name()
                .is_ok_and(|name| name.starts_with(".lbss") || name.starts_with(".ldata"));
            self.may_set_floating |=
                section.kind() == SectionKind::Text && section.data().is_ok_and(may_set_floating);
        }
    }

    pub fn imports(&self, predicate: impl Fn(&str) -> bool) -> bool {
        self.undefined.iter().any(|name| predicate(name))
    }

    pub fn imports_prefix(&self, prefixes: &[&str]) -> bool {
        self.imports(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
    }

    pub fn imports_kind(&self, kind: SymbolKind) -> bool {
        self.imports(|name| kind.matches(name))
    }

    pub fn imports_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.undefined.contains(*name))
    }
}

/// Looks for the encodings of `ldmxcsr`, `fldcw` and the like. A false match only makes each switch
/// to the puppet a few nanoseconds slower.
fn may_set_floating(code: &[u8]) -> bool {
    let reads_memory =
        |operand: u8, codes: &[u8]| operand >> 6 != 3 && codes.contains(&(operand >> 3 & 7));
    let is_load = |bytes: &[u8]| match *bytes {
        [0x0f | 0xf8 | 0x78, 0xae, operand] => reads_memory(operand, &[1, 2, 5]),
        [0xd9, operand, _] => reads_memory(operand, &[4, 5]),
        _ => false,
    };
    !cfg!(target_arch = "x86_64") || code.windows(3).any(is_load)
}

/// Those of `names` that the shared library at `path` defines. Only its tables are read.
pub fn shared_library_defines<'a>(path: &Path, names: &[&'a str]) -> Vec<&'a str> {
    let Ok(data) = std::fs::File::open(path).map(object::ReadCache::new) else { return Vec::new() };
    let Ok(file) = ElfFile64::<Endianness, _>::parse(&data) else { return Vec::new() };
    let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
    let wanted = |name: &str| names.iter().copied().find(|wanted| *wanted == name);
    defined.filter_map(|symbol| wanted(symbol.name().ok()?)).collect()
}

/// Whether an executable needs no loader and no shared library.
pub fn is_static(path: &Path) -> Result<bool> {
    let data = object::ReadCache::new(std::fs::File::open(path).cannot("read", path)?);
    let endian = Endianness::default();
    let parts = FileHeader64::parse(&data).and_then(|file| file.program_headers(endian, &data));
    let is_dynamic = |kind| kind == object::elf::PT_INTERP || kind == object::elf::PT_DYNAMIC;
    Ok(parts.is_ok_and(|parts| !parts.iter().any(|part| is_dynamic(part.p_type(endian)))))
}

/// The name that `symbol` has in the source code.
pub fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let cpp = symbol
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(symbol).ok()?.demangle(&options).ok())
        .flatten();
    // The compiler adds `.0` to a static variable, and `.isra.0` or the like to a function's clone.
    let plain = symbol.split('.').next().unwrap_or(symbol);
    let fortran = module_member(plain).map(|(module, name)| format!("{module}::{name}"));
    cpp.map(|name| name.split(" [clone").next().unwrap_or_default().replace("[abi:cxx11]", ""))
        .or(fortran)
        .unwrap_or_else(|| plain.into())
}
