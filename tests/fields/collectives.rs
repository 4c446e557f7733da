//! Operations on a field over the ranks of a group.

use crate::c;
use henson_tests::{Case, Mpi};

/// Each step cuts wholes of 1 to 3 dimensions into random blocks with ghosts, and deals them out. For
/// `uN` it also saves the whole as `allN`, and what a loop over the halo must find as `grownN`.
const RANDOM_BLOCKS: &str = r#"
    #include <math.h>
    #include <mpi.h>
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
