//! Recognises a launcher that this executable's MPI does not speak to.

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
