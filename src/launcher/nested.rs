//! How a launcher starts a job within the job: a member of several ranks, or an installed program.
//!
//! `mpiexec` is told to print the commands of its daemons, and the item's ranks run those on their
//! own hosts. So it needs no ssh, and never waits for cores that the job already holds.

use super::linkage::Mpi;
use super::placeholder;
use crate::diagnostics::failure::{Outcome, bail};
use crate::process::{find_program, tree};
use crate::system::words;
use crate::value::{Encode, Reader, Writer};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Hydra,
    OpenMpi,
    /// Holds the position in [`INTERFACES`] of the one that the job uses.
    Slurm(Option<usize>),
}

/// srun's options for the versions of PMI, each with a variable that shows that the job uses it.
const INTERFACES: [(&str, &str); 2] = [("PMIX_RANK", "--mpi=pmix"), ("PMI_FD", "--mpi=pmi2")];

#[derive(Clone)]
pub(crate) struct Launcher {
    family: Family,
    program: PathBuf,
}

/// A host, and how many of an item's ranks are on it.
pub(crate) type Host = (String, usize);

static LAUNCHER: OnceLock<Launcher> = OnceLock::new();
/// The path of this executable when the job began. A build may replace the file meanwhile.
static EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();

/// Finds the launcher by the nearest of this process's ancestors that belongs to one.
pub(crate) fn identify() {
    // This reference keeps the linker from dropping the placeholder's constructor.
    std::hint::black_box(&placeholder::AT_START);
    let first = tree::parent_of(std::process::id() as libc::pid_t);
    let mut ancestors = std::iter::successors(first, |&process| tree::parent_of(process));
    let found = ancestors.find_map(|process| {
        if fs::read(format!("/proc/{process}/comm")).ok()? == b"slurmstepd\n" {
            let interface = INTERFACES.iter().position(|known| std::env::var_os(known.0).is_some());
            return Some((Family::Slurm(interface), "srun".into()));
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
    EXECUTABLE.get_or_init(|| std::env::current_exe().unwrap_or_default());
    if let Some((family, program)) = found {
        LAUNCHER.get_or_init(|| Launcher { family, program });
    }
}

pub(crate) fn executable() -> &'static Path {
    EXECUTABLE.get().expect("a workflow with children identifies its launcher")
}

/// `hosts` as both kinds of `mpiexec` take them.
pub(crate) fn slots(hosts: &[Host]) -> String {
    hosts.iter().map(|(name, count)| format!("{name}:{count}")).collect::<Vec<_>>().join(",")
}

/// The options with which srun starts a step beside the job's own, on exactly these `hosts`.
pub(crate) fn srun_placement(hosts: &[Host]) -> Vec<u8> {
    let names = hosts.iter().flat_map(|(name, count)| vec![name.as_str(); *count]);
    let places = names.collect::<Vec<_>>().join(",");
    words::join(["--overlap", "--cpu-bind=none", "--distribution=arbitrary", "--nodelist", &places])
}

/// `variables` without those that describe the whole allocation, which would override or contradict
/// a launcher's options.
pub(crate) fn without_allocation(variables: &[u8], is_for_srun: bool) -> Vec<u8> {
    const MANAGERS: &str = "SLURM_ SRUN_ PBS_ LSB_ LSF_ SGE_ PE_HOSTFILE LOADL_ COBALT_ FLUX_ \
        HYDRA_HOST_FILE HYDRA_LAUNCHER HYDRA_BOOTSTRAP MPIEXEC_ OMPI_MCA_plm OMPI_MCA_ras \
        OMPI_MCA_rmaps OMPI_MCA_hwloc_base PRTE_MCA_plm PRTE_MCA_ras PRTE_MCA_rmaps";
    const FOR_SRUN: &str = "SLURM_JOB_ID= SLURM_CONF SLURM_WORKING_CLUSTER= SLURM_NETWORK=";
    words::join(words::each(variables).filter(|variable| {
        let is_in = |list: &str| {
            list.split(' ').any(|start| variable.as_bytes().starts_with(start.as_bytes()))
        };
        !is_in(MANAGERS) || (is_for_srun && is_in(FOR_SRUN))
    }))
}

/// The job's launcher, or `None` if Henson does not know it.
pub(crate) fn launcher() -> Option<&'static Launcher> {
    LAUNCHER.get()
}

impl Launcher {
    /// The launcher for a program of `mpi`, whose shared `library` shows where that is installed.
    /// `is_ours` says that the workflow has the same kind of MPI.
    pub fn of(mpi: Mpi, library: Option<&Path>, is_ours: bool) -> Outcome<Self> {
        // Debian gives the plain name `mpirun` to one of its MPIs, so other names come first.
        let (family, names, name) = match mpi {
            Mpi::Mpich => (Family::Hydra, &[("mpiexec.hydra", "mpiexec.hydra")][..], "MPICH"),
            Mpi::OpenMpi => {
                let names = &[
                    ("mpirun.openmpi", "mpirun.openmpi"),
                    ("orterun", "orterun"),
                    ("ompi_info", "mpirun"),
                ];
                (Family::OpenMpi, &names[..], "Open MPI")
            }
        };
        let found_by = |find: &dyn Fn(&str) -> Option<PathBuf>| {
            let beside = |(sign, name): &(&str, &str)| Some(find(sign)?.with_file_name(name));
            let program = names.iter().filter_map(beside).find(|program| program.exists())?;
            Some(Self { family, program })
        };
        let installed = || {
            // The library is at most in a folder such as `lib/x86_64-linux-gnu/openmpi/lib`.
            let mut prefixes = library?.ancestors().skip(2).take(4);
            prefixes.find_map(|prefix| {
                found_by(&|name| Some(prefix.join("bin").join(name)).filter(|path| path.exists()))
            })
        };
        let job =
            |fits: &dyn Fn(Family) -> bool| launcher().filter(|job| fits(job.family)).cloned();
        // A site's MPI may start only under srun, and the job has shown which PMI it takes.
        let found = job(&|job| is_ours && matches!(job, Family::Slurm(_)))
            .or_else(installed)
            .or_else(|| job(&|job| job == family))
            .or_else(|| found_by(&|name| find_program(name.as_ref(), &[]).ok()));
        match found {
            Some(launcher) => Ok(launcher),
            None => bail!(
                "it is linked with {name}, whose `mpiexec` is neither beside its library nor on `PATH`; load its module, or give it a `launcher`"
            ),
        }
    }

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
        let options = match self.family {
            Family::Hydra if hosts.len() == 1 => "-rmk user -launcher fork -hosts",
            Family::Hydra => "-rmk user -launcher manual -hosts",
            Family::OpenMpi => {
                "--bind-to none --map-by slot --mca odls_base_sigkill_timeout 0 \
                 --mca plm_rsh_agent /bin/echo --mca plm_rsh_no_tree_spawn 1 --host"
            }
            Family::Slurm(_) => "--quiet",
        };
        let places = match self.family {
            Family::Slurm(interface) => {
                [words::join(interface.map(|at| INTERFACES[at].1)), srun_placement(hosts)].concat()
            }
            _ => words::join([slots(hosts)]),
        };
        let option = placeholder::OPTION.to_str().unwrap_or_default();
        [
            words::join([&self.program]),
            words::join(options.split(' ')),
            places,
            words::join(["-n", &count.to_string()]),
            words::join([executable(), option.as_ref(), launch.as_ref()]),
        ]
        .concat()
    }

    /// The environment for [`Self::command`].
    pub fn environment(&self) -> Vec<u8> {
        let is_srun = matches!(self.family, Family::Slurm(_));
        let mut variables = without_allocation(&super::environment(|_| true), is_srun);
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

impl Encode for Launcher {
    fn put(&self, writer: &mut Writer) {
        let (kind, interface) = match self.family {
            Family::Hydra => (0_u8, None),
            Family::OpenMpi => (1, None),
            Family::Slurm(interface) => (2, interface),
        };
        writer.put(&kind);
        writer.put(&interface);
        writer.put(&self.program);
    }

    fn take(reader: &mut Reader) -> Self {
        let kind = usize::from(reader.take::<u8>());
        let family = [Family::Hydra, Family::OpenMpi, Family::Slurm(reader.take())][kind];
        Self { family, program: reader.take() }
    }
}
