//! Decides whether a run of a program may leave state in its process that the next run could
//! notice.
//!
//! Only the imports that are listed here are known to leave none: they keep no state, or the glue
//! gives each puppet its own, or a fresh start releases what they have acquired.

use crate::compiler::SymbolKind;
use crate::name_lists::{has_part, has_prefix, is_among};
use crate::native::inspect::elf;
use crate::native::inspect::imports::{base_name, is_arithmetic, is_henson_api, is_mpi};
use object::{Object, ObjectSection, ObjectSymbol};
use std::path::{Path, PathBuf};

const C_LIBRARY: &str = "abs labs llabs div ldiv lldiv atoi atol atoll atof qsort qsort_r bsearch \
    malloc calloc realloc reallocarray free aligned_alloc posix_memalign \
    memchr memcmp memcpy memmove mempcpy memrchr memset bcmp bzero stpcpy stpncpy strcasecmp strcat strchr strcmp strcpy strcspn \
    strerror strftime strlen strncasecmp strncat strncmp strncpy strnlen strpbrk strrchr strspn strstr strtok strtok_r \
    strtol strtoll strtoul strtoull toupper tolower ctype_b_loc ctype_tolower_loc ctype_toupper_loc \
    isalnum isalpha isdigit islower isprint ispunct isspace isupper isxdigit \
    stdout stderr printf fprintf vprintf vfprintf sprintf snprintf vsprintf vsnprintf sscanf puts fputs putchar putc fputc perror \
    fopen fclose fflush fread fwrite fgets fgetc getc ungetc fscanf feof ferror fileno fseek fseeko ftell ftello rewind setbuf setvbuf \
    open creat close read write pread pwrite lseek fsync stat fstat access mkdir rmdir remove rename unlink chdir \
    rand srand random srandom rand_r drand48 lrand48 mrand48 srand48 erand48 nrand48 jrand48 \
    getenv getopt getopt_long posix_getopt optarg optind opterr optopt \
    time gettimeofday clock_gettime difftime sleep usleep nanosleep \
    exit Exit atexit abort assert_fail stack_chk_fail errno_location dso_handle tls_get_addr setjmp longjmp GLOBAL_OFFSET_TABLE_";

/// Calls that leave nothing in MPI once every rank has made them.
const MPI_CALLS: &str = "init init_thread initialized finalize finalized abort comm_rank comm_size wtime wtick get_processor_name \
    barrier bcast reduce allreduce scan exscan gather gatherv allgather allgatherv scatter scatterv alltoall alltoallv";
const MPI_CONSTANTS: &str = "ompi_mpi_ mpi_fortran_ mpipriv mpifcmb mpir_f";

/// Widely used libraries, without `lib`, that are written to be set up and used many times in one process.
const REUSABLE_LIBRARIES: &str = "blas cblas lapack openblas flexiblas blis mkl_ sci_ scalapack arpack fftw gsl \
    hdf5 netcdf pnetcdf adios cgns silo z. zstd bz2 lz4 sz. png jpeg \
    petsc slepc HYPRE sundials_ smumps dmumps cmumps zmumps mumps_ superlu umfpack cholmod metis parmetis scotch ptscotch lammps \
    cudart cublas cufft amdhip mpi python stdc++ gfortran quadmath gomp omp. gcc_s";

/// Whether calling `symbol` is known to leave nothing behind.
pub fn leaves_no_state(symbol: &str) -> bool {
    let lower = symbol.to_lowercase();
    if is_mpi(symbol) {
        let call = lower.strip_prefix("mpi_").map(|call| call.trim_end_matches('_'));
        call.is_some_and(|call| is_among(MPI_CALLS, call)) || has_prefix(MPI_CONSTANTS, &lower)
    } else if SymbolKind::FortranLibrary.matches(symbol) {
        // Each puppet has its own copy of that library, whose static data a fresh start resets.
        SymbolKind::HasOnlyStaticState.matches(symbol)
    } else if is_henson_api(symbol) {
        // A fresh start frees nothing of a run that has handed out an address.
        !has_part("python pointer queue", symbol)
    } else {
        is_arithmetic(symbol) || is_among(C_LIBRARY, base_name(symbol))
    }
}

/// Whether the shared library at `path` is the system's, or is known to allow repeated use.
pub fn is_reusable(path: &Path) -> bool {
    let is_system = |path: PathBuf| {
        ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|folder| path.starts_with(folder))
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.canonicalize().is_ok_and(is_system)
        || has_prefix(REUSABLE_LIBRARIES, name.trim_start_matches("lib"))
}

/// Whether the shared library at `path` has variables, other than the compilers' and MPI's.
pub fn has_variables(path: &Path) -> bool {
    const GENERATED: &str = "completed. __dso_handle DW.ref. _ZStL8__ioinit _ZGV";
    let Ok(bytes) = std::fs::read(path) else { return false };
    let Ok(file) = elf::parse(&bytes, path) else { return false };
    file.symbols().chain(file.dynamic_symbols()).any(|symbol| {
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        let section = section.and_then(|section| section.name().ok());
        let name = symbol.name();
        symbol.size() > 0
            && matches!(section, Some(".data" | ".bss" | ".tdata" | ".tbss"))
            && name.is_ok_and(|name| {
                !is_mpi(name) && !has_part(GENERATED, name) && !SymbolKind::TypeTable.matches(name)
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_known_counts_against_a_program() {
        for symbol in
            "powf __printf_chk fopen64 _gfortran_st_read mpi_allreduce_ MPI_Init".split(' ')
        {
            assert!(leaves_no_state(symbol), "{symbol}");
        }
        let stateful =
            "setenv stdin _Znwm GOMP_parallel alarm MPI_Isend _gfortran_signal_sub dgemm_";
        for symbol in stateful.split(' ') {
            assert!(!leaves_no_state(symbol), "{symbol}");
        }
    }
}
