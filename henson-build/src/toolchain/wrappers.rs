//! Generates the wrappers around MPI. They make a puppet's group its `MPI_COMM_WORLD`, and tell the
//! runtime where a rank waits and which handles a puppet has made.

use serde::{Deserialize, Serialize};
use std::fmt::Write;

/// An MPI function that needs a wrapper.
#[derive(Serialize, Deserialize)]
pub struct Call {
    name: String,
    /// The type of each parameter, with a `*` if it is a pointer or an array.
    parameters: Vec<String>,
}

/// Those that `mpi_hooks.h` defines by hand.
const SPECIAL: [&str; 3] = ["MPI_Abort", "MPI_Comm_get_attr", "MPI_Attr_get"];

/// The handles that are reclaimed, by their numbers in the runtime: a type, and what its `c2f` starts with.
const HANDLES: [(&str, &str); 5] = [
    ("MPI_Comm", "Comm"),
    ("MPI_Group", "Group"),
    ("MPI_Datatype", "Type"),
    ("MPI_Op", "Op"),
    ("MPI_Info", "Info"),
];
/// The number after those, for the buffer of `MPI_Bsend`.
const BUFFER: usize = HANDLES.len();

// What a call does. The runtime's `stall/activity.rs` has the same numbers.
const COLLECTIVE: u32 = 1;
const RECEIVES: u32 = 2;
const SENDS: u32 = 4;
const PROBES: u32 = 8;
const UNCOUNTED: u32 = 16;

const COLLECTIVES: &str = "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw Reduce Allreduce \
    Reduce_scatter Reduce_scatter_block Scan Exscan Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv \
    Neighbor_alltoallw Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Cart_create Cart_sub Graph_create \
    Dist_graph_create Dist_graph_create_adjacent Intercomm_merge File_open Win_create Win_allocate Win_allocate_shared Win_create_dynamic";

/// What a call does to a handle: that handle's kind, and its place among the parameters.
enum Change {
    Makes(usize, Option<usize>),
    Frees(usize, Option<usize>),
}

/// What the runtime is told as a call starts.
enum Entry {
    /// What it does, and the places of its source and its destination.
    Talks(u32, [Option<usize>; 2]),
    /// What it does, and the places of the count of its requests and of those.
    Waits(u32, Option<usize>, usize),
}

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
            let ty = |parameter: &str| {
                let mut words = parameter
                    .split([' ', '\n', '\t', '*'])
                    .filter(|word| !["", "const"].contains(word));
                words.next().unwrap_or_default().to_owned()
                    + if parameter.contains(['*', '[']) { "*" } else { "" }
            };
            let call = Call {
                name: name.into(),
                parameters: rest.split_once(')')?.0.split(',').map(ty).collect(),
            };
            (call.communicator().is_some() || call.entry().is_some() || call.change().is_some())
                .then_some(call)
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
    /// Its name, without what says that it is MPI's or takes large counts.
    fn stem(&self) -> &str {
        let name = self.name.trim_start_matches("MPI_");
        name.strip_suffix("_c").unwrap_or(name)
    }

    fn communicator(&self) -> Option<usize> {
        self.parameters.iter().position(|ty| ty == "MPI_Comm")
    }

    fn entry(&self) -> Option<Entry> {
        Some(match self.stem() {
            "Recv" | "Irecv" => Entry::Talks(RECEIVES, [Some(3), None]),
            "Probe" | "Mprobe" => Entry::Talks(PROBES, [Some(0), None]),
            "Send" | "Ssend" | "Bsend" | "Rsend" | "Isend" | "Issend" | "Ibsend" | "Irsend" => {
                Entry::Talks(SENDS, [None, Some(3)])
            }
            "Sendrecv" | "Isendrecv" => Entry::Talks(RECEIVES | SENDS, [Some(8), Some(3)]),
            "Sendrecv_replace" | "Isendrecv_replace" => {
                Entry::Talks(RECEIVES | SENDS, [Some(5), Some(3)])
            }
            "Send_init" | "Ssend_init" | "Bsend_init" | "Rsend_init" | "Psend_init" => {
                Entry::Talks(UNCOUNTED, [None; 2])
            }
            "Cancel" => Entry::Waits(UNCOUNTED, None, 0),
            "Wait" => Entry::Waits(0, None, 0),
            "Waitall" => Entry::Waits(0, Some(0), 1),
            stem if COLLECTIVES.split(' ').any(|name| name == stem) => {
                Entry::Talks(COLLECTIVE, [None; 2])
            }
            _ => return None,
        })
    }

    fn change(&self) -> Option<Change> {
        let (stem, last) = (self.stem(), self.parameters.len() - 1);
        // These give a handle that MPI keeps, or one that is not valid yet, or take one and change it.
        let is_other = ["get_parent", "idup", "commit", "match_size", "create_f90", "get_contents"]
            .iter()
            .any(|part| stem.contains(part));
        let kind =
            HANDLES.iter().position(|(ty, _)| self.parameters[last].strip_suffix('*') == Some(ty));
        match stem.split('_').next()? {
            _ if stem == "Buffer_attach" => Some(Change::Makes(BUFFER, None)),
            _ if stem == "Buffer_detach" => Some(Change::Frees(BUFFER, None)),
            _ if stem.ends_with("_free") || stem == "Comm_disconnect" => {
                Some(Change::Frees(kind?, Some(last)))
            }
            "Comm" | "Cart" | "Graph" | "Dist" | "Intercomm" | "Group" | "Type" | "Op" | "Info"
                if !is_other =>
            {
                Some(Change::Makes(kind?, Some(last)))
            }
            _ => None,
        }
    }

    /// The statements of a wrapper that makes `call`, which gives MPI's error code.
    fn body(&self, language: &Language, call: &str) -> String {
        let Language { suffix, int, request, .. } = language;
        let number = |at: Option<usize>, default| {
            at.map_or(format!("{default}"), |at| format!("{int}a{at}"))
        };
        let handle = |kind: usize, at: Option<usize>| {
            at.map_or("0".into(), |at| (language.handle)(HANDLES[kind], at))
        };
        let (name, mut code) = (&self.name, String::new());
        if let Some(Change::Frees(kind, at)) = self.change() {
            let _ = write!(
                code,
                "if (henson_mpi_freeing({kind}, {})) {} ",
                handle(kind, at),
                language.spare
            );
        }
        let entered = match self.entry() {
            None => "0".into(),
            Some(Entry::Waits(kind, count, at)) => format!(
                "henson_mpi_enter_wait(\"{name}\", {kind}, (void*)a{at}, {}, {request})",
                number(count, 1)
            ),
            Some(Entry::Talks(kind, [source, destination])) => {
                let communicator =
                    self.communicator().map(language.communicator).unwrap_or_default();
                format!(
                    "henson_mpi_enter{suffix}(\"{name}\", {kind}, {communicator}, {}, {})",
                    number(source, 0),
                    number(destination, 0)
                )
            }
        };
        let last = self.parameters.len() - 1;
        let started = if self.parameters[last] == "MPI_Request*" && last > 0 {
            format!("(void*)a{last}")
        } else {
            "0".into()
        };
        let _ = write!(
            code,
            "char entered = {entered}; int error = {call}; if (entered) henson_mpi_leave({started}, {request}); "
        );
        if let Some(Change::Makes(kind, at)) = self.change() {
            let _ = write!(
                code,
                "if (!error) henson_mpi_made({kind}, {}, {}); ",
                handle(kind, at),
                language.is_own_code
            );
        }
        code
    }

    /// `count` arguments, of which `wrapper` maps the communicators.
    fn arguments(&self, wrapper: &str, count: usize) -> String {
        let argument = |index| match self.parameters.get(index) {
            Some(ty) if ty == "MPI_Comm" => format!("{wrapper}(a{index})"),
            _ => format!("a{index}"),
        };
        (0..count).map(argument).collect::<Vec<_>>().join(", ")
    }
}

