/* plain_sum STEPS N: each rank adds up its block in order, and MPI adds up the ranks. */
#include <mpi.h>

#include "blocks.h"

int main(int argc, char** argv) {
  int rank, size, steps = atoi(argv[1]), n = atoi(argv[2]);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  struct box box = block_box(n, rank, size);
  double *u = new_block(n, box), total = 0, start = nanoseconds();
  for (int t = 0; t < 2 * steps + WARM_UP; ++t) {
    double sum = 0;
    for (size_t k = 0; k < box.count[0]; ++k)
      for (size_t j = 0; j < box.count[1]; ++j)
        for (size_t i = 0; i < box.count[2]; ++i) sum += row_of(u, box, k, j)[i];
    MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0)
    printf("pass %f\nsum %f\n", (nanoseconds() - start) / (2 * steps + WARM_UP), total);
  return MPI_Finalize();
}
