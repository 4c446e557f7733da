//! Reads from a program's code which thread level it asks of MPI.
//!
//! MPI starts before any puppet does, so the job must ask for the highest level that a puppet
//! will. `MPI_THREAD_MULTIPLE` always does, but it is slower, and some of Open MPI's components
//! refuse it. So it is left out where every call of `MPI_Init_thread` plainly passes a lower constant.

use crate::compiler::Binutils;
use crate::native::inspect::elf::{self, Elf};
use crate::toolchain::tool;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind, SymbolKind};
use std::ops::Range;
use std::path::Path;

// The levels are the same in MPICH and in Open MPI.
pub const FUNNELED: u64 = 1;
pub const SERIALIZED: u64 = 2;

/// The registers that a call leaves as they are, without their `%r`.
const PRESERVED: [&str; 6] = ["bx", "bp", "12", "13", "14", "15"];

/// One line of objdump's.
struct Instruction {
    address: u64,
    mnemonic: String,
    /// All but the last, which is what most instructions write.
    source: String,
    destination: String,
}

/// Whether every call asks for `most` or less. False wherever the code does not show that.
pub fn is_at_most(binutils: &Binutils, object: &Path, most: u64) -> bool {
    let Ok(bytes) = std::fs::read(object) else { return false };
    let Ok(file) = elf::parse(&bytes, object) else { return false };
    let mut levels = Vec::new();
    for section in file.sections().filter(|section| section.kind() != SectionKind::Debug) {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let name = file.symbol_by_index(index).and_then(|symbol| symbol.name()).unwrap_or("");
            let is_fortran = name.contains("mpi_init_thread");
            if is_fortran || name.contains("MPI_Init_thread") || name.contains("3MPI11Init_thread")
            {
                let is_known = cfg!(target_arch = "x86_64") && !name.starts_with("_Z");
                let call = Call { binutils, file: &file, section: section.index(), offset };
                levels.push(is_known.then(|| call.level(object, is_fortran)).flatten());
            }
        }
    }
    !levels.is_empty() && levels.iter().all(|level| level.is_some_and(|level| level <= most))
}

/// A place that refers to `MPI_Init_thread`.
struct Call<'a> {
    binutils: &'a Binutils,
    file: &'a Elf<'a>,
    section: object::SectionIndex,
    offset: u64,
}

