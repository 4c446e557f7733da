/* Random walkers on a line. Each rank moves its share of them, by one unit a step. */
#include <henson/context.h>
#include <henson/data.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int rank, size, walkers = atoi(argv[1]), steps = atoi(argv[2]);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  long first = (long)walkers * rank / size, count = (long)walkers * (rank + 1) / size - first;
  double *positions = calloc(count + 1, sizeof *positions);

  for (int step = 1; step <= steps; step++) {
    for (long i = 0; i < count; i++) {
      /* A hash of the walker and the step, so that any number of ranks gives the same walks. */
      uint64_t bits = ((uint64_t)(first + i) << 32 | step) * 0x9e3779b97f4a7c15;
      bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
      bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
      positions[i] += bits >> 63 ? 1 : -1;
    }
    henson_save_int("step", step);
    henson_save_array("positions", positions, sizeof *positions, count, sizeof *positions);
    henson_yield();
  }
  free(positions);
  return MPI_Finalize();
}
