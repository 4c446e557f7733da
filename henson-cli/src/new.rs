//! `henson new`.

use crate::console::{create, print, report};
use clap::{Args, ValueEnum};
use henson_build::{Context, Error, Result};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(Args)]
pub struct NewArgs {
    /// The folder to write to, which is made if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The language of the sources
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    lang: Language,
    /// Write a sweep, which runs a program for each row of a table
    #[arg(long, conflicts_with = "lang")]
    sweep: bool,
}

/// The files of a sweep, the workflow first.
const SWEEP: [(&str, &str); 4] = [
    ("workflow.hwl", include_str!("../templates/sweep/workflow.hwl")),
    ("cases.csv", include_str!("../templates/sweep/cases.csv")),
    ("deck.tpl", include_str!("../templates/sweep/deck.tpl")),
    ("solver.sh", include_str!("../templates/sweep/solver.sh")),
];

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Language {
    #[default]
    C,
    #[value(alias = "c++")]
    Cpp,
    Fortran,
    Rust,
}

impl Language {
    /// Its extension, and the texts of the simulation and the analysis.
    fn sources(self) -> [&'static str; 3] {
        macro_rules! sources {
            ($extension:literal) => {
                [
                    $extension,
                    include_str!(concat!("../templates/simulation.", $extension)),
                    include_str!(concat!("../templates/analysis.", $extension)),
                ]
            };
        }
        match self {
            Self::C => sources!("c"),
            Self::Cpp => sources!("cpp"),
            Self::Fortran => sources!("f90"),
            Self::Rust => sources!("rs"),
        }
    }
}

impl NewArgs {
    pub fn execute(&self) -> ExitCode {
        report(self.write(), None)
    }

    /// The names and texts of a simulation with its analysis, the workflow first.
    fn simulation(&self, name: &str) -> Vec<(String, String)> {
        let [extension, simulation, analysis] = self.lang.sources();
        // A Rust step's parameters are read from its source.
        let params = if self.lang == Language::Rust {
            ""
        } else {
            "params = [\"u: [f64]\", \"n: i32 = len(u)\"]\n"
        };
        let workflow = format!(
            include_str!("../templates/workflow.toml.in"),
            name = henson_core::parse::quoted(name),
            extension = extension,
            params = params,
        );
        vec![
            ("workflow.toml".into(), workflow),
            (format!("simulation.{extension}"), simulation.into()),
            (format!("analysis.{extension}"), analysis.into()),
        ]
    }

    fn write(&self) -> Result<()> {
        let shown = self.folder.display();
        let folder = std::fs::create_dir_all(&self.folder)
            .and_then(|()| self.folder.canonicalize())
            .cannot("create", &self.folder)?;
        let name = folder.file_name().map_or("workflow".into(), |name| name.to_string_lossy());
        let files = match self.sweep {
            true => SWEEP.map(|(file, text)| (file.into(), text.into())).into(),
            false => self.simulation(&name),
        };
        // All files are checked before the first is written, so that a refusal leaves nothing
        // behind.
        if let Some((file, _)) =
            files.iter().find(|(file, _)| folder.join(file).symlink_metadata().is_ok())
        {
            let error = Error::new(format!("{shown} already has `{file}`"));
            return Err(error.help("name another folder"));
        }
        for (file, text) in &files {
            let path = self.folder.join(file);
            create(&path, text)?;
            if text.starts_with("#!") {
                std::fs::set_permissions(&path, Permissions::from_mode(0o755))
                    .cannot("change", &path)?;
            }
        }
        let names = henson_core::diagnostic::list(files.iter().map(|(file, _)| file), "and");
        print(&format!("wrote {names} in {shown}\nthere, try: henson run {}\n", files[0].0))
    }
}
