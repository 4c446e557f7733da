//! The description of GCC, with GNU binutils.

use super::description::{Binutils, Compiler, Driver, Libraries, Recording};
use super::dump::DumpFormat;
use super::gimple::Functions;
use super::symbols::SymbolKind;
use crate::name_lists::{has_part, has_prefix, is_among};
use henson_project::sources::Language;

const LONG_LINES: &str = "-ffree-line-length-none";

pub const GCC: Compiler = Compiler {
    name: "GCC",
    // GCC's own names come first, since a cluster's module for a newer GCC brings no `cc`.
    c: Driver { names: &["gcc", "cc"], language: "c", legacy_flags: &["-fcommon"] },
    cpp: Driver { names: &["g++", "c++"], language: "c++", legacy_flags: &[] },
    fortran: Driver {
        names: &["gfortran"],
        language: "f95-cpp-input",
        legacy_flags: &["-fallow-argument-mismatch", LONG_LINES],
    },
    variables: &["COMPILER_PATH", "GCC_EXEC_PREFIX"],
    reentrant_flag: "-frecursive",
    largest_stack_array: 32 << 10,
    // The front end would otherwise put the result in a variable of its own, and pass that.
    matmul_flag: "-fno-frontend-optimize",
    long_lines_flag: LONG_LINES,
    plain_fortran: "f95",
    lto_to_machine_code_flag: "-flinker-output=nolto-rel",
    binutils: Binutils {
        package: "binutils",
        linkers: &["ld.bfd", "ld"],
        objcopy: "objcopy",
        objdump: "objdump",
        ar: "ar",
    },
    libraries: Libraries {
        all: &["gcc", "gcc_s", "gcc_eh", "atomic", "stdc++", "gomp", "gfortran", "quadmath"],
        support: "gcc",
        fortran: "gfortran",
        coverage: "gcov",
        on_demand: &[
            ("stdc++", &["_Z", "__gxx_", "__cxa_"]),
            ("gomp", &["GOMP_", "omp_"]),
            ("quadmath", &["quadmath_", "strtoflt128"]),
            ("atomic", &["__atomic_"]),
        ],
    },
    dump: DumpFormat {
        // This optimises enough to inline C++'s iterators, and too little to compute the addresses
        // in one array from those in another.
        flags: &["-O1", "-fno-ivopts", "-fno-tree-vectorize", "-g0", "-w"],
        output_flag: |file| format!("-fdump-tree-optimized-asmname={}", file.display()),
        parse: |dumps| Box::new(Functions::parse(dumps)),
    },
    recording: Recording {
        path_variable: "COMPILER_PATH",
        compilers: &[("cc1", Language::C), ("cc1plus", Language::Cpp), ("f951", Language::Fortran)],
        linker: "collect2",
        output_options: &["-dumpdir", "-dumpbase"],
    },
    glue_folder: "glue/gcc",
    wrapped_fortran_routines: &["_gfortran_set_options", "_gfortran_st_read", "_gfortran_st_write"],
    parallel_region_hook,
    is_symbol,
    module_member: |symbol| symbol.strip_prefix("__")?.split_once("_MOD_"),
};

/// The starts of the names, after `_gfortran_`, of the routines that keep only static state.
const STATIC_STATE_ROUTINES: &str = "st_ transfer_ set_ stop_ error_stop exit os_error runtime_error generate_error flush \
    string_ compare_string concat_string adjust select_ internal_ associated is_contiguous cfi_desc gfc_desc size \
    matmul pow_ reshape spread pack unpack cshift eoshift transpose max min mmax mmin smax smin sum product count all any findloc norm2 \
    rand arandom irand srand iargc getarg get_command get_environment getenv date_and_time system_clock sleep ieee_";

fn is_symbol(kind: SymbolKind, symbol: &str) -> bool {
    use SymbolKind::*;
    let routine = symbol.strip_prefix("_gfortran_");
    let is = |names| routine.is_some_and(|name| is_among(names, name));
    let starts = |prefixes| routine.is_some_and(|name| has_prefix(prefixes, name));
    let is_in_ieee_module = || symbol.starts_with("__ieee_");
    match kind {
        FortranLibrary => routine.is_some() || is_in_ieee_module(),
        HensonModule => symbol.starts_with("__henson"),
        MpiModule => symbol.starts_with("__mpi_"),
        IoStatement => starts("st_"),
        OpensUnit => is("st_open"),
        ClosesUnit => is("st_close"),
        UsesFiles => starts(
            "st_open st_close st_inquire st_rewind st_backspace st_endfile unlink rename fget fput",
        ),
        UsesRandom => starts("rand arandom irand srand"),
        UsesProcess => starts("system_sub execute_command chdir getenv get_environment caf"),
        KeepsState => is("chdir_i4_sub signal_sub"),
        ChangesFolder => starts("chdir"),
        ChangesUmask => starts("umask"),
        // `stop` reports the exception flags that are set.
        UsesFloatingPointEnvironment => {
            starts("ieee set_fpe stop error_stop") || is_in_ieee_module()
        }
        TakesSourceLine => starts("st_ runtime_error_at os_error_at"),
        HasOnlyStaticState => starts(STATIC_STATE_ROUTINES) || is_in_ieee_module(),
        OpenMpDirective => symbol.starts_with("GOMP_"),
        OpenMpTask => symbol.starts_with("GOMP_task"),
        OpenMpCancel => symbol.starts_with("GOMP_cancel"),
        TypeTable => has_part("__vtab_ __def_init_", symbol),
        // GCC numbers them, as in `work.0`.
        StaticLocal => symbol.rsplit_once('.').is_some_and(|(_, end)| end.parse::<u32>().is_ok()),
        LtoOnly => symbol == "__gnu_lto_slim",
    }
}

/// The pairs that end in `_start` and `_end` are an older interface, which is not hooked.
fn parallel_region_hook(symbol: &str) -> Option<String> {
    let variant = symbol.strip_prefix("GOMP_parallel")?;
    let has_reductions = u8::from(variant.ends_with("_reductions"));
    (!variant.ends_with("_start") && !variant.ends_with("_end"))
        .then(|| format!("STARTS_REGION({symbol}, {has_reductions})\n"))
}
