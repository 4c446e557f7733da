//! Shaped arrays and fields between groups.

use crate::c;
use henson_tests::{BOTH, Case, Mpi, Program, Run};

const BLOCKS: &str = include_str!("blocks.c");

/// Checks that this rank has its slab of the field that `blocks.c` saves, and counts the steps.
fn checker() -> String {
    c(r#"int main() {
      int rank, ranks, t, first, rows, row, steps = 0; struct henson_field f; long* u; size_t size, count, stride;
      MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &ranks);
      for (; !henson_stop(); ++steps, henson_yield()) {
        henson_load_int("t", &t), henson_load_int("rows", &rows), henson_load_int("row", &row);
        henson_load_array("u", (void**)&u, &size, &count, &stride);
        long from = rows * rank / ranks, to = rows * (rank + 1) / ranks;
        henson_load_int("first", &first);
        if (count > 0 && (!henson_load_field("u", 0, &u, &f) || f.start[0] != first + from))
          return printf("the wrong place in step %d\n", t);
        for (int d = 0; count > 0 && d < f.dims; ++d)
          if (f.origin[d] != d + 0.5 || f.spacing[d] != d + 2 || (t / 3 % 2 == 0 && f.whole[d] != (d ? f.shape[d] : rows)))
            return printf("the wrong grid in step %d\n", t);
        if (count != (size_t)(to - from) * row) return printf("%zu cells in step %d\n", count, t);
        for (size_t i = 0; i < count; ++i)
          if (u[i] != 1000000000L * t + from * row + (long)i) return printf("%ld at %zu\n", u[i], i);
      }
      printf("%d steps\n", steps);
    }"#)
}

/// Runs `program` with no shared memory between its groups.
pub fn apart(program: &Program, ranks: usize, arguments: &str) -> Run {
    let words = ["env".into(), "MPIR_CVAR_NOLOCAL=1".into()];
    program.start([&words[..], &Mpi::Mpich.launcher(ranks)].concat(), arguments)
}

#[test]
#[cfg_attr(not(has = "openmpi"), ignore = "needs Open MPI")]
fn random_blocks_arrive_as_slabs() {
    let script = r#"
        param how = "statements"
        sim = ./blocks $steps(30) $dims(3) $scale(1) $seed(0)
            writes = ["t: i32", "first: i32", "rows: i32", "row: i32", "u: [i64]"]
        check = ./check
        snd = send b t:int first:int rows:int row:int u:array
        rcv = receive a t:int first:int rows:int row:int u:array
        a while sim:
            sim
            if how == "puppets":
                snd
            else if how == "async" && t > 0:
                send_async(b, t, first, rows, row, u)
            else:
                send(b, t, first, rows, row, u)
        b:
            if how == "puppets":
                while rcv:
                    rcv
                    check
            else:
                while receive(a):
                    check
        "#;
    let case = Case::new(&[("blocks.c", BLOCKS), ("check.c", &checker()), ("w.hwl", script)]);
    let runs = [
        (1, 1, "dims=3 scale=60 steps=6"),
        (1, 3, "dims=2 scale=1"),
        (3, 1, "dims=1 scale=9 how=puppets"),
        (3, 2, "dims=3 scale=50 steps=9"),
        (2, 3, "dims=3 scale=2"),
    ];
    for mpi in BOTH {
        let program = case.build("w.hwl", mpi);
        for (seed, (m, n, options)) in runs.into_iter().enumerate() {
            let steps = options.split_once("steps=").map_or("30", |(_, steps)| steps);
            let expected = format!("{steps} steps\n").repeat(n);
            let arguments = format!("-p a={m} {options} seed={}", seed + 10 * mpi as usize);
            program.on(m + n, &arguments).prints(&expected);
            if mpi == Mpi::Mpich {
                apart(&program, m + n, &arguments).prints(&expected);
            }
        }
        let run = program.on(4, "how=async scale=20");
        let steps = run.succeeds().lines("");
        assert!(
            steps.len() == 2 && steps[0] == steps[1] && steps[0].ends_with(" steps"),
            "{run:?}"
        );
    }
}

