//! What the build of a workflow's native code tells its macro, in one environment variable.

use henson_core::{Facts, ProgramFacts};
use std::fmt;

pub struct Prebuilt {
    /// The library that the macro links. There is none if the build passes the objects to the
    /// linker.
    pub archive: Option<String>,
    /// This changes when the objects do, so that Cargo links again.
    pub stamp: String,
    pub facts: Facts,
}

impl Prebuilt {
    /// Parses the text that `Display` writes.
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split(';');
        let archive = Some(parts.next()?.to_owned()).filter(|name| !name.is_empty());
        let mut built = Self { archive, stamp: parts.next()?.into(), facts: Facts::default() };
        for part in parts {
            let (fact, name) = part.split_once(' ')?;
            match fact {
                "mpi" => drop(built.facts.mpi_steps.insert(name.into())),
                "thread" => {
                    built.facts.state.entry(name.into()).or_default().is_bound_to_thread = true
                }
                "set-up" => built.facts.state.entry(name.into()).or_default().sets_up = true,
                "uses" | "leaves" => {
                    let (name, part) = name.split_once(' ')?;
                    built
                        .facts
                        .state
                        .entry(name.into())
                        .or_default()
                        .parts
                        .insert(part.into(), fact == "leaves");
                }
                "format-1" => {
                    let (name, digest) = name.split_once(' ')?;
                    built.facts.format_1_code.insert(name.into(), digest.parse().ok()?);
                }
                "program" => {
                    let [name, uses_mpi, lasting] = *name.splitn(3, ' ').collect::<Vec<_>>() else {
                        return None;
                    };
                    let lasting = (!lasting.is_empty()).then(|| lasting.into());
                    let program = ProgramFacts { uses_mpi: uses_mpi.parse().ok()?, lasting };
                    built.facts.programs.insert(name.into(), program);
                }
                digest => drop(built.facts.code.insert(name.into(), digest.parse().ok()?)),
            }
        }
        Some(built)
    }
}

impl fmt::Display for Prebuilt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Facts { mpi_steps, code, format_1_code, state, programs } = &self.facts;
        write!(f, "{};{}", self.archive.as_deref().unwrap_or_default(), self.stamp)?;
        mpi_steps.iter().try_for_each(|name| write!(f, ";mpi {name}"))?;
        // These texts may hold a file's name, and so the `;` that separates the parts.
        let plain =
            |text: &str| text.replace(|letter: char| letter == ';' || letter.is_control(), " ");
        for (name, state) in state {
            for (part, leaves) in &state.parts {
                write!(f, ";{} {name} {}", if *leaves { "leaves" } else { "uses" }, plain(part))?;
            }
            let flags = [(state.is_bound_to_thread, "thread"), (state.sets_up, "set-up")];
            flags
                .iter()
                .filter(|flag| flag.0)
                .try_for_each(|flag| write!(f, ";{} {name}", flag.1))?;
        }
        for (name, ProgramFacts { uses_mpi, lasting }) in programs {
            write!(
                f,
                ";program {name} {uses_mpi} {}",
                plain(lasting.as_deref().unwrap_or_default())
            )?;
        }
        format_1_code
            .iter()
            .try_for_each(|(name, digest)| write!(f, ";format-1 {name} {digest}"))?;
        code.iter().try_for_each(|(name, digest)| write!(f, ";{digest} {name}"))
    }
}