/// How the wrappers of one language read their arguments.
struct Language {
    /// Of the runtime's function that takes its communicators.
    suffix: &'static str,
    /// Before an argument that is an `int`.
    int: &'static str,
    /// The bytes of a request.
    request: &'static str,
    communicator: fn(usize) -> String,
    /// Fortran's number for the handle that an argument points to.
    handle: fn((&str, &str), usize) -> String,
    /// Ends a call that was to free one of the runtime's communicators.
    spare: &'static str,
    is_own_code: &'static str,
}

const C: Language = Language {
    suffix: "",
    int: "(int)",
    request: "sizeof(MPI_Request)",
    communicator: |at| format!("group_of((MPI_Comm)a{at})"),
    handle: |(ty, prefix), at| format!("MPI_{prefix}_c2f(*({ty}*)a{at})"),
    spare: "return *(MPI_Comm*)a0 = MPI_COMM_NULL, MPI_SUCCESS;",
    is_own_code: "IS_CALLED_FROM_EXECUTABLE",
};

const FORTRAN: Language = Language {
    suffix: "_fortran",
    int: "*",
    request: "sizeof(int)",
    communicator: |at| format!("*GROUP_COMM(a{at})"),
    handle: |_, at| format!("*a{at}"),
    spare: "{ if (a1) *a1 = 0; return; }",
    is_own_code: "1",
};

/// Wrappers for C, over the profiling interface. They reach calls inside shared libraries too.
pub fn for_c(calls: &[Call]) -> String {
    let mut code = String::from("#include \"mpi_hooks.h\"\n");
    for call in calls.iter().filter(|call| !SPECIAL.contains(&call.name.as_str())) {
        let (name, count) = (&call.name, call.parameters.len());
        let parameters = parameters("word", count);
        let real = format!("real_{name}({})", call.arguments("GROUP", count));
        let body = match (call.entry(), call.change()) {
            (None, None) => format!("return {real};"),
            _ => call.body(&C, &real) + "return error;",
        };
        let _ = writeln!(
            code,
            "word real_{name}({parameters}) __asm__(\"P{name}\"), our_{name}({parameters}) __asm__(\"{name}\");"
        );
        let _ = writeln!(code, "word our_{name}({parameters}) {{ {body} }}");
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
        "mpi_init" => hook(1, "if (a0) *a0 = 0;".into()),
        "mpi_finalize" => hook(1, "if (a0) *a0 = 0; henson_mpi_is_finalised = 1;".into()),
        "mpi_init_thread" => Some(
            "C_LINKAGE int PMPI_Query_thread(int*);\n".to_owned()
                + &hook(3, "PMPI_Query_thread(a1); if (a2) *a2 = 0;".into())?,
        ),
        "mpi_abort" => hook(3, "henson_mpi_abort(*a1);".into()),
        _ => {
            let call = calls.iter().find(|call| call.name.eq_ignore_ascii_case(base))?;
            // After C's arguments come the error code and the hidden lengths of up to three strings.
            let (error, count) = (call.parameters.len(), call.parameters.len() + 4);
            let mut body = call.body(
                &FORTRAN,
                &format!(
                    "(real_{symbol}({}), a{error} ? *a{error} : 0)",
                    call.arguments("GROUP_COMM", count)
                ),
            );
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
