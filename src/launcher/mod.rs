//! What the launcher has told this process, and whether it is still there.

#[cfg(feature = "mpi")]
pub(crate) mod nested;
#[cfg(feature = "mpi")]
pub(crate) mod placeholder;

use std::os::fd::RawFd;
use std::sync::OnceLock;

/// What each launcher tells its processes about the size of the job. With `-pmi-port` MPICH's tells
/// only how many share a host, and so do older versions of PALS.
const SIZES: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"),
    ("PMI_SIZE", "MPICH's launcher"),
    ("MPI_LOCALNRANKS", "MPICH's launcher"),
    ("PALS_LOCAL_SIZE", "PALS"),
    ("SLURM_STEP_NUM_TASKS", "srun"),
];

/// What each tells a process about its rank.
const RANKS: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "SLURM_PROCID"];

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

/// The launcher that started several processes, and how many it started at least.
pub(crate) fn started_several() -> Option<(&'static str, usize)> {
    // The first that is set is the innermost: mpiexec starts its daemons through srun.
    let found = SIZES.iter().find_map(|(name, who)| Some((number(name)?, *who)));
    let (size, launcher) = match number("PALS_RANKID") {
        Some(_) => (found.map_or(1, |(size, _)| size), "PALS"),
        None => found?,
    };
    Some((launcher, size.max(rank() + 1))).filter(|(_, size)| *size > 1)
}

/// Whether this is the first of a launcher's processes that can tell that there are several.
pub(crate) fn is_first_to_know() -> bool {
    let size = SIZES.iter().find_map(|(name, _)| number(name));
    rank() == 0 || (rank() == 1 && size.is_none_or(|size| size == 1))
}

/// The number that the launcher has given this process.
pub(crate) fn rank() -> usize {
    RANKS.into_iter().find_map(number).unwrap_or(0)
}

/// The socket on which this process speaks to its launcher, if that uses one.
pub(crate) fn socket() -> Option<RawFd> {
    number("PMI_FD")?.try_into().ok()
}

/// Calls `orphaned`, on a thread of its own, if the launcher's end of PMI's socket is closed.
pub(crate) fn when_gone(orphaned: fn()) {
    let Some(fd) = socket() else { return };
    let _ = std::thread::Builder::new().spawn(move || {
        let mut socket = libc::pollfd { fd, events: 0, revents: 0 };
        // SAFETY: one valid entry. With no events asked for, only a hang-up or an error ends the wait.
        while unsafe { libc::poll(&mut socket, 1, -1) } < 0
            && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
        {}
        if socket.revents & libc::POLLHUP != 0 {
            orphaned();
        }
    });
}

/// Whether a launcher has started several ranks, and whether that was srun itself. It stays unset in
/// a member. The handler of a crash cannot read the environment, which has a lock.
static STARTED: OnceLock<[bool; 2]> = OnceLock::new();

/// Notes how this rank was started.
pub(crate) fn note() {
    let several = started_several();
    STARTED.get_or_init(|| [several.is_some(), several.is_some_and(|(name, _)| name == "srun")]);
}

pub(crate) fn has_started_several() -> bool {
    matches!(STARTED.get(), Some([true, _]))
}

pub(crate) fn is_srun() -> bool {
    matches!(STARTED.get(), Some([_, true]))
}

/// Whether `variable`, which is `NAME=VALUE`, tells a process its place in a job. A child that
/// inherited one would take itself for that rank, and a launcher would refuse to start.
pub(crate) fn gives_place(variable: &[u8]) -> bool {
    const PREFIXES: &str = "PMI_ PMIX_ HYDI_ MPI_LOCAL PALS_ PRTE_LAUNCHED OPAL_USER_PARAMS_GIVEN \
        OMPI_COMM_ OMPI_WORLD_ OMPI_UNIVERSE_SIZE OMPI_APP_CTX OMPI_NUM_APP_CTX OMPI_FIRST_RANKS \
        OMPI_FILE_LOCATION OMPI_ARGV OMPI_COMMAND OMPI_TOOL_NAME OMPI_MCA_ess OMPI_MCA_orte_ \
        OMPI_MCA_pmix= OMPI_MCA_num_procs OMPI_MCA_initial_wdir SLURM_STEP SLURM_PROCID \
        SLURM_LOCALID SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_SRUN_COMM SLURM_PMI";
    matches!(variable, [b'P' | b'H' | b'M' | b'O' | b'S', ..])
        && !variable.starts_with(b"PMIX_MCA_")
        && PREFIXES.split(' ').any(|prefix| variable.starts_with(prefix.as_bytes()))
}

/// The job's environment for a child: each `NAME=VALUE` that `keeps`, followed by a NUL.
pub(crate) fn environment(keeps: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    crate::system::environment::visit(|variable| {
        if !gives_place(variable.to_bytes()) && keeps(variable.to_bytes()) {
            kept.extend_from_slice(variable.to_bytes_with_nul());
        }
    });
    kept
}
