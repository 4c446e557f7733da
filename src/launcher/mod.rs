//! What the launcher has told this process, and whether it is still there.

pub(crate) mod linkage;
#[cfg(feature = "mpi")]
pub(crate) mod nested;
#[cfg(feature = "mpi")]
pub(crate) mod placeholder;
#[cfg(feature = "mpi")]
pub(crate) mod witness;

use std::os::fd::RawFd;
use std::sync::OnceLock;

/// The variable in which each launcher gives the size of the job. MPICH's with `-pmi-port`, and
/// older versions of PALS, give only the number of processes on the host.
const SIZE_VARIABLES: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"),
    ("PMI_SIZE", "MPICH's launcher"),
    ("MPI_LOCALNRANKS", "MPICH's launcher"),
    ("PALS_LOCAL_SIZE", "PALS"),
    ("SLURM_STEP_NUM_TASKS", "srun"),
];

/// The variables in which launchers give a process its rank.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "SLURM_PROCID"];

/// These keep an Open MPI that has no launcher from starting a daemon, and from making a shared
/// folder that each such process would remove.
pub(crate) const OPEN_MPI_ALONE: &[u8] =
    b"OMPI_MCA_ess_singleton_isolated=1\0OMPI_MCA_orte_create_session_dirs=0\0";

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

/// If a launcher has started several processes, gives its name and a lower bound on their number.
pub(crate) fn started_several() -> Option<(&'static str, usize)> {
    // The first variable that is set belongs to the innermost launcher, as when mpiexec starts its
    // daemons through srun.
    let found = SIZE_VARIABLES.iter().find_map(|(name, who)| Some((number(name)?, *who)));
    let (size, launcher) = match number("PALS_RANKID") {
        Some(_) => (found.map_or(1, |(size, _)| size), "PALS"),
        None => found?,
    };
    Some((launcher, size.max(rank() + 1))).filter(|(_, size)| *size > 1)
}

/// Whether this process should print the error when a launcher's processes have become separate
/// jobs. Rank 0 does, and so does rank 1 if rank 0 cannot see that there are several.
pub(crate) fn reports_separate_jobs() -> bool {
    let size = SIZE_VARIABLES.iter().find_map(|(name, _)| number(name));
    rank() == 0 || (rank() == 1 && size.is_none_or(|size| size == 1))
}

/// The number that the launcher has given this process.
pub(crate) fn rank() -> usize {
    RANK_VARIABLES.into_iter().find_map(number).unwrap_or(0)
}

/// The PMI socket to the launcher, if the launcher uses one.
pub(crate) fn socket() -> Option<RawFd> {
    number("PMI_FD")?.try_into().ok()
}

/// Calls `orphaned`, on a thread of its own, if the launcher's end of PMI's socket is closed.
pub(crate) fn on_hang_up(orphaned: fn()) {
    let Some(fd) = socket() else { return };
    let _ = std::thread::Builder::new().spawn(move || {
        let mut socket = libc::pollfd { fd, events: 0, revents: 0 };
        // SAFETY: `socket` is the one entry that the count names. No events are requested, so only
        // a hang-up or an error ends the wait.
        while unsafe { libc::poll(&mut socket, 1, -1) } < 0
            && std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted
        {}
        if socket.revents & libc::POLLHUP != 0 {
            orphaned();
        }
    });
}

/// Whether a launcher has started several ranks, and whether that launcher is srun. This is cached
/// because the crash handler cannot take the environment's lock. It stays unset in a member.
static STARTED: OnceLock<[bool; 2]> = OnceLock::new();

/// Records how this rank was started.
pub(crate) fn record() {
    let several = started_several();
    STARTED.get_or_init(|| [several.is_some(), several.is_some_and(|(name, _)| name == "srun")]);
}

pub(crate) fn has_started_several() -> bool {
    matches!(STARTED.get(), Some([true, _]))
}

pub(crate) fn is_srun() -> bool {
    matches!(STARTED.get(), Some([_, true]))
}

/// Whether `variable`, which is `NAME=VALUE`, identifies a process as a rank of a job. A child that
/// inherited one would take itself for that rank, and a nested launcher would refuse to start.
pub(crate) fn is_rank_variable(variable: &[u8]) -> bool {
    const PREFIXES: &str = "PMI_ PMIX_ HYDI_ MPI_LOCAL PALS_ PRTE_LAUNCHED OPAL_USER_PARAMS_GIVEN \
        OMPI_COMM_ OMPI_WORLD_ OMPI_UNIVERSE_SIZE OMPI_APP_CTX OMPI_NUM_APP_CTX OMPI_FIRST_RANKS \
        OMPI_FILE_LOCATION OMPI_ARGV OMPI_COMMAND OMPI_TOOL_NAME OMPI_MCA_ess OMPI_MCA_orte_ \
        OMPI_MCA_pmix= OMPI_MCA_num_procs OMPI_MCA_initial_wdir SLURM_STEP SLURM_PROCID \
        SLURM_LOCALID SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_SRUN_COMM SLURM_PMI";
    matches!(variable, [b'P' | b'H' | b'M' | b'O' | b'S', ..])
        && !variable.starts_with(b"PMIX_MCA_")
        && PREFIXES.split(' ').any(|prefix| variable.starts_with(prefix.as_bytes()))
}

/// Builds a child's environment from the job's variables that `keeps` accepts, without those that
/// identify a rank. Each `NAME=VALUE` is followed by a NUL.
pub(crate) fn environment(keeps: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let mut kept = Vec::new();
    crate::system::environment::visit(|variable| {
        if !is_rank_variable(variable.to_bytes()) && keeps(variable.to_bytes()) {
            kept.extend_from_slice(variable.to_bytes_with_nul());
        }
    });
    kept
}
