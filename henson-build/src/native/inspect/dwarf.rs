//! What an object's debugging data says about its routines' parameters and its static variables.

use super::elf::Elf;
use gimli::{
    AttributeValue, DebuggingInformationEntry, EndianSlice, LittleEndian, Reader as _,
    RelocateReader, UnitOffset, UnitRef,
};
use henson_project::sources::Language;
use object::{Object, ObjectSection, RelocationMap};
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Default)]
pub struct DebugInfo {
    /// The external routines, by symbol.
    routines: HashMap<String, Routine>,
    /// The static variables, by name. Where several share a name, a writable one is kept.
    variables: HashMap<String, Variable>,
    pub has_fortran: bool,
}

pub struct Routine {
    pub name: String,
    pub is_fortran: bool,
    /// The file that was compiled.
    pub source: PathBuf,
    pub parameters: Vec<(String, TypeInfo)>,
    pub result: Option<TypeInfo>,
}

pub struct Variable {
    pub is_constant: bool,
    /// It is `const`, but what it points to is not.
    pub is_const_pointer: bool,
    pub file: String,
}

/// The kind of value that a type holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeClass {
    Integer,
    Float,
    Logical,
    Text,
    Complex,
    /// A structure, or `void`.
    Other,
}

/// How a routine reaches a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Indirection {
    Value,
    Pointer,
    Reference,
    Array,
    /// Fortran's `x(:)`, with this many dimensions. One that is allocatable or a pointer has 0.
    Descriptor(usize),
}

/// A parameter's or a result's type: the value at the bottom of it, and how that is reached.
#[derive(Clone, Debug)]
pub struct TypeInfo {
    pub indirection: Indirection,
    pub class: TypeClass,
    pub bytes: u64,
    /// For an array of explicit shape or a pointer to rows: the extents, the slowest first, where they
    /// are constants.
    pub extents: Vec<Option<u64>>,
    pub is_constant: bool,
    /// The name of the value's type.
    pub name: String,
}

#[derive(Debug)]
struct Relocations(RelocationMap);

impl gimli::Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.0.relocate(offset as u64, value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.0.relocate(offset as u64, value as u64) as usize)
    }
}

type Reader<'a> = RelocateReader<EndianSlice<'a, LittleEndian>, &'a Relocations>;
type DebugEntry<'u, 'a> = DebuggingInformationEntry<'u, 'u, Reader<'a>>;

impl DebugInfo {
    /// Reads as much as it can. A prebuilt object may have no debugging data, and is then not
    /// checked.
    pub fn read(file: &Elf) -> Self {
        let mut info = Self::default();
        let _ = info.fill(file);
        info
    }

    pub fn routine(&self, symbol: &str) -> Option<&Routine> {
        self.routines.get(symbol)
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.get(name)
    }

