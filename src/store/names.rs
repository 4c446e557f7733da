//! Finds the slot for a name. A string literal is found by its address, without hashing its text.

use super::blocks::Blocks;
use super::slot::Slot;
use crate::value::{Reader, Writer};
use foldhash::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::LazyLock;

/// The names that one set of puppets share.
pub struct Names {
    /// A direct-mapped cache of the names that lie in read-only memory.
    literals: [Literal; LITERALS],
    slots: HashMap<Box<[u8]>, AnySlot>,
}

const LITERALS: usize = 1024;

#[derive(Clone, Copy)]
struct Literal {
    address: usize,
    /// Fortran's literals have no terminator, so two may start at one address.
    length: usize,
    slot: *const Slot,
}

/// An empty entry of the cache. No name of one byte lies at a null pointer, so none matches it.
const NO_LITERAL: Literal = Literal { address: 0, length: 1, slot: std::ptr::null() };

enum AnySlot {
    /// The workflow uses this name, so generated code has a static slot for it.
    Declared(&'static Slot),
    /// Only puppets use this name.
    Made(Box<Slot>),
}

impl AnySlot {
    fn slot(&self) -> &Slot {
        match self {
            AnySlot::Declared(slot) => slot,
            AnySlot::Made(slot) => slot,
        }
    }
}

impl Names {
    /// As the length of a name, this says that it is a C string.
    pub const TERMINATED: usize = usize::MAX;

    pub fn new(declared: &[&'static Slot]) -> Self {
        let entry = |slot: &&'static Slot| (slot.name().as_bytes().into(), AnySlot::Declared(slot));
        Self { literals: [NO_LITERAL; LITERALS], slots: declared.iter().map(entry).collect() }
    }

    /// Returns the slot for a name, and makes one if there is none. It lives until [`Names::clear`].
    ///
    /// # Safety
    /// `name` points to `length` bytes, or to a C string if that is [`Names::TERMINATED`].
    #[inline(always)]
    pub unsafe fn find<'a>(&mut self, name: *const c_char, length: usize) -> &'a Slot {
        // SAFETY: the caller guarantees a valid name. A slot is static or boxed, so it never moves.
        self.cached(name, length).unwrap_or_else(|| unsafe { &*self.look_up(name, length) })
    }

    /// Returns the slot for a name that is in the cache of literals. It lives until [`Names::clear`].
    #[inline(always)]
    pub fn cached<'a>(&self, name: *const c_char, length: usize) -> Option<&'a Slot> {
        let known = &self.literals[name as usize % LITERALS];
        // SAFETY: a slot is static or boxed, so it never moves, and `clear` empties the cache when it
        // drops any. An empty entry matches no name.
        (known.address == name as usize && known.length == length).then(|| unsafe { &*known.slot })
    }

    /// # Safety
    /// `name` points to `length` bytes, or to a C string if that is [`Names::TERMINATED`].
    #[inline(never)]
    unsafe fn look_up(&mut self, name: *const c_char, length: usize) -> *const Slot {
        // SAFETY: the caller guarantees a valid name.
        let slot: *const Slot = self.slot(unsafe { Self::bytes(name, length) });
        let address = name as usize;
        if CONSTANTS.iter().any(|segment| segment.contains(&address)) {
            self.literals[address % LITERALS] = Literal { address, length, slot };
        }
        slot
    }

    /// Returns the bytes of a name, or of any text that a puppet passes in the same way.
    ///
    /// # Safety
    /// `name` points to `length` bytes, or to a C string if that is [`Names::TERMINATED`]. They live for `'a`.
    pub unsafe fn bytes<'a>(name: *const c_char, length: usize) -> &'a [u8] {
        // SAFETY: the caller guarantees the bytes and their lifetime. An empty text may have a null pointer.
        unsafe {
            match length {
                Self::TERMINATED => CStr::from_ptr(name).to_bytes(),
                0 => &[],
                _ => std::slice::from_raw_parts(name.cast(), length),
            }
        }
    }

    pub fn slot(&mut self, name: &[u8]) -> &Slot {
        let slot: *const Slot = match self.slots.get(name) {
            Some(entry) => entry.slot(),
            None => {
                let slot = Slot::named(String::from_utf8_lossy(name).into_owned().into());
                self.slots.entry(name.into()).or_insert(AnySlot::Made(Box::new(slot))).slot()
            }
        };
        // SAFETY: the slot is in the map, which stays borrowed. Going through a pointer satisfies the
        // borrow checker without a second look-up.
        unsafe { &*slot }
    }

    pub fn exists(&self, name: &[u8]) -> bool {
        self.slots.get(name).is_some_and(|entry| entry.slot().exists())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().map(AnySlot::slot).filter(|slot| slot.exists())
    }

    /// Brings the packed copies up to date, since a puppet that has loaded one is about to run.
    pub fn refresh_packed(&self) {
        self.iter().for_each(|slot| slot.for_loaded_blocks(Blocks::refresh_packed));
    }

    /// Writes back the changes to the packed copies, since a puppet that has loaded one has run.
    pub fn write_back_packed(&self) {
        self.iter().for_each(|slot| slot.for_loaded_blocks(Blocks::write_back));
    }

    pub fn clear(&mut self) {
        self.literals.fill(NO_LITERAL);
        self.slots.retain(|_, entry| matches!(entry, AnySlot::Declared(_)));
        self.slots.values().for_each(|entry| entry.slot().clear());
    }

    /// Runs `run` with no values saved, and then restores the present ones.
    pub fn set_aside<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let declared =
            |entry: &AnySlot| if let AnySlot::Declared(slot) = entry { Some(*slot) } else { None };
        let declared: Vec<_> = self.slots.values().filter_map(declared).collect();
        let values: Vec<_> = declared.iter().map(|slot| slot.take()).collect();
        let outer = std::mem::replace(self, Self::new(&declared));
        let result = run();
        *self = outer;
        declared.iter().zip(values).for_each(|(slot, value)| slot.put_back(value));
        result
    }

