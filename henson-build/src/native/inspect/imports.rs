//! Classifies the library functions that object code imports, by what they mean for purity.

use crate::compiler::SymbolKind;
use crate::name_lists::{has_part, has_prefix, is_among};

/// Why a pure routine may not call something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impurity {
    Files,
    Mpi,
    Threads,
    Random,
    Process,
    Unknown,
}

/// The mathematical functions, without the suffixes for their precisions.
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs fdim floor \
    fma fmax fmin fmod frexp hypot ilogb j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint \
    nextafter nexttoward pow remainder remquo rint round roundeven scalbln scalbn sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn \
    cabs cacos cacosh carg casin casinh catan catanh ccos ccosh cexp clog clog10 conj cpow cproj csin csinh csqrt ctan ctanh \
    finite isinf isnan fpclassify signbit strto strtod";

/// The C library's names that a pure routine may use.
const HARMLESS: &str = "abs labs llabs div ldiv lldiv atoi atol atoll atof qsort qsort_r bsearch rand_r erand48 nrand48 jrand48 lgamma_r \
    malloc calloc realloc reallocarray free aligned_alloc posix_memalign memalign bcmp bzero explicit_bzero \
    printf fprintf vprintf vfprintf sprintf snprintf vsprintf vsnprintf asprintf vasprintf sscanf puts fputs putchar putc fputc fwrite fflush perror \
    stdout stderr toupper tolower isalnum isalpha isdigit islower isprint ispunct isspace isupper isxdigit \
    abort exit assert_fail stack_chk_fail stack_chk_guard errno_location libc_single_threaded dso_handle dynamic_cast tls_get_addr \
    fegetround cpu_model cpu_features2 cpu_indicator_init setjmp longjmp \
    sleep usleep nanosleep clock clock_gettime gettimeofday time sched_yield pthread_self gettid getpid \
    pthread_once pthread_key_create pthread_mutex_lock pthread_mutex_unlock";

/// The same for whole families of names, most of them from the C++ library.
const HARMLESS_PREFIXES: &str = "mem str stp wcs wmem __cxa_ __gxx_ __gcc_ _Unwind_ __ctype_ __aarch64_ __once_proxy _GLOBAL_OFFSET_TABLE_ \
    _ZGV _ZSt _ZNSt _ZNKSt _ZNSo _ZNSi _ZNSd _ZNSs _ZNSa _ZNKSs _ZN9__gnu_cxx _ZTV _ZTI _ZTS _ZTT _ZTh _ZTv _ZTHSt _Znw _Zna _Zdl _Zda";

const FILES: &str = "fopen fdopen freopen open openat creat close fclose read write pread pwrite fread fgets fgetc getc getchar getline scanf fscanf stdin \
    remove rename unlink mkdir opendir stat tmpfile mkstemp mmap popen socket";
const FILE_PARTS: &str = "filebuf fstream filesystem basic_file _ZSt3cin";
const RANDOM: &str =
    "rand srand random srandom drand48 lrand48 mrand48 srand48 getrandom arc4random";
const PROCESS: &str = "strtok getenv setenv system fork chdir setlocale signal fesetround";

pub fn is_mpi(symbol: &str) -> bool {
    let lower = symbol.to_lowercase();
    has_prefix("mpi_ pmpi_ mpix_ ompi_ mpir_ _zn3mpi mpipriv mpifcmb", &lower)
        || SymbolKind::MpiModule.matches(&lower)
}

/// Whether `symbol` is a part of the puppet API, in any language.
pub fn is_henson_api(symbol: &str) -> bool {
    symbol.starts_with("henson_") || SymbolKind::HensonModule.matches(symbol)
}

/// The calls whose effect on the process outlasts them.
const STATEFUL: &str = "chdir fchdir setenv putenv unsetenv strtok signal sigaction setlocale fesetround umask \
    stdin getchar scanf gets";
const OPENS: &str = "fopen fdopen freopen open openat creat tmpfile mkstemp popen socket opendir";
/// The calls among `FILES` that need no open file.
const NAMES_FILE: &str = "remove rename unlink mkdir stat mmap";

/// The name without the prefixes and suffixes that the C library adds to its variants.
pub fn base_name(symbol: &str) -> &str {
    let base_name = ["__isoc99_", "__isoc23_", "__", "_"]
        .iter()
        .find_map(|prefix| symbol.strip_prefix(prefix))
        .unwrap_or(symbol);
    ["_chk", "_finite", "_unlocked", "64", "_2"]
        .iter()
        .fold(base_name, |name, suffix| name.strip_suffix(suffix).unwrap_or(name))
}

