//! Real launchers: MPICH over several hosts, and Slurm. The scripts beside this file set them up.

use crate::c;
use henson_tests::{Case, Mpi, Run, root};

const WORKFLOW: &str = r#"
    param n = 24
    member = ./member $i
        writes = ["hosts: i32"]
    global host(i: i64, table: [f64], out row: [f64; 20000]) -> id: i64 = host.c
    run:
        table = zeros(f64, 500000)
        table[499999] = 2.0
        rows = zeros(f64, n * 20000)
        ids = zeros(i64, n)
        fan i in 0..n:
            ids[i] = host(i, table, rows[i * 20000..(i + 1) * 20000])
        widest = 0
        fan i in 0..3 ranks 3:
            member
            widest = max(widest, hosts)
        print("{} from {} to {}, and members on {widest}", sum(rows), min(ids), max(ids))
    "#;

const HOST: &str = "int id(void) { char name[256]; gethostname(name, 256); return strncmp(name, \"henson-host\", 11) ? 1 : atoi(name + 11); }";

fn case() -> Case {
    let step = "long host(long i, const double* table, double* row) { usleep(30000); row[19999] = i * table[499999]; return id(); }";
    let member = "int main() { int own = 1 << id(), all; MPI_Comm_rank(MPI_COMM_WORLD, &all); if (all == 1 && getenv(\"CRASH\")) abort(); MPI_Allreduce(&own, &all, 1, MPI_INT, MPI_BOR, MPI_COMM_WORLD); henson_save_int(\"hosts\", __builtin_popcount(all)); }";
    Case::new(&[
        ("w.hwl", WORKFLOW),
        ("host.c", &c(&format!("{HOST}\n{step}"))),
        ("member.c", &c(&format!("{HOST}\n{member}"))),
    ])
}

/// Runs the script `name`, which is beside this file.
fn script(case: &Case, name: &str, arguments: &str) -> Run {
    case.shell(&format!("'{}' {arguments}", root().join("tests/cluster").join(name).display()))
}

fn on_three_hosts(case: &Case, command: &str) -> Run {
    script(case, "on-hosts", &format!("3 {command}"))
}

#[test]
#[cfg_attr(not(has = "network_namespaces"), ignore = "needs root and iproute2")]
fn groups_on_different_hosts_send_and_are_named_when_they_stall() {
    let script = "param stall = false\na:\n ranks = 2\n for t in 0..300:\n  x = zeros(i64, 1 + t * t)\n  x[t * t] = t\n  if !stall:\n   send(b, x)\n while receive(b):\n  print(\"{total}\")\n\
        b:\n total = 0\n while receive(a):\n  total += sum(x)\n send(a, total)";
    let late = script.replace(
        " while receive(b):\n  print(\"{total}\")\n",
        " while receive(b):\n  send(b, total)\n",
    );
    let case = Case::new(&[("w.hwl", script), ("late.hwl", &late)]);
    on_three_hosts(&case, &case.build("w.hwl", Mpi::Mpich).name).prints("89700\n89700");
    on_three_hosts(&case, &format!("{} stall=true", case.build("late.hwl", Mpi::Mpich).name))
        .fails("groups wait for each other for ever");
}

#[test]
#[cfg_attr(not(has = "network_namespaces"), ignore = "needs root and iproute2")]
fn mpich_spans_three_hosts() {
    let case = case();
    let program = case.build("w.hwl", Mpi::Mpich);
    case.henson("build w.hwl --mpi mpich --dynamic -o dynamic").succeeds();
    // A hang in `MPI_Finalize` depends on timing, so each executable runs several times.
    for name in [&*program.name, "./dynamic"].repeat(3) {
        on_three_hosts(&case, &format!("{name} --threads 1"))
            .prints("552 from 1 to 3, and members on 3");
    }
    // The members now have processes of their own, on those hosts.
    let isolated = format!("{} --threads 1 --keep-going", program.name);
    on_three_hosts(&case, &isolated).prints("552 from 1 to 3, and members on 3");
    on_three_hosts(&case, &format!("env CRASH=1 {isolated}"))
        .fails("3 of the fan's items failed")
        .says("item 2: on its rank 1: puppet");
}

/// Runs the manual's own batch script.
#[test]
#[cfg_attr(not(has = "slurm"), ignore = "needs root and Slurm")]
fn slurm_starts_it_from_a_batch_script() {
    let case = case();
    case.shell(&format!("mv {} sweep", case.build("w.hwl", Mpi::Mpich).name)).succeeds();
    let manual = std::fs::read_to_string(root().join("docs/deploying.md")).unwrap();
    let batch = manual.split("```").find_map(|block| block.strip_prefix("sh\n#!")).unwrap();
    case.write("job.sh", &format!("#!{batch}"));
    let batch = "sbatch --wait --quiet --nodes=1 --ntasks=3 --output=out --error=err job.sh";
    let crash = "CRASH=1 srun --mpi=pmi2 --ntasks=3 ./sweep n=1";
    let crashes = format!("! {crash} 2>crashed && ! {crash} --keep-going 2>went-on");
    let run = script(&case, "in-slurm", &format!("sh -c '{batch} && {crashes}'"));
    let went_on = case.read("went-on");
    assert!(went_on.contains("item 2: on its rank 1: puppet `member`: aborted"), "{went_on}");
    assert!(case.read("crashed").contains("puppet `member`: aborted"), "{}", case.read("crashed"));
    assert_eq!(
        (run.code, case.read("out").as_str()),
        (Some(0), "552 from 1 to 1, and members on 1\n"),
        "{}{}",
        run.stderr,
        case.read("err")
    );
    case.shell("ls sweep.journal/1..0.items").succeeds();
}
