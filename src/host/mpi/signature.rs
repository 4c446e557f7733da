//! What an MPI function does, by its name and its parameters in `mpi.h`.

use crate::host::handles::HandleKind;
use std::ffi::CStr;

/// Blocking collectives, whose first communicator is the one that they are over.
const COLLECTIVES: &str = "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw Reduce Allreduce \
    Reduce_scatter Reduce_scatter_block Scan Exscan Neighbor_allgather Neighbor_allgatherv Neighbor_alltoall Neighbor_alltoallv \
    Neighbor_alltoallw Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Cart_create Cart_sub Graph_create \
    Dist_graph_create Dist_graph_create_adjacent Intercomm_merge File_open Win_create Win_allocate Win_allocate_shared Win_create_dynamic";

/// The collectives that no rank leaves before all have come.
const SYNCHRONISING: &str = "Barrier Allreduce Allgather Alltoall Comm_dup Comm_split Comm_split_type Cart_create File_open";

/// The constructors of datatypes whose names do not start with `Type_create_`.
const TYPE_CONSTRUCTORS: &str =
    "Type_contiguous Type_vector Type_hvector Type_indexed Type_hindexed Type_struct Type_dup";

/// What the wrapper needs to know of one function. Every `usize` in this file's types is the index of an argument.
pub(super) struct Signature {
    pub name: &'static CStr,
    pub kind: CallKind,
    pub communicators: Vec<usize>,
    pub callbacks: Vec<(usize, Convention)>,
    /// The handle that the function makes, and that the caller must free.
    pub makes: Option<(HandleKind, usize)>,
    /// The flag with which `MPI_Dist_graph_create` may reorder the ranks.
    pub reorder: Option<usize>,
    /// The error code of a Fortran routine, which takes all arguments by reference. None for a C function.
    pub fortran_error: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum CallKind {
    Other,
    Init,
    InitThread,
    Initialized,
    QueryThread,
    Finalize,
    Finalized,
    Abort,
    /// If it `synchronises`, no rank leaves it before all have come.
    Collective {
        synchronises: bool,
    },
    PointToPoint(PointToPoint),
    /// A call that may complete requests. They are its first argument, or its second if it `has_count`.
    Complete {
        has_count: bool,
        waits_for_all: bool,
    },
    Cancel,
    FreeRequest,
    /// A call that frees the handle that its first argument points to.
    Free {
        kind: HandleKind,
        may_defer: bool,
    },
    CreateKey,
    GetAttribute,
    SetAttribute {
        is_of_type: bool,
    },
    DeleteAttribute {
        is_of_type: bool,
    },
    SetName,
    SetHints,
    GetHandler,
    SetHandler,
    SetFileHandler,
    /// Sizes are `MPI_Count`s if it `is_large`, and else `int`s.
    AttachBuffer {
        is_large: bool,
    },
    DetachBuffer {
        is_large: bool,
    },
    StartSession,
    GroupOfSet,
    DescribeSet,
    /// `pthread_create`, which decides whose MPI the new thread uses.
    CreateThread,
}

/// A point-to-point call.
#[derive(Clone, Copy)]
pub(super) struct PointToPoint {
    pub source: Option<usize>,
    pub destination: Option<usize>,
    /// The request that the call starts or sets up, if that can be cancelled and tested as usual.
    pub request: Option<usize>,
    pub is_persistent: bool,
    /// The stall watcher counts the call, which sends one message, receives one, or both.
    /// Probes leave theirs, but are counted too.
    pub is_counted: bool,
    pub is_probe: bool,
    /// The call may wait for the other rank.
    pub is_blocking: bool,
}

/// How a callback gets its communicator.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convention {
    NoCommunicator,
    /// The communicator is the first argument.
    Value,
    /// The first argument points to the communicator.
    Pointer,
    /// The first argument points to its Fortran handle.
    Fortran,
    /// The callback is in Fortran, and gets no communicator.
    OtherFortran,
    /// MPICH's proxy for another language gets the program's callback, and then the communicator.
    Proxy,
}