    /// Writes the values of `names`. Those that would mean nothing to another process are written as missing.
    pub fn put_values(&mut self, names: &[&str], writer: &mut Writer) {
        names.iter().for_each(|name| writer.put(self.slot(name.as_bytes()).value()));
    }

    /// Replaces all values by those that [`Names::put_values`] wrote.
    pub fn take_values(&mut self, names: &[&str], reader: &mut Reader) {
        self.clear();
        names.iter().for_each(|name| self.slot(name.as_bytes()).save(reader.take()));
    }

    /// Lists the saved names with their types, for the message about a failed load.
    pub fn inventory(&self) -> String {
        const SHOWN: usize = 20;
        let describe = |slot: &Slot| match slot.is_queue() {
            true => format!("`{}`: queue", slot.name()),
            false => format!("`{}`: {}", slot.name(), slot.value()),
        };
        let mut names: Vec<_> = self.iter().map(describe).collect();
        names.sort();
        if names.len() > SHOWN {
            let more = format!("and {} more", names.len() - SHOWN);
            names.splice(SHOWN.., [more]);
        }
        if names.is_empty() { "nothing".into() } else { names.join(", ") }
    }
}

/// The executable's read-only segments. A name that lies in one of them never changes.
static CONSTANTS: LazyLock<Vec<Range<usize>>> = LazyLock::new(|| {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the C library passes a valid description of a loaded object.
        let info = unsafe { &*info };
        // SAFETY: `out` is the pointer to `segments` that is given to `dl_iterate_phdr` below.
        let out = unsafe { &mut *out.cast::<Vec<Range<usize>>>() };
        // SAFETY: `dlpi_phdr` points to `dlpi_phnum` program headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        for header in headers {
            if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0 {
                let start = (info.dlpi_addr + header.p_vaddr) as usize;
                out.push(start..start + header.p_memsz as usize);
            }
        }
        // The executable is the first object, and a result other than 0 stops the iteration.
        1
    }
    let mut segments = Vec::new();
    // SAFETY: the callback casts its last argument back to this vector's type.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut segments).cast()) };
    segments
});