    fn fill(&mut self, file: &Elf) -> gimli::Result<()> {
        let sections = gimli::DwarfSections::load(|id| {
            let section = file.section_by_name(id.name());
            let mut relocations = RelocationMap::default();
            // This fails for the offsets of thread-local variables, which are not needed here.
            for (offset, relocation) in section.iter().flat_map(ObjectSection::relocations) {
                let _ = relocations.add(file, offset, relocation);
            }
            Ok::<_, gimli::Error>((
                section.and_then(|section| section.data().ok()).unwrap_or_default(),
                Relocations(relocations),
            ))
        })?;
        let dwarf = sections.borrow(|(bytes, relocations)| {
            RelocateReader::new(EndianSlice::new(bytes, LittleEndian), relocations)
        });
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            self.add_unit(unit.unit_ref(&dwarf))?;
        }
        Ok(())
    }

    fn add_unit(&mut self, unit: UnitRef<Reader>) -> gimli::Result<()> {
        let mut entries = unit.entries();
        let mut file = String::new();
        let mut is_fortran = false;
        let mut source = PathBuf::new();
        while let Some((_, entry)) = entries.next_dfs()? {
            let has = |attribute| entry.attr(attribute).is_ok_and(|found| found.is_some());
            match entry.tag() {
                gimli::DW_TAG_compile_unit => {
                    let parts = [gimli::DW_AT_comp_dir, gimli::DW_AT_name];
                    source = parts.into_iter().filter_map(|part| text(unit, entry, part)).collect();
                    file = source.file_name().unwrap_or_default().to_string_lossy().into();
                    is_fortran = Language::of(file.as_ref()) == Some(Language::Fortran);
                    self.has_fortran |= is_fortran;
                }
                gimli::DW_TAG_variable if is_static(entry) => {
                    let declaration = reference(entry, gimli::DW_AT_specification)
                        .or(reference(entry, gimli::DW_AT_abstract_origin));
                    let declared = unit.entry(declaration.unwrap_or(entry.offset()))?;
                    let is_const = is_constant(unit, &declared);
                    let is_const_pointer = is_const && leads_to_writable(unit, &declared);
                    let variable = Variable {
                        is_constant: is_const && !is_const_pointer,
                        is_const_pointer,
                        file: file.clone(),
                    };
                    let name = text(unit, &declared, gimli::DW_AT_name).unwrap_or_default();
                    if self.variables.get(&name).is_none_or(|known| known.is_constant) {
                        self.variables.insert(name, variable);
                    }
                }
                gimli::DW_TAG_subprogram if has(gimli::DW_AT_external) => {
                    let Some(name) = text(unit, entry, gimli::DW_AT_name) else { continue };
                    let linked = text(unit, entry, gimli::DW_AT_linkage_name);
                    // A C++ function in a namespace is described only at its declaration. Its
                    // mangled name holds its parameters, so the declaration can be trusted.
                    if has(gimli::DW_AT_declaration)
                        && !linked.as_ref().is_some_and(|symbol| {
                            symbol.starts_with("_ZN") && !symbol.contains("St")
                        })
                    {
                        continue;
                    }
                    let result =
                        reference(entry, gimli::DW_AT_type).map(|ty| type_info(unit, Some(ty)));
                    let routine = Routine {
                        name: name.clone(),
                        is_fortran,
                        source: source.clone(),
                        parameters: parameters(unit, entry.offset())?,
                        result,
                    };
                    self.routines.insert(linked.unwrap_or(name), routine);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn text<'a>(
    unit: UnitRef<Reader<'a>>,
    entry: &DebugEntry<'_, 'a>,
    attribute: gimli::DwAt,
) -> Option<String> {
    Some(
        unit.attr_string(entry.attr_value(attribute).ok()??)
            .ok()?
            .to_string_lossy()
            .ok()?
            .into_owned(),
    )
}

fn reference(entry: &DebugEntry, attribute: gimli::DwAt) -> Option<UnitOffset> {
    if let Ok(Some(AttributeValue::UnitRef(offset))) = entry.attr_value(attribute) {
        Some(offset)
    } else {
        None
    }
}

fn is_static(variable: &DebugEntry) -> bool {
    let Ok(Some(AttributeValue::Exprloc(mut location))) =
        variable.attr_value(gimli::DW_AT_location)
    else {
        return false;
    };
    location.0.len() == 9 && location.0.read_u8() == Ok(gimli::DW_OP_addr.0)
}

fn is_constant(unit: UnitRef<Reader>, entry: &DebugEntry) -> bool {
    let Some(ty) = reference(entry, gimli::DW_AT_type).and_then(|ty| unit.entry(ty).ok()) else {
        return false;
    };
    ty.tag() == gimli::DW_TAG_const_type
        || (matches!(ty.tag(), gimli::DW_TAG_typedef | gimli::DW_TAG_array_type)
            && is_constant(unit, &ty))
}

/// The type of `entry`, without its qualifiers, aliases and extents; and whether it is `const`.
fn bare_type<'u, 'a>(
    unit: UnitRef<'u, Reader<'a>>,
    entry: &DebugEntry,
) -> Option<(DebugEntry<'u, 'a>, bool)> {
    const AROUND: [gimli::DwTag; 5] = [
        gimli::DW_TAG_const_type,
        gimli::DW_TAG_typedef,
        gimli::DW_TAG_array_type,
        gimli::DW_TAG_volatile_type,
        gimli::DW_TAG_restrict_type,
    ];
    let ty = unit.unit.entry(reference(entry, gimli::DW_AT_type)?).ok()?;
    if !AROUND.contains(&ty.tag()) {
        return Some((ty, false));
    }
    let (bare, is_const) = bare_type(unit, &ty)?;
    Some((bare, is_const || ty.tag() == gimli::DW_TAG_const_type))
}

/// Whether a variable is a pointer, a reference or a smart pointer to what is not `const`.
fn leads_to_writable(unit: UnitRef<Reader>, variable: &DebugEntry) -> bool {
    let Some((ty, _)) = bare_type(unit, variable) else { return false };
    if matches!(ty.tag(), gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type) {
        return match bare_type(unit, &ty) {
            Some((target, is_const)) => !is_const && target.tag() != gimli::DW_TAG_subroutine_type,
            None => !is_constant(unit, &ty),
        };
    }
    let name = text(unit, &ty, gimli::DW_AT_name).unwrap_or_default();
    name.split_once('<').is_some_and(|(template, arguments)| {
        let first = arguments.split(',').next().unwrap_or_default();
        ["unique_ptr", "shared_ptr", "span"].contains(&template)
            && !first.split([' ', '>']).any(|word| word == "const")
    })
}

fn children<'a, T>(
    unit: UnitRef<Reader<'a>>,
    parent: UnitOffset,
    read: impl Fn(&DebugEntry<'_, 'a>) -> Option<T>,
) -> gimli::Result<Vec<T>> {
    let mut tree = unit.entries_tree(Some(parent))?;
    let mut found = Vec::new();
    let mut children = tree.root()?.children();
    while let Some(child) = children.next()? {
        found.extend(read(child.entry()));
    }
    Ok(found)
}

fn parameters(
    unit: UnitRef<Reader>,
    routine: UnitOffset,
) -> gimli::Result<Vec<(String, TypeInfo)>> {
    children(unit, routine, |entry| {
        let name = text(unit, entry, gimli::DW_AT_name).unwrap_or_default();
        // The hidden lengths of Fortran's strings are left out. Assumed-shape arrays are marked
        // artificial too, but their names start with a letter.
        let is_hidden = entry.attr(gimli::DW_AT_artificial).ok()?.is_some()
            && !name.starts_with(char::is_alphabetic);
        (entry.tag() == gimli::DW_TAG_formal_parameter && !is_hidden)
            .then(|| (name, type_info(unit, reference(entry, gimli::DW_AT_type))))
    })
}

/// The extents of an `array` type, whose indices start at `first` unless it says otherwise.
fn extents(unit: UnitRef<Reader>, array: &DebugEntry, first: i64) -> Vec<Option<u64>> {
    let extent = |dimension: &DebugEntry| {
        let bound = |attribute, default| match dimension.attr_value(attribute).ok()? {
            None => default,
            Some(AttributeValue::Sdata(value)) => Some(value),
            Some(value) => value.udata_value()?.try_into().ok(),
        };
        let last = bound(gimli::DW_AT_upper_bound, None)?;
        u64::try_from(last.checked_sub(bound(gimli::DW_AT_lower_bound, Some(first))?)? + 1).ok()
    };
    children(unit, array.offset(), |dimension| Some(extent(dimension))).unwrap_or_default()
}

fn type_info(unit: UnitRef<Reader>, mut next: Option<UnitOffset>) -> TypeInfo {
    let mut type_info = TypeInfo {
        indirection: Indirection::Value,
        class: TypeClass::Other,
        bytes: 0,
        extents: Vec::new(),
        is_constant: false,
        name: "void".into(),
    };
    while let Some(entry) = next.and_then(|offset| unit.entry(offset).ok()) {
        let has = |attribute| entry.attr(attribute).is_ok_and(|found| found.is_some());
        let is_outermost = type_info.indirection == Indirection::Value;
        match entry.tag() {
            gimli::DW_TAG_const_type => type_info.is_constant = true,
            gimli::DW_TAG_typedef | gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type => {}
            gimli::DW_TAG_pointer_type if is_outermost => {
                (type_info.indirection, type_info.is_constant) = (Indirection::Pointer, false)
            }
            gimli::DW_TAG_reference_type if is_outermost => {
                (type_info.indirection, type_info.is_constant) = (Indirection::Reference, false)
            }
            gimli::DW_TAG_array_type
                if has(gimli::DW_AT_allocated) || has(gimli::DW_AT_associated) =>
            {
                type_info.indirection = Indirection::Descriptor(0)
            }
            gimli::DW_TAG_array_type if has(gimli::DW_AT_data_location) => {
                type_info.indirection = Indirection::Descriptor(
                    children(unit, entry.offset(), |_| Some(()))
                        .map_or(0, |dimensions| dimensions.len()),
                );
            }
            // Only Fortran passes an array as such. It counts from 1, and lists the fastest first.
            gimli::DW_TAG_array_type if is_outermost => {
                type_info.indirection = Indirection::Array;
                type_info.extents = extents(unit, &entry, 1);
                type_info.extents.reverse();
            }
            gimli::DW_TAG_array_type => {
                if type_info.extents.is_empty() {
                    type_info.extents.push(None);
                }
                type_info.extents.extend(extents(unit, &entry, 0));
            }
            tag => {
                type_info.bytes = entry
                    .attr_value(gimli::DW_AT_byte_size)
                    .ok()
                    .flatten()
                    .and_then(|size| size.udata_value())
                    .unwrap_or(0);
                type_info.name = text(unit, &entry, gimli::DW_AT_name).unwrap_or_else(|| {
                    if tag == gimli::DW_TAG_string_type { "character" } else { "pointer" }.into()
                });
                type_info.class = match (tag, entry.attr_value(gimli::DW_AT_encoding)) {
                    (gimli::DW_TAG_string_type, _) => TypeClass::Text,
                    (_, Ok(Some(AttributeValue::Encoding(encoding)))) => match encoding {
                        gimli::DW_ATE_float => TypeClass::Float,
                        gimli::DW_ATE_complex_float => TypeClass::Complex,
                        gimli::DW_ATE_boolean => TypeClass::Logical,
                        _ => TypeClass::Integer,
                    },
                    _ if let Some(part) = type_info.name.strip_prefix("complex<") => {
                        // A class that is only declared in this object has no size.
                        type_info.bytes = match part {
                            "float>" => 8,
                            "double>" => 16,
                            _ => type_info.bytes,
                        };
                        TypeClass::Complex
                    }
                    _ => TypeClass::Other,
                };
                break;
            }
        }
        next = reference(&entry, gimli::DW_AT_type);
    }
    type_info
}
