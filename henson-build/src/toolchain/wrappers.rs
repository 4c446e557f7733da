//! Generates the wrappers around MPI, which hand programs' calls to the runtime's `host/mpi/`.

use serde::{Deserialize, Serialize};
use std::fmt::Write;

/// An MPI function that needs a wrapper.
#[derive(Serialize, Deserialize)]
pub struct Call {
    name: String,
    /// Each parameter is its type, with a `*` if it is a pointer or an array, then a blank and its name.
    parameters: Vec<String>,
    /// The header declares its `PMPI_` name too.
    is_profiled: bool,
}

/// The most arguments that `mpi_wrappers.h` passes on.
const MOST_ARGUMENTS: usize = 14;

/// A function needs a wrapper if the type of a parameter has one of these in it.
const TYPES: &str = "MPI_Comm MPI_Request* MPI_File MPI_Session* MPI_Group* MPI_Datatype* MPI_Op* \
    MPI_Info* MPI_Errhandler* _function";
/// The functions with these names need one too.
const NAMES: &str = "MPI_Init MPI_Init_thread MPI_Initialized MPI_Query_thread MPI_Finalize MPI_Finalized \
    MPI_Buffer_attach MPI_Buffer_attach_c MPI_Buffer_detach MPI_Buffer_detach_c MPI_Keyval_free MPI_Comm_free_keyval \
    MPI_Type_free_keyval MPI_Win_free_keyval MPI_Type_set_attr MPI_Type_delete_attr";

/// MPICH's bindings for Fortran and C++ call these in place of the standard's functions.
const MPICH_INTERNALS: [(&str, &str); 4] = [
    ("MPII_Comm_get_attr", "MPI_Comm comm,int key,void* value,int* flag,int kind"),
    ("MPII_Comm_set_attr", "MPI_Comm comm,int key,void* value,int kind"),
    ("MPII_Type_set_attr", "MPI_Datatype type,int key,void* value,int kind"),
    ("MPII_Keyval_set_proxy", "int key,MPII_Attr_proxy copy,MPII_Attr_proxy delete"),
];

/// Open MPI's Fortran forms of these do not call the C forms.
const OPEN_MPI_FORTRAN: &str = "Comm_get_attr Attr_get Comm_set_attr Attr_put Comm_create_keyval Keyval_create \
    Type_create_keyval Win_create_keyval Comm_create_errhandler File_create_errhandler Win_create_errhandler \
    Session_create_errhandler Type_set_attr";

/// The calls that a preprocessed `mpi.h` declares.
pub fn calls(header: &str) -> Vec<Call> {
    let statements = header.split(';').filter(|text| !text.contains("typedef"));
    let declared: Vec<_> = statements.filter_map(prototype).collect();
    let is_declared = |wanted: &str| declared.iter().any(|(name, _)| *name == wanted);
    let mut calls: Vec<_> = declared
        .iter()
        .filter(|(name, _)| name.starts_with("MPI_") || name.starts_with("MPIX_"))
        .map(|(name, parameters)| Call {
            name: (*name).into(),
            parameters: parameters.split(',').map(parameter).collect(),
            is_profiled: is_declared(&format!("P{name}")),
        })
        .filter(Call::needs_wrapper)
        .collect();
    calls.sort_by(|a, b| a.name.cmp(&b.name));
    calls.dedup_by(|a, b| a.name == b.name);
    calls
}

/// The name and the parameters of the function that `statement` declares, if that gives an `int`.
fn prototype(statement: &str) -> Option<(&str, &str)> {
    statement.match_indices('(').find_map(|(open, _)| {
        let mut words = statement[..open].split_whitespace().rev();
        let name = words.next().filter(|name| name.contains("MPI"))?;
        words.next().filter(|result| *result == "int" || result.ends_with(")int"))?;
        Some((name, statement[open + 1..].split_once(')')?.0))
    })
}

fn parameter(text: &str) -> String {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words =
        text.split(|letter| !is_in_name(letter)).filter(|word| !["", "const"].contains(word));
    let ty = words.next().unwrap_or_default();
    let star = if text.contains(['*', '[']) { "*" } else { "" };
    format!("{ty}{star} {}", words.next().unwrap_or_default())
}

impl Call {
    fn needs_wrapper(&self) -> bool {
        let has_type = |part| {
            self.parameters
                .iter()
                .any(|text| text.split(' ').next().is_some_and(|ty| ty.contains(part)))
        };
        // Conversions keep `MPI_COMM_WORLD` what it is, and give no error code.
        let is_exempt = self.name.starts_with("MPI_T_")
            || ["_c2f", "_toint", "_FN"].iter().any(|end| self.name.ends_with(end));
        // Any function of MPI-IO may set that up, and its own calls must not count as a puppet's.
        let is_io = self.name.starts_with("MPI_File_") || self.name.starts_with("MPI_Register_");
        !is_exempt
            && self.parameters.len() <= MOST_ARGUMENTS
            && (is_io
                || TYPES.split_whitespace().any(has_type)
                || NAMES.split_whitespace().any(|name| name == self.name))
    }
}

/// The wrappers' source, and the symbols that the linker must `--wrap` for it.
pub struct Wrappers {
    pub source: String,
    pub wrapped: Vec<String>,
}

pub fn generate(calls: &[Call], is_open_mpi: bool, is_static: bool) -> Wrappers {
    let mut wrappers =
        Wrappers { source: "#include \"mpi_wrappers.h\"\n".into(), wrapped: Vec::new() };
    // `alias` is a weak name of the same function.
    let mut add = |real: &str, alias: Option<&str>, name: &str, parameters: &str, is_fortran| {
        let count = parameters.split(',').count() + usize::from(is_fortran);
        let length = if count <= 6 { "SHORT" } else { "LONG" };
        let rest = format!("\"{name}\", \"{parameters}\", {length}, {}", u8::from(is_fortran));
        let own = if is_static { format!("__wrap_{real}") } else { real.into() };
        for symbol in alias.into_iter().chain([&*own]) {
            let _ = match is_static {
                true => writeln!(wrappers.source, "STATIC({symbol}, {real}, {rest})"),
                false => writeln!(wrappers.source, "DYNAMIC({symbol}, {rest})"),
            };
        }
        wrappers.wrapped.extend(is_static.then(|| real.into()));
    };
    for Call { name, parameters, is_profiled } in calls {
        let parameters = parameters.join(",");
        // Open MPI has `PMPIX_` names that no header declares.
        match *is_profiled || !is_static {
            true => add(&format!("P{name}"), Some(name), name, &parameters, false),
            false => add(name, None, name, &parameters, false),
        }
        let stem = name.trim_start_matches("MPI_");
        if is_open_mpi && OPEN_MPI_FORTRAN.split_whitespace().any(|listed| listed == stem) {
            let stem = stem.to_lowercase();
            add(&format!("pmpi_{stem}_"), Some(&format!("mpi_{stem}_")), name, &parameters, true);
            add(&format!("ompi_{stem}_f"), None, name, &parameters, true);
        }
    }
    for (name, parameters) in MPICH_INTERNALS.into_iter().filter(|_| !is_open_mpi) {
        add(name, None, name, parameters, false);
    }
    // A thread uses the MPI of the puppet that has started it.
    let name = "pthread_create";
    add(name, None, name, "void* thread,void* how,void* routine,void* argument", false);
    wrappers
}
