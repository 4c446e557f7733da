//! How the launcher that started the job starts a member of several ranks.
//!
//! `mpiexec` is told to print the commands of its daemons, and the item's ranks run those on their
//! own hosts. So it needs no ssh, and never waits for cores that the job already holds.

use super::placeholder;
use crate::process::tree;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Hydra,
    OpenMpi,
    /// Holds srun's `--mpi` option for the PMI version that the job uses.
    Slurm(Option<&'static str>),
}

pub(crate) struct Launcher {
    family: Family,
    program: PathBuf,
    /// The path of this executable.
    executable: PathBuf,
}

/// A host, and how many of an item's ranks are on it.
pub(crate) type Host = (String, usize);

static LAUNCHER: OnceLock<Launcher> = OnceLock::new();

/// Finds the launcher by the nearest of this process's ancestors that belongs to one.
pub(crate) fn identify() {
    // This reference keeps the linker from dropping the placeholder's constructor.
    std::hint::black_box(&placeholder::AT_START);
    let first = tree::parent_of(std::process::id() as libc::pid_t);
    let mut ancestors = std::iter::successors(first, |&process| tree::parent_of(process));
    let found = ancestors.find_map(|process| {
        if fs::read(format!("/proc/{process}/comm")).ok()? == b"slurmstepd\n" {
            let is_set = |name| std::env::var_os(name).is_some();
            let interfaces = [("PMIX_RANK", "--mpi=pmix"), ("PMI_FD", "--mpi=pmi2")];
            let interface = interfaces.into_iter().find(|known| is_set(known.0));
            return Some((Family::Slurm(interface.map(|known| known.1)), "srun".into()));
        }
        let daemon = fs::read_link(format!("/proc/{process}/exe")).ok()?;
        let (family, program) = match daemon.file_name()?.to_str()? {
            "hydra_pmi_proxy" => (Family::Hydra, "mpiexec.hydra"),
            "orted" | "orterun" => (Family::OpenMpi, "orterun"),
            "prted" | "prte" | "prterun" => (Family::OpenMpi, "mpirun"),
            _ => return None,
        };
        let beside = Some(daemon.with_file_name(program)).filter(|path| path.exists());
        Some((family, beside.unwrap_or_else(|| program.into())))
    });
    if let (Some((family, program)), Ok(executable)) = (found, std::env::current_exe()) {
        LAUNCHER.get_or_init(|| Launcher { family, program, executable });
    }
}

/// The job's launcher, or `None` if Henson does not know it.
pub(crate) fn launcher() -> Option<&'static Launcher> {
    LAUNCHER.get()
}

impl Launcher {
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The name by which the launcher knows this host, given the host's own `hostname`.
    pub fn name_of_host(&self, hostname: String) -> String {
        let in_slurm = matches!(self.family, Family::Slurm(_));
        std::env::var("SLURMD_NODENAME").ok().filter(|_| in_slurm).unwrap_or(hostname)
    }

    /// The command that starts placeholders, numbered in the order of `hosts`. A NUL follows each word.
    pub fn command(&self, hosts: &[Host], launch: &str) -> Vec<u8> {
        let count: usize = hosts.iter().map(|host| host.1).sum();
        let list = |show: fn(&Host) -> String| hosts.iter().map(show).collect::<Vec<_>>().join(",");
        let slots = list(|(name, count)| format!("{name}:{count}"));
        let options = match self.family {
            Family::Hydra if hosts.len() == 1 => "-rmk user -launcher fork -hosts",
            Family::Hydra => "-rmk user -launcher manual -hosts",
            Family::OpenMpi => {
                "--bind-to none --map-by slot --mca odls_base_sigkill_timeout 0 \
                 --mca plm_rsh_agent /bin/echo --mca plm_rsh_no_tree_spawn 1 --host"
            }
            Family::Slurm(_) => {
                "--overlap --quiet --cpu-bind=none --distribution=arbitrary --nodelist"
            }
        };
        let (places, interface) = match self.family {
            Family::Slurm(interface) => {
                (list(|(name, count)| vec![name.as_str(); *count].join(",")), interface)
            }
            _ => (slots, None),
        };
        let count = count.to_string();
        let options =
            interface.into_iter().chain(options.split(' ')).chain([&places, "-n", &count]);
        let executable = [
            self.executable.as_os_str().as_bytes(),
            placeholder::OPTION.to_bytes(),
            launch.as_bytes(),
        ];
        let program = self.program.as_os_str().as_bytes();
        let words = [program].into_iter().chain(options.map(str::as_bytes)).chain(executable);
        words.flat_map(|word| word.iter().copied().chain([0])).collect()
    }

    /// The environment for [`Self::command`]. It leaves out the variables that describe the whole
    /// allocation, which would override or contradict the command's options.
    pub fn environment(&self) -> Vec<u8> {
        const MANAGERS: &str = "SLURM_ SRUN_ PBS_ LSB_ LSF_ SGE_ PE_HOSTFILE LOADL_ COBALT_ FLUX_ \
            HYDRA_HOST_FILE HYDRA_LAUNCHER HYDRA_BOOTSTRAP MPIEXEC_ OMPI_MCA_plm OMPI_MCA_ras \
            OMPI_MCA_rmaps OMPI_MCA_hwloc_base PRTE_MCA_plm PRTE_MCA_ras PRTE_MCA_rmaps";
        const FOR_SRUN: &str = "SLURM_JOB_ID= SLURM_CONF SLURM_WORKING_CLUSTER= SLURM_NETWORK=";
        let mut variables = super::environment(|variable| {
            let is_in =
                |list: &str| list.split(' ').any(|start| variable.starts_with(start.as_bytes()));
            !is_in(MANAGERS) || (matches!(self.family, Family::Slurm(_)) && is_in(FOR_SRUN))
        });
        // If the job runs as root, the user has already allowed that to its launcher.
        variables.extend(b"OMPI_ALLOW_RUN_AS_ROOT=1\0OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1\0");
        variables
    }

    /// If this `line` of the launcher's output is the command of a daemon, gives the index of its
    /// host in `hosts`, and the command.
    pub fn daemon<'a>(&self, line: &'a str, hosts: &[Host]) -> Option<(usize, &'a str)> {
        let (first, command) = line.split_once(' ')?;
        let host = match self.family {
            Family::Hydra if first == "HYDRA_LAUNCH:" => {
                let (_, rest) = command.split_once("--proxy-id ")?;
                rest.split_whitespace().next()?.parse().ok().filter(|host| *host < hosts.len())
            }
            // Open MPI may leave out the domain of a host's name.
            Family::OpenMpi if command.contains("ess_base_vpid") => {
                let is_it = |name: &str| name == first || name.split('.').next() == Some(first);
                hosts.iter().position(|host| is_it(&host.0))
            }
            _ => None,
        };
        Some((host?, command))
    }
}
