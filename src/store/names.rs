//! Finds the slot for a name. A string literal is found by its address alone.

use super::slot::Slot;
use crate::value::{Reader, Writer};
use foldhash::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::LazyLock;

/// The names that one set of puppets share.
pub struct Names {
    literals: [Literal; LITERALS],
    slots: HashMap<Box<[u8]>, Entry>,
}

const LITERALS: usize = 1024;

#[derive(Clone, Copy)]
struct Literal {
    address: usize,
    /// Fortran's literals have no terminator, so two may start at one address.
    length: usize,
    slot: *const Slot,
}

const NO_LITERAL: Literal = Literal { address: 1, length: 0, slot: std::ptr::null() };

enum Entry {
    Declared(&'static Slot),
    Made(Box<Slot>),
}

impl Entry {
    fn slot(&self) -> &Slot {
        match self {
            Entry::Declared(slot) => slot,
            Entry::Made(slot) => slot,
        }
    }
}

impl Names {
    /// The length of a name that ends at its NUL.
    pub const TERMINATED: usize = usize::MAX;

    pub fn new(declared: &[&'static Slot]) -> Self {
        let entry = |slot: &&'static Slot| (slot.name().as_bytes().into(), Entry::Declared(slot));
        Self { literals: [NO_LITERAL; LITERALS], slots: declared.iter().map(entry).collect() }
    }

    /// The slot for a name, made if need be. It lives until [`Names::clear`].
    ///
    /// # Safety
    /// `name` points to `length` bytes, or to a C string if that is [`Names::TERMINATED`].
    #[inline(always)]
    pub unsafe fn find<'a>(&mut self, name: *const c_char, length: usize) -> &'a Slot {
        let known = &self.literals[name as usize % LITERALS];
        let slot = if known.address == name as usize && known.length == length {
            known.slot
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.look_up(name, length) }
        };
        // SAFETY: slots are static or boxed, and `clear` forgets the literals with them.
        unsafe { &*slot }
    }

    #[inline(never)]
    unsafe fn look_up(&mut self, name: *const c_char, length: usize) -> *const Slot {
        // SAFETY: as for `find`.
        let slot: *const Slot = self.slot(unsafe { Self::bytes(name, length) });
        let address = name as usize;
        if CONSTANTS.iter().any(|segment| segment.contains(&address)) {
            self.literals[address % LITERALS] = Literal { address, length, slot };
        }
        slot
    }

    /// # Safety
    /// As for [`Names::find`].
    pub unsafe fn bytes<'a>(name: *const c_char, length: usize) -> &'a [u8] {
        // SAFETY: the caller's promise.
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
                self.slots.entry(name.into()).or_insert(Entry::Made(Box::new(slot))).slot()
            }
        };
        // SAFETY: just borrowed from the map. The pointer spares a second hash on a hit.
        unsafe { &*slot }
    }

    pub fn exists(&self, name: &[u8]) -> bool {
        self.slots.get(name).is_some_and(|entry| entry.slot().exists())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().map(Entry::slot).filter(|slot| slot.exists())
    }

    pub fn clear(&mut self) {
        self.literals.fill(NO_LITERAL);
        self.slots.retain(|_, entry| matches!(entry, Entry::Declared(_)));
        self.slots.values().for_each(|entry| entry.slot().clear());
    }

    /// Runs `run` with no names, and then puts these back.
    pub fn set_aside<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let declared =
            |entry: &Entry| if let Entry::Declared(slot) = entry { Some(*slot) } else { None };
        let declared: Vec<_> = self.slots.values().filter_map(declared).collect();
        let values: Vec<_> = declared.iter().map(|slot| slot.take()).collect();
        let outer = std::mem::replace(self, Self::new(&declared));
        let result = run();
        *self = outer;
        declared.iter().zip(values).for_each(|(slot, value)| slot.put_back(value));
        result
    }

    /// Writes the values of `names`, as far as they mean anything to another process.
    pub fn put_values(&mut self, names: &[&str], writer: &mut Writer) {
        names.iter().for_each(|name| writer.put(self.slot(name.as_bytes()).value()));
    }

    /// Replaces all values by those that [`Names::put_values`] wrote.
    pub fn take_values(&mut self, names: &[&str], reader: &mut Reader) {
        self.clear();
        names.iter().for_each(|name| self.slot(name.as_bytes()).save(reader.take()));
    }

    /// What a failed load could have asked for.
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

/// The executable's read-only segments: a name in one of them never changes.
static CONSTANTS: LazyLock<Vec<Range<usize>>> = LazyLock::new(|| {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: libc passes a valid description, and our vector.
        let (info, out) = unsafe { (&*info, &mut *out.cast::<Vec<Range<usize>>>()) };
        // SAFETY: the description counts its headers.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        for header in headers {
            if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0 {
                let start = (info.dlpi_addr + header.p_vaddr) as usize;
                out.push(start..start + header.p_memsz as usize);
            }
        }
        1
    }
    let mut segments = Vec::new();
    // SAFETY: the callback gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut segments).cast()) };
    segments
});
