//! Finds an MPI, and learns from its wrappers how to link with it.

use super::libraries::{self, Library};
use super::tool::{self, Tool};
use super::wrappers::{self, Call};
use crate::cache::{self, Cache};
use henson_project::error::{Error, Result};
use henson_project::sources::Language;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The value of `--mpi`.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub enum MpiChoice {
    /// The `mpicc` on the path, if there is one.
    #[default]
    OnPath,
    /// The first MPICH on the path.
    Mpich,
    /// The first Open MPI on the path.
    OpenMpi,
    /// The MPI of this `mpicc`.
    Wrapper(PathBuf),
    /// No MPI: the executable runs on one rank.
    None,
}

impl std::str::FromStr for MpiChoice {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.to_lowercase().as_str() {
            "mpich" => Self::Mpich,
            "openmpi" | "open-mpi" | "ompi" => Self::OpenMpi,
            "none" => Self::None,
            _ => Self::Wrapper(text.into()),
        })
    }
}

/// One of MPI's compiler wrappers, such as `mpicc`.
#[derive(Serialize, Deserialize)]
pub struct Wrapper {
    pub path: PathBuf,
    /// The compiler that it calls.
    pub compiler: String,
    /// The `-L`, `-l` and `-Wl,` words of its link line.
    pub link: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Mpi {
    /// Its name and version, such as "MPICH 4.0.2".
    pub name: String,
    pub is_open_mpi: bool,
    /// A digest that changes when its wrappers, headers or link line do.
    pub identity: String,
    pub c: Wrapper,
    cpp: Option<Wrapper>,
    fortran: Option<Wrapper>,
    /// What a static link needs beyond the wrappers' lines.
    pub private: Vec<String>,
    /// The calls that need wrappers.
    pub calls: Vec<Call>,
}

impl Mpi {
    pub fn find(choice: &MpiChoice, cache: &Cache) -> Result<Option<Self>> {
        let (names, wants_open_mpi, package) = match choice {
            MpiChoice::None => return Ok(None),
            MpiChoice::OnPath => {
                return which::which("mpicc")
                    .ok()
                    .map(|path| Self::probe(&path, cache))
                    .transpose();
            }
            MpiChoice::Wrapper(name) => {
                let missing = |_| {
                    Error::new(format!("`--mpi {}`: there is no such program", name.display()))
                        .help("it takes `mpich`, `openmpi`, `none` or an MPI's mpicc")
                };
                return Self::probe(&which::which(name).map_err(missing)?, cache).map(Some);
            }
            MpiChoice::Mpich => (["mpicc.mpich", "mpicc"], false, "mpich libmpich-dev"),
            MpiChoice::OpenMpi => (["mpicc.openmpi", "mpicc"], true, "openmpi-bin libopenmpi-dev"),
        };
        for path in names.iter().filter_map(|name| which::which_all(name).ok()).flatten() {
            let mpi = Self::probe(&path, cache)?;
            if mpi.is_open_mpi == wants_open_mpi {
                return Ok(Some(mpi));
            }
        }
        let name = if wants_open_mpi { "Open MPI" } else { "MPICH" };
        Err(Error::new(format!("no mpicc of {name} is on the path"))
            .help(format!("load its module, or {}", Tool::advice(package))))
    }

    /// Describes the MPI of `mpicc`, from the cache if nothing has changed.
    fn probe(mpicc: &Path, cache: &Cache) -> Result<Self> {
        let mpicc = Tool::at(specific_name(mpicc));
        let affects_wrappers = |name: &str| {
            ["MPICH_", "OMPI_", "I_MPI_"].iter().filter_map(|prefix| name.strip_prefix(prefix)).any(
                |rest| {
                    ["CC", "CXX", "FC", "F90"].contains(&rest)
                        || rest.ends_with("FLAGS")
                        || rest == "LIBS"
                },
            )
        };
        let variables = tool::variables(affects_wrappers);
        let folder = cache.entry("mpi", (&mpicc.path, &variables))?;
        let _lock = cache::lock(&folder)?;
        let packages = (Tool::find("pkg-config", "").ok(), std::env::var_os("PKG_CONFIG_PATH"));
        cache::remember(
            &folder.join("mpi.json"),
            (&mpicc, packages, cache::henson_fingerprint()),
            || {
                let source = folder.join("probe.c");
                let rules = folder.join("probe.d");
                cache::write(
                    &source,
                    "#include <mpi.h>\n#if __has_include(<mpi-ext.h>)\n#include <mpi-ext.h>\n#endif\n\
                 henson_probe MPICH_VERSION OMPI_MAJOR_VERSION OMPI_MINOR_VERSION OMPI_RELEASE_VERSION\n",
                )?;
                let header = mpicc.query([
                    Path::new("-E"),
                    "-P".as_ref(),
                    "-MD".as_ref(),
                    "-MF".as_ref(),
                    &rules,
                    &source,
                ])?;
                let (header, versions) = header.rsplit_once("henson_probe").unwrap_or_default();
                let (name, is_open_mpi) = match &tool::words(versions)[..] {
                    [mpich, ..] if mpich != "MPICH_VERSION" => (format!("MPICH {mpich}"), false),
                    [_, open @ ..]
                        if open.first().is_some_and(|major| major != "OMPI_MAJOR_VERSION") =>
                    {
                        (format!("Open MPI {}", open.join(".")), true)
                    }
                    _ => (format!("the MPI of {}", mpicc.path.display()), false),
                };
                let others = [&["mpicxx", "mpic++"], &["mpifort", "mpif90"]]
                    .map(|names| names.map(|name| sibling(&mpicc.path, name)));
                let [cpp, fortran] = others
                    .each_ref()
                    .map(|paths| paths.iter().find_map(|path| Wrapper::query(path).ok()));
                let c = Wrapper::query(&mpicc.path)?;
                let inputs: Vec<_> = cache::prerequisites(&rules, &folder)
                    .into_iter()
                    .filter(|path| *path != source)
                    .chain(others.concat())
                    .collect();
                let identity = cache::digest((
                    &mpicc,
                    &variables,
                    &c.link,
                    inputs.iter().map(|path| cache::fingerprint(path)).collect::<Vec<_>>(),
                ));
                let private =
                    private_libraries(&c.link, if is_open_mpi { "ompi" } else { "mpich" });
                Ok((
                    Self {
                        name,
                        is_open_mpi,
                        identity,
                        c,
                        cpp,
                        fortran,
                        private,
                        calls: wrappers::calls(header),
                    },
                    inputs,
                ))
            },
        )
    }

