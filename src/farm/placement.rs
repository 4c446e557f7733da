//! The cost matrix: which machine each rank is on, and what may run there.

use crate::comm::{self, GroupRanks};
use crate::diagnostics::failure::{Outcome, bail};
use crate::system::host;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::OnceLock;

/// A kind of host. The hosts that no pattern matches form one more machine, after the declared
/// ones.
pub struct Machine {
    /// Its name.
    pub name: &'static str,
    /// Patterns for the names of its hosts.
    pub hosts: &'static [&'static str],
}

/// A step or a puppet that has a `cost`.
pub struct DeclaredCost {
    /// What messages call it.
    pub name: &'static str,
    /// Its cost on each machine, which is infinite where it may never run.
    pub cost: &'static [f64],
    /// The groups that use it.
    pub groups: &'static [&'static str],
    /// Whether only rank 0 of `run` can run it.
    pub stays: bool,
}

impl DeclaredCost {
    /// Fails if this rank may not run it.
    pub fn expect_here(&self) -> Outcome {
        let Some(map) = MACHINE_MAP.get().filter(|_| self.cost[here()].is_infinite()) else {
            return Ok(());
        };
        let name = self.name;
        let machine = map.name(here());
        bail!(
            "{name} may never run on {machine}, but it is called on `{}`, and cannot move from there",
            host::name()
        )
    }
}

struct MachineMap {
    machines: &'static [Machine],
    /// The machine of each rank of the job.
    ranks: Vec<u32>,
    here: usize,
}

static MACHINE_MAP: OnceLock<MachineMap> = OnceLock::new();

/// This rank's machine.
#[inline]
pub(crate) fn here() -> usize {
    MACHINE_MAP.get().map_or(0, |map| map.here)
}

/// The machine of a rank of the job.
#[cfg(feature = "mpi")]
pub(super) fn machine_of(rank: usize) -> usize {
    MACHINE_MAP.get().map_or(0, |map| map.ranks[rank] as usize)
}

fn matches(pattern: &str, host: &str) -> bool {
    let Ok(pattern) = CString::new(pattern) else { return false };
    let names = [host, host.split('.').next().unwrap_or(host)].into_iter().flat_map(CString::new);
    // SAFETY: both arguments are valid C strings.
    names.into_iter().any(
        |name| unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), libc::FNM_CASEFOLD) } == 0,
    )
}

/// Finds each rank's machine. Collective over the job.
pub(crate) fn survey(machines: &'static [Machine]) {
    locate(machines, comm::gather_from_job);
}

/// Finds this process's machine, from which `gather` makes the list of every rank's.
pub(crate) fn locate(machines: &'static [Machine], gather: fn(u32) -> Vec<u32>) {
    if !machines.is_empty() {
        let host = host::name();
        let is_ours =
            |machine: &Machine| machine.hosts.iter().any(|pattern| matches(pattern, &host));
        let here = machines.iter().position(is_ours).unwrap_or(machines.len());
        MACHINE_MAP.get_or_init(|| MachineMap { machines, ranks: gather(here as u32), here });
    }
}

/// Checks that each group has a rank that may run each of the steps and puppets that it uses.
pub(crate) fn check(costs: &[&DeclaredCost], spans: &[GroupRanks]) -> Result<(), String> {
    let Some(map) = MACHINE_MAP.get() else { return Ok(()) };
    for costed in costs {
        for span in spans.iter().filter(|span| costed.groups.contains(&span.name)) {
            let (ranks, who) = match span.name {
                "" if costed.stays => (vec![0], "rank 0, which it cannot leave, is".into()),
                "" => ((0..map.ranks.len()).collect(), "every rank of this job is".into()),
                name => (span.launched.clone(), format!("every rank of the group `{name}` is")),
            };
            let mut machines: Vec<_> = ranks.iter().map(|&rank| map.ranks[rank] as usize).collect();
            if machines.iter().all(|&machine| costed.cost[machine].is_infinite()) {
                machines.sort_unstable();
                machines.dedup();
                let names: Vec<_> = machines.iter().map(|&machine| map.name(machine)).collect();
                let name = costed.name;
                let names = names.join(" or ");
                return Err(format!(
                    "no rank may run {name}: its cost is \"never\" on {names}, and {who} there"
                ));
            }
        }
    }
    Ok(())
}

/// What `--explain` adds to the schedule.
pub(crate) fn describe(costs: &[&DeclaredCost]) -> String {
    let Some(map) = MACHINE_MAP.get() else { return String::new() };
    let mut text = String::from("\nplacement, by earliest finish:\n");
    let mut present = Vec::new();
    for machine in 0..=map.machines.len() {
        let ranks = map.ranks_on(machine);
        present.extend((!ranks.is_empty()).then_some(machine));
        if !ranks.is_empty() || machine < map.machines.len() {
            let ranks = if ranks.is_empty() { "none".into() } else { ranks.join(", ") };
            let _ = writeln!(text, "  ranks on {}: {ranks}", map.name(machine));
        }
    }
    for DeclaredCost { name, cost, stays, .. } in costs {
        present.sort_by(|&a, &b| cost[a].total_cmp(&cost[b]).then(a.cmp(&b)));
        let choice = |&machine: &usize| match cost[machine] {
            f64::INFINITY => format!("never on {}", map.name(machine)),
            time => format!("{time} ms on {}", map.name(machine)),
        };
        let choices: Vec<_> = present.iter().map(choice).collect();
        let stays = if *stays { "; it cannot leave rank 0" } else { "" };
        let _ = writeln!(text, "  {name}: {}{stays}", choices.join(", "));
    }
    text
}

impl MachineMap {
    fn name(&self, machine: usize) -> String {
        self.machines.get(machine).map_or("other hosts".into(), |known| format!("`{}`", known.name))
    }

    fn ranks_on(&self, machine: usize) -> Vec<String> {
        let mut end = 0;
        let mut found = Vec::new();
        for run in self.ranks.chunk_by(PartialEq::eq) {
            end += run.len();
            match run.len() {
                _ if run[0] as usize != machine => {}
                1 => found.push(format!("{}", end - 1)),
                count => found.push(format!("{}-{}", end - count, end - 1)),
            }
        }
        found
    }
}
