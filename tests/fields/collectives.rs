//! Operations on a field over the ranks of a group.

use crate::c;
use henson_tests::{Case, Mpi};

/// Each step cuts wholes of 1 to 3 dimensions into random blocks with ghosts, and deals them out. For
/// `uN` it also saves the whole as `allN`, and what a loop over the halo must find as `grownN`.
const RANDOM_BLOCKS: &str = r#"
    #include <math.h>
    #include <mpi.h>
    #include <stdint.h>
    #define LIST(x) {x[0], dims > 1 ? x[1] : 0, dims > 2 ? x[2] : 0}
    typedef struct { int64_t start[3], extent[3]; } Box;
    static uint64_t state;
    static int rank, size, width, blocks;
    static double all[3][1000], grown[3][40000], memory[3][40000], *next_cell, *next_grown;
    static Box whole;
    static int64_t below(int64_t limit) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      return (int64_t)(state >> 33) % limit;
    }
    static double* fill(double* to, Box box, Box inside, const double* cells) {
      for (int64_t n = 0; n < box.extent[0] * box.extent[1] * box.extent[2]; ++n) {
        int64_t at[] = {n / box.extent[2] / box.extent[1], n / box.extent[2] % box.extent[1], n % box.extent[2]};
        int64_t index = 0, is_ghost = 0;
        for (int d = 0; d < 3; ++d) {
          at[d] += box.start[d];
          is_ghost |= at[d] < inside.start[d] || at[d] >= inside.start[d] + inside.extent[d];
          index = index * whole.extent[d] + at[d] - whole.start[d];
        }
        *to++ = is_ghost ? NAN : cells[index];
      }
      return to;
    }
    static void cut(const char* name, int dims, Box box, int depth) {
      int axis = (int)below(dims);
      if (depth > 0 && box.extent[axis] > 1 && below(5) > 0) {
        Box rest = box;
        box.extent[axis] = 1 + below(box.extent[axis] - 1);
        rest.start[axis] += box.extent[axis], rest.extent[axis] -= box.extent[axis];
        cut(name, dims, box, depth - 1), cut(name, dims, rest, depth - 1);
        return;
      }
      int64_t ghosts[] = {below(2), below(2), below(2)};
      if (below(size) != rank) return;
      Box own = box, halo = box;
      for (int d = 0; d < dims; ++d) {
        own.start[d] -= ghosts[d], own.extent[d] += 2 * ghosts[d];
        halo.start[d] = fmax(box.start[d] - width, whole.start[d]);
        halo.extent[d] = fmin(box.start[d] + box.extent[d] + width, whole.start[d] + whole.extent[d]) - halo.start[d];
        *next_grown++ = halo.start[d];
      }
      for (int d = 0; d < dims; ++d) *next_grown++ = halo.extent[d];
      next_grown = fill(next_grown, halo, whole, all[dims - 1]);
      henson_save_field(name, next_cell, .dims = dims, .shape = LIST(own.extent),
        .ghosts = LIST(ghosts), .start = LIST(box.start), .block = blocks++);
      next_cell = fill(next_cell, own, box, all[dims - 1]);
    }
    int main() {
      MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
      for (int t = 0; t < 24; ++t) {
        henson_save_int("width", width = t / 3 % 4);
        for (int dims = 1; dims <= 3; ++dims) {
          // The blocks stay for two steps, while the cells change.
          state = 100 * (t / 2) + dims;
          whole = (Box){{0, 0, 0}, {1, 1, 1}};
          for (int d = 0; d < dims; ++d) whole.start[d] = below(7) - 3, whole.extent[d] = 2 + below(24 / dims);
          int64_t count = whole.extent[0] * whole.extent[1] * whole.extent[2];
          uint64_t cuts = state + size;
          double* cells = all[dims - 1];
          state += t;
          int range = (int[]){1, 60, 1900}[below(3)];
          for (int64_t n = 0; n < count; ++n) cells[n] = ldexp((below(1 << 30) - 4e8) / 3, below(range) - range / 2);
          // Most cancel, and what is left is a tie or nearly one.
          if (below(2) && count > 4) {
            for (int64_t n = 3; n < count; ++n) cells[n] = n < (count + 3) / 2 ? -cells[count + 2 - n] : cells[n];
            if (count % 2 == 0) cells[count / 2 + 1] = 0;
            cells[0] = 1, cells[1] = 0x1p-53, cells[2] = (below(3) - 1) * 0x1p-700;
          }
          char u[] = "u0", all_name[] = "all0", grown_name[] = "grown0";
          u[1] = all_name[3] = grown_name[5] = '0' + dims;
          state = cuts, blocks = 0, next_cell = memory[dims - 1], next_grown = grown[dims - 1];
          cut(u, dims, whole, 4);
          if (blocks == 0) henson_save_field(u, next_cell, .dims = dims, .start = {0});
          henson_save_field(all_name, cells, .dims = dims, .shape = LIST(whole.extent));
          henson_save_array(grown_name, grown[dims - 1], 8, next_grown - grown[dims - 1], 8);
        }
        henson_yield();
      }
      MPI_Finalize();
    }"#;