    pub fn wrapper(&self, language: Language) -> Option<&Wrapper> {
        match language {
            Language::Cpp => self.cpp.as_ref(),
            Language::Fortran => self.fortran.as_ref(),
            _ => Some(&self.c),
        }
    }

    /// Whether `library` is one of those that its wrappers link.
    pub fn has(&self, library: &Library, system: &[PathBuf]) -> bool {
        let forms = |found: &Library| {
            [&found.archive, &found.shared].map(|file| file.as_ref()?.canonicalize().ok())
        };
        let wanted = forms(library);
        [Some(&self.c), self.cpp.as_ref(), self.fortran.as_ref()].into_iter().flatten().any(
            |wrapper| {
                let folders = libraries::folders(&wrapper.link, Path::new("/"));
                let linked = libraries::names(&wrapper.link)
                    .filter_map(|name| Library::find(name, folders.iter().chain(system)));
                linked
                    .flat_map(|found| forms(&found))
                    .any(|file| file.is_some() && wanted.contains(&file))
            },
        )
    }

    /// The `mpiexec` that belongs to it.
    pub fn launcher(&self) -> PathBuf {
        sibling(&self.c.path, "mpiexec")
    }
}

impl Wrapper {
    fn query(path: &Path) -> Result<Self> {
        let mut link = tool::words(&Tool::at(path.into()).query(["-show"])?);
        let compiler = link.first().cloned().unwrap_or_default();
        link.retain(|word| ["-L", "-l", "-Wl,"].iter().any(|prefix| word.starts_with(prefix)));
        Ok(Self { path: path.into(), compiler, link })
    }
}

/// Follows the links from `mpicc` to the last whose name still holds `mpicc`. Debian's `mpicc`
/// leads to `mpicc.openmpi`, and that to a program which all wrappers share.
fn specific_name(mpicc: &Path) -> PathBuf {
    let targets = std::iter::successors(Some(mpicc.to_owned()), |path| {
        Some(path.parent()?.join(path.read_link().ok()?))
    });
    let named = targets.take(16).filter(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().contains("mpicc"))
    });
    std::path::absolute(named.last().as_deref().unwrap_or(mpicc)).unwrap_or(mpicc.into())
}

/// The tool `name` of the same MPI as `mpicc`, with the same suffix.
fn sibling(mpicc: &Path, name: &str) -> PathBuf {
    let file = mpicc.file_name().unwrap_or_default().to_string_lossy();
    mpicc.with_file_name(if file.contains("mpicc") {
        file.replace("mpicc", name)
    } else {
        name.into()
    })
}

/// The libraries that a static link of the MPI needs, by its pkg-config file and by those of its
/// own dependencies.
fn private_libraries(link: &[String], package: &str) -> Vec<String> {
    let folders = link
        .iter()
        .filter_map(|word| word.strip_prefix("-L"))
        .map(|folder| Path::new(folder).join("pkgconfig"));
    let path = tool::search_path(folders, "PKG_CONFIG_PATH");
    let query = |package: &str| {
        let mut command = std::process::Command::new("pkg-config");
        let output = tool::run(
            command.args(["--static", "--libs", package]).env("PKG_CONFIG_PATH", &path),
            "",
        );
        output
            .map(|output| tool::words(&String::from_utf8_lossy(&output.stdout)))
            .unwrap_or_default()
    };
    let mut words = query(package);
    // Without ucx-cma, UCX silently takes a path with four times the latency.
    for (library, package) in [
        ("-lhwloc", "hwloc"),
        ("-lucp", "ucx"),
        ("-lucp", "ucx-cma"),
        ("-lucp", "numa"),
        ("-lfabric", "libfabric"),
    ] {
        if words.iter().any(|word| word == library) {
            words.extend(query(package));
        }
    }
    words
}