impl Call<'_> {
    fn level(&self, object: &Path, is_fortran: bool) -> Option<u64> {
        let function = self.disassemble(object)?;
        let call = function.iter().rposition(|each| each.address < self.offset)?;
        ["call", "jmp"].iter().find(|start| function[call].mnemonic.starts_with(*start))?;
        // Only the instructions that always run straight into the call say anything.
        let is_target = |address: u64| {
            let target = format!("{address:x}");
            function.iter().any(|jump| {
                jump.mnemonic.starts_with('j')
                    && (jump.destination.starts_with('*') || jump.destination == target)
                    && !self.has_relocation(jump)
            })
        };
        let straight = |is_allowed: fn(&Instruction) -> bool| {
            let indices = (0..call).rev().take_while(|&index| {
                is_allowed(&function[index]) && !is_target(function[index + 1].address)
            });
            indices.last().unwrap_or(call)
        };
        let last_write = |register, range: Range<usize>| {
            range.rev().find(|&index| writes(&function[index], register))
        };
        let start = straight(is_plain);
        let block = &function[start..call];
        if !is_fortran {
            return constant(&function[last_write("dx", start..call)?]);
        }
        // Fortran passes the address of a constant, or of a variable that it has just set.
        let mut pointer = last_write("di", start..call)?;
        if let Some(register) = function[pointer].source.strip_prefix("%r").filter(|&it| it != "sp")
        {
            let start = match PRESERVED.contains(&register) {
                true => straight(|each| is_plain(each) || each.mnemonic.starts_with("call")),
                false => start,
            };
            pointer = last_write(register, start..pointer)?;
        }
        let taken = pointer;
        let next = function[pointer + 1].address;
        let pointer = &function[pointer];
        let place = match (pointer.mnemonic.as_str(), pointer.source.as_str()) {
            ("mov", "%rsp") => "(%rsp)",
            ("lea", place) if place.ends_with("(%rsp)") || place.ends_with("(%rbp)") => place,
            ("lea", "0x0(%rip)") => return self.read_only_int(pointer.address..next, 4),
            ("mov", "$0x0") => return self.read_only_int(pointer.address..next, 0),
            _ => return None,
        };
        let store = block.iter().rposition(|each| each.destination == place)?;
        let base = if place.ends_with("(%rsp)") { "sp" } else { "bp" };
        let is_moved = last_write(base, (start + store).min(taken)..call).is_some();
        constant(&block[store]).filter(|_| !is_moved && block[store].mnemonic == "movl")
    }

    /// The function that holds the call.
    fn disassemble(&self, object: &Path) -> Option<Vec<Instruction>> {
        let function = self.file.symbols().find(|symbol| {
            symbol.kind() == SymbolKind::Text
                && symbol.section_index() == Some(self.section)
                && (symbol.address()..symbol.address() + symbol.size()).contains(&self.offset)
        })?;
        let section = self.file.section_by_index(self.section).ok()?;
        let name = section.name().ok()?;
        // objdump picks sections by name.
        (self.file.sections().filter(|each| each.name() == Ok(name)).count() == 1).then_some(())?;
        let mut command = self.binutils.find(self.binutils.objdump).ok()?.command();
        command
            .args(["--disassemble", "--no-show-raw-insn", "--section", name])
            .arg(format!("--start-address={}", function.address()))
            .arg(format!("--stop-address={}", function.address() + function.size()));
        let output = tool::run(command.arg(object), "").ok()?;
        Some(String::from_utf8_lossy(&output.stdout).lines().filter_map(instruction).collect())
    }

    /// Whether a jump leads to another function.
    fn has_relocation(&self, jump: &Instruction) -> bool {
        self.file.section_by_index(self.section).is_ok_and(|section| {
            section.relocations().any(|(at, _)| (jump.address + 1..jump.address + 3).contains(&at))
        })
    }

    /// The constant that the relocation in `range` refers to, `bias` bytes past its addend.
    fn read_only_int(&self, range: Range<u64>, bias: i64) -> Option<u64> {
        let code = self.file.section_by_index(self.section).ok()?;
        let (_, relocation) = code.relocations().find(|(at, _)| range.contains(at))?;
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = self.file.symbol_by_index(index).ok()?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        section.name().ok().filter(|name| name.starts_with(".rodata"))?;
        let start = symbol.address().checked_add_signed(relocation.addend() + bias)? as usize;
        let bytes = section.data().ok()?.get(start..)?.first_chunk()?;
        Some(u32::from_le_bytes(*bytes).into())
    }
}

fn instruction(line: &str) -> Option<Instruction> {
    let (address, text) = line.split_once(":\t")?;
    let mut words = text.split_whitespace().skip_while(|word| ["notrack", "bnd"].contains(word));
    let mnemonic = words.next()?.into();
    let operands = words.next().unwrap_or_default();
    // A comma inside parentheses is part of an address.
    let end = if operands.ends_with(')') { operands.rfind('(')? } else { operands.len() };
    let comma = operands[..end].rfind(',');
    Some(Instruction {
        address: u64::from_str_radix(address.trim(), 16).ok()?,
        mnemonic,
        source: operands[..comma.unwrap_or(0)].into(),
        destination: operands[comma.map_or(0, |comma| comma + 1)..].into(),
    })
}

/// Whether it changes nothing but its last operand, the flags and the stack pointer.
fn is_plain(instruction: &Instruction) -> bool {
    let mnemonic = instruction.mnemonic.trim_start_matches('v');
    ["mov", "lea", "xor", "pxor", "add", "sub", "push"]
        .iter()
        .any(|start| mnemonic.starts_with(start))
        && !instruction.source.contains("%ds:")
}

/// Whether it writes any part of the register that is called `%r` and `name`.
fn writes(instruction: &Instruction, name: &str) -> bool {
    if instruction.mnemonic.starts_with("push") {
        return name == "sp";
    }
    let Some(register) = instruction.destination.strip_prefix('%') else { return false };
    match name.strip_suffix('x') {
        Some(letter) => {
            register.contains(name) || register.strip_suffix(['l', 'h']) == Some(letter)
        }
        None => register.contains(name),
    }
}

/// The number that it puts in all 32 bits of its destination.
fn constant(instruction: &Instruction) -> Option<u64> {
    let Instruction { mnemonic, source, destination, .. } = instruction;
    match mnemonic.as_str() {
        "xor" if source == destination && source.starts_with("%e") => Some(0),
        "mov" if !destination.starts_with("%e") => None,
        "mov" | "movl" => u64::from_str_radix(source.strip_prefix("$0x")?, 16).ok(),
        _ => None,
    }
}
