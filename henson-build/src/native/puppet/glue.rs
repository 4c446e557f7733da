//! The parts of a puppet's glue that its imports call for.

use crate::native::inspect::elf::Symbols;

/// The macros that the glue's headers test, less their prefix.
pub fn defines(symbols: &Symbols, is_rust: bool, has_shared: bool) -> Vec<&'static str> {
    let has = |prefixes: &[&str]| symbols.imports_prefix(prefixes);
    // Rust's library imports all that it could call, and a switch is to cost only what a program needs.
    let has_own = |prefixes: &[&str]| !is_rust && has(prefixes);
    let sets_cpp_locale = has(&["_ZNSt6locale6global"]);
    let options = [
        (has(&["__gxx_personality"]), "EXCEPTIONS"),
        (has(&["GOMP_"]), "OPENMP"),
        (has(&["GOMP_task"]) && !has(&["GOMP_cancel"]), "OPENMP_TASKS"),
        (symbols.imports(sets_openmp), "OPENMP_SETTINGS"),
        (has_shared || sets_cpp_locale || has_own(&["setlocale"]), "LOCALE"),
        (sets_cpp_locale, "CPP_LOCALE"),
        (has_own(&["umask", "_gfortran_umask"]), "UMASK"),
        (has_shared, "SHARED"),
        (has(&["getopt", "__posix_getopt"]), "GETOPT"),
        (symbols.imports(|name| file_stream_type(name).is_some()), "FILE_STREAMS"),
        (symbols.is_large, "LARGE"),
    ];
    options.into_iter().filter(|option| option.0).map(|option| option.1).collect()
}

fn sets_openmp(symbol: &str) -> bool {
    symbol.strip_prefix("omp_set_").is_some_and(|setting| !setting.contains("lock"))
}

/// The type that `symbol` constructs, if it is a constructor of something that writes a file.
fn file_stream_type(symbol: &str) -> Option<&'static str> {
    let (name, rest) = symbol.strip_prefix("_ZNSt1")?.split_once("IcSt11char_traitsIcEEC")?;
    let types = ["filebuf", "ofstream", "fstream"];
    let found = types.into_iter().find(|ty| name.get(1..) == Some(&format!("basic_{ty}")));
    found.filter(|_| rest.starts_with(['1', '2']))
}

/// A line for each import that is wrapped by its own name.
pub fn wrappers(symbols: &Symbols) -> String {
    let wrapper = |name: &String| match file_stream_type(name) {
        Some(ty) => Some(format!("CONSTRUCTS({ty}, {name})\n")),
        None if name.starts_with("GOMP_parallel")
            && !name.ends_with("_start")
            && !name.ends_with("_end") =>
        {
            Some(format!("STARTS_REGION({name}, {})\n", u8::from(name.ends_with("_reductions"))))
        }
        None => None,
    };
    symbols.undefined.iter().filter_map(wrapper).collect()
}
