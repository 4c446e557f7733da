/* sender STEPS N BLOCKS */
#include <henson/context.h>
#include <henson/data.h>
#include <mpi.h>

#include "blocks.h"

int main(int argc, char** argv) {
  int rank, size, steps = atoi(argv[1]), n = atoi(argv[2]), blocks = atoi(argv[3]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  struct box box[MAX_BLOCKS];
  double* u[MAX_BLOCKS];
  for (int b = 0; b < blocks; ++b) {
    box[b] = block_box(n, rank * blocks + b, size * blocks);
    u[b] = new_block(n, box[b]);
  }
  double start = nanoseconds();
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    henson_save_int("t", t);
    for (int b = 0; b < blocks; ++b) {
      size_t *count = box[b].count, pad = 2 * GHOSTS;
      henson_save_field("u", u[b], .dims = 3, .block = b,
                        .shape = {count[0] + pad, count[1] + pad, count[2] + pad},
                        .ghosts = {GHOSTS, GHOSTS, GHOSTS},
                        .start = {0, box[b].start[1], box[b].start[2]});
    }
    henson_yield();
  }
  if (rank == 0) printf("pass %f\n", (nanoseconds() - start) / (2 * steps + WARM_UP));
  return MPI_Finalize();
}
