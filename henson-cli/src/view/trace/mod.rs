//! `henson trace`: a summary, a replay or measured costs, from the file that `--trace` wrote.

mod costs;
mod path;
mod read;
mod replay;
mod run;
mod summary;

use crate::console::write_output;
use clap::Args;
use henson_build::{Error, Result};
use std::path::{Path, PathBuf};

/// The largest trace that is read, and the largest that is made into a page. An event has about 110
/// bytes.
const MAX_BYTES: u64 = 8 << 30;
const MAX_BYTES_IN_PAGE: u64 = 512 << 20;

#[derive(Args)]
pub struct TraceArgs {
    /// What an executable's `--trace` wrote
    trace: PathBuf,
    /// A .html page to write, which needs no network [default: print a summary]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Write the measured cost of each step and puppet instead, as TOML
    #[arg(long)]
    costs: bool,
}

impl TraceArgs {
    pub fn execute(self) -> Result<()> {
        let output = self.output.as_deref();
        output.map_or(Ok(()), |path| self.expect_replaceable(path))?;
        let is_page = output.is_some() && !self.costs;
        let run = read::read(&self.trace, if is_page { MAX_BYTES_IN_PAGE } else { MAX_BYTES })?;
        if output.is_some() || self.costs {
            run.notices.iter().for_each(|notice| eprintln!("warning: {notice}"));
        }
        let text = match is_page {
            _ if self.costs => costs::costs(&run),
            true => replay::page(&run, &summary::Summary::of(&run)),
            false => summary::Summary::of(&run).text(&run),
        };
        write_output(output, &text)
    }

    /// Checks that `path` may be overwritten, so that a typing slip cannot destroy a workflow or a
    /// trace.
    fn expect_replaceable(&self, path: &Path) -> Result<()> {
        let shown = path.display();
        let is_other = || {
            std::fs::read(path)
                .is_ok_and(|old| !old.is_empty() && !old.starts_with(costs::HEADING.as_bytes()))
        };
        if self.costs && is_other() {
            let error = Error::new(format!("{shown} exists, and holds no measured costs"));
            Err(error.help("to add them to a workflow, leave out `-o` and append with `>>`"))
        } else if !self.costs
            && !path.extension().is_some_and(|ending| ending == "html" || ending == "htm")
        {
            Err(Error::new(format!("the name {shown} must end in .html")))
        } else {
            Ok(())
        }
    }
}