impl Signature {
    /// `parameters` is a list such as `MPI_Comm comm,int* rank`. A Fortran routine has the name
    /// and the parameters of its C form.
    pub fn new(name: &'static CStr, parameters: &str, is_fortran: bool) -> Self {
        let parameters: Vec<_> =
            parameters.split(',').map(|text| text.split_once(' ').unwrap_or((text, ""))).collect();
        let (prefix, stem) = name.to_str().unwrap_or_default().split_once('_').unwrap_or_default();
        let is_large = stem.ends_with("_c");
        let stem = stem.strip_suffix("_c").unwrap_or(stem);
        let places = parameters.iter().map(|parameter| parameter.0).enumerate();
        let communicators: Vec<_> =
            places.clone().filter(|(_, ty)| *ty == "MPI_Comm").map(|(place, _)| place).collect();
        let message = PointToPoint::new(stem, &parameters, prefix == "MPI");
        Self {
            name,
            kind: match message.filter(|_| !communicators.is_empty()) {
                Some(message) => CallKind::PointToPoint(message),
                None if prefix == "pthread" => CallKind::CreateThread,
                None => call_kind(stem, &parameters, is_large),
            },
            communicators,
            callbacks: places
                .filter_map(|(place, ty)| Some((place, convention(ty, is_fortran)?)))
                .collect(),
            reorder: (stem == "Dist_graph_create").then_some(7),
            makes: made(stem, &parameters),
            fortran_error: is_fortran.then_some(parameters.len()),
        }
    }
}

impl PointToPoint {
    fn new(stem: &str, parameters: &[(&str, &str)], is_standard: bool) -> Option<Self> {
        let place = |ty, name| parameters.iter().position(|&parameter| parameter == (ty, name));
        let source = place("int", "source");
        let destination = place("int", "dest");
        source.or(destination)?;
        let request = place("MPI_Request*", "request");
        let is_persistent = stem.ends_with("_init");
        let is_partitioned = matches!(stem, "Psend_init" | "Precv_init");
        Some(Self {
            source,
            destination,
            request: request.filter(|_| is_standard && !is_partitioned),
            is_persistent,
            is_counted: is_standard && !is_persistent,
            is_probe: stem.ends_with("robe"),
            is_blocking: request.is_none() && place("int*", "flag").is_none() && stem != "Bsend",
        })
    }
}

fn is_among(list: &str, stem: &str) -> bool {
    list.split_whitespace().any(|name| name == stem)
}

fn call_kind(stem: &str, parameters: &[(&str, &str)], is_large: bool) -> CallKind {
    let free = |kind| CallKind::Free { kind, may_defer: stem == "Comm_free" };
    match stem {
        "Init" => CallKind::Init,
        "Init_thread" => CallKind::InitThread,
        "Initialized" => CallKind::Initialized,
        "Query_thread" => CallKind::QueryThread,
        "Finalize" => CallKind::Finalize,
        "Finalized" => CallKind::Finalized,
        "Abort" => CallKind::Abort,
        "Wait" | "Waitall" | "Waitany" | "Waitsome" | "Test" | "Testall" | "Testany"
        | "Testsome" | "Wait_enqueue" | "Waitall_enqueue" => CallKind::Complete {
            has_count: parameters[0].0 != "MPI_Request*",
            waits_for_all: matches!(stem, "Wait" | "Waitall"),
        },
        "Cancel" => CallKind::Cancel,
        "Request_free" => CallKind::FreeRequest,
        "Comm_free" | "Comm_disconnect" => free(HandleKind::Communicator),
        "Group_free" => free(HandleKind::Group),
        "Type_free" => free(HandleKind::Datatype),
        "Op_free" => free(HandleKind::Operation),
        "Info_free" => free(HandleKind::Info),
        "Errhandler_free" => free(HandleKind::Handler),
        "Comm_free_keyval" | "Keyval_free" => free(HandleKind::CommunicatorKey),
        "Type_free_keyval" => free(HandleKind::DatatypeKey),
        "Win_free_keyval" => free(HandleKind::WindowKey),
        "Comm_create_keyval" | "Keyval_create" | "Type_create_keyval" => CallKind::CreateKey,
        "Comm_get_attr" | "Attr_get" => CallKind::GetAttribute,
        "Comm_set_attr" | "Attr_put" => CallKind::SetAttribute { is_of_type: false },
        "Type_set_attr" => CallKind::SetAttribute { is_of_type: true },
        "Comm_delete_attr" | "Attr_delete" => CallKind::DeleteAttribute { is_of_type: false },
        "Type_delete_attr" => CallKind::DeleteAttribute { is_of_type: true },
        "Comm_get_errhandler" | "Errhandler_get" => CallKind::GetHandler,
        "Comm_set_name" => CallKind::SetName,
        "Comm_set_info" => CallKind::SetHints,
        "Comm_set_errhandler" | "Errhandler_set" => CallKind::SetHandler,
        "File_set_errhandler" => CallKind::SetFileHandler,
        "Buffer_attach" => CallKind::AttachBuffer { is_large },
        "Buffer_detach" => CallKind::DetachBuffer { is_large },
        "Session_init" => CallKind::StartSession,
        "Group_from_session_pset" => CallKind::GroupOfSet,
        "Session_get_pset_info" => CallKind::DescribeSet,
        _ if is_among(COLLECTIVES, stem) => {
            CallKind::Collective { synchronises: is_among(SYNCHRONISING, stem) }
        }
        _ => CallKind::Other,
    }
}

