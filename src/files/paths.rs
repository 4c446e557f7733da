//! Which paths are watched, and how a journal names them.

use super::uses::Access;
use crate::process::zygote;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

/// The operating system's files, which differ from host to host, and the names of a process's streams.
const SYSTEM: [&str; 12] = [
    "/proc",
    "/sys",
    "/etc",
    "/run",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/dev/fd",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
];
/// How MPI names the files of one job, in a folder for temporary files.
const SESSION: [&str; 7] =
    ["ompi.", "openmpi-sessions", "pmix", "spmix_", "prte.", "vader_segment.", "sm_segment."];

struct JobPaths {
    /// The folder in which the job began.
    home: PathBuf,
    journal: PathBuf,
    executable: Option<PathBuf>,
    /// Its trace, and the files that its standard output and error go to.
    outputs: Vec<PathBuf>,
}

static JOB: OnceLock<JobPaths> = OnceLock::new();

pub(super) fn start(journal: &Path, trace: Option<&Path>) {
    // A member starts wherever its rank is by then.
    let home = zygote::first_folder().or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let link = |name| Path::new("/proc/self").join(name).read_link().ok();
    let outputs = [link("fd/1"), link("fd/2"), trace.map(|trace| home.join(trace))];
    let outputs = outputs.into_iter().flatten().collect();
    JOB.get_or_init(|| JobPaths {
        journal: home.join(journal),
        executable: link("exe"),
        outputs,
        home,
    });
}

fn home() -> &'static Path {
    JOB.get().map_or(Path::new(""), |job| &job.home)
}

pub(crate) fn in_journal(name: impl AsRef<Path>) -> PathBuf {
    JOB.get().expect("files are watched while there is a journal").journal.join(name)
}

pub(crate) fn is_job_output(path: &Path) -> bool {
    JOB.get().is_some_and(|job| job.outputs.iter().any(|output| path == output))
}

/// Whether Slurm gives this `name` to a job's output.
pub(crate) fn is_slurm_output(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"slurm-")
}

/// Whether `path` is the job's own, so that no item depends on it.
pub(super) fn is_own(path: &Path) -> bool {
    let is_part =
        |job: &JobPaths| path.starts_with(&job.journal) || job.executable.as_deref() == Some(path);
    JOB.get().is_some_and(is_part) || is_job_output(path)
}

/// A path inside the job's folder stays right when that is moved.
pub(crate) fn relative(path: &Path) -> &Path {
    path.strip_prefix(home()).unwrap_or(path)
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    home().join(path)
}

/// The absolute path and the access under which a use is recorded, unless it is not watched.
pub(super) fn watched(path: &Path, access: Access) -> Option<(PathBuf, Access)> {
    let path: PathBuf = path::absolute(path).ok()?.components().collect();
    let is_system = |folder| path.starts_with(folder) && !home().starts_with(folder);
    let is_session =
        |part: &str| SESSION.iter().any(|name| part.starts_with(name)) && is_temporary(&path);
    if SYSTEM.into_iter().any(is_system)
        || (access == Access::List && is_system("/dev"))
        || relative(&path).iter().filter_map(|part| part.to_str()).any(is_session)
    {
        return None;
    }
    // Python opens only a module's cached form, if that is as new as its source.
    match path.parent().filter(|folder| folder.ends_with("__pycache__")) {
        Some(cache) => {
            let module = path.file_name()?.to_str()?.split('.').next()?;
            Some((cache.with_file_name(format!("{module}.py")), Access::Read))
        }
        None => Some((path, access)),
    }
}

fn is_temporary(path: &Path) -> bool {
    ["/tmp", "/var", "/dev/shm"].iter().any(|folder| path.starts_with(folder))
        || path.starts_with(std::env::temp_dir())
}
