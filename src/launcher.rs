//! What the launcher has told this process, and whether it is still there.

/// What each launcher tells its processes about the size of the job.
const SIZES: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's launcher"),
    ("PMI_SIZE", "MPICH's launcher"),
    ("SLURM_STEP_NUM_TASKS", "srun"),
];

/// The launcher that started several processes, and how many.
pub(crate) fn started_several() -> Option<(&'static str, usize)> {
    // The first that is set is the innermost: mpiexec starts its daemons through srun.
    let (size, launcher) =
        SIZES.iter().find_map(|(name, who)| Some((std::env::var(name).ok()?, *who)))?;
    size.parse().ok().filter(|&size| size > 1).map(|size| (launcher, size))
}

/// Calls `orphaned`, on a thread of its own, if the launcher's end of PMI's socket is closed.
pub(crate) fn when_gone(orphaned: fn()) {
    let Some(fd) = std::env::var("PMI_FD").ok().and_then(|number| number.parse().ok()) else {
        return;
    };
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

/// Whether srun itself started this process.
pub(crate) fn is_srun() -> bool {
    // SAFETY: C strings. Unlike Rust's own, this takes no lock that a crash may have left held.
    let is_set = |name: &std::ffi::CStr| unsafe { !libc::getenv(name.as_ptr()).is_null() };
    is_set(c"SLURM_STEP_NUM_TASKS")
        && !is_set(c"OMPI_COMM_WORLD_SIZE")
        && !is_set(c"MPI_LOCALNRANKS")
}

/// Whether the launcher calls this process its first.
pub(crate) fn is_first() -> bool {
    let ranks = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];
    ranks.iter().find_map(|name| std::env::var(name).ok()).is_none_or(|rank| rank == "0")
}

/// The variables that would make an outside program take itself for a rank of this job.
pub(crate) fn variables() -> impl Iterator<Item = std::ffi::OsString> {
    const PREFIXES: [&str; 6] =
        ["OMPI_COMM_", "OMPI_MCA_ess", "OMPI_MCA_orte_", "PMI_", "PMIX_", "SLURM_STEP_NUM_TASKS"];
    let names = std::env::vars_os().map(|(name, _)| name);
    names.filter(|name| {
        PREFIXES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    })
}