fn convention(ty: &str, is_fortran: bool) -> Option<Convention> {
    let name = ty.trim_end_matches('*').split_once('_')?.1;
    let with_communicator = |convention| if is_fortran { Convention::Fortran } else { convention };
    Some(match name {
        "Comm_copy_attr_function"
        | "Comm_delete_attr_function"
        | "Copy_function"
        | "Delete_function"
        | "Comm_errhandler_function_x" => with_communicator(Convention::Value),
        "Comm_errhandler_function" | "Comm_errhandler_fn" | "Handler_function" => {
            with_communicator(Convention::Pointer)
        }
        "Attr_proxy" => Convention::Proxy,
        // A reduction may not call MPI, and programs make any number of them.
        _ if name.starts_with("User_function") || !name.contains("_function") => return None,
        _ if is_fortran => Convention::OtherFortran,
        _ => Convention::NoCommunicator,
    })
}

/// The kind and the argument of the handle that a function makes for its caller to free. Other
/// functions give handles too, but those are MPI's own or may be predefined.
fn made(stem: &str, parameters: &[(&str, &str)]) -> Option<(HandleKind, usize)> {
    let (kind, ty) = match stem {
        "Comm_create_keyval" | "Keyval_create" => return Some((HandleKind::CommunicatorKey, 2)),
        "Type_create_keyval" => return Some((HandleKind::DatatypeKey, 2)),
        "Win_create_keyval" => return Some((HandleKind::WindowKey, 2)),
        _ if stem.ends_with("_free") || stem.starts_with("Threadcomm") => return None,
        "Comm_disconnect" | "Comm_get_parent" => return None,
        _ if stem.ends_with("_create_errhandler") => (HandleKind::Handler, "MPI_Errhandler*"),
        _ if stem.starts_with("Type_create_f90") => return None,
        _ if stem.starts_with("Type_create_") || is_among(TYPE_CONSTRUCTORS, stem) => {
            (HandleKind::Datatype, "MPI_Datatype*")
        }
        "Op_create" => (HandleKind::Operation, "MPI_Op*"),
        "Info_create" | "Info_dup" | "Info_create_env" => (HandleKind::Info, "MPI_Info*"),
        _ if stem.ends_with("_get_info") => (HandleKind::Info, "MPI_Info*"),
        _ if parameters.last()?.0 == "MPI_Group*" => (HandleKind::Group, "MPI_Group*"),
        _ => (HandleKind::Communicator, "MPI_Comm*"),
    };
    Some((kind, parameters.iter().rposition(|parameter| parameter.0 == ty)?))
}