#[test]
fn random_blocks_give_what_the_assembled_whole_gives() {
    let types = |n: usize| {
        let shape = vec!["_"; n].join(", ");
        format!(r#""u{n}: [f64; {shape}]", "all{n}: [f64; {shape}]", "grown{n}: [f64]""#)
    };
    let checks = |n: usize| {
        format!(
            r#"
    same("gather", gather(u{n}), all{n})
    same("shape", real(shape(gather(u{n})), whole(u{n})), real(shape(all{n}), shape(all{n})))
    same("extremes", [reduce(min, u{n}), reduce(max, u{n})], [min(all{n}), max(all{n})])
    found = zeros(f64, 0)
    for b in blocks(halo(u{n}, width)):
        found = concat(found, real(start(b), shape(b)), flat(b))
    same("halo", found, grown{n})
    line = format("{{:e}} {{:e}} {{}}", reduce(sum, u{n}), reduce(mean, u{n}), histogram(u{n}, 4, -1e8, 1e8))
    if rank == 0:
        print("{{line}}")"#
        )
    };
    let script = format!(
        r#"sim = sim.c
    writes = ["width: i32", {}]
flow flat(a: [f64]) -> b: [f64]:
    b = a
flow real(a: [i64], b: [i64]) -> both: [f64]:
    both = zeros(f64, 0)
    for number in concat(a, b):
        both = concat(both, number as f64)
flow same(what: str, found: [f64], expected: [f64]):
    if len(found) != len(expected):
        fail("{{what}}: {{found}} is not {{expected}}")
    for k in 0..len(found):
        if found[k] != expected[k]:
            fail("{{what}}: {{found}} is not {{expected}}")
world while sim:
    sim{}
"#,
        [1, 2, 3].map(types).join(", "),
        [1, 2, 3].map(checks).concat()
    );
    let case = Case::new(&[("w.hwl", &script), ("sim.c", &c(RANDOM_BLOCKS))]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let alone = program.on(1, "");
    assert_eq!(alone.succeeds().stdout.lines().count(), 72);
    for near_tie in ["1e0 ", "1.0000000000000002e0 "] {
        assert!(!alone.lines(near_tie).is_empty(), "{}", alone.stdout);
    }
    for ranks in [2, 3] {
        program.on(ranks, "").prints(&alone.stdout);
    }
}

/// Rank `r` of 3 has columns `2r..2r + 2` of a field of two rows, unless its argument names a fault.
const COLUMNS: &str = r#"
    #include <complex.h>
    #include <mpi.h>
    int main(int argc, char** argv) {
      int rank, size;
      MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
      const char* fault = argv[argc - 1];
      int u[4][4] = {0}, start = 2 * rank;
      for (int k = 0; k < 4; ++k) u[1 + k / 2][1 + k % 2] = 10 * (k / 2) + start + k % 2;
      if (rank == 2) start += !strcmp(fault, "hole") - !strcmp(fault, "overlap");
      // The last rank has each row as a block.
      int rows = rank == size - 1 ? 1 : 2;
      for (int j = 0; j < 2; j += rows) {
        henson_save_field("u", &u[j][0], .dims = 2, .shape = {rows + 2, 4}, .ghosts = {1, 1}, .start = {j, start}, .block = j);
        henson_save_field("plain", &u[j][0], .dims = 2, .shape = {rows + 2, 4}, .ghosts = {1, 1}, .start = {j, start}, .block = j);
      }
      long big[] = {INT64_MAX, rank == 0 ? -INT64_MAX : 0};
      double complex z[] = {1e300 * (rank - 1) + I, 0.5};
      float xyz[] = {rank, 1, 2, rank, 4, 5};
      if (rank == 1) henson_save_field("part", &u[1][1], .dims = 1, .shape = {2}, .start = {1}, .whole = {3});
      henson_save_field("big", big, .dims = 1, .shape = {2});
      henson_save_field("z", z, .dims = 1, .shape = {2}, .start = {2 * rank});
      henson_save_field("xyz", xyz, .dims = 2, .shape = {rank, 3});
      henson_save_array("bare", (void*)&u[1][1], sizeof(int), rank, sizeof(int));
      henson_yield();
      if (!strcmp(fault, "write")) printf("sim %d: %d %d %d %d\n", rank, u[1][0], u[1][1], u[2][1], u[2][2]);
      MPI_Finalize();
    }"#;

#[test]
fn blocks_are_written_through_and_faults_are_named_on_every_rank() {
    let faults = [
        (
            "reduce(sum, halo(u, 1))",
            "overlap in [0..2, 1..3]: rank 0 has [0..2, 0..3] and rank 1 has [0..2, 1..5]",
        ),
        (
            "reduce(sum, part)",
            "no block of `part` covers the cell [0], which is beside a block of rank 1",
        ),
        ("histogram(part, 2, 0, 1)", "no block of `part` covers the cell [0]"),
        ("halo(part, 1)", "no block of `part` covers the cell [0]"),
        ("reduce(sum, big)", "the sum of `big` is 18446744073709551614, which does not fit `i64`"),
        ("halo(u, rank)", "needs the same width on every rank"),
        ("halo(u, -1)", "cannot have a width of -1"),
        ("histogram(u, 1 + rank, 0, 1)", "needs the same bins on every rank"),
        ("histogram(u, 2, 1, 0)", "a finite range from low to high"),
        ("reduce(mean, zeros(f64, 0))", "no cells on any rank, so it has no mean"),
        ("gather(zeros(f64, 1, 1 + rank))", "rank 0 has [1], but rank 1 has [2]"),
        ("start(xyz)", "`xyz` is an array without a place"),
    ];
    // All are caught in one run, which would hang if only some ranks failed.
    let attempts = faults.iter().enumerate().map(|(number, (call, _))| {
        format!(
            r#"
            if case == "faults":
                choice:
                    x{number} = {call}
                    show("caught")
            if case == "{number}":
                y{number} = {call}"#
        )
    });
    let script = r#"
        param case = "none"
        sim = sim.c $case
            writes = ["u: [i32; _, _]", "plain: [i32]", "part: [i32; _]", "big: [i64]", "z: [c64; _]", "xyz: [f32; _, 3]", "bare: [i32]"]
        bump = bump.c
            reads = ["tile: [i32; _, _]"]
        local negate(inout x: [i32], n: i64 = len(x)) = steps.c
        flow show(text: str):
            if rank == 0:
                print("{text}")
        world:
            sums = zeros(i64, 4)
            if case == "none":
                fan k in 0..4 ranks 1 + k % 2:
                    sim
                    sums[k] = reduce(sum, u) + 1000 * len(gather(u)) + 100000 * reduce(sum, [len(halo(u, 1))])
            sim
            if case == "write":
                for b in blocks(u):
                    b[0, 0] += 100 * (1 + start(b)[0]) as i32
                for b in blocks(u):
                    negate(b[.., 1])
                for tile in blocks(u):
                    bump
                v = u
                for b in blocks(v):
                    b[0, 0] = 0
                cells = 0
                fan b in blocks(v):
                    cells += len(b)
                show(format("{} {}", gather(v), allreduce(sum, cells)))
                sim
            if case == "none":
                show(format("{} {} {}", gather(u), gather(plain), whole(u)))
                show(format("{} {} {} {}", reduce(sum, plain), reduce(mean, u), reduce(max, u), histogram(u, 3, 0, 15)))
                show(format("{} {} {}", reduce(sum, z), reduce(mean, z), reduce(mean, big) / 1e18 > 3.0))
                show(format("{} {} {} {}", gather(xyz), reduce(sum, xyz), gather(bare), reduce(sum, bare)))
                grown = halo(xyz, 1)
                show(format("{} {}", gather(start(grown)), gather(shape(grown))))
                show(format("{sums} {}", reduce(sum, u)))
            if case == "hole":
                show(format("{}", reduce(sum, u)))
                gathered = gather(u)
            if case == "overlap":
                counts = histogram(u, 2, 0, 1)
            if case == "several":
                first = start(u)
            if case == "reshape":
                for b in blocks(u):
                    b = zeros(i32, 1, 1)"#;
    let script = script.to_owned() + &attempts.collect::<String>();
    let steps = "void negate(int* x, long n) { for (long k = 0; k < n; ++k) x[k] = -x[k]; }";
    let bump = r#"int main() {
      int* cells; size_t size, count, stride;
      henson_load_array("tile", (void**)&cells, &size, &count, &stride);
      cells[count - 1] -= 1000;
    }"#;
    let case = Case::new(&[
        ("w.hwl", &script),
        ("sim.c", &c(COLUMNS)),
        ("bump.c", &c(bump)),
        ("steps.c", steps),
    ]);
    let program = case.build("w.hwl", Mpi::Mpich);
    let run = |case: &str| program.on(3, &format!("case={case}"));
    run("none").prints(
        "
        [[0, 1, 2, 3, 4, 5], [10, 11, 12, 13, 14, 15]] [0, 1, 2, 3, 4, 5, 10, 11, 12, 13, 14, 15] [2, 6]
        90 7.5 15 [5, 1, 6]
        [1.5, 3.0] [0.25, 0.5] true
        [[1.0, 1.0, 2.0], [2.0, 1.0, 2.0], [2.0, 4.0, 5.0]] 20 [2, 4, 5] 11
        [0, 0, 0, 0, 0, 0] [0, 0, 2, 3, 3, 3]
        [804022, 1808052, 804022, 1808052] 90",
    );
    run("write").prints_sorted(
        "
        [[0, -1, 0, -3, 0, -1005], [10, -1011, 12, -1013, 0, -1015]] 12
        sim 0: 0 100 10 -1011
        sim 1: 0 102 12 -1013
        sim 2: 0 104 214 -1015",
    );
    run("hole")
        .fails("no block of `u` covers the cell [0, 4], which is beside blocks of ranks 1 and 2");
    run("overlap").fails("rank 1 has [0..2, 2..4] and rank 2 has [0..1, 3..5]");
    run("several").fails("use `for b in blocks(u)`");
    run("reshape").fails("`b` stands for a block of `u`, so it must keep the shape");
    run("faults").prints(&"caught\n".repeat(faults.len()));
    for (number, (_, message)) in faults.iter().enumerate() {
        run(&number.to_string()).fails(message);
    }
}

#[test]
#[cfg_attr(not(has = "numpy"), ignore = "needs NumPy")]
fn histograms_and_sums_agree_with_numpy_and_fsum() {
    // A quarter of the cells are on an edge, or a rounding away from one.
    let script = r#"
        [params]
        whole = 7
        [groups.world]
        run = [
          { for = "t in 0..60", run = [
            "bins = 1 + t * whole % 23",
            "low = (t % 5) as f64 * 0.3 - 0.7",
            "high = low + (t % 7) as f64 * 1.1",
            "u = zeros(f64, 4 * bins + 3)",
            "v = zeros(f32, len(u))",
            { for = "k in 0..len(u)", run = [
              "u[k] = low + (k - 1) as f64 * (high - low) / (4 * bins) as f64",
              "v[k] = u[k] as f32",
            ] },
            'print("{bins}, {low:e}, {high:e}, {u:?}, {v:?}, {:e}, {}, {}", reduce(sum, u), histogram(u, bins, low, high), histogram(v, bins, low, high))',
          ] },
        ]"#;
    let check = r#"
        import math, sys
        import numpy as np
        for line in sys.stdin:
            bins, low, high, u, v, total, doubles, singles = eval(line)
            assert total == math.fsum(u), line
            assert doubles == list(np.histogram(u, bins, (low, high))[0]), line
            assert singles == list(np.histogram(np.float32(v), bins, (low, high))[0]), line
            print("agrees")"#;
    let case = Case::new(&[("w.toml", script), ("check.py", check)]);
    let program = case.build("w.toml", Mpi::None);
    case.shell(&format!("{} | /usr/bin/python3 check.py", program.name))
        .prints(&"agrees\n".repeat(60));
}

#[test]
fn a_rust_workflow_has_the_built_ins_and_keeps_its_own_names() {
    let script = r#"
        #[henson::workflow]
        mod w {
            fn whole(n: i64) -> i64 {
                n + 1
            }

            #[group]
            fn world() {
                let mut u = zeros(f64, 2, 2);
                for mut b in blocks(u) {
                    b[[1, 1]] = 1.0 + rank as f64;
                }
                let grown = halo(u, 1);
                let histogram = histogram(u, 2, 0.0, 2.0);
                let line = format!("{} {:?} {:?} {}", reduce(mean, u), histogram, gather(start(grown)), whole(1));
                if rank == 0 {
                    println!("{line}");
                }
            }
        }

        fn main() -> std::process::ExitCode {
            w::main()
        }"#;
    let case = Case::new(&[("w.rs", script)]);
    case.build("w.rs", Mpi::Mpich).on(2, "").prints("0.375 [6, 2] [0, 0, 1, 0] 2");
}
