/* A cube of n^3 doubles, cut into blocks with ghost cells along its two fastest dimensions. The
 * senders hold the blocks, and each receiver wants a slab. Every program takes STEPS N BLOCKS. */
#include "../stream.h"

#define GHOSTS 2
#define MAX_BLOCKS 16

struct box {
  size_t start[3], count[3];
};

/* The block with this number, of `total` in all. */
static inline struct box block_box(size_t n, size_t number, size_t total) {
  size_t rows = total % 2 ? 1 : 2, columns = total / rows;
  size_t j = number / columns, i = number % columns;
  size_t y = j * n / rows, x = i * n / columns;
  return (struct box){{0, y, x}, {n, (j + 1) * n / rows - y, (i + 1) * n / columns - x}};
}

static inline struct box slab_box(size_t n, size_t rank, size_t ranks) {
  size_t z = rank * n / ranks;
  return (struct box){{z, 0, 0}, {(rank + 1) * n / ranks - z, n, n}};
}

static inline size_t cells(struct box box) { return box.count[0] * box.count[1] * box.count[2]; }

/* The row of a block's memory that holds the cells (k, j, ...) of its interior. */
static inline double* row_of(double* u, struct box box, size_t k, size_t j) {
  size_t row = (k + GHOSTS) * (box.count[1] + 2 * GHOSTS) + j + GHOSTS;
  return u + row * (box.count[2] + 2 * GHOSTS) + GHOSTS;
}

/* Each cell holds a third of its number in the whole, so that a receiver can check what it has got,
 * and sums are rounded. */
static inline double* new_block(size_t n, struct box box) {
  size_t length = 1;
  for (int d = 0; d < 3; ++d) length *= box.count[d] + 2 * GHOSTS;
  double* u = calloc(length, sizeof *u);
  for (size_t k = 0; k < box.count[0]; ++k)
    for (size_t j = 0; j < box.count[1]; ++j)
      for (size_t i = 0; i < box.count[2]; ++i)
        row_of(u, box, k, j)[i] = ((k * n + box.start[1] + j) * n + box.start[2] + i) / 3.0;
  return u;
}

/* Called as each step arrives. A wrong slab ends the program before it has reported a time. */
static inline void slab_arrived(const double* slab, size_t count, int rank, int t, int timed) {
  size_t first = rank == 0 ? 0 : 3 * slab[0] + 0.5;
  for (size_t i = 0; t == WARM_UP - 1 && i < count; ++i)
    if (slab[i] != (first + i) / 3.0) exit(1);
  if (rank == 0) arrived(t, timed);
}
