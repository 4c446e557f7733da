/* A master and its workers: one message each way for each item. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

double uneven(long item, long length);

int main(int count, char** words) {
  int rank;
  long n = atol(words[1]), length = atol(words[2]), item;
  double total = 0, result;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  double start = nanoseconds();
  for (long i = 0; i < n; ++i) {
    if (rank == 0) {
      MPI_Send(&i, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(&result, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      total += result;
    } else {
      MPI_Recv(&item, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      result = uneven(item, length);
      MPI_Send(&result, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
  }
  if (rank == 0) printf("%f %f\n", (nanoseconds() - start) / n, total);
  return MPI_Finalize();
}