/// Whether calling `symbol` reads or changes state of the process that outlasts the call.
pub fn keeps_state(symbol: &str) -> bool {
    [symbol, base_name(symbol)].iter().any(|name| is_among(STATEFUL, name))
        || symbol == "_ZSt3cin"
        || SymbolKind::KeepsState.matches(symbol)
        || impurity(symbol) == Some(Impurity::Random)
}

pub fn opens_file(symbol: &str) -> bool {
    is_among(OPENS, base_name(symbol))
        || has_part("fstream filebuf", symbol)
        || SymbolKind::OpensUnit.matches(symbol)
}

/// Whether `symbol` works on a file that something has opened.
pub fn uses_open_file(symbol: &str) -> bool {
    impurity(symbol) == Some(Impurity::Files)
        && !is_among(NAMES_FILE, base_name(symbol))
        && !has_part("filesystem inquire unlink rename", symbol)
}

/// Whether `symbol` may be a routine of the user's libraries.
pub fn is_unknown(symbol: &str) -> bool {
    impurity(symbol) == Some(Impurity::Unknown)
}

/// Whether `symbol` is in the mathematical library, or is the compiler's for an operator.
pub fn is_arithmetic(symbol: &str) -> bool {
    let base_name = base_name(symbol);
    let is_math = ["", "f", "l", "q", "f128"]
        .iter()
        .any(|suffix| base_name.strip_suffix(suffix).is_some_and(|name| is_among(MATH, name)));
    // The compiler's own helpers end in a machine mode, as `__muldc3` and `__fixtfdi` do.
    let modes = ["si", "di", "ti", "sf", "df", "xf", "tf", "sc", "dc", "xc", "tc"];
    let is_helper = symbol.starts_with("__")
        && modes.iter().any(|mode| symbol.trim_end_matches(['2', '3', '4']).ends_with(mode));
    is_math || is_helper
}

/// What is wrong with calling `symbol`, which no source of the step defines.
pub fn impurity(symbol: &str) -> Option<Impurity> {
    let base_name = base_name(symbol);
    let is = |kind: SymbolKind| kind.matches(symbol);
    let has_harmless_prefix =
        || [symbol, base_name].iter().any(|name| has_prefix(HARMLESS_PREFIXES, name));
    Some(match symbol {
        _ if is_mpi(symbol) => Impurity::Mpi,
        _ if is_among(FILES, base_name)
            || has_part(FILE_PARTS, symbol)
            || is(SymbolKind::UsesFiles) =>
        {
            Impurity::Files
        }
        _ if is_among(RANDOM, base_name)
            || symbol.contains("random_device")
            || is(SymbolKind::UsesRandom) =>
        {
            Impurity::Random
        }
        _ if is_among(PROCESS, base_name) || is(SymbolKind::UsesProcess) => Impurity::Process,
        _ if has_prefix("omp_ pthread_create _ZNSt6thread", symbol)
            || is(SymbolKind::OpenMpDirective) =>
        {
            Impurity::Threads
        }
        _ if is_arithmetic(symbol)
            || is_among(HARMLESS, base_name)
            || is(SymbolKind::FortranLibrary) =>
        {
            return None;
        }
        _ if has_harmless_prefix() && !looks_like_fortran(base_name) => return None,
        _ => Impurity::Unknown,
    })
}

/// Whether a name that starts like one of the C library's string functions has an underscore that
/// those never have. BLAS has `strsm_`, for one.
fn looks_like_fortran(name: &str) -> bool {
    has_prefix("mem str stp", name)
        && name.trim_end_matches("_r").trim_end_matches("_l").contains('_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numerical_code_passes_and_the_rest_is_named() {
        for symbol in [
            "sqrtf",
            "__memcpy_chk",
            "__muldc3",
            "_gfortran_matmul_r8",
            "_gfortran_system_clock_4",
            "_Znwm",
            "__assert_fail",
            "strtok_r",
        ] {
            assert_eq!(impurity(symbol), None, "{symbol}");
        }
        let refused = [
            ("fopen64", Impurity::Files),
            (
                "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode",
                Impurity::Files,
            ),
            ("rand", Impurity::Random),
            ("_gfortran_random_r8", Impurity::Random),
            ("mpi_barrier_f08_", Impurity::Mpi),
            ("GOMP_parallel", Impurity::Threads),
            ("strtok", Impurity::Process),
            ("strsm_", Impurity::Unknown),
        ];
        for (symbol, why) in refused {
            assert_eq!(impurity(symbol), Some(why), "{symbol}");
        }
    }
}
