//! Which paths are watched, and how a journal names them.

use super::uses::Access;
use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;

/// The operating system's own, which differ from host to host.
const SYSTEM: [&str; 8] =
    ["/proc", "/sys", "/etc", "/run", "/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// How MPI names the files of one job, in a folder for temporary files.
const SESSION: [&str; 7] =
    ["ompi.", "openmpi-sessions", "pmix", "spmix_", "prte.", "vader_segment.", "sm_segment."];

/// The folder in which the job began, and the job's own files.
static JOB: OnceLock<(PathBuf, Vec<PathBuf>)> = OnceLock::new();

pub(super) fn start<'a>(own: impl IntoIterator<Item = &'a Path>) {
    let links = ["exe", "fd/1", "fd/2"].map(|name| Path::new("/proc/self").join(name).read_link());
    let own = own.into_iter().map(path::absolute).chain(links).flatten().collect();
    JOB.get_or_init(|| (std::env::current_dir().unwrap_or_default(), own));
}

fn home() -> &'static Path {
    JOB.get().map_or(Path::new(""), |job| &job.0)
}

pub(super) fn is_own(path: &Path) -> bool {
    JOB.get().is_some_and(|job| job.1.iter().any(|own| path.starts_with(own)))
}

/// A path inside the job's folder stays right when that is moved.
pub(crate) fn relative(path: &Path) -> &Path {
    path.strip_prefix(home()).unwrap_or(path)
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    home().join(path)
}

/// The use that stands for this one, with an absolute path.
pub(super) fn watched(path: &Path, access: Access) -> Option<(PathBuf, Access)> {
    let path = path::absolute(path).ok()?;
    let is_system = |folder| path.starts_with(folder) && !home().starts_with(folder);
    let is_session =
        |part: &str| SESSION.iter().any(|name| part.starts_with(name)) && is_temporary(&path);
    if SYSTEM.into_iter().any(is_system)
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
