//! Which MPI an installed program is linked with.

use crate::process::{Child, Setup};
use crate::system::sync::lock;
use crate::system::words;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mpi {
    /// MPICH, or one of the many that are made from it.
    Mpich,
    OpenMpi,
}

#[derive(Clone, Default)]
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(crate) struct Linkage {
    /// It is none for a serial program, a script, or a program that loads MPI as it runs.
    pub mpi: Option<Mpi>,
    /// The MPI's shared library, unless that is linked statically.
    pub library: Option<PathBuf>,
    /// Whether it is an MPICH that reaches its launcher through a library, as Cray's does. No trace
    /// then shows that it has.
    pub has_launcher_library: bool,
}

impl Linkage {
    /// That of `program` when it runs with these `variables`. A program is examined once, unless it changes.
    pub fn of(program: &Path, variables: &[u8]) -> Self {
        type Search = (PathBuf, Option<SystemTime>, Option<PathBuf>);
        static KNOWN: Mutex<BTreeMap<Search, Linkage>> = Mutex::new(BTreeMap::new());
        let date = program.metadata().and_then(|file| file.modified()).ok();
        let folders = words::value_of(b"LD_LIBRARY_PATH", variables).map(PathBuf::from);
        let examine = || Self::examine(program, variables).unwrap_or_default();
        lock(&KNOWN).entry((program.into(), date, folders)).or_insert_with(examine).clone()
    }

    fn examine(program: &Path, variables: &[u8]) -> io::Result<Self> {
        let file = File::open(program)?;
        let libraries = match loader_of(&file)? {
            Some(loader) => libraries(&loader, program, variables)?,
            None => Vec::new(),
        };
        let find = |prefix: &str| {
            let name = |path: &PathBuf| path.file_name().unwrap_or_default().as_bytes().to_vec();
            libraries.iter().find(|path| name(path).starts_with(prefix.as_bytes()))
        };
        let library = find("libmpi").and_then(|path| path.canonicalize().ok());
        let mpi = match library {
            _ if find("libopen-pal").is_some() => Some(Mpi::OpenMpi),
            Some(_) => Some(Mpi::Mpich),
            None => built_in(file)?,
        };
        let has_launcher_library =
            mpi == Some(Mpi::Mpich) && find("libpmi").or(find("libpals")).is_some();
        Ok(Self { mpi, library, has_launcher_library })
    }
}

/// The dynamic loader that an ELF file names, if any. It fails for any other file.
fn loader_of(file: &File) -> io::Result<Option<PathBuf>> {
    const INTERPRETER: u64 = 3;
    let number = |at: u64, size: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..size], at).map(|()| u64::from_le_bytes(bytes))
    };
    if number(0, 6)? != u64::from_le_bytes(*b"\x7fELF\x02\x01\0\0") {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let (table, entry_size, count) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for entry in (0..count).map(|index| table.saturating_add(index * entry_size)) {
        if number(entry, 4)? == INTERPRETER {
            let mut name = vec![0; number(entry + 32, 8)?.clamp(1, 4096) as usize - 1];
            file.read_exact_at(&mut name, number(entry + 8, 8)?)?;
            return Ok(Some(OsStr::from_bytes(&name).into()));
        }
    }
    Ok(None)
}

/// Asks the `loader` for all the shared libraries of `program`, as `ldd` does.
fn libraries(loader: &Path, program: &Path, variables: &[u8]) -> io::Result<Vec<PathBuf>> {
    let (mut output, write_end) = io::pipe()?;
    let outputs = [write_end.as_raw_fd(); 2];
    // `$ORIGIN` is the folder of the program itself, and not that of a link to it.
    let words = words::join([loader, "--list".as_ref(), &program.canonicalize()?]);
    let _child = Child::command(&Setup::new(variables, outputs), &words)?;
    drop(write_end);
    let mut text = Vec::new();
    output.read_to_end(&mut text)?;
    let path = |line: &str| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0.into());
    Ok(String::from_utf8_lossy(&text).lines().filter_map(path).collect())
}

/// Recognises an MPI that is linked statically, by a text that only it holds.
fn built_in(mut file: File) -> io::Result<Option<Mpi>> {
    const OVERLAP: usize = 32;
    // They are reversed, so that no workflow's own executable holds them for this reason.
    let marks = [(Mpi::OpenMpi, "tini_ipm_ipmo"), (Mpi::Mpich, "RAVC_RIPM")];
    let marks = marks.map(|(mpi, mark)| (mpi, mark.bytes().rev().collect::<Vec<_>>()));
    let mut block = Vec::new();
    while file.by_ref().take(1 << 20).read_to_end(&mut block)? > 0 {
        for (mpi, mark) in &marks {
            // SAFETY: each pointer comes with the length of its vector.
            let found = unsafe {
                libc::memmem(block.as_ptr().cast(), block.len(), mark.as_ptr().cast(), mark.len())
            };
            if !found.is_null() {
                return Ok(Some(*mpi));
            }
        }
        block.drain(..block.len().saturating_sub(OVERLAP));
    }
    Ok(None)
}
