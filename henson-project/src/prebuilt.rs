//! What the builder of a workflow's native code tells its macro, in one environment variable.

use std::collections::BTreeSet;
use std::fmt;

pub struct Prebuilt {
    /// The library that the macro links; none if the builder passes the objects to the linker itself.
    pub archive: Option<String>,
    pub mpi_steps: BTreeSet<String>,
    /// Changes when the objects do, so that Cargo links again.
    pub stamp: String,
}

impl Prebuilt {
    pub fn read(text: &str) -> Option<Self> {
        let mut parts = text.split(';').map(String::from);
        let (archive, stamp) = (Some(parts.next()?).filter(|name| !name.is_empty()), parts.next()?);
        Some(Self { archive, stamp, mpi_steps: parts.collect() })
    }
}

impl fmt::Display for Prebuilt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{};{}", self.archive.as_deref().unwrap_or_default(), self.stamp)?;
        self.mpi_steps.iter().try_for_each(|step| write!(f, ";{step}"))
    }
}
