//! The command line of a built executable.

use super::workflow::Workflow;
use crate::diagnostics::status;
use crate::params::{GivenValue, ParamKind};
use lexopt::Arg::{Long, Short, Value as Operand};
use lexopt::ValueExt;
use std::path::PathBuf;

pub enum Command {
    Run(Options),
    Help,
    Explain,
}

#[derive(Default)]
pub struct Options {
    /// The groups that `-p` names, in order, each with its size if it gave one.
    pub sizes: Vec<(String, Option<usize>)>,
    pub params: Vec<GivenValue>,
    pub level: u8,
    pub show_sizes: bool,
    pub verbose: bool,
    pub show_times: bool,
    pub every_iteration: bool,
    pub threads: Option<usize>,
    pub sequential: bool,
    pub keep_going: bool,
    pub journal: Option<PathBuf>,
    pub resume: bool,
    pub trace: Option<PathBuf>,
}

pub fn parse(workflow: &Workflow, mut parser: lexopt::Parser) -> Result<Command, String> {
    let params = workflow.params.iter().map(|_| None).collect();
    let mut options = Options { params, ..Options::default() };
    let mut level = None;
    let usage = |error: lexopt::Error| format!("{error}; `-h` lists the options");
    let value = |parser: &mut lexopt::Parser| {
        parser.value().and_then(|value| value.string()).map_err(usage)
    };
    while let Some(argument) = parser.next().map_err(usage)? {
        match argument {
            Short('h') | Long("help") => return Ok(Command::Help),
            Long("explain") => return Ok(Command::Explain),
            Short('p') | Long("procs") => options.sizes.push(group_size(&value(&mut parser)?)?),
            Short('l') | Long("log") => level = Some(log_level(&value(&mut parser)?)?),
            Short('s') | Long("show-sizes") => options.show_sizes = true,
            Short('v') | Long("verbose") => options.verbose = true,
            Short('t') | Long("show-times") => options.show_times = true,
            Long("every-iteration") => (options.show_times, options.every_iteration) = (true, true),
            Long("sequential") => options.sequential = true,
            Long("keep-going") => options.keep_going = true,
            Long("journal") => options.journal = Some(parser.value().map_err(usage)?.into()),
            Long("trace") => options.trace = Some(parser.value().map_err(usage)?.into()),
            Long("resume") => options.resume = true,
            Long("threads") => options.threads = Some(threads(&value(&mut parser)?)?),
            Operand(text) => set_param(workflow, &mut options, &text.string().map_err(usage)?)?,
            other => return Err(usage(other.unexpected())),
        }
    }
    if options.resume && options.journal.is_none() {
        return Err(
            "`--resume` needs `--journal DIR`, with the folder of the run to go on with".into()
        );
    }
    options.level = level.unwrap_or(if options.verbose { status::INFO } else { status::WARNING });
    for (param, value) in workflow.params.iter().zip(&options.params) {
        if value.is_none() && matches!(param.kind, ParamKind::Substituted { required: true }) {
            return Err(format!(
                "`${0}` has no default: give it a value with `{0}=VALUE`",
                param.name
            ));
        }
    }
    Ok(Command::Run(options))
}

fn group_size(text: &str) -> Result<(String, Option<usize>), String> {
    let Some((name, size)) = text.split_once('=') else { return Ok((text.into(), None)) };
    match size.parse() {
        Ok(size @ 1..) => Ok((name.into(), Some(size))),
        _ => Err(format!("`-p {text}`: the size of `{name}` must be a whole number, at least 1")),
    }
}

fn log_level(text: &str) -> Result<u8, String> {
    let level = status::LEVELS
        .iter()
        .position(|level| *level == text || (text == "warn" && *level == "warning"));
    let levels = || status::LEVELS.join(", ");
    level
        .map(|level| level as u8)
        .ok_or_else(|| format!("`-l {text}`: the levels are {}", levels()))
}

fn threads(text: &str) -> Result<usize, String> {
    const MAX_THREADS: usize = 4096;
    let count = text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    count.ok_or_else(|| {
        format!("`--threads {text}`: it takes a whole number from 1 to {MAX_THREADS}")
    })
}

fn set_param(workflow: &Workflow, options: &mut Options, text: &str) -> Result<(), String> {
    let Some((name, value)) = text.split_once('=') else {
        return Err(format!("`{text}` is neither an option nor `NAME=VALUE`; `-h` lists both"));
    };
    let Some(index) = workflow.params.iter().position(|param| param.name == name) else {
        let known: Vec<_> =
            workflow.params.iter().map(|param| format!("`{}`", param.name)).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(format!("there is no param `{name}`; this workflow has {known}"));
    };
    options.params[index] = Some((workflow.params[index].read(value)?, value.into()));
    Ok(())
}

const OPTIONS: &str = "
Options:
  -p, --procs GROUP=SIZE  Give a group this many ranks; the others share the rest
  -s, --show-sizes        Print the size of each group
  -t, --show-times        Print the time spent in each group and puppet
      --every-iteration   Print those times after each pass
  -l, --log LEVEL         Log from this level: debug, info, warning (the default) or off
  -v, --verbose           Log from every rank
      --threads N         Threads on each rank (default: its share of the node's cores)
      --sequential        One thread on each rank, and under `run` all that can on rank 0
      --keep-going        Finish the other items of a fan when one fails, and list the failures
      --journal DIR       Record each finished item of a fan in this folder
      --resume            Run only the items that the journal lacks
      --trace FILE        Record what each thread does and when, for `henson trace` or Perfetto
      --explain           Print the schedule and the placement, and exit
  -h, --help              Print this, and exit
";

pub fn help(workflow: &Workflow) -> String {
    let row = |name: &str, about: &str| format!("  {name:<22}  {about}\n");
    let settable = workflow.params.iter().filter(|param| param.fixed.is_none());
    let params = settable.map(|param| {
        let (value, about) = match param.kind {
            ParamKind::Declared { default, expected, .. } => (default, expected()),
            ParamKind::Substituted { required: true } => {
                ("VALUE", "text, which must be given".into())
            }
            ParamKind::Substituted { required: false } => ("VALUE", "text".into()),
        };
        row(&format!("{}={value}", param.name), &about)
    });
    let named = workflow.groups.iter().filter(|group| !group.name.is_empty());
    let groups = named.map(|group| match group.ranks {
        0 if group.per_node > 0 => {
            row(group.name, &format!("{} of each node's ranks", group.per_node))
        }
        0 => row(group.name, "a share of the ranks"),
        1 => row(group.name, "1 rank"),
        ranks => row(group.name, &format!("{ranks} ranks")),
    });
    let section = |title: &str, lines: String| {
        if lines.is_empty() { lines } else { format!("\n{title}:\n{lines}") }
    };
    let name = workflow.name;
    let params = section("Params, with their defaults", params.collect());
    let groups = section("Groups", groups.collect());
    format!("Usage: {name} [-p GROUP=SIZE]... [NAME=VALUE]... [OPTIONS]\n{params}{groups}{OPTIONS}")
}
