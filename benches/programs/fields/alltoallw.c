/* alltoallw STEPS N BLOCKS: the first half of the ranks send their blocks to the second half, with
 * datatypes that are made once. */
#include <mpi.h>

#include "blocks.h"

/* The cells of `part` in an array that holds `box` inside `ghosts` ghost cells. */
static MPI_Datatype subarray(struct box box, int ghosts, struct box part) {
  int sizes[3], counts[3], starts[3];
  for (int d = 0; d < 3; ++d) {
    sizes[d] = box.count[d] + 2 * ghosts;
    counts[d] = part.count[d];
    starts[d] = part.start[d] - box.start[d] + ghosts;
  }
  MPI_Datatype type;
  MPI_Type_create_subarray(3, sizes, counts, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  return type;
}

int main(int argc, char** argv) {
  int rank, size, steps = atoi(argv[1]), n = atoi(argv[2]), blocks = atoi(argv[3]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int half = size / 2, sends = rank < half, own = rank % half;
  int counts[size], none[size];
  MPI_Datatype types[size];
  struct box own_slab = slab_box(n, own, half);
  double *slab = sends ? NULL : calloc(cells(own_slab), sizeof *slab), *u[MAX_BLOCKS];
  for (int b = 0; sends && b < blocks; ++b)
    u[b] = new_block(n, block_box(n, own * blocks + b, half * blocks));

  for (int other = 0; other < size; ++other) {
    none[other] = 0;
    counts[other] = sends != (other < half);
    types[other] = MPI_DOUBLE;
    if (!counts[other]) continue;
    int sender = sends ? own : other, ones[MAX_BLOCKS];
    struct box wanted = sends ? slab_box(n, other - half, half) : own_slab;
    MPI_Datatype parts[MAX_BLOCKS];
    MPI_Aint addresses[MAX_BLOCKS];
    for (int b = 0; b < blocks; ++b) {
      struct box block = block_box(n, sender * blocks + b, half * blocks), part = block;
      part.start[0] = wanted.start[0];
      part.count[0] = wanted.count[0];
      parts[b] = sends ? subarray(block, GHOSTS, part) : subarray(wanted, 0, part);
      MPI_Get_address(sends ? u[b] : slab, &addresses[b]);
      ones[b] = 1;
    }
    MPI_Type_create_struct(blocks, ones, addresses, parts, &types[other]);
    MPI_Type_commit(&types[other]);
    for (int b = 0; b < blocks; ++b) MPI_Type_free(&parts[b]);
  }

  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    char unused;
    MPI_Alltoallw(sends ? MPI_BOTTOM : &unused, sends ? counts : none, none, types,
                  sends ? &unused : MPI_BOTTOM, sends ? none : counts, none, types, MPI_COMM_WORLD);
    if (!sends) slab_arrived(slab, cells(own_slab), own, t, steps);
  }
  for (int other = 0; other < size; ++other)
    if (counts[other]) MPI_Type_free(&types[other]);
  return MPI_Finalize();
}
