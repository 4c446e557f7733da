/* master N LENGTH BATCH WORKS: a master that keeps its worker two batches ahead, and if WORKS is 1
   takes batches itself in between. It sums the results in order. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

double uneven(long item, long length);

static long n, length, batch;

static long size_at(long first) { return first + batch <= n ? batch : n - first; }

static void compute(long first, double* results) {
  for (long i = 0, size = size_at(first); i < size; ++i) results[i] = uneven(first + i, length);
}

static void serve(double* results) {
  long first;
  while (MPI_Recv(&first, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), first < n) {
    compute(first, results);
    MPI_Send(results, size_at(first), MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
}

static double lead(double* results, int works) {
  MPI_Request replies[2];
  long firsts[2], sent = 0, received = 0, next = 0, summed = 0;
  double total = 0;
  while (summed < n) {
    int has_come = 0;
    if (sent > received) MPI_Test(&replies[received % 2], &has_come, MPI_STATUS_IGNORE);
    if (has_come) {
      ++received;
    } else if (next < n && sent - received < 2) {
      MPI_Irecv(results + next, size_at(next), MPI_DOUBLE, 1, 0, MPI_COMM_WORLD,
                &replies[sent % 2]);
      MPI_Send(&next, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
      firsts[sent++ % 2] = next;
      next += size_at(next);
    } else {
      if (next < n && works) compute(next, results + next), next += size_at(next);
      for (long ready = sent > received ? firsts[received % 2] : next; summed < ready; ++summed)
        total += results[summed];
    }
  }
  MPI_Send(&n, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
  return total;
}

int main(int count, char** words) {
  int rank;
  n = atol(words[1]), length = atol(words[2]), batch = atol(words[3]);
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  /* The pages are touched before the clock starts. */
  double* results = malloc(n * sizeof *results);
  for (long i = 0; i < n; ++i) results[i] = -1;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    double start = nanoseconds(), total = lead(results, atoi(words[4]));
    printf("%f %.17g\n", (nanoseconds() - start) / n, total);
  } else {
    serve(results);
  }
  return MPI_Finalize();
}
