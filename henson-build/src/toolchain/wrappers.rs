//! Generates the wrappers that make a puppet's group its `MPI_COMM_WORLD`.

use serde::{Deserialize, Serialize};
use std::fmt::Write;

/// An MPI function that takes a communicator.
#[derive(Serialize, Deserialize)]
pub struct Call {
    name: String,
    /// For each parameter, whether it is a communicator.
    parameters: Vec<bool>,
}

/// Those that `mpi_hooks.h` defines by hand.
const SPECIAL: [&str; 3] = ["MPI_Abort", "MPI_Comm_get_attr", "MPI_Attr_get"];

/// The calls that a preprocessed `mpi.h` declares.
pub fn calls(header: &str) -> Vec<Call> {
    let prototypes =
        header.split(';').filter(|text| !text.contains("typedef")).filter_map(|text| {
            let (name, rest) = text.match_indices("PMPI_").find_map(|(at, _)| {
                let (name, rest) = text[at + 1..].split_once('(')?;
                name.trim()
                    .chars()
                    .all(|letter| letter.is_alphanumeric() || letter == '_')
                    .then(|| (name.trim(), rest))
            })?;
            let is_communicator = |parameter: &str| {
                parameter.split_whitespace().any(|word| word == "MPI_Comm")
                    && !parameter.contains(['*', '['])
            };
            let parameters: Vec<_> =
                rest.split_once(')')?.0.split(',').map(is_communicator).collect();
            parameters.contains(&true).then(|| Call { name: name.into(), parameters })
        });
    let mut calls: Vec<_> = prototypes.collect();
    calls.sort_by(|a, b| a.name.cmp(&b.name));
    calls.dedup_by(|a, b| a.name == b.name);
    calls
}

fn parameters(ty: &str, count: usize) -> String {
    (0..count).map(|index| format!("{ty} a{index}")).collect::<Vec<_>>().join(", ")
}

impl Call {
    /// `count` arguments, of which `wrapper` maps the communicators.
    fn arguments(&self, wrapper: &str, count: usize) -> String {
        let argument = |index| {
            if self.parameters.get(index) == Some(&true) {
                format!("{wrapper}(a{index})")
            } else {
                format!("a{index}")
            }
        };
        (0..count).map(argument).collect::<Vec<_>>().join(", ")
    }
}

/// Wrappers for C, over the profiling interface. They reach calls inside shared libraries too.
pub fn for_c(calls: &[Call]) -> String {
    let mut code = String::from("#include \"mpi_hooks.h\"\n");
    for call in calls.iter().filter(|call| !SPECIAL.contains(&call.name.as_str())) {
        let (name, count) = (&call.name, call.parameters.len());
        let (parameters, arguments) = (parameters("word", count), call.arguments("GROUP", count));
        let _ = writeln!(
            code,
            "word real_{name}({parameters}) __asm__(\"P{name}\"), our_{name}({parameters}) __asm__(\"{name}\");"
        );
        let _ =
            writeln!(code, "word our_{name}({parameters}) {{ return real_{name}({arguments}); }}");
    }
    code
}

/// A hook for the Fortran routine `symbol`, if it needs one: most bindings go straight to the profiling interface.
pub fn for_fortran(symbol: &str, calls: &[Call]) -> Option<String> {
    let base = ["_", "_large", "_f08ts", "_f08", "_cptr"]
        .iter()
        .fold(symbol.strip_suffix('_')?, |name, suffix| name.strip_suffix(suffix).unwrap_or(name));
    // In mpi_f08 the error code is optional.
    let hook = |count: usize, body: String| {
        Some(format!("HOOK(void, {symbol}, ({})) {{ {body} }}\n", parameters("int*", count)))
    };
    match base {
        "mpi_init" | "mpi_finalize" => hook(1, "if (a0) *a0 = 0;".into()),
        "mpi_init_thread" => Some(
            "C_LINKAGE int PMPI_Query_thread(int*);\n".to_owned()
                + &hook(3, "PMPI_Query_thread(a1); if (a2) *a2 = 0;".into())?,
        ),
        "mpi_abort" => hook(3, "henson_mpi_abort(*a1);".into()),
        _ => {
            let call = calls.iter().find(|call| call.name.eq_ignore_ascii_case(base))?;
            // After C's arguments come the error code and the hidden lengths of up to three strings.
            let count = call.parameters.len() + 4;
            let mut body = format!("real_{symbol}({});", call.arguments("GROUP_COMM", count));
            if SPECIAL.contains(&call.name.as_str()) {
                body += &format!(
                    " if (!*a3 && *GROUP_COMM(a0) == henson_world_fortran) a0 = &henson_real_world_fortran, real_{symbol}({});",
                    call.arguments("", count)
                );
            }
            Some(format!(
                "REAL(void, {symbol}, ({}));\n{}",
                parameters("int*", count),
                hook(count, body)?
            ))
        }
    }
}