/// `mistake HOW` saves `u` on rank 0 as the rows 0..2 of a field, and on rank 1 as `HOW` says.
fn mistake() -> String {
    c(r#"int main(int argc, char** argv) {
      static double u[2][3]; int rank; const char* how = argv[1];
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      for (int t = 0; t < 3; ++t, henson_yield(), MPI_Barrier(MPI_COMM_WORLD)) {
        int row = 2 * rank + (rank && t == 2 ? !strcmp(how, "hole") - !strcmp(how, "overlap") : 0);
        if (!strcmp(how, "nothing") || (!strcmp(how, "missing") && rank)) continue;
        if (!strcmp(how, "missing") || (!strcmp(how, "flat") && rank)) henson_save_array("u", u, 8, 6, 8);
        else if (!strcmp(how, "rows")) henson_save_field("u", u[0], .dims = 2, .shape = {2, 3 - rank});
        else if (!strcmp(how, "empty")) henson_save_field("u", u[0], .dims = 2, .shape = {0, 3}, .start = {0, 0});
        else henson_save_field("u", u[0], .dims = 2, .shape = {2, 3}, .start = {row, 0});
      }
    }"#)
}

#[test]
fn mistakes_name_the_field_and_the_ranks() {
    let script = r#"
        param leave = false
        sim = ./mistake $how
            writes = ["u: [f64]"]
        a while sim:
            ranks = 2
            sim
            send(b, u)
        b:
            if !leave:
                while receive(a):
                    print("{}", len(u))
        "#;
    let case = Case::new(&[("mistake.c", &mistake()), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    program.on(4, "how=empty").prints(&"0\n".repeat(6));
    apart(&program, 5, "how=right leave=true").prints("").says("3 of its steps were not received");
    for (how, ranks, message) in [
        (
            "overlap",
            3,
            "the blocks of `u` overlap in [1..2, 0..3]: rank 0 has [0..2, 0..3] and rank 1",
        ),
        (
            "hole",
            4,
            "no block of `u` covers the cell [2, 0], which is beside blocks of ranks 0 and 1",
        ),
        ("nothing", 3, "nothing has been saved as `u`"),
        ("missing", 4, "nothing has been saved as `u` on rank 1, but rank 0 has sent `b` an array"),
        ("flat", 3, "`u` is a field on rank 0, but rank 1 has sent `b` an array with no place"),
        ("rows", 3, "rank 0 has rows of the shape [3], but rank 1 has rows of the shape [2]"),
    ] {
        program.on(ranks, &format!("how={how}")).fails(message);
    }
}

#[test]
fn arrays_with_a_shape_are_joined_and_split_in_whole_rows() {
    let particles = c(r#"int main(int argc, char** argv) {
      int rank, n = atoi(argv[1]);
      MPI_Comm_rank(MPI_COMM_WORLD, &rank);
      if (rank == 1) n = 0;
      double (*xyz)[5] = calloc(n + 1, sizeof *xyz), *mass = calloc(n + 1, 8);
      for (int i = 0; i < n; ++i) for (int k = 1; k < 4; ++k) xyz[i][k] = k * (mass[i] = 1e6 * rank + i);
      henson_save_field("xyz", xyz[0], .dims = 2, .shape = {n, 5}, .ghosts = {0, 1});
      henson_save_array("mass", mass, 8, n, 8);
      henson_yield();
    }"#);
    let script = r#"
        sim = ./particles $n
            writes = ["xyz: [f64; _, 3]", "mass: [f64]"]
        a while sim:
            sim
            send(b, xyz, mass)
        b while receive(a):
            wrong = 0
            for i in 0..len(mass):
                if xyz[i, 0] != mass[i] || xyz[i, 2] != 3.0 * mass[i]:
                    wrong += 1
            print("{rank}: {} {} {wrong}", shape(xyz), len(mass))
        "#;
    let case = Case::new(&[("particles.c", &particles), ("w.hwl", script)]);
    let program = case.build("w.hwl", Mpi::Mpich);
    for run in [Program::on, apart] {
        run(&program, 3, "-p a=1 n=5").prints_sorted("0: [2, 3] 2 0\n1: [3, 3] 3 0");
        run(&program, 3, "-p a=1 n=1").prints_sorted("0: [0, 3] 0 0\n1: [1, 3] 1 0");
        run(&program, 4, "-p a=3 n=70001").prints("0: [140002, 3] 140002 0");
        run(&program, 3, "-p a=1 n=140001")
            .prints_sorted("0: [70000, 3] 70000 0\n1: [70001, 3] 70001 0");
    }
}
