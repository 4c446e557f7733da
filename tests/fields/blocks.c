/* `blocks STEPS DIMS SCALE SEED` saves the field `u` on blocks that are drawn at random, with
 * random owners and ghosts, and anew in every third step. Every rank draws the same numbers.
 *
 * The cell with the number i in the whole holds 10^9 t + i in step t.
 */
#include <henson/context.h>
#include <henson/data.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

enum { MOST = 12 };

struct box {
  int64_t start[3], extents[3];
};

static int below(int64_t bound) { return (int)(random() % bound); }

/* Cuts `boxes[0]` into several, and returns how many there are. */
static int cut(struct box* boxes, int dims) {
  int count = 1;
  for (int tries = below(MOST); tries > 0; --tries) {
    struct box* box = boxes + below(count);
    int along = below(dims), at = below(box->extents[along]);
    if (at == 0) continue;
    boxes[count] = *box;
    boxes[count++].extents[along] = at;
    box->start[along] += at;
    box->extents[along] -= at;
  }
  return count;
}

static int64_t* save(const struct box* box, const struct box* whole, int dims, int number,
                     int ghosts, int t) {
  int64_t shape[3] = {1, 1, 1}, g[3] = {0, 0, 0};
  for (int d = 0; d < dims; ++d) g[d] = ghosts, shape[d] = box->extents[d] + 2 * ghosts;
  int64_t* cells = calloc(shape[0] * shape[1] * shape[2], sizeof *cells);
  for (int64_t k = 0; k < box->extents[0]; ++k)
    for (int64_t j = 0; j < box->extents[1]; ++j)
      for (int64_t i = 0; i < box->extents[2]; ++i) {
        int64_t at[3] = {k, j, i}, in_whole = 0, in_memory = 0;
        for (int d = 0; d < 3; ++d) {
          in_whole = in_whole * whole->extents[d] + at[d] + box->start[d] - whole->start[d];
          in_memory = in_memory * shape[d] + at[d] + g[d];
        }
        cells[in_memory] = 1000000000LL * t + in_whole;
      }
#define LIST(a, b, c) {a, dims > 1 ? b : 0, dims > 2 ? c : 0}
  henson_save_field("u", cells, .dims = dims, .shape = LIST(shape[0], shape[1], shape[2]),
                    .ghosts = {g[0], g[1], g[2]},
                    .start = {box->start[0], box->start[1], box->start[2]}, .block = number,
                    .origin = LIST(0.5, 1.5, 2.5), .spacing = LIST(2, 3, 4));
  return cells;
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  int rank, size, steps = atoi(argv[1]), dims = atoi(argv[2]), scale = atoi(argv[3]), had_any = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int t = 0; t < steps; ++t) {
    srandom(1 + 1000 * atoi(argv[4]) + t / 3);
    struct box whole = {{0, 0, 0}, {1, 1, 1}}, boxes[MOST];
    for (int d = 0; d < dims; ++d) {
      whole.start[d] = t / 3 % 2 ? below(7) - 3 : 0;
      whole.extents[d] = scale + below(4);
    }
    boxes[0] = whole;
    int64_t* own[MOST];
    int count = cut(boxes, dims), held = 0;
    for (int b = 0; b < count; ++b) {
      int owner = below(size), ghosts = below(3);
      if (owner == rank) own[held++] = save(boxes + b, &whole, dims, b, ghosts, t);
    }
    if (held == 0 && had_any) henson_save_field("u", (int64_t*)0, .dims = dims, .start = {0});
    had_any |= held > 0;
    henson_save_int("t", t);
    henson_save_int("first", (int)whole.start[0]);
    henson_save_int("rows", (int)whole.extents[0]);
    henson_save_int("row", (int)(whole.extents[1] * whole.extents[2]));
    henson_yield();
    while (held > 0) free(own[--held]);
  }
  return 0;
}
