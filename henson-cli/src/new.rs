//! `henson new`.

use crate::console::{create, print, report};
use clap::{Args, ValueEnum};
use henson_build::{Context, Error, Result};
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
}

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

    fn write(&self) -> Result<()> {
        let shown = self.folder.display();
        let folder = std::fs::create_dir_all(&self.folder)
            .and_then(|()| self.folder.canonicalize())
            .cannot("create", &self.folder)?;
        let name = folder.file_name().map_or("workflow".into(), |name| name.to_string_lossy());
        let [extension, simulation, analysis] = self.lang.sources();
        // A Rust step's parameters are read from its source.
        let params = if self.lang == Language::Rust {
            ""
        } else {
            "params = [\"u: [f64]\", \"n: i32 = len(u)\"]\n"
        };
        let workflow = format!(
            include_str!("../templates/workflow.toml.in"),
            name = henson_core::parse::quoted(&name),
            extension = extension,
            params = params,
        );
        let files = [
            ("workflow.toml".into(), workflow.as_str()),
            (format!("simulation.{extension}"), simulation),
            (format!("analysis.{extension}"), analysis),
        ];
        // All files are checked before the first is written, so that a refusal leaves nothing
        // behind.
        if let Some((file, _)) =
            files.iter().find(|(file, _)| folder.join(file).symlink_metadata().is_ok())
        {
            let error = Error::new(format!("{shown} already has `{file}`"));
            return Err(error.help("name another folder"));
        }
        for (file, text) in &files {
            create(&self.folder.join(file), text)?;
        }
        let names = henson_core::diagnostic::list(files.iter().map(|(file, _)| file), "and");
        print(&format!("wrote {names} in {shown}\nthere, try: henson run workflow.toml\n"))
    }
}
